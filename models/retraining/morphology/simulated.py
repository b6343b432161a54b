"""Simulated stars: those that training mixes in, and the reference sky that models are compared on."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from rochelobe.models.retraining.morphology import views
from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.models.simulation.binaries import draw_binary
from rochelobe.models.simulation.cadences import RUBIN, YEAR_DAYS, ZTF, Survey, draw_cadence
from rochelobe.models.simulation.impostors import IMPOSTOR_KINDS, draw_impostor
from rochelobe.models.simulation.observing import observe, observe_like
from rochelobe.models.simulation.star import DEFAULT_EPOCH_MJD, Star, log_uniform
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

BINARY_SHARE = 0.66
# The kinds that the catalogues lack are drawn as often as the others together.
BINARY_KINDS = (
    *(*MORPHOLOGIES, "detached", "eccentric_pair"),
    *("hot_subdwarf_pair", "hot_subdwarf_pair", "white_dwarf_pair", "eccentric_pair", "giant_pair"),
)
MIN_DEPTH_MAG = 0.15
CONTINUOUS_SHARE = 0.16
MAX_CONTINUOUS_EPOCHS = 1500
R_MAG = {ZTF.name: (14.0, 19.0), RUBIN.name: (17.0, 22.0)}
REFERENCE_SEED = 2**31  # beyond the seeds that training accepts
REFERENCE_YEARS = 3


def simulated_star(rng: Generator, template: LightCurve) -> tuple[LabelledStar, bool]:
    """On the template's cadence, a survey's, or one without gaps; and whether it is the last."""
    is_continuous, survey = rng.random() < CONTINUOUS_SHARE, (None, None, ZTF, ZTF, ZTF, RUBIN)[rng.integers(6)]
    if is_continuous:
        template, survey = _continuous_template(rng), None
    if rng.random() < BINARY_SHARE:
        kind = rng.choice(MORPHOLOGIES if is_continuous and rng.random() < 0.5 else BINARY_KINDS)
        star = draw_binary(rng, kind, 16, min_depth_mag=0 if is_continuous else MIN_DEPTH_MAG)
    else:
        epoch_mjd = rng.choice(template.mjd) if survey is None else DEFAULT_EPOCH_MJD + rng.uniform(0, 500)
        star = draw_impostor(rng, rng.choice(IMPOSTOR_KINDS), 16, epoch_mjd)
    if survey:
        return labelled(star, observe_by(rng, star, survey, log_uniform(rng, 600, 3000))), False
    curve = observe_like(rng, star, template)
    if is_continuous:
        # From space, far shallower variables are seen.
        dilution = log_uniform(rng, 0.3 if star.label in MORPHOLOGIES else 0.03, 1)
        flux = curve.flux_njy * dilution + np.median(curve.flux_njy) * (1 - dilution)
        curve = views.maybe_moving(rng, replace(curve, flux_njy=flux, flux_err_njy=curve.flux_err_njy * dilution))
    return labelled(star, curve), is_continuous


def reference_sky(count: int, survey: Survey = ZTF) -> list[LabelledStar]:
    """Always the same stars, on which nothing is trained: three in five are binaries, one of each morphology."""
    stars = []
    for number in range(count):
        rng, kind = np.random.default_rng([REFERENCE_SEED, number]), number % 5
        if kind < len(MORPHOLOGIES):
            star = draw_binary(rng, MORPHOLOGIES[kind], 16, min_depth_mag=MIN_DEPTH_MAG)
        else:
            star = draw_impostor(rng, rng.choice(IMPOSTOR_KINDS), 16)
        stars.append(labelled(star, observe_by(rng, star, survey, REFERENCE_YEARS * YEAR_DAYS)))
    return stars


def labelled(star: Star, curve: LightCurve) -> LabelledStar:
    morphology = star.label if star.label in MORPHOLOGIES else None
    return LabelledStar(curve, star.label, morphology, star.period_days, True, "simulated", held_out=True)


def observe_by(rng: Generator, star: Star, survey: Survey, span_days: float) -> LightCurve:
    cadence = draw_cadence(rng, survey, span_days)
    curve = observe(rng, replace(star, r_mag=rng.uniform(*R_MAG[survey.name])), cadence)
    return replace(curve, mjd=barycentric_mjd(curve.mjd, cadence.ra_deg, cadence.dec_deg), time_system="BJD_TDB")


def some_cadence(rng: Generator, template: LightCurve) -> Floats:
    if rng.random() < 0.5 and len(template) >= views.MATURE_EPOCHS:
        return template.mjd
    return draw_cadence(rng, ZTF, log_uniform(rng, 700, 3000)).mjd


def _continuous_template(rng: Generator) -> LightCurve:
    """A space telescope's run with a gap in it, or a few whole nights from the ground."""
    span_days = log_uniform(rng, 2, 80)
    days = np.arange(0, span_days, max(log_uniform(rng, 0.003, 0.0204), span_days / MAX_CONTINUOUS_EPOCHS))
    days = days[days % 1 < 0.35] if rng.random() < 0.2 else days[np.abs(days / span_days - 0.5) > rng.uniform(0, 0.05)]
    flux, error = np.ones(len(days)), np.full(len(days), log_uniform(rng, 0.0005, 0.03))
    return LightCurve("", DEFAULT_EPOCH_MJD + days, np.full(len(days), "r"), flux, error, np.zeros(len(days), bool))
