"""Other ways to read a curve than the plain one, and when their verdict replaces its verdict."""

from dataclasses import replace

import numpy as np

from rochelobe.filters.search.levels import with_hidden_sources
from rochelobe.filters.search.periods import Search
from rochelobe.filters.search.quiescence import outburst_epochs
from rochelobe.filters.search.shortlist import SAME_PEAK_TURNS
from rochelobe.models.morphology.decision import has_strays
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.verdicts import MorphologyVerdict

CV_PERIOD_RANGE_DAYS = (0.01, 0.7)
UNEXPLAINED_SHARE = 0.5  # of the variance
MAX_DOUBT_OF_SPLIT = 0.03  # splitting a wandering star's epochs by brightness can leave what looks like dips
SURE_PERIOD = 0.8
MIN_OUTBURST_EPOCHS = 3
SHORTEST_TWINS_DAYS = 0.2  # two like stars do not fit into a shorter orbit


def second_reading(curve: LightCurve, search: Search | str, plain: MorphologyVerdict) -> LightCurve | None:
    """The curve as a CV's, without its given period, or as that of two sources, if that is worth a second search."""
    if isinstance(search, str):
        return None
    if curve.is_cv:
        shortest, longest = curve.period_range_days or CV_PERIOD_RANGE_DAYS
        shortest, longest = max(shortest, CV_PERIOD_RANGE_DAYS[0]), min(longest, CV_PERIOD_RANGE_DAYS[1])
        if shortest < longest and (curve.period_days or 0) < longest:
            return replace(curve, period_range_days=(shortest, longest))
    elif search.period_given:
        fit = search.candidates[1]
        if plain.label not in MORPHOLOGIES or has_strays(fit, fit["in_primary"]):
            return replace(curve, period_days=None)
    elif plain.label not in MORPHOLOGIES and search.variances_left.min() > UNEXPLAINED_SHARE * search.variance:
        # Alerts name their sources, and their detections fall into two heaps anyway: above the reference and below.
        return None if search.series.n_limits else with_hidden_sources(curve)
    return None


def preferred(curve: LightCurve, plain: MorphologyVerdict, second: MorphologyVerdict) -> MorphologyVerdict:
    """A tag stands unless the curve itself speaks for a CV: a spectrum may be another star's, or misread."""
    if curve.period_days is not None and not curve.is_cv:
        return _unless_denied(plain, second)
    if plain.label in MORPHOLOGIES:
        return second if second.label in MORPHOLOGIES and _looks_like_a_cv(curve, plain, second) else plain
    if not curve.is_cv and second.probabilities.get("not_eclipsing", 1) > MAX_DOUBT_OF_SPLIT:
        return plain
    is_hopeful = second.probabilities.get("not_eclipsing", 1) < min(0.5, plain.probabilities["not_eclipsing"])
    return second if second.label in MORPHOLOGIES or is_hopeful else plain


def _unless_denied(given: MorphologyVerdict, searched: MorphologyVerdict) -> MorphologyVerdict:
    """Near the orbit, or at three halves of it, a fold still has eclipses, but they are not the star's."""
    if searched.label not in MORPHOLOGIES or (searched.period_probability or 0) < SURE_PERIOD:
        return given
    assert given.period_days and searched.period_days and given.first_epoch_jd and given.last_epoch_jd
    turns = (np.array([0.5, 1, 2]) / searched.period_days - 1 / given.period_days) * (
        given.last_epoch_jd - given.first_epoch_jd
    )
    if np.abs(turns).min() < SAME_PEAK_TURNS:
        return given
    reason = f"the eclipses keep a period of {searched.period_days:.7g} days, not the given one: leave it out to search"
    return replace(searched, label="undecided", reason=reason, geometry=None)


def _looks_like_a_cv(curve: LightCurve, plain: MorphologyVerdict, as_cv: MorphologyVerdict) -> bool:
    assert plain.period_days is not None and as_cv.period_days is not None
    is_double = np.isclose(plain.period_days, 2 * as_cv.period_days, rtol=1e-3)
    is_twinned = is_double and plain.period_days < SHORTEST_TWINS_DAYS and plain.minima_are_alike
    return bool(is_twinned or outburst_epochs(curve) >= MIN_OUTBURST_EPOCHS)
