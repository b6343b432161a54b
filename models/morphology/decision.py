"""From probabilities to a label, or to the reason why there is none."""

import numpy as np

from rochelobe.filters.gate import why_not_covered
from rochelobe.filters.search.eclipse_fit import LOG_WIDTH, PRIMARY, SECONDARY, WAVE
from rochelobe.filters.search.periods import PERIOD_RANGE_DAYS, Search
from rochelobe.models.morphology.period import Choice
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.verdicts import MorphologyLabel

EARLY_DETECTIONS = 30  # with fewer, a pulsating star at an alias too often passes for a binary
# Log-likelihoods that noise does not gain: at the best of all trial periods, and at a given one.
PERIODIC_LOG_LIKELIHOOD, GIVEN_LOG_LIKELIHOOD = 30.0, 14.0
FITTED_TO_FEW = 200.0  # more, over the number of epochs: nine parameters can follow a few of them anywhere
PERIODIC_MAX_VARIANCE_LEFT = 0.6
LONE_SIGMAS, LONE_DEPTH_RATIO, NARROW_WIDTH = 10.0, 5.0, 0.09
FEW_ECLIPSES, FEW_ECLIPSES_BAR = 6, 0.75
MIN_STRAY_DIPS, STRAY_SHARE, STRAYS_BAR = 3, 0.4, 0.9
EVEN_SHARE, EVEN_SIZE, EVEN_ODDS = 0.25, 0.7, 10.0
WAVE_MARGIN = 1.1  # a smooth wave that leaves no more than this times the eclipses' variance fits as well
NO_PERIOD = "no period stands clear of the noise"


def within_physics(choice: Choice, probabilities: Floats, is_cv: bool) -> Floats:
    """The network's probabilities, corrected where physics knows better."""
    detached, semi_detached, over_contact, not_eclipsing = probabilities
    if is_cv:
        # A CV's donor fills its Roche lobe, and a double wave is its hot spot and tides, not two eclipses.
        return np.array([0, detached + semi_detached, 0, over_contact + not_eclipsing])
    if detached > semi_detached + over_contact and _rises_as_it_dips(choice.search):
        # A detached pair rests at its brightest. The networks can take a wave's troughs alone for eclipses.
        weighed = probabilities * [1, 1, 1, EVEN_ODDS]
        return np.asarray(weighed / weighed.sum())
    model, errors = choice.candidate["model"], choice.candidate["errors"]
    is_lone = model[PRIMARY] > max(LONE_SIGMAS * errors[PRIMARY], LONE_DEPTH_RATIO * model[SECONDARY], model[WAVE])
    if is_lone and np.exp(model[LOG_WIDTH]) < NARROW_WIDTH:
        # Stars in one envelope hide each other slowly, twice an orbit. This is a small star behind a distorted one.
        growth = 1 + over_contact / (detached + semi_detached + 1e-30)
        return np.array([growth * detached, growth * semi_detached, 0, not_eclipsing])
    return probabilities


def decide(choice: Choice, probabilities: Floats, settings: dict[str, float]) -> tuple[MorphologyLabel, str | None]:
    """A wide undecided band lies between tagging and rejecting, so that new epochs seldom withdraw a tag."""
    search, eclipsing = choice.search, 1 - probabilities[-1]
    is_rejected = eclipsing < settings["reject_below"]
    if search.period_given and not _shows_in_fold(choice, is_rejected):
        return "undecided", "the given period explains too little of the curve: check it, or leave it out to search"
    if is_rejected:
        return "not_eclipsing", None
    if reason := why_not_covered(search.series, choice.candidate, search.period_given):
        return "undecided", reason
    if eclipsing < (bar := settings[_bar_name(choice)]):
        return "undecided", f"{int(100 * eclipsing)}% likely to be eclipsing, and {bar:.0%} is needed: {_doubt(choice)}"
    if reason := _why_period_is_doubtful(choice, eclipsing, settings["with_period_above"]):
        return "undecided", reason
    return MORPHOLOGIES[int(np.argmax(probabilities[:-1]))], None  # type: ignore[return-value]


def other_period_days(search: Search) -> float | None:
    """The period of a star that does not eclipse, if it has a clear one. It is not doubled."""
    candidate = search.candidates[_smoothest(search)]
    left = candidate["harmonic_variance"]
    is_clear = left < PERIODIC_MAX_VARIANCE_LEFT * search.variance and _beats_chance(search, left)
    return float(1 / candidate["frequency"]) if is_clear else None


def has_strays(candidate: np.void, epochs_in_eclipse: float) -> bool:
    """Whether many faint epochs lie outside the fitted eclipses, more than the bright ones would have it."""
    strays = candidate["stray_dips"] - candidate["stray_flares"]
    return bool(strays >= max(MIN_STRAY_DIPS, STRAY_SHARE * epochs_in_eclipse))


def _rises_as_it_dips(search: Search) -> bool:
    """Whether the star mostly matches its reference, and alerts about as often and as far above it as below."""
    series = search.series
    if series.n_limits < series.n_detections:
        return False
    change = series.flux[~series.is_limit] - np.median(series.flux[series.is_limit])
    rises, dips = change[change > 0], -change[change < 0]
    return bool(min(len(rises), len(dips)) > EVEN_SHARE * len(change) and rises.mean() > EVEN_SIZE * dips.mean())


def _smoothest(search: Search) -> int:
    """The candidate that would be the period if the star were pulsating or spotted."""
    return 2 * int(search.candidates["harmonic_variance"][::2].argmin())


def _why_period_is_doubtful(choice: Choice, eclipsing: float, bar: float) -> str | None:
    """A tag says two things, that the star eclipses and at what period, so it is both together that must be likely."""
    search, candidate = choice.search, choice.candidate
    if search.period_given:
        return None
    shortest, longest = search.period_range_days or PERIOD_RANGE_DAYS
    if candidate["frequency"] * longest < 1:
        return f"the dips repeat in over {longest:g} days, the longest orbit that was searched: widen the range"
    # Bad epochs at random can be lined up like a few eclipses.
    has_few = 0 < candidate["eclipses_seen"] <= FEW_ECLIPSES
    # An eccentric orbit that is missing from the candidates leaves some of its eclipses outside each of their folds.
    is_partial = has_strays(candidate, candidate["in_primary"] + candidate["in_secondary"])
    if eclipsing * choice.family_probability >= max(bar, FEW_ECLIPSES_BAR * has_few, STRAYS_BAR * is_partial):
        return None
    if _is_noise(search):
        return NO_PERIOD
    if search.period_range_days:
        return (
            f"the star has dips, but no period of {shortest:g} to {longest:g} days fits them clearly: widen the range"
        )
    return "the star has dips, but no period fits them clearly"


def _shows_in_fold(choice: Choice, is_rejected: bool) -> bool:
    """A binary at a wrong period is no binary in the fold, so a rejection needs a fold that explains the star."""
    search = choice.search
    left = search.variances_left[choice.row] if is_rejected else choice.candidate["variance"]
    is_explained = left < PERIODIC_MAX_VARIANCE_LEFT * search.variance
    needed = GIVEN_LOG_LIKELIHOOD + FITTED_TO_FEW / len(search.series)
    return _beats_chance(search, left, needed) and (is_explained or not is_rejected)


def _doubt(choice: Choice) -> str:
    search = choice.search
    if _is_noise(search):
        return NO_PERIOD
    wave = search.candidates[_smoothest(search)]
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


def _is_noise(search: Search) -> bool:
    return not search.period_given and not _beats_chance(search, search.variances_left.min())


def _beats_chance(search: Search, variance_left: float, log_likelihood: float = PERIODIC_LOG_LIKELIHOOD) -> bool:
    return bool(variance_left < search.variance * np.exp(-2 * log_likelihood / len(search.series)))
