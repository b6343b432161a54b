"""Training examples: views of real and simulated stars, each put through the same search as in service."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from rochelobe.filters.search.periods import Search
from rochelobe.models.morphology.classify import gate_and_search
from rochelobe.models.morphology.model import CLASSES
from rochelobe.models.retraining.morphology import views
from rochelobe.models.retraining.morphology.stars import LOOK_ALIKES, LabelledStar, is_held_out
from rochelobe.models.simulation.binaries import library, library_binary
from rochelobe.models.simulation.cadences import RUBIN, ZTF, Survey, draw_cadence
from rochelobe.models.simulation.impostors import IMPOSTOR_KINDS, draw_impostor
from rochelobe.models.simulation.observing import observe, observe_like
from rochelobe.models.simulation.star import Star, log_uniform
from rochelobe.schemas.arrays import Bools, Floats
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

SIMULATED_SHARE = 0.14
SIMULATED_BINARY_SHARE = 0.65
MIN_SIMULATED_DEPTH_MAG = 0.2
NOISE_SHARE = 0.03
GIVEN_PERIOD_SHARE = 0.14
WRONG_PERIOD_SHARE = 0.06
OTHER_CADENCE_SHARE = 0.3
GROUP_BALANCE = 0.5  # a class of one survey is drawn in proportion to this power of its size
LOOK_ALIKE_WEIGHT = 0.5
SHORT_LOOK_ALIKE_WEIGHT = 0.05  # under a day, many are contact binaries seen from above
SINUSOIDAL = ("rrc", "dsct")  # the impostors that are hardest to tell from contact binaries
SINUSOIDAL_WEIGHT = 1.7
UNTRUSTED_PERIOD_WEIGHT = 0.3
BINARY_WEIGHT = 2.0
TRUSTED_MORPHOLOGY_WEIGHT = 2.0
MAX_DRIFT_TURNS = 0.25  # between an exact period and the true one, over the span
MAX_PERIOD_DAYS = 100.0
R_MAG = {ZTF.name: (14.0, 19.0), RUBIN.name: (17.0, 22.0)}
ONE_HOT = dict(zip(CLASSES, np.eye(len(CLASSES)), strict=True))


@dataclass(frozen=True, slots=True)
class View:
    curve: LightCurve
    target: Floats  # probabilities of `CLASSES`
    orbit_days: float | None  # of a binary, if it is trusted


@dataclass(frozen=True, slots=True)
class Example:
    search: Search
    target: Floats
    exact: Bools | None  # which candidates are the orbit; None if the example cannot teach that


def is_exact(found_days: Floats, true_days: Floats | float, span_days: Floats | float) -> Bools:
    return np.abs(1 / found_days - 1 / true_days) * span_days < MAX_DRIFT_TURNS


def to_example(view: View) -> Example | None:
    search = gate_and_search(view.curve)
    if isinstance(search, str):
        return None
    if view.orbit_days is None or search.period_given:
        return Example(search, view.target, None)
    exact = is_exact(1 / search.candidates["frequency"], view.orbit_days, search.series.span_days)
    return Example(search, view.target, exact)


def draw_views(rng: Generator, stars: Sequence[LabelledStar], targets: dict[str, Floats], count: int) -> Iterator[View]:
    """`targets` has the class probabilities of every star that may be drawn."""
    stars = [star for star in stars if star.curve.object_id in targets]
    rows = simulated_rows(held_out=False)
    for index in rng.choice(len(stars), count, p=draw_probabilities(stars)):
        star, template, dice = stars[index], stars[rng.integers(len(stars))].curve, rng.random()
        if dice < NOISE_SHARE:
            yield View(views.maybe_censored(rng, _noise(rng, template)), ONE_HOT["not_eclipsing"], None)
        elif dice < NOISE_SHARE + SIMULATED_SHARE:
            simulated, curve = _simulated(rng, rows, template)
            yield _view(rng, curve, ONE_HOT[simulated.label], simulated.period_days, trusted=True)
        else:
            curve, period_days = star.curve, star.period_days
            if period_days and star.period_trusted and period_days < 10 and rng.random() < OTHER_CADENCE_SHARE:
                curve, period_days = views.on_other_cadence(rng, curve, period_days, _some_cadence(rng, template))
            yield _view(rng, curve, targets[star.curve.object_id], period_days, star.period_trusted)


def simulated_rows(held_out: bool) -> np.ndarray:
    """The library's systems that are deep enough to be seen, of the training or the validation part."""
    deep = np.flatnonzero(library()["dimming_mmag"].max(axis=(1, 2)) >= 1000 * MIN_SIMULATED_DEPTH_MAG)
    return deep[[is_held_out(str(row)) == held_out for row in deep]]


def observe_by(rng: Generator, star: Star, survey: Survey, span_days: float) -> LightCurve:
    cadence = draw_cadence(rng, survey, span_days)
    curve = observe(rng, replace(star, r_mag=rng.uniform(*R_MAG[survey.name])), cadence)
    return replace(curve, mjd=barycentric_mjd(curve.mjd, cadence.ra_deg, cadence.dec_deg), time_system="BJD_TDB")


def draw_probabilities(stars: Sequence[LabelledStar]) -> Floats:
    sizes = Counter((star.survey, star.label) for star in stars)
    weights = np.array([sizes[star.survey, star.label] ** (GROUP_BALANCE - 1) for star in stars])
    for index, star in enumerate(stars):
        if star.is_binary:
            weights[index] *= BINARY_WEIGHT if star.period_trusted else UNTRUSTED_PERIOD_WEIGHT
            weights[index] *= TRUSTED_MORPHOLOGY_WEIGHT if star.morphology else 1
        elif star.label in LOOK_ALIKES:
            weights[index] *= SHORT_LOOK_ALIKE_WEIGHT if (star.period_days or np.inf) < 1 else LOOK_ALIKE_WEIGHT
        elif star.label in SINUSOIDAL:
            weights[index] *= SINUSOIDAL_WEIGHT
    return np.asarray(weights / weights.sum())


def _view(rng: Generator, curve: LightCurve, target: Floats, period_days: float | None, trusted: bool) -> View:
    is_binary = target[-1] < 0.5
    if rng.random() > GIVEN_PERIOD_SHARE * (1 if is_binary else 0.5):
        teaches_period = is_binary and trusted and period_days and period_days < MAX_PERIOD_DAYS
        return View(
            views.maybe_censored(rng, views.random_window(rng, curve)), target, period_days if teaches_period else None
        )
    if period_days is None or rng.random() < WRONG_PERIOD_SHARE:
        period_days, target = log_uniform(rng, 0.2, 20), ONE_HOT["not_eclipsing"]
    elif not is_binary:
        period_days *= rng.choice(
            [1, 1, 2]
        )  # a pulsating star that a catalogue took for a binary has its period doubled
    whole = views.thin(rng, curve, np.inf, round(len(curve) * rng.uniform(0.6, 1.2)))
    curve = whole if rng.random() < 0.6 else views.maybe_censored(rng, views.random_window(rng, curve))
    return View(replace(curve, period_days=float(period_days)), target, None)


def _some_cadence(rng: Generator, template: LightCurve) -> Floats:
    if rng.random() < 0.5 and len(template) >= views.MATURE_EPOCHS:
        return template.mjd
    return draw_cadence(rng, ZTF, log_uniform(rng, 500, 2500)).mjd


def _simulated(rng: Generator, rows: np.ndarray, template: LightCurve) -> tuple[Star, LightCurve]:
    survey = (None, ZTF, ZTF, RUBIN)[rng.integers(4)]
    if rng.random() < SIMULATED_BINARY_SHARE:
        labels = library()["label"][rows]
        star = library_binary(rng, rng.choice(rows[labels == rng.choice(MORPHOLOGIES)]), r_mag=16)
    else:
        epoch_mjd = rng.choice(template.mjd if survey is None else draw_cadence(rng, survey, 500).mjd)
        star = draw_impostor(rng, rng.choice(IMPOSTOR_KINDS), 16, epoch_mjd)
    if survey is None:
        return star, observe_like(rng, star, template)
    return star, observe_by(rng, star, survey, log_uniform(rng, 500, 2000))


def _noise(rng: Generator, template: LightCurve) -> LightCurve:
    """Broken photometry, as of a saturated or blended star: large, often one-sided errors with no order in time."""
    window = views.random_window(rng, template)
    size, count = log_uniform(rng, 0.03, 0.6), len(window)
    errors = (rng.normal(size=count), rng.standard_t(3, count), -rng.exponential(size=count), rng.uniform(-2, 2, count))
    flux = np.exp(size * errors[rng.integers(len(errors))].clip(-10, 10))
    quoted = np.full(count, size * log_uniform(rng, 0.01, 1))
    return replace(window, flux_njy=flux, flux_err_njy=quoted, is_limit=np.zeros(count, bool))
