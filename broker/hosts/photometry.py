"""A verdict from the alert fields that a host keeps for one star."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rochelobe.models import classify_light_curves
from rochelobe.models.morphology.classify import load_model
from rochelobe.schemas.alerts import rubin, ztf
from rochelobe.schemas.verdicts import MorphologyVerdict

# By the field that holds each survey's time.
_FIELDS = {"jd": ztf.WANTED.columns, "midpointMjdTai": (*rubin.WANTED.columns, "diaForcedSourceId")}
_NOTHING = "it has no ZTF or Rubin photometry"
_NO_TOTAL = (
    "its Rubin photometry has no scienceFlux, so the total flux is unknown; "
    "AMPEL drops that field unless the `fields` of its LSSTDataPointShaper keep it"
)


def load_morphology_model(model: str | None) -> None:
    """At a host's start, so that a wrong folder stops it there and not at every star."""
    load_model(Path(model) if model else None)


def classify_photometry(object_id: str, points: Iterable[Mapping[str, Any]], model: str | None) -> MorphologyVerdict:
    """Each point is a detection, a limit or a forced measurement, under its survey's own field names.

    As in the worker, surveys are judged apart. A decision beats none, and then more detections beat fewer.
    """
    points = list(points)
    tables = [
        {"object_id": object_id} | {field: [row.get(field) for row in rows] for field in fields}
        for time, fields in _FIELDS.items()
        if (rows := [point for point in points if point.get(time) is not None])
    ]
    usable = [table for table in tables if "jd" in table or any(table["scienceFlux"])]
    return max(
        classify_light_curves(usable, model),
        key=lambda verdict: (verdict.label != "undecided", verdict.n_detections),
        default=MorphologyVerdict(object_id=object_id, label="undecided", reason=_NO_TOTAL if tables else _NOTHING),
    )
