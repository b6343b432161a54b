"""Real and simulated stars as other surveys would have seen them. Class goes with survey, so cadence must not tell."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from rochelobe.models.retraining.morphology import views
from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.models.simulation.cadences import RUBIN, ZTF, draw_cadence
from rochelobe.models.simulation.impostors import draw_impostor
from rochelobe.models.simulation.observing import observe, observe_like
from rochelobe.models.simulation.outbursts import BRIGHTENING_KINDS, draw_brightening, draw_dwarf_nova
from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.light_curve import LightCurve

CV_LABEL = "cv"
SIMULATED_SHARE = 0.25
SIMULATED_CV_SHARE = 0.3
OTHER_CADENCE_SHARE = 0.3
CENSORED_SHARE = 0.15
NO_REFERENCE_SHARE = 0.12
SPOILT_SHARE = 0.06
SPOILT_NIGHT_SHARE = 0.04
DIPPING_SHARE = 0.18
GROUP_BALANCE = 0.6  # the larger a survey's class, the less often each of its stars is drawn
SMALL_GROUP = 50
WEIGHTS = {CV_LABEL: 6.0, "yso": 5.0, "sn": 2.0, "agn": 2.0, "lpv": 2.0}
STEADY_DAYS = {CV_LABEL: 0.7, "agn": 8.0, "lpv": 5.0}  # for how long one epoch can stand for another
HISTORY_DAYS = 30.0


@dataclass(frozen=True, slots=True)
class View:
    curve: LightCurve
    is_cv: bool
    star: LabelledStar | None  # None if it is simulated


def draw_views(rng: Generator, stars: Sequence[LabelledStar], count: int) -> Iterator[View]:
    sizes = Counter((star.survey, star.label) for star in stars)
    weights = np.array(
        [WEIGHTS.get(s.label, 1) * (sizes[s.survey, s.label] + SMALL_GROUP) ** -GROUP_BALANCE for s in stars]
    )
    for index, other in rng.choice(len(stars), (count, 2), p=weights / weights.sum()):
        star, template = stars[index], _window(rng, stars[other].curve)
        if rng.random() < SIMULATED_SHARE:
            is_cv = rng.random() < SIMULATED_CV_SHARE
            yield View(_as_reported(rng, simulated(rng, is_cv, template)), is_cv, None)
        else:
            curve = _on_cadence(rng, star, _some_cadence(rng, template)) if rng.random() < OTHER_CADENCE_SHARE else None
            yield View(_as_reported(rng, curve or _window(rng, star.curve)), star.label == CV_LABEL, star)


def simulated(rng: Generator, is_cv: bool, template: LightCurve | None = None) -> LightCurve:
    """At ZTF's or Rubin's cadence or, half of the time, at the template's."""
    survey = (ZTF, ZTF, RUBIN)[rng.integers(3)]
    cadence = draw_cadence(rng, survey, log_uniform(rng, 300, 1800))
    template = template if rng.random() < 0.5 or not len(cadence.mjd) else None
    r_mag, epoch_mjd = (
        survey.depth_mag["r"] - rng.uniform(1.5, 5),
        rng.choice(template.mjd if template else cadence.mjd),
    )
    if is_cv:
        star = draw_dwarf_nova(rng, r_mag, epoch_mjd)
    elif (
        kind := rng.choice([*BRIGHTENING_KINDS, "supernova", "young_star", "long_period", "rrab"])
    ) in BRIGHTENING_KINDS:
        star = draw_brightening(rng, kind, r_mag, epoch_mjd)
    else:
        star = draw_impostor(rng, kind, r_mag, epoch_mjd)
    curve = observe_like(rng, star, template) if template else observe(rng, star, cadence)
    if template is None and rng.random() < 0.25:  # what a first alert tells
        curve = curve.select(np.abs(curve.mjd - epoch_mjd - 20) < log_uniform(rng, 20, 100))
    return curve


def _window(rng: Generator, curve: LightCurve) -> LightCurve:
    if rng.random() < 0.15:
        return views.thin(rng, curve, log_uniform(rng, 30, 6000), round(log_uniform(rng, 12, 600)))
    return views.sparse_view(rng, curve) if rng.random() < 0.4 else views.random_window(rng, curve)


def _some_cadence(rng: Generator, template: LightCurve) -> Floats:
    return template.mjd if rng.random() < 0.6 else draw_cadence(rng, (ZTF, RUBIN)[rng.integers(2)], 1000).mjd


def _on_cadence(rng: Generator, star: LabelledStar, mjd: Floats) -> LightCurve | None:
    """Each time takes the star's nearest measurement, in phase or in time. None if too few are near."""
    curve = views.best_band(star.curve)
    if star.label in STEADY_DAYS:
        own, reach = curve.mjd, STEADY_DAYS[star.label]
        wanted = mjd - rng.choice(mjd) + rng.choice(own)
    elif star.period_days and star.period_trusted:
        own, wanted, reach = curve.mjd / star.period_days % 1, mjd / star.period_days % 1, 0.02
    else:
        return None
    order = np.argsort(own)
    nearest = order[np.searchsorted((own[order][1:] + own[order][:-1]) / 2, wanted)]
    if (is_near := np.abs(own[nearest] - wanted) < reach).sum() < 20:
        return None
    moved = replace(curve.select(nearest[is_near]), mjd=mjd[is_near])
    moved = replace(moved, flux_njy=moved.flux_njy * rng.lognormal(0, rng.uniform(0.01, 0.05), len(moved)))
    return views.deal_into_bands(rng, moved, int(rng.integers(1, 3)))


def _as_reported(rng: Generator, curve: LightCurve) -> LightCurve:
    if len(curve) < 5:
        return curve
    if rng.random() < SPOILT_SHARE:  # bad subtractions, blends and passing asteroids
        is_spoilt = rng.random(len(curve)) < log_uniform(rng, 0.003, 0.04)
        curve = replace(curve, flux_njy=curve.flux_njy * np.exp(is_spoilt * rng.normal(0.4, 0.8, len(curve))))
    if rng.random() < SPOILT_NIGHT_SHARE:
        is_spoilt = np.isin(np.floor(curve.mjd), np.floor(rng.choice(curve.mjd, rng.integers(1, 4))))
        curve = replace(curve, flux_njy=curve.flux_njy * np.exp(is_spoilt * rng.normal(0.3, 0.9)))
    if rng.random() < DIPPING_SHARE:  # few of the real CVs at hand eclipse
        dips_mag = (rng.random(len(curve)) < log_uniform(rng, 0.01, 0.12)) * rng.uniform(0.3, 1, len(curve))
        curve = replace(curve, flux_njy=curve.flux_njy * 10 ** (-0.4 * rng.uniform(1, 4) * dips_mag))
    dice = rng.random()
    if dice < CENSORED_SHARE:
        return views.messy_alerts(rng, curve)
    return without_reference(rng, curve) if dice < CENSORED_SHARE + NO_REFERENCE_SHARE else curve


def without_reference(rng: Generator, curve: LightCurve) -> LightCurve:
    """The star moved away until only its brightest epochs are seen, each with the limits of the month before."""
    level_njy = np.empty(len(curve))
    for band in np.unique(curve.band):
        level_njy[curve.band == band] = abs(np.median(curve.flux_njy[curve.band == band])) + 1e-9
    top = max((curve.flux_njy / level_njy).max(), 1)
    bound_njy = level_njy * top ** rng.uniform(0.05, 0.6) * 10 ** (0.4 * (rng.exponential(0.4, len(curve)) - 0.2))
    unseen = curve.flux_njy < bound_njy
    flux_njy = np.where(unseen, 0, curve.flux_njy + rng.normal(0, bound_njy / 7))
    curve = replace(curve, flux_njy=flux_njy, flux_err_njy=np.where(unseen, bound_njy, bound_njy / 5), is_limit=unseen)
    curve = replace(curve, is_difference=True)
    seen_mjd = np.append(np.sort(curve.mjd[~unseen]), np.inf)
    return curve.select(seen_mjd[seen_mjd.searchsorted(curve.mjd)] - curve.mjd <= HISTORY_DAYS)
