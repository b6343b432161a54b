"""Simulated binaries as surveys see them, folded as in service, with their true geometry."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rochelobe.filters.search.series import prepare
from rochelobe.models.binary.bands import blueness
from rochelobe.models.binary.system import System
from rochelobe.models.morphology.geometry import Fold, describe_fold
from rochelobe.models.simulation.binaries import binary_star
from rochelobe.models.simulation.cadences import RUBIN, ZTF, Cadence, draw_cadence
from rochelobe.models.simulation.observing import censor, observe, observe_like
from rochelobe.models.simulation.populations import draw_system
from rochelobe.models.simulation.star import Star, log_uniform
from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.measures import GEOMETRY_NAMES
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

LABEL_SHARES = (0.3, 0.2, 0.5)
VIEWS_OF_A_STAR = 3
CADENCES = 200  # of every five, three are ZTF's
SPAN_DAYS = (250, 3600)
R_MAG = {ZTF.name: (13.5, 19.5), RUBIN.name: (16.5, 22.5)}
CENSORED_SHARE = {ZTF.name: 0.75, RUBIN.name: 0.15, "given": 0.08}
GIVEN_SHARE = 0.45
RESIDUAL_ECCENTRICITY = 0.002
MIN_DEPTH_MAG = 0.05
MIN_SIGNAL_SIGMAS = 9.0  # a weaker curve would not have been tagged
MIN_IN_ECLIPSE = 3
COLOUR_SCATTER = 0.2  # atmospheres are not black bodies, and many bands are known only roughly
GAIN_SCATTER = 0.003
BLENDED_SHARE, MAX_BLEND = 0.3, 0.15
ODD_SHARE = 0.1
MAX_WILD_SHARE = 0.025  # of a real survey's epochs


class Example(NamedTuple):
    survey: str
    label: str
    features: Floats32
    truth: list[float]  # in the order of `GEOMETRY_NAMES`, NaN where it has no meaning


def true_geometry(system: System) -> dict[str, float]:
    t_ratio = system.t2_k / system.t1_k
    return {
        "inclination_deg": system.inclination_deg,
        "mass_ratio": min(system.mass_ratio, 1 / system.mass_ratio),
        "temperature_ratio": min(t_ratio, 1 / t_ratio),
        "radius_sum": sum(system.radii),
        "fillout": system.fillout or np.nan,
        "e_cos_omega": system.e_cos_omega if system.label == "detached" else np.nan,
    }


def draw_examples(rng: Generator, templates: Sequence[LightCurve]) -> Iterator[Example]:
    """Without end. `templates` lend their times, bands and errors to about half of the views."""
    cadences = [
        draw_cadence(rng, survey, log_uniform(rng, *SPAN_DAYS)) for survey in [ZTF, ZTF, ZTF, RUBIN, RUBIN] * CADENCES
    ]
    while True:
        star = draw_training_star(rng)
        for _ in range(VIEWS_OF_A_STAR):
            if templates and rng.random() < GIVEN_SHARE:
                survey, curve = "given", _like(rng, star, templates[int(rng.integers(len(templates)))])
            else:
                cadence = cadences[rng.integers(len(cadences))]
                survey, curve = cadence.survey.name, observe_at(rng, star, cadence)
            if rng.random() < CENSORED_SHARE[survey]:
                curve = censor(rng, curve)
                curve = curve.select(~curve.is_limit | (rng.random(len(curve)) < rng.uniform(0.3, 2)))
            if example := _example(rng, survey, star, curve):
                yield example


def draw_training_star(rng: Generator) -> Star:
    label = MORPHOLOGIES[rng.choice(len(MORPHOLOGIES), p=LABEL_SHARES)]
    _, system, period_days = draw_system(rng, label)
    system = _roughened(rng, nearly_circular(rng, system))
    star, shift = binary_star(rng, system, period_days, r_mag=16), rng.normal(0, COLOUR_SCATTER)
    return replace(star, variation=lambda mjd, colour: star.variation(mjd, colour + shift))


def nearly_circular(rng: Generator, system: System) -> System:
    """No detached pair's orbit is exactly circular, and no interval can be calibrated on one that is."""
    if system.label != "detached" or system.eccentricity:
        return system
    return replace(system, eccentricity=abs(rng.normal(0, RESIDUAL_ECCENTRICITY)), periastron_deg=rng.uniform(0, 360))


def _roughened(rng: Generator, system: System) -> System:
    """Real stars stray from the simulated sky: neighbours blend in, and some have huge spots or odd envelopes."""
    if rng.random() < BLENDED_SHARE:
        system = replace(system, third_light=system.third_light + rng.uniform(0, MAX_BLEND))
    if rng.random() < ODD_SHARE:
        system = replace(system, spots=tuple(replace(spot, radius_deg=1.6 * spot.radius_deg) for spot in system.spots))
    if system.fillout and rng.random() < ODD_SHARE:
        system = replace(system, fillout=rng.uniform(0.01, 0.85))
    return system


def observe_at(rng: Generator, star: Star, cadence: Cadence) -> LightCurve:
    curve = observe(rng, replace(star, r_mag=rng.uniform(*R_MAG[cadence.survey.name])), cadence)
    return replace(curve, mjd=barycentric_mjd(curve.mjd, cadence.ra_deg, cadence.dec_deg), time_system="BJD_TDB")


def _like(rng: Generator, star: Star, template: LightCurve) -> LightCurve:
    """Quoted errors are often too large, a few epochs are wild, and some users have only part of a curve."""
    if rng.random() < 0.25:
        template = template.select(rng.random(len(template)) < rng.uniform(0.15, 1))
    curve = observe_like(rng, star, replace(template, flux_err_njy=template.flux_err_njy * log_uniform(rng, 0.25, 1.3)))
    is_wild = rng.random(len(curve)) < MAX_WILD_SHARE * rng.random() ** 2
    return replace(curve, flux_njy=curve.flux_njy * rng.uniform(0.4, 1.25, len(curve)) ** is_wild)


def _example(rng: Generator, survey: str, star: Star, curve: LightCurve) -> Example | None:
    assert star.system and star.period_days and star.primary_minimum_mjd
    if (series := prepare(curve)) is None:
        return None
    mjd, band, weight = series.middle_mjd + series.days, series.band_names[series.band], series.weight.astype(float)
    model = 10 ** (-0.4 * star.variation(mjd, np.full(len(mjd), blueness(series.band_names)[series.band].mean())))
    seen = model[~series.is_limit]
    if len(seen) <= MIN_IN_ECLIPSE or np.ptp(seen) < MIN_DEPTH_MAG:
        return None
    in_eclipse = np.count_nonzero(seen < model.max() - 0.3 * np.ptp(model))
    if in_eclipse < MIN_IN_ECLIPSE or seen.std() * len(seen) ** 0.5 < MIN_SIGNAL_SIGMAS * series.typical_error:
        return None
    # In service each band is scaled to one fitted curve, whose minima and period are a little off.
    flux = 1 + series.flux.astype(float)
    gains = np.bincount(series.band, weight * model) / np.bincount(series.band, weight * flux).clip(1e-9)
    flux *= (gains * rng.normal(1, GAIN_SCATTER * (1 + 3 * series.is_limit.mean()), len(gains)))[series.band]
    system, phase = _maybe_swapped(rng, star, (mjd - star.primary_minimum_mjd) / star.period_days, series.typical_error)
    truth = true_geometry(system)
    slip = 0.01 * truth["radius_sum"] * log_uniform(rng, 0.1, 1)
    phase += slip * (rng.normal() + rng.normal() * series.days / max(series.span_days, 1))
    features = describe_fold(Fold(phase, flux, weight, series.is_limit, band, star.period_days, star.label))
    return None if features is None else Example(survey, star.label, features, [truth[name] for name in GEOMETRY_NAMES])


def _maybe_swapped(rng: Generator, star: Star, phase: Floats, error: float) -> tuple[System, Floats]:
    """Of two minima that are alike, either may be taken for the primary."""
    assert star.system and star.period_days and star.primary_minimum_mjd
    other = star.system.secondary_phase
    first, second = star.variation(star.primary_minimum_mjd + np.array([0, other]) * star.period_days, np.zeros(2))
    doubt = 6 * error / len(phase) ** 0.5 + 0.03 * first
    if second + doubt * rng.normal() > first:
        return star.system.swapped(), phase - other
    return star.system, phase
