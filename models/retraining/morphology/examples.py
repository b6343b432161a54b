"""Training examples: views of real and simulated stars, each put through the same search as in service."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from rochelobe.filters.gate import searchable_series
from rochelobe.filters.search.periods import Search, search_periods
from rochelobe.models.retraining.morphology import views
from rochelobe.models.retraining.morphology.simulated import simulated_star, some_cadence
from rochelobe.models.retraining.morphology.stars import LOOK_ALIKES, PULSATORS, LabelledStar
from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.arrays import Bools, Floats
from rochelobe.schemas.light_curve import LightCurve

SIMULATED_SHARE = 0.12
NOISE_SHARE = 0.06
NOISE_KINDS = ("scatter", "scatter", "dropouts", "wandering")
STEPS_PER_TIMESCALE = 8
GIVEN_PERIOD_SHARE = 0.12
WRONG_PERIOD_SHARE = 0.06
OTHER_CADENCE_SHARE = 0.12
QUICKENED_SHARE, QUICK_PERIODS_DAYS = 0.035, (0.04, 0.25)
SLOWED_SHARE, SLOW_PERIODS_DAYS = 0.06, (20.0, 1000.0)
GROUP_BALANCE = 0.5  # a class of one survey is drawn in proportion to this power of its size
# Those that are hard to tell apart are drawn more often. What each then weighs is set by the mix.
DRAWS = {"over_contact": 3.0, "detached": 2.2, "semi_detached": 2.0, "eclipsing_other": 1.0, "rrc": 1.7, "dsct": 1.5}
LOOK_ALIKE_DRAWS = 0.6
UNTRUSTED_PERIOD_DRAWS = 0.8
TRUSTED_MORPHOLOGY_DRAWS = 2.0
LONG_ORBIT_DAYS, LONG_ORBIT_DRAWS = 20.0, 1.5
# With the chances of being drawn, these give the sky's mix, where contact binaries far outnumber their impostors.
MIX = {"rrc": 1.3, "dsct": 0.8, "delta_scuti": 0.8}
# Under a day, many of these are contact binaries seen from above, or close pairs whose eclipses went unnoticed.
SHORT_MIX = {"rotational": 0.25, "ellipsoidal": 0.05, "pceb": 0.25}
MAX_DRIFT_TURNS = 0.25  # between an exact period and the true one, over the span
# The mean and spread of the growth of the log of the amplitude from i to g.
CHROMATICITY = {
    **dict.fromkeys(PULSATORS, (0.5, 0.1)),
    **dict.fromkeys(("over_contact", "eclipsing_other", "ellipsoidal"), (0.09, 0.06)),
    **dict.fromkeys(("detached", "semi_detached"), (0.12, 0.12)),
    "rotational": (0.35, 0.2),
}
UNKNOWN_CHROMATICITY = (0.35, 0.25)


@dataclass(frozen=True, slots=True)
class Truth:
    name: str | None  # of a real star
    label: str
    period_days: float | None
    period_trusted: bool


@dataclass(frozen=True, slots=True)
class Example:
    search: Search
    truth: Truth


NOISE = Truth(None, "constant", None, False)


def is_exact(found_days: Floats, true_days: Floats | float, span_days: Floats | float) -> Bools:
    return np.abs(1 / found_days - 1 / true_days) * span_days < MAX_DRIFT_TURNS


def draw_examples(rng: Generator, stars: Sequence[LabelledStar], chances: Floats, count: int) -> list[Example]:
    """Views that would not pass the gate are dropped, so there are somewhat fewer than `count`."""
    return [
        Example(search_periods(series, curve.period_days), truth)
        for curve, truth in _draw_views(rng, stars, chances, count)
        if not isinstance(series := searchable_series(curve), str)
    ]


def draw_chances(stars: Sequence[LabelledStar]) -> Floats:
    sizes = Counter((star.survey, star.label) for star in stars)
    weights = np.array([sizes[star.survey, star.label] ** (GROUP_BALANCE - 1) for star in stars])
    for index, star in enumerate(stars):
        weights[index] *= LOOK_ALIKE_DRAWS if star.label in LOOK_ALIKES else DRAWS.get(star.label, 1)
        if star.is_binary:
            weights[index] *= 1 if star.period_trusted else UNTRUSTED_PERIOD_DRAWS
            weights[index] *= TRUSTED_MORPHOLOGY_DRAWS if star.morphology else 1
            weights[index] *= LONG_ORBIT_DRAWS if (star.period_days or 0) > LONG_ORBIT_DAYS else 1
    return np.asarray(weights / weights.sum())


def mix_weight(label: str, period_days: float | None) -> float:
    return SHORT_MIX[label] if label in SHORT_MIX and (period_days or np.inf) < 1 else MIX.get(label, 1.0)


def _draw_views(
    rng: Generator, stars: Sequence[LabelledStar], chances: Floats, count: int
) -> Iterator[tuple[LightCurve, Truth]]:
    for index in rng.choice(len(stars), count, p=chances):
        star, template, dice = stars[index], stars[int(rng.integers(len(stars)))].curve, rng.random()
        if dice < NOISE_SHARE:
            yield _view(rng, _noise(rng, template), NOISE, None, is_binary=False)
        elif dice < NOISE_SHARE + SIMULATED_SHARE:
            star, is_continuous = simulated_star(rng, template)
            truth = Truth(None, star.label, star.period_days, True)
            if is_continuous:
                is_given = rng.random() < GIVEN_PERIOD_SHARE
                yield replace(star.curve, period_days=star.period_days if is_given else None), truth
            else:
                yield _view(rng, star.curve, truth, None, star.is_binary)
        else:
            curve, period_days = _retimed(rng, star, template)
            truth = Truth(star.curve.object_id, star.label, period_days, star.period_trusted)
            chromaticity = rng.normal(*CHROMATICITY.get(star.label, UNKNOWN_CHROMATICITY))
            yield _view(rng, views.varied(rng, curve, star.is_binary), truth, chromaticity, star.is_binary)


def _retimed(rng: Generator, star: LabelledStar, template: LightCurve) -> tuple[LightCurve, float | None]:
    """Real eclipses are also moved to the periods that catalogues lack. A wave so moved would be a pulsator."""
    curve, period_days, dice = star.curve, star.period_days, rng.random()
    if not period_days or not star.period_trusted or period_days > 10:
        return curve, period_days
    if dice < OTHER_CADENCE_SHARE:
        return views.on_other_cadence(rng, curve, period_days, some_cadence(rng, template))
    if star.label == "detached" and dice > 1 - QUICKENED_SHARE:
        new_period = log_uniform(rng, *QUICK_PERIODS_DAYS)
        return views.on_other_cadence(rng, curve, period_days, some_cadence(rng, template), new_period)
    if star.label == "detached" and dice < OTHER_CADENCE_SHARE + SLOWED_SHARE:
        new_period = log_uniform(rng, *SLOW_PERIODS_DAYS)
        return views.slowed(rng, curve, period_days, new_period, some_cadence(rng, template)), new_period
    return curve, period_days


def _view(
    rng: Generator, curve: LightCurve, truth: Truth, chromaticity: float | None, is_binary: bool
) -> tuple[LightCurve, Truth]:
    if len(curve) < 2:
        return curve, truth
    is_given = rng.random() < GIVEN_PERIOD_SHARE
    if is_given and truth is not NOISE and rng.random() < 0.5:
        view = views.thin(rng, curve, np.inf, min(round(len(curve) * rng.uniform(0.6, 1.2)), 1500))
    else:
        view = views.maybe_censored(rng, views.random_window(rng, curve, chromaticity))
    view = views.maybe_moving(rng, view)
    if not is_given or (is_binary and truth.period_days is None):
        return view, truth
    if truth.period_days is None or rng.random() < WRONG_PERIOD_SHARE:
        return replace(view, period_days=log_uniform(rng, 0.1, 50)), NOISE
    # A pulsating star that a catalogue took for a binary has its period doubled.
    return replace(view, period_days=truth.period_days * (1 if is_binary else int(rng.choice([1, 1, 2])))), truth


def _noise(rng: Generator, template: LightCurve) -> LightCurve:
    """Broken photometry, as of a saturated or blended star: large, often one-sided errors, dropouts or wandering."""
    size, count = log_uniform(rng, 0.01, 0.6), len(template)
    white, quoted = rng.normal(size=count), np.full(count, size * log_uniform(rng, 0.01, 1))
    kind = rng.choice(NOISE_KINDS)
    if kind == "dropouts":
        size = log_uniform(rng, 0.005, 0.08)
        is_out = rng.random(count) < log_uniform(rng, 0.005, 0.12)
        errors = white * size - is_out * rng.uniform(0.2, 1, count) * log_uniform(rng, 0.1, 1.5)
        quoted[:] = size
    elif kind == "wandering":
        days = (template.mjd - template.mjd.min()) / log_uniform(rng, 1, 300) * STEPS_PER_TIMESCALE
        walk = lfilter([1], [1, -np.exp(-1 / STEPS_PER_TIMESCALE)], rng.normal(size=int(days.max()) + 2))
        errors = size * (np.interp(days, np.arange(len(walk)), walk) / 2 + white * rng.uniform(0.1, 1))
    else:
        scatters = (white, rng.standard_t(3, count), -rng.exponential(size=count), rng.uniform(-2, 2, count))
        errors = size * scatters[rng.integers(len(scatters))].clip(-10, 10)
    return replace(template, flux_njy=np.exp(errors), flux_err_njy=quoted, is_limit=np.zeros(count, bool))
