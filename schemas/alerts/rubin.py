"""Rubin alerts. From schema 8.0 on they tell the template's flux, and so the total; 7.x do not."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rochelobe.schemas.alerts.alert import Alert, Layout, band_indices, checked_id, checked_position
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.avro.projection import Record, Wanted
from rochelobe.schemas.history import EpochKind, Epochs, measured_kind, pack_epochs

MIN_TEMPLATE_SIGMAS = 3

_FLAGS = (
    "psfFlux_flag",
    "forced_PsfFlux_flag",
    "pixelFlags_saturatedCenter",
    "pixelFlags_crCenter",
    "pixelFlags_nodataCenter",
    "pixelFlags_streakCenter",
)
WANTED = Wanted(
    values=(
        *("diaSource.diaSourceId", "diaSource.diaObjectId", "diaObject.diaObjectId", "diaSource.ssObjectId"),
        "diaSource.scienceFlux",
    ),
    tables=("diaSource", "prvDiaSources", "prvDiaForcedSources"),
    columns=(
        *("midpointMjdTai", "band", "ra", "dec", "timeWithdrawnMjdTai"),
        *("scienceFlux", "scienceFluxErr", "psfFlux", "psfFluxErr", "templateFlux", "templateFluxErr"),
        *_FLAGS,
    ),
    texts=("band",),
)


def read_alert(record: Record) -> Alert:
    values = record.values
    # An absent id is null in the schema but 0 in real alerts. If Rubin has merged two objects, diaObject's id lives on.
    star_id = values.get("diaObject.diaObjectId") or values.get("diaSource.diaObjectId")
    return describe(
        record,
        object_id=checked_id(star_id or values.get("diaSource.ssObjectId") or None, "diaObjectId"),
        alert_id=checked_id(values.get("diaSource.diaSourceId"), "diaSourceId"),
        is_asteroid=not star_id,
        has_total_flux="diaSource.scienceFlux" in values,
    )


MEASUREMENT_NEEDS = ("midpointMjdTai", "band", "ra", "dec")
_NEEDS = ("diaSourceId", "diaObjectId", *MEASUREMENT_NEEDS, "scienceFlux")
LAYOUT = Layout("a Rubin alert", tuple(f"diaSource.{name}" for name in _NEEDS), WANTED, read_alert)
LAYOUT_7 = Layout("a Rubin 7.x alert", ("alertId", *LAYOUT.needs[:4]), WANTED, read_alert)


def describe(record: Record, *, object_id: str, alert_id: str, is_asteroid: bool, has_total_flux: bool) -> Alert:
    """The alert whose record has the WANTED columns, and three tables like the WANTED ones."""
    own = record.own_row("diaSource")
    return Alert(
        survey="Rubin",
        object_id=object_id,
        alert_id=alert_id,
        position=checked_position(own["midpointMjdTai"], own["ra"], own["dec"]) if has_total_flux else None,
        is_asteroid=is_asteroid,
        has_total_flux=has_total_flux,
        has_reference_source=not _lacks_source(own),
        is_brighter=own["psfFlux"] > 0,
        record=record,
        read_epochs=_epochs_of,
    )


def _epochs_of(record: Record) -> Epochs:
    return read_epochs(record.table, record.columns)


@np.errstate(all="ignore")
def read_epochs(table: Floats, rows: Mapping[str, Floats]) -> Epochs:
    """Differences, each with the template flux that it tells. A row with no difference keeps its `scienceFlux`."""
    is_total = np.isnan(rows["psfFlux"])
    error_njy = np.where(is_total | np.isnan(rows["psfFluxErr"]), rows["scienceFluxErr"], rows["psfFluxErr"])
    implied_njy = rows["scienceFlux"] - rows["psfFlux"]
    implied_njy[implied_njy <= np.fmax(MIN_TEMPLATE_SIGMAS * error_njy, 0)] = np.nan
    template_njy = np.where(np.isnan(rows["templateFlux"]), implied_njy, rows["templateFlux"])
    kind = measured_kind(table != WANTED.tables.index("prvDiaForcedSources"), is_total)
    for name in (*_FLAGS, "timeWithdrawnMjdTai"):
        kind[rows[name] > 0] = EpochKind.VOID
    return pack_epochs(
        keep=np.ones(len(table), bool),
        mjd=rows["midpointMjdTai"],
        band=band_indices(rows["band"]),
        kind=kind,
        flux_njy=np.where(is_total, rows["scienceFlux"], rows["psfFlux"]),
        error_njy=error_njy,
        reference_njy=np.where(is_total, np.nan, np.where(_lacks_source(rows), 0, template_njy)),
    )


def _lacks_source(rows: Mapping[str, Any]) -> Any:
    return (rows["templateFlux"] <= 0) | (rows["templateFlux"] < MIN_TEMPLATE_SIGMAS * rows["templateFluxErr"])
