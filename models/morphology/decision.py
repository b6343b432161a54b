"""From probabilities to a label, or to the reason why there is none."""

import numpy as np

from rochelobe.filters.gate import why_not_covered
from rochelobe.filters.search.periods import Search
from rochelobe.models.morphology.features import smoothest
from rochelobe.models.morphology.period import Choice
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.verdicts import MorphologyLabel

EARLY_DETECTIONS = 30  # with fewer, a pulsating star at an alias too often passes for a binary
# Log-likelihoods that noise does not gain: at the best of all trial periods, and at a given one.
PERIODIC_LOG_LIKELIHOOD, GIVEN_LOG_LIKELIHOOD = 30.0, 14.0
TAG_LOG_LIKELIHOOD = 21.0  # noise seldom gains it, and the networks must be convinced as well
PERIODIC_MAX_VARIANCE_LEFT = 0.6
WAVE_MARGIN = 1.1  # a smooth wave that leaves no more than this times the eclipses' variance fits as well


def decide(choice: Choice, probabilities: Floats, settings: dict[str, float]) -> tuple[MorphologyLabel, str | None]:
    """A wide undecided band lies between tagging and rejecting, so that new epochs seldom withdraw a tag."""
    search, eclipsing = choice.search, 1 - probabilities[-1]
    if search.period_given and not _beats_chance(search, search.variances_left[choice.row], GIVEN_LOG_LIKELIHOOD):
        return "undecided", "the fold at the given period is no better than noise: check it, or leave it out to search"
    if eclipsing < settings["reject_below"]:
        return "not_eclipsing", None
    if reason := why_not_covered(search.series, choice.candidate, search.period_given):
        return "undecided", reason
    if eclipsing < (bar := settings[_bar_name(choice)]):
        return "undecided", f"{int(100 * eclipsing)}% likely to be eclipsing, and {bar:.0%} is needed: {_doubt(choice)}"
    if not search.period_given and not _beats_chance(search, choice.candidate["variance"], TAG_LOG_LIKELIHOOD):
        return "undecided", "no period stands clear of the noise"
    if choice.family_probability < settings["min_period_probability"]:
        where = " between {:g} and {:g} days".format(*days) if (days := search.period_range_days) else ""
        return "undecided", f"probably eclipsing, but no period{where} stands out: too few eclipses were seen"
    return MORPHOLOGIES[int(np.argmax(probabilities[:-1]))], None  # type: ignore[return-value]


def other_period_days(search: Search) -> float | None:
    """The period of a star that does not eclipse, if it has a clear one. It is not doubled."""
    candidate = search.candidates[smoothest(search)]
    left = candidate["harmonic_variance"]
    is_clear = left < PERIODIC_MAX_VARIANCE_LEFT * search.variance and _beats_chance(search, left)
    return float(1 / candidate["frequency"]) if is_clear else None


def _doubt(choice: Choice) -> str:
    search = choice.search
    if not search.period_given and not _beats_chance(search, search.variances_left.min()):
        return "no period stands clear of the noise"
    wave = search.candidates[smoothest(search)]
    if wave["harmonic_variance"] < WAVE_MARGIN * choice.candidate["variance"]:
        return f"a pulsating or spotted star with a period of {1 / wave['frequency']:.5g} days would fit as well"
    return "the fold has dips, but other kinds of star give such dips too"


def _bar_name(choice: Choice) -> str:
    """A given period at which the star plainly varies cannot be a chance alias, so it needs less."""
    search = choice.search
    if search.series.n_detections < EARLY_DETECTIONS:
        return "early_tag_above"
    is_sure = search.period_given and _beats_chance(search, choice.candidate["variance"])
    return "given_tag_above" if is_sure else "tag_above"


def _beats_chance(search: Search, variance_left: float, log_likelihood: float = PERIODIC_LOG_LIKELIHOOD) -> bool:
    return bool(variance_left < search.variance * np.exp(-2 * log_likelihood / len(search.series)))
