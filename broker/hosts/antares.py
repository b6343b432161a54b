"""An ANTARES filter. It needs the `antares` extra."""

from typing import Any, ClassVar

from antares_devkit.models import BaseFilter, DevKitLocus

from rochelobe.broker.hosts.photometry import classify_photometry, load_morphology_model
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.verdicts import MorphologyVerdict

PREFIX = "rochelobe_"

_SURVEY_PREFIXES = ("ztf_", "lsst_diaSource_")
_PROPERTIES = {
    "label": ("str", "The latest decision: a morphology or not_eclipsing, and undecided until there is one."),
    "reason": ("str", "Why the latest run was undecided; empty if it was not."),
    "probability": ("float", "The calibrated probability of the label."),
    "period_days": ("float", "The orbital period; 0 if the star does not eclipse."),
    "primary_minimum_jd": ("float", "A time of primary minimum, in BJD_TDB; 0 if the star does not eclipse."),
    "model_version": ("str", "The model that gave the label."),
    "searched_alerts": ("int", "How many alerts the locus had when its period was last searched for."),
}


class RochelobeFilter(BaseFilter):  # type: ignore[misc]
    """Tags eclipsing binaries by morphology, from a locus's ZTF or Rubin alerts."""

    MODEL: ClassVar[str | None] = None  # a model folder; by default the shipped one
    SEARCH_GROWTH: ClassVar[float] = 0.2  # a locus is searched again when its alerts have grown by this share

    OUTPUT_LOCUS_TAGS: ClassVar = [
        {"name": PREFIX + label, "description": f"An eclipsing binary whose light curve is {label.replace('_', '-')}."}
        for label in MORPHOLOGIES
    ]
    OUTPUT_LOCUS_PROPERTIES: ClassVar = [
        {"name": PREFIX + name, "type": kind, "description": description}
        for name, (kind, description) in _PROPERTIES.items()
    ]

    def setup(self) -> None:
        load_morphology_model(self.MODEL)

    def _run(self, locus: DevKitLocus) -> None:
        if len(locus.alerts) <= (1 + self.SEARCH_GROWTH) * locus.properties.get(PREFIX + "searched_alerts", 0):
            return
        position = {"ra": locus.ra, "dec": locus.dec}
        points = (_survey_fields(alert.properties) | position for alert in locus.alerts)
        verdict = classify_photometry(locus.id, points, self.MODEL)
        properties: dict[str, str | float] = {"reason": verdict.reason or ""}
        if verdict.probabilities:
            properties["searched_alerts"] = len(locus.alerts)
        # Doubt withdraws nothing.
        if verdict.label != "undecided":
            properties |= _decision(verdict)
        elif PREFIX + "label" not in locus.properties:
            properties["label"] = verdict.label
        for name, value in properties.items():
            locus.set_property(PREFIX + name, value)
        if verdict.label in MORPHOLOGIES:
            locus.tag(PREFIX + verdict.label)


def _survey_fields(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        name.removeprefix(prefix): value
        for prefix in _SURVEY_PREFIXES
        for name, value in properties.items()
        if name.startswith(prefix)
    }


def _decision(verdict: MorphologyVerdict) -> dict[str, str | float]:
    """ANTARES has no null, and no way to remove a property, so zero stands for no orbit."""
    eclipses = verdict.label in MORPHOLOGIES
    return {
        "label": verdict.label,
        "probability": verdict.probabilities[verdict.label],
        "model_version": verdict.model_version or "",
        "period_days": (verdict.period_days or 0.0) if eclipses else 0.0,
        "primary_minimum_jd": (verdict.primary_minimum_jd or 0.0) if eclipses else 0.0,
    }
