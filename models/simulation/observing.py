"""From a star to a light curve, and from a light curve to what ZTF's alerts would tell of it."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from rochelobe.models.simulation.cadences import MEAN_CLOUD_LOSS_MAG, Cadence
from rochelobe.models.simulation.star import Star, log_uniform
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, LightCurve, mag_to_njy, njy_to_mag

DETECTION_SIGMAS = 5
OUTLIER_SHARE = 0.01
OUTLIER_SIGMAS = 8
TRUE_OVER_QUOTED_ERROR = (0.9, 1.4)
UNKNOWN_RELATIVE_ERROR = 0.02

ZTF_MAG_RANGE = (13.0, 19.0)
ZTF_BEST_LIMIT_MAG = (20.0, 21.0)
STACKED_IMAGES = (3, 40)
REFERENCE_SCATTER = 0.015
RESIDUAL_SHARE = (0.03, 0.15)  # of a star's flux: a smaller difference is lost in what the subtraction leaves behind
THRESHOLD_SCATTER = 0.2
FAINTEST_DETECTION_SIGMAS = 3
MAX_MISSED_SHARE = 0.08


def observe(rng: Generator, star: Star, cadence: Cadence, object_id: str = "simulated") -> LightCurve:
    """Forced photometry at every visit, in UTC at the telescope, while the star keeps barycentric time."""
    flux_njy = star.flux_njy(barycentric_mjd(cadence.mjd, cadence.ra_deg, cadence.dec_deg), cadence.band)
    floor_njy = flux_njy * cadence.survey.noise_floor_mag / MAG_PER_RELATIVE_FLUX
    error_njy = np.hypot(floor_njy, mag_to_njy(cadence.depth_mag) / DETECTION_SIGMAS)
    return LightCurve(
        object_id=object_id,
        mjd=cadence.mjd,
        band=cadence.band,
        flux_njy=_with_noise(rng, flux_njy, error_njy),
        flux_err_njy=error_njy,
        is_limit=np.zeros(cadence.mjd.size, bool),
        survey=cadence.survey.name,
        ra_deg=cadence.ra_deg,
        dec_deg=cadence.dec_deg,
    )


def observe_like(rng: Generator, star: Star, template: LightCurve, object_id: str = "simulated") -> LightCurve:
    """The star at another curve's times, taken as barycentric, with that curve's bands and relative errors."""
    flux_njy = star.flux_njy(template.mjd, template.band)
    error_njy = np.empty(len(template))
    measured = ~template.is_limit & np.isfinite(template.flux_njy)
    measured &= (template.flux_err_njy > 0) & (template.flux_err_njy < template.flux_njy)
    for band in np.unique(template.band):
        rows = template.band == band
        relative = template.flux_err_njy[rows & measured] / template.flux_njy[rows & measured]
        # Drawn afresh, or the template's own eclipses would show in the errors.
        drawn = rng.choice(relative if relative.size else [UNKNOWN_RELATIVE_ERROR], rows.sum())
        error_njy[rows] = drawn * np.sqrt(flux_njy[rows] * np.median(flux_njy[rows]))
    return LightCurve(
        object_id=object_id,
        mjd=template.mjd,
        band=template.band,
        flux_njy=_with_noise(rng, flux_njy, error_njy),
        flux_err_njy=error_njy,
        is_limit=np.zeros(len(template), bool),
        time_system="BJD_TDB",
        survey=template.survey,
    )


def _with_noise(rng: Generator, flux_njy: Floats, error_njy: Floats) -> Floats:
    sigmas = np.where(rng.random(flux_njy.size) < OUTLIER_SHARE, OUTLIER_SIGMAS, rng.uniform(*TRUE_OVER_QUOTED_ERROR))
    return flux_njy + error_njy * rng.normal(0, sigmas)


def censor(rng: Generator, curve: LightCurve, ztf_mag: float | None = None) -> LightCurve:
    """Turn into limits the epochs that differ too little from a reference image to raise a ZTF detection.

    The quoted limits are those of a star of `ztf_mag`: by default the curve's own magnitude, brought into ZTF's
    range. As in real alerts they describe the image, not the star, so they are too hopeful for a bright one, and
    a few are plain wrong. Epochs that are limits already, or have no finite flux, stay as they are.
    """
    reference_njy = _reference_njy(rng, curve)
    eligible = ~curve.is_limit & np.isfinite(curve.flux_njy) & (reference_njy > 0)
    if not eligible.any():
        return curve
    if ztf_mag is None:
        ztf_mag = float(np.clip(np.median(njy_to_mag(reference_njy[eligible])), *ZTF_MAG_RANGE))
    limit_mag = rng.uniform(*ZTF_BEST_LIMIT_MAG) - rng.exponential(MEAN_CLOUD_LOSS_MAG, len(curve))
    limit_njy = reference_njy * 10 ** (-0.4 * (limit_mag - ztf_mag))
    threshold_njy = np.hypot(limit_njy, reference_njy * log_uniform(rng, *RESIDUAL_SHARE))
    threshold_njy *= rng.lognormal(0, THRESHOLD_SCATTER, len(curve))
    threshold_njy = np.fmax(threshold_njy, FAINTEST_DETECTION_SIGMAS * curve.flux_err_njy)
    missed = rng.random(len(curve)) < rng.uniform(0, MAX_MISSED_SHARE)
    hidden = eligible & (missed | (np.abs(curve.flux_njy - reference_njy) < threshold_njy))
    return replace(
        curve,
        flux_njy=np.where(hidden, reference_njy, curve.flux_njy),
        flux_err_njy=np.where(hidden, limit_njy, curve.flux_err_njy),
        is_limit=curve.is_limit | hidden,
    )


def _reference_njy(rng: Generator, curve: LightCurve) -> Floats:
    """For each epoch its band's reference: the one that its limits name, or a stack of a few epochs, or NaN."""
    reference_njy = np.full(len(curve), np.nan)
    for band in np.unique(curve.band):
        rows = (curve.band == band) & np.isfinite(curve.flux_njy)
        if (limits := rows & curve.is_limit).any():
            reference_njy[rows] = np.median(curve.flux_njy[limits])
        elif rows.any():
            stack = rng.choice(curve.flux_njy[rows], rng.integers(*STACKED_IMAGES))
            reference_njy[rows] = stack.mean() * rng.lognormal(0, REFERENCE_SCATTER)
    return reference_njy
