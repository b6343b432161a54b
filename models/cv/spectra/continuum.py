"""Features of everything but a CV's own lines, which mostly speak for its impostors."""

import numpy as np

from rochelobe.models.cv.spectra.windows import (
    BALMER,
    BLOCK,
    HELIUM,
    LEVEL_FLOOR_SIGMAS,
    N_REGIONS,
    USED,
    Array,
    Features,
    Prepared,
    centre_of,
    median,
)
from rochelobe.schemas.astro.spectral_grid import CYCLOTRON_ANGSTROM_MEGAGAUSS, LINES_ANGSTROM, WAVELENGTH_ANGSTROM

TIO_EDGES_ANGSTROM = (4955, 5450, 6160, 7055)
SKY_ANGSTROM = (5579, 6302, 6880, 7620, 7660)
REDSHIFTED_H_ALPHA = {"near": ((6620, 6950), (20, 45, 90)), "far": ((6950, 7500), (20, 45))}  # range, half-widths
WAVES = ((4300, 7400), (60, 100, 160))
FIELDS_MEGAGAUSS = np.arange(12, 72, 4)
HARMONICS = CYCLOTRON_ANGSTROM_MEGAGAUSS / FIELDS_MEGAGAUSS / WAVELENGTH_ANGSTROM[USED][BLOCK // 2 :: BLOCK, None]
CYCLOTRON_WAVES = np.exp(2j * np.pi * HARMONICS) / len(HARMONICS)


def continuum_features(spectra: Prepared) -> Features:
    return _continuum(spectra) | _other_lines(spectra) | _redshifted(spectra)


def _polynomial_fit(values: Array, degree: int) -> tuple[Array, Array]:
    """Each row's projections on polynomials made orthogonal over its own good points, and what they leave."""
    good = ~np.isnan(values)
    residual, x = np.where(good, values, 0), np.linspace(-1, 1, values.shape[1])
    basis: list[Array] = []
    terms = []
    for power in range(degree + 1):
        vector = good * x**power
        for earlier in basis:
            vector = vector - earlier * ((vector * earlier).sum(axis=1) / (earlier**2).sum(axis=1))[:, None]
        basis.append(vector)
        terms.append((residual * vector).sum(axis=1) / (vector**2).sum(axis=1))
        residual = residual - vector * terms[-1][:, None]
    return np.stack(terms, axis=1), np.where(good, residual, np.nan)


def _continuum(spectra: Prepared) -> Features:
    """Colour, molecular bands, and the broad humps of supernovae and quasars."""
    log_flux = np.log(np.maximum(spectra.blocks, LEVEL_FLOOR_SIGMAS * spectra.sigma), dtype=float)
    regions = median(log_flux.reshape(len(log_flux), N_REGIONS, -1))
    terms, _ = _polynomial_fit(regions, degree=3)
    features = {f"continuum: term {power}": terms[:, power] for power in (1, 2, 3)}
    for first in range(0, N_REGIONS - 3, 2):
        features[f"continuum: colour {first}"] = regions[:, first + 3] - regions[:, first]
    features["continuum: blue end"] = regions[:, 1] - regions[:, 0]
    _, residual = _polynomial_fit(log_flux, degree=3)
    for number, hump in enumerate(median(residual.reshape(len(residual), N_REGIONS, -1)).T):
        features[f"continuum: hump {number}"] = hump
    scatter = median(spectra.sigma / spectra.level) / np.sqrt(BLOCK)
    for name, part in (("blue", residual[:, :40]), ("green", residual[:, 24:72]), ("red", residual[:, 56:])):
        features[f"continuum: {name} roughness"] = roughness = median(np.abs(part))
        features[f"continuum: {name} roughness over noise"] = roughness / scatter
    features |= _cyclotron(residual, scatter)
    edges = np.array([centre_of(edge) for edge in TIO_EDGES_ANGSTROM])
    before, after = spectra.mean(edges - 36, edges), spectra.mean(edges + 8, edges + 56)
    for edge, drop in zip(TIO_EDGES_ANGSTROM, ((before - after) / spectra.level[:, edges // BLOCK]).T, strict=True):
        features[f"continuum: TiO {edge}"] = drop
    return features


def _cyclotron(residual: Array, scatter: Array) -> Features:
    """A polar's humps are smooth, and evenly spaced in frequency. Molecular bands have edges."""
    known = np.nan_to_num(residual)
    amplitudes = np.abs(known @ CYCLOTRON_WAVES)
    amplitude, spread = amplitudes.max(axis=1), known.std(axis=1)
    steps = np.diff(known)
    return {
        "cyclotron: amplitude": amplitude,
        "cyclotron: amplitude over noise": amplitude / scatter,
        "cyclotron: share": amplitude / spread,
        "cyclotron: field": FIELDS_MEGAGAUSS[amplitudes.argmax(axis=1)],
        "cyclotron: smoothness": spread / steps.std(axis=1),
        "cyclotron: skew": (known**2 * known).mean(axis=1) / spread**3,
        "cyclotron: sawtooth": (steps**2 * steps).mean(axis=1) / steps.std(axis=1) ** 3,
    }


def _away_from_cv_lines(half_width: int) -> Array:
    avoided = [LINES_ANGSTROM[line] for line in (*BALMER, *HELIUM, "H-epsilon")] + list(SKY_ANGSTROM)
    centres = np.arange(2 * half_width + 4, centre_of(8400), half_width)
    distance = np.abs(centres[:, None] - np.array([centre_of(line) for line in avoided])).min(axis=1)
    away: Array = centres[distance > half_width + 20]
    return away


ELSEWHERE = {half_width: _away_from_cv_lines(half_width) for half_width in (5, 15, 40)}


def _other_lines(spectra: Prepared) -> Features:
    """The strongest features where a CV has none: a redshifted object's lines, or a measure of the artefacts."""
    features: Features = {}
    for half, centres in ELSEWHERE.items():
        excess, sigmas = spectra.excess(centres, np.full(centres.size, half))
        alpha, alpha_sigmas = spectra.excess(np.array([centre_of(LINES_ANGSTROM["H-alpha"])]), np.array([half]))
        highest, scatter = np.fmax.reduce(sigmas, axis=1), median(np.abs(sigmas))
        features[f"elsewhere: highest {half}"] = highest
        features[f"elsewhere: lowest {half}"] = np.fmin.reduce(sigmas, axis=1)
        features[f"elsewhere: scatter {half}"] = scatter
        features[f"elsewhere: ripple {half}"] = ripple = median(np.abs(excess))
        features[f"H-alpha: over highest elsewhere {half}"] = alpha_sigmas[:, 0] / np.maximum(highest, 1)
        features[f"H-alpha: over ripple {half}"] = alpha[:, 0] / ripple
    return features


def _scan(spectra: Prepared, range_angstrom: tuple[int, int], half_width: int) -> dict[str, Array]:
    centres = np.arange(centre_of(range_angstrom[0]), centre_of(range_angstrom[1]), half_width // 2)
    excess, sigmas = spectra.excess(centres, np.full(centres.size, half_width))
    return {f"excess {half_width}": excess, f"sigmas {half_width}": sigmas}


def _redshifted(spectra: Prepared) -> Features:
    """H-alpha at the redshifts of supernovae and their hosts, and the waves that their ejecta make."""
    features: Features = {}
    for name, (range_angstrom, halves) in REDSHIFTED_H_ALPHA.items():
        for half in halves:
            for measure, values in _scan(spectra, range_angstrom, half).items():
                features[f"redshifted: {name} {measure}"] = np.fmax.reduce(values, axis=1)
    for half in WAVES[1]:
        for measure, values in _scan(spectra, WAVES[0], half).items():
            features[f"waves: highest {measure}"] = np.fmax.reduce(values, axis=1)
            features[f"waves: lowest {measure}"] = np.fmin.reduce(values, axis=1)
            features[f"waves: typical {measure}"] = median(np.abs(values))
    return features
