"""What three kinds of spectrograph do to a spectrum. Input and output are on LAMOST's pixels, NaN where bad."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from rochelobe.models.simulation.spectral_parts import FWHM_SIGMAS, PIXELS, power_law
from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM, N_PIXELS, WAVELENGTH_ANGSTROM, pixel_of

Spectrograph = Callable[[Floats, float, Generator], Floats]  # flux, S/N a pixel, chance

ARM_JOIN_ANGSTROM = 5800
SKY_LINES_ANGSTROM = (4047.7, 4359.6, 5462.3, 5578.9, 5893.0, 6302.0, 6365.5)  # mercury, oxygen and sodium
TELLURIC_DEPTHS = {6885: (0.15, 14), 7620: (0.5, 22), 7200: (0.06, 50), 8200: (0.08, 60)}  # with sigma in Angstrom
TELLURIC = sum(d * np.exp(-0.5 * ((WAVELENGTH_ANGSTROM - at) / s) ** 2) for at, (d, s) in TELLURIC_DEPTHS.items())
BLUE_END = np.exp(-(WAVELENGTH_ANGSTROM - 3900) / 450)
RED_END = np.exp((WAVELENGTH_ANGSTROM - 8900) / 700)
SEDM_FWHM_PIXELS = 40
SEDM_STEP_ANGSTROM = 25.6


def typical_flux(flux: Floats) -> float:
    good = np.sort(np.abs(flux[::8]))
    return float(good[np.isfinite(good).sum() // 2])


def blur(flux: Floats, fwhm_pixels: float) -> Floats:
    bad = np.isnan(flux)
    filled = np.interp(PIXELS, PIXELS[~bad], flux[~bad]) if bad.any() else flux
    return np.where(bad, np.nan, gaussian_filter1d(filled, fwhm_pixels / FWHM_SIGMAS, truncate=3))


def _response(rng: Generator, tilt: float, ripple: float) -> Floats:
    knots = np.linspace(0, N_PIXELS, rng.integers(4, 16))
    ripples: Floats = np.exp(np.interp(PIXELS, knots, rng.normal(0, ripple, knots.size)))
    return power_law(tilt) * ripples


def _noise(flux: Floats, signal_to_noise: float, rng: Generator, step_angstrom: float | None = None) -> Floats:
    """Sky noise, worse at both ends. Samples `step_angstrom` apart are interpolated, which correlates them."""
    shape = 1 + rng.integers(2) * (log_uniform(rng, 0.3, 5) * BLUE_END + rng.random() * RED_END)
    if step_angstrom is None:
        draws = rng.standard_normal(N_PIXELS)
    else:
        samples = np.arange(WAVELENGTH_ANGSTROM[0] - rng.random() * step_angstrom, 9200, step_angstrom)
        draws = np.interp(WAVELENGTH_ANGSTROM, samples, rng.standard_normal(samples.size))
    noise: Floats = draws * shape * typical_flux(flux) / signal_to_noise
    return noise


def _spikes(signal_to_noise: float, rng: Generator) -> Floats:
    """Sky-line residuals and cosmic rays, in units of the typical flux. Some rays are aimed at the Balmer lines."""
    spikes = np.zeros(N_PIXELS)
    sky = log_uniform(rng, 0.3, 15) / signal_to_noise
    hits = [(pixel_of(line), 1.2, rng.normal(0, sky)) for line in SKY_LINES_ANGSTROM]
    for _ in range(rng.poisson(log_uniform(rng, 0.1, 6))):
        aimed = pixel_of(LINES_ANGSTROM[("H-alpha", "H-beta")[rng.integers(2)]]) + rng.normal(0, 6)
        centre = aimed if rng.random() < 0.1 else rng.uniform(0, N_PIXELS)
        hits.append((centre, rng.uniform(0.4, 1.6), log_uniform(rng, 4, 150) / signal_to_noise))
    for centre, sigma, height in hits:
        near = slice(max(int(centre) - 6, 0), int(centre) + 7)
        spikes[near] += height * np.exp(-0.5 * ((PIXELS[near] - centre) / sigma) ** 2)
    return spikes


def _with_gaps(flux: Floats, rng: Generator) -> Floats:
    """Bad columns, short coverage and a lost arm, so that a mask says nothing about the star."""
    flux = flux.copy()
    for _ in range(rng.poisson(0.7)):
        start = rng.integers(N_PIXELS)
        flux[start : start + int(log_uniform(rng, 1, 250))] = np.nan
    chance = rng.random()
    if chance < 0.12:
        flux[rng.uniform(6750, 8900) < WAVELENGTH_ANGSTROM] = np.nan
    elif chance < 0.17:
        flux[rng.uniform(3900, 4500) > WAVELENGTH_ANGSTROM] = np.nan
    elif chance < 0.2:
        flux[(WAVELENGTH_ANGSTROM > ARM_JOIN_ANGSTROM) == rng.integers(2)] = np.nan
    return flux


def fibre_survey(flux: Floats, signal_to_noise: float, rng: Generator) -> Floats:
    """LAMOST: a response that is only roughly known, two arms that may not meet, and imperfect sky subtraction."""
    if rng.random() < 0.3:
        flux = blur(flux, rng.uniform(1, 3))
    flux = flux * _response(rng, rng.normal(0, 0.9), log_uniform(rng, 0.005, 0.1))
    red_arm = np.clip((WAVELENGTH_ANGSTROM - ARM_JOIN_ANGSTROM) / rng.uniform(5, 200) + 0.5, 0, 1)
    flux = flux * (1 + red_arm * np.expm1(rng.normal(0, log_uniform(rng, 0.01, 0.25))))
    noise = _noise(flux, signal_to_noise, rng)
    if rng.random() < 0.6:  # pipelines resample, which correlates neighbouring pixels
        spill = rng.uniform(0, 0.9)
        noise = np.convolve(noise, np.array([spill, 1, spill]) / (1 + 2 * spill), "same")
    return _with_gaps(flux + noise + typical_flux(flux) * _spikes(signal_to_noise, rng), rng)


def long_slit(flux: Floats, signal_to_noise: float, rng: Generator) -> Floats:
    """A classification spectrograph of R 300 to 1,000."""
    fwhm_pixels = rng.uniform(4, 14)
    flux = flux * _response(rng, rng.normal(0, 0.4), log_uniform(rng, 0.005, 0.04)) * (1 - rng.random() * TELLURIC)
    flux = np.roll(blur(flux, fwhm_pixels), round(rng.normal(-1, 2)))
    flux = flux + _noise(flux, signal_to_noise, rng, step_angstrom=fwhm_pixels * rng.uniform(0.3, 0.55))
    return _with_gaps(flux + typical_flux(flux) * _spikes(signal_to_noise, rng), rng)


def reobserved_prism(flux: Floats, signal_to_noise: float, rng: Generator) -> Floats:
    """Another night's errors, for a spectrum that is already at R 100."""
    flux = flux * _response(rng, rng.normal(0, 0.25), log_uniform(rng, 0.003, 0.03))
    flux = np.interp(PIXELS + rng.normal(0, 5), PIXELS, flux)
    return flux + _noise(flux, signal_to_noise, rng, step_angstrom=SEDM_STEP_ANGSTROM)


def prism(flux: Floats, signal_to_noise: float, rng: Generator) -> Floats:
    """The SED Machine, of R about 100."""
    return reobserved_prism(blur(flux, SEDM_FWHM_PIXELS * rng.uniform(0.8, 1.3)), signal_to_noise, rng)
