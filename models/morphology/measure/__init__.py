"""What an astronomer would read off a star's fold, once its orbit is chosen."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rochelobe.filters.search.eclipse_fit import LOG_WIDTH, PRIMARY
from rochelobe.models.morphology.geometry import MIN_DEPTH_MAG, Fold, estimate_geometry
from rochelobe.models.morphology.measure import sums
from rochelobe.models.morphology.measure.eclipses import Epochs, fit_eclipses, measure_eclipses, phase_of
from rochelobe.models.morphology.measure.ephemeris import measure_ephemeris
from rochelobe.models.morphology.period import Choice
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.verdicts import MorphologyVerdict

PUBLISHED_FOLD_BINS = 50
CONTACT_PER_BELL = 0.8  # the search's bell has long tails

_ONLY_OF_ECLIPSES: dict[str, Any] = {
    name: None
    for name in MorphologyVerdict.__dataclass_fields__
    if name.startswith("secondary_") or name in ("primary_duration_days", "is_total_eclipse", "minima_are_alike")
}


def with_measurements(
    verdicts: Sequence[MorphologyVerdict],
    choices: Sequence[Choice],
    model: Path | None = None,
    measure_undecided: bool = True,
) -> list[MorphologyVerdict]:
    """`model` is the folder of the morphology model."""
    measured = [
        _measured(verdict, choice) if measure_undecided or verdict.label != "undecided" else ({}, None)
        for verdict, choice in zip(verdicts, choices, strict=True)
    ]
    folds = [(fields, fold) for fields, fold in measured if fold]
    for (fields, _), geometry in zip(folds, estimate_geometry([fold for _, fold in folds], model), strict=True):
        fields["geometry"] = geometry
    return [replace(one, **fields) if fields else one for one, (fields, _) in zip(verdicts, measured, strict=True)]


def _measured(verdict: MorphologyVerdict, choice: Choice) -> tuple[dict[str, Any], Fold | None]:
    if verdict.label == "not_eclipsing" and not choice.search.period_given:
        return {}, None
    series, folded, rough = choice.search.series, choice.folded, choice.candidate["model"]
    flux, is_corrected = folded.flux.astype(float), verdict.time_system != "JD_UTC"
    epochs = Epochs(
        series.days, folded.phase, flux, folded.weight, series.is_limit, series.band, series.band_names, is_corrected
    )
    period_days = 1 / float(choice.candidate["frequency"])
    is_cv = choice.search.time_stretch != 1  # its light is a disc's, with a hump that is no part of an eclipse
    is_detached = is_cv or max(MORPHOLOGIES, key=verdict.probabilities.__getitem__) == "detached"
    fit = fit_eclipses(epochs, CONTACT_PER_BELL * np.exp(rough[LOG_WIDTH]), rough[PRIMARY], period_days, is_detached)
    phase = phase_of(epochs, fit)
    fields, maximum = measure_eclipses(epochs, fit, phase, period_days, is_detached)
    fields |= measure_ephemeris(epochs, fit, series.middle_mjd, period_days, choice.search.period_given)
    fields |= _binned(epochs, phase, maximum, fit.variance)
    fields["phase_coverage"] = round(float(choice.candidate["coverage"]), 2)
    if verdict.label == "not_eclipsing":
        fields |= _ONLY_OF_ECLIPSES
    if is_cv or fields["primary_depth_mag"] < MIN_DEPTH_MAG:
        return fields, None
    bands = series.band_names[series.band]
    return fields, Fold(phase, flux, epochs.weight, epochs.is_limit, bands, period_days, verdict.label)


def _binned(epochs: Epochs, phase: Floats, maximum: float, variance: float) -> dict[str, Any]:
    bins, is_limit = sums.binned(phase, epochs.flux, epochs.weight, epochs.is_limit, variance, PUBLISHED_FOLD_BINS)
    flux, error = (bins / maximum).round(4).tolist()
    return {"fold": _listed(flux), "fold_err": _listed(error), "fold_is_limit": is_limit.tolist()}


def _listed(values: list[float]) -> list[float | None]:
    return [value if value == value else None for value in values]
