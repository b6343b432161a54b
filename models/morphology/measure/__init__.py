"""What an astronomer would read off a star's fold, once its orbit is chosen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rochelobe.filters.search.eclipse_fit import LOG_WIDTH, PRIMARY
from rochelobe.models.morphology.measure.eclipses import Epochs, fit_eclipses, measure_eclipses, phase_of
from rochelobe.models.morphology.measure.ephemeris import measure_ephemeris
from rochelobe.models.morphology.measure.profile_fit import Fit
from rochelobe.models.morphology.period import Choice
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.verdicts import MorphologyVerdict

PUBLISHED_FOLD_BINS = 50
CONTACT_PER_BELL = 0.8  # the search's bell has long tails


def with_measurements(verdicts: Sequence[MorphologyVerdict], choices: Sequence[Choice]) -> list[MorphologyVerdict]:
    return list(map(_measured, verdicts, choices))


def _measured(verdict: MorphologyVerdict, choice: Choice) -> MorphologyVerdict:
    if verdict.label == "not_eclipsing" and not choice.search.period_given:
        return verdict
    series, folded, rough = choice.search.series, choice.folded, choice.candidate["model"]
    bands, is_corrected = series.band_names[series.band], verdict.time_system != "JD_UTC"
    epochs = Epochs(
        series.days, folded.phase, folded.flux.astype(float), folded.weight, series.is_limit, bands, is_corrected
    )
    period_days = 1 / float(choice.candidate["frequency"])
    is_detached = max(MORPHOLOGIES, key=verdict.probabilities.__getitem__) == "detached"
    fit = fit_eclipses(epochs, CONTACT_PER_BELL * np.exp(rough[LOG_WIDTH]), rough[PRIMARY], period_days, is_detached)
    return replace(
        verdict,
        **measure_ephemeris(epochs, fit, series.middle_mjd, period_days, choice.search.period_given),
        **measure_eclipses(epochs, fit, period_days, is_detached),
        **_binned(epochs, fit),
        phase_coverage=round(float(choice.candidate["coverage"]), 2),
    )


@np.errstate(invalid="ignore", divide="ignore")
def _binned(epochs: Epochs, fit: Fit) -> dict[str, Any]:
    """A bin that has a detection leaves out its limits."""
    index = (phase_of(epochs, fit) * PUBLISHED_FOLD_BINS).astype(int) % PUBLISHED_FOLD_BINS
    has_detection = np.bincount(index, ~epochs.is_limit, PUBLISHED_FOLD_BINS) > 0
    weight = epochs.weight * ~(epochs.is_limit & has_detection[index])
    total = np.bincount(index, weight, PUBLISHED_FOLD_BINS)
    return {
        "fold": _listed(np.bincount(index, weight * epochs.flux, PUBLISHED_FOLD_BINS) / total),
        "fold_err": _listed(np.sqrt(fit.variance * total) / total),
        "fold_is_limit": ((total > 0) & ~has_detection).tolist(),
    }


def _listed(values: Floats) -> list[float | None]:
    return [value if value == value else None for value in values.round(4).tolist()]
