"""What simulated spectra are built from: continua, lines and bands on LAMOST's pixels."""

from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np
from numpy.random import Generator

from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.astro.spectral_grid import (
    LINES_ANGSTROM,
    N_PIXELS,
    PIXEL_KM_S,
    WAVELENGTH_ANGSTROM,
    pixel_of,
)

Photosphere = Literal["hot", "ordinary", "k_star", "cool", "white_dwarf"]
Stars = Callable[[Photosphere, Generator], Floats]
Source = Callable[[Stars, Generator], Floats]

PIXELS = np.arange(N_PIXELS, dtype=float)
FWHM_SIGMAS = 2.355
LAMOST_FWHM_KM_S = 170
SECOND_RADIATION_CONSTANT = 1.4388e8  # Angstrom kelvin
ZEEMAN_KM_S_PER_MEGAGAUSS_ANGSTROM = 0.14
BALMER = ("H-alpha", "H-beta", "H-gamma", "H-delta", "H-epsilon", "H8")
HELIUM_I = {
    **{"He I 5876": 1.0, "He I 6678": 0.5, "He I 7065": 0.35, "He I 4471": 0.7},
    **{"He I 4922": 0.35, "He I 5016": 0.35, "He I 4026": 0.4},
}
HELIUM_II = {"He II 4686": 1.0, "He II 5411": 0.15}
CALCIUM_TRIPLET = {"Ca II 8498": 0.8, "Ca II 8542": 1.0, "Ca II 8662": 0.9}
METAL_DEPTHS = {"Ca II K": 0.8, "Ca II H": 0.7, "G band": 0.35, "Mg b": 0.3, "Fe 5270": 0.15, "Na D": 0.25}
TIO_BANDS = {4760: 0.3, 4955: 0.5, 5168: 0.5, 5450: 0.4, 5850: 0.6, 6160: 0.8, 6650: 0.5, 7055: 0.9, 7670: 0.7}
SWAN_BANDS = {4383: 0.5, 4738: 1.0, 5166: 1.0, 5637: 0.7, 6192: 0.3}
CYANOGEN_BANDS = {6930: 0.5, 7880: 0.8}
KELVIN_RANGES = {"cool": (2900, 4200), "k_star": (4200, 5400), "ordinary": (4500, 9500)}
QUASAR_LINES = {1216: 90, 1400: 10, 1549: 35, 1909: 22, 2799: 35, 4342: 20, 4863: 60, 6565: 250}  # rest frame


def _bands(heads: Mapping[int, float], shading_angstrom: float) -> Floats:
    """The optical depth of molecular bands, which fade to the red of each head, or to the blue if negative."""
    beyond = (WAVELENGTH_ANGSTROM[:, None] - list(heads)) / shading_angstrom
    depth: Floats = ((beyond > 0) * np.exp(-np.abs(beyond))) @ list(heads.values())
    return depth


TIO_DEPTH, SWAN_DEPTH, CYANOGEN_DEPTH = _bands(TIO_BANDS, 170), _bands(SWAN_BANDS, -130), _bands(CYANOGEN_BANDS, 220)


def power_law(index: float) -> Floats:
    return np.exp(index * np.log(WAVELENGTH_ANGSTROM / 5500))


def level_at(flux: Floats | Floats32, wavelength_angstrom: float) -> float:
    """The continuum near a wavelength, or the typical flux if no pixel there is good."""
    centre = round(pixel_of(wavelength_angstrom))
    near = flux[max(centre - 150, 0) : centre + 150 : 3]
    good = np.sort(np.abs(near if np.isfinite(near).any() else flux))
    return float(good[np.isfinite(good).sum() // 2])


def blackbody(kelvin: float) -> Floats:
    x = SECOND_RADIATION_CONSTANT / kelvin
    return power_law(-5) * float(np.expm1(x / 5500)) / np.expm1(x / WAVELENGTH_ANGSTROM)


def line_profiles(peaks: Mapping[str, float], fwhm: float, velocity: float = 0, *, winged: bool = False) -> Floats:
    """Lines of one width, as LAMOST sees them. Pressure and electron scattering give wings."""
    total = np.zeros(N_PIXELS)
    sigma = np.hypot(fwhm, LAMOST_FWHM_KM_S) / FWHM_SIGMAS / PIXEL_KM_S
    reach = sigma * (14 if winged else 5)
    for line, peak in peaks.items():
        centre = pixel_of(LINES_ANGSTROM[line]) + velocity / PIXEL_KM_S
        near = slice(max(int(centre - reach), 0), int(centre + reach) + 1)
        x = (PIXELS[near] - centre) / sigma
        total[near] += peak * (np.exp(-0.59 * np.hypot(x, 0.1)) if winged else np.exp(-0.5 * x**2))
    return total


def emission_lines(host: Floats, alpha_width: float, fluxes: Mapping[str, float], profile: Floats) -> Floats:
    """Lines with fluxes relative to an H-alpha of the given equivalent width, all shaped like `profile`."""
    total = np.zeros(N_PIXELS + profile.size)
    alpha = LINES_ANGSTROM["H-alpha"]
    scale = alpha_width * level_at(host, alpha) / profile.sum()
    for line, flux in fluxes.items():
        start = round(pixel_of(LINES_ANGSTROM[line]))
        pixel_angstrom = WAVELENGTH_ANGSTROM[start + 1] - WAVELENGTH_ANGSTROM[start]
        total[start : start + profile.size] += flux * scale / pixel_angstrom * profile
    return total[profile.size // 2 :][:N_PIXELS]


def line_shape(rng: Generator, fwhm: float, speed: float, *, wings: float = 0, split: float = 0) -> Floats:
    """One line, moving at about `speed`. `split` parts the two peaks of a disc: at 1 the dip between is deep."""
    velocity = np.arange(-90, 91) * PIXEL_KM_S - rng.normal(0, speed)
    sigma = np.hypot(fwhm * (1 - 0.5 * split), LAMOST_FWHM_KM_S) / FWHM_SIGMAS
    offset = 0.3 * fwhm * split
    peaks = sum(rng.uniform(0.8, 1) * np.exp(-0.5 * ((velocity - side) / sigma) ** 2) for side in (-offset, offset))
    profile: Floats = peaks + 2 * wings * np.exp(-np.abs(velocity) / (0.8 * max(fwhm, 300)))
    return profile


def balmer_fluxes(beta: float, decrement: float) -> dict[str, float]:
    return {"H-alpha": 1.0} | {line: beta * decrement**step for step, line in enumerate(BALMER[1:])}


def scaled(factor: float, lines: Mapping[str, float]) -> dict[str, float]:
    return {line: factor * value for line, value in lines.items()}


def normalised(flux: Floats, wavelength_angstrom: float = 5500) -> Floats:
    return flux / level_at(flux, wavelength_angstrom)


def balmer_absorption(rng: Generator, depth: float, fwhm: float, velocity: float) -> Floats:
    depths = dict.fromkeys(BALMER, depth) | {"H-alpha": depth * rng.uniform(0.6, 0.9)}
    return np.exp(-line_profiles(depths, fwhm, velocity, winged=True))


def sketched_star(kind: Photosphere, rng: Generator) -> Floats:
    """A black body with the strongest lines and bands of its class."""
    velocity = rng.normal(0, 50)
    if kind == "white_dwarf":
        depth = 0 if rng.random() < 0.2 else log_uniform(rng, 0.15, 1)
        helium = line_profiles(scaled(rng.uniform(0, 0.3) * (depth == 0), HELIUM_I), 1200, velocity, winged=True)
        balmer = balmer_absorption(rng, depth, rng.uniform(1200, 2500) + 2500 * depth * rng.random(), velocity)
        return (
            blackbody(log_uniform(rng, 8000, 30000) if depth > 0.4 else log_uniform(rng, 12000, 90000))
            * balmer
            * (1 - helium)
        )
    if kind == "hot":
        helium_depths = scaled(rng.uniform(0, 0.2), HELIUM_I) | scaled(rng.uniform(0, 0.2) * rng.integers(2), HELIUM_II)
        balmer = balmer_absorption(rng, rng.uniform(0.15, 0.7), log_uniform(rng, 350, 1500), velocity)
        return blackbody(log_uniform(rng, 12000, 50000)) * balmer * (1 - line_profiles(helium_depths, 250, velocity))
    kelvin = log_uniform(rng, *KELVIN_RANGES[kind])
    coolness = float(np.clip((9500 - kelvin) / 4500, 0, 1))
    metals = scaled(coolness**2, METAL_DEPTHS | scaled(0.3, CALCIUM_TRIPLET))
    flux = blackbody(kelvin) * np.exp(-line_profiles(metals, 600, velocity, winged=True))
    if kind == "cool":
        return flux * np.exp(-(4300 - kelvin) / 1100 * TIO_DEPTH)
    return flux * balmer_absorption(rng, 1.2 - 0.8 * coolness, 1400 - 1200 * coolness, velocity)
