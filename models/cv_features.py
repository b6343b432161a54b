"""What the CV model sees: the strengths, widths and ratios of lines, against the local continuum and noise.

Every function takes one row a spectrum and treats the rows independently. NaN is a bad pixel or an unknown feature.
The noise is measured from the flux itself, since surveys differ in what their errors mean.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.spectral_grid import LINES_ANGSTROM, LOG_STEP, WAVELENGTH_ANGSTROM, pixel_of

Array = NDArray[Any]
Features = dict[str, Array]

FIRST_PIXEL = 229  # 3900 to 8900 Angstrom, which every survey covers
N_USED = 3584
USED = slice(FIRST_PIXEL, FIRST_PIXEL + N_USED)
BLOCK = 32
CONTINUUM_BLOCKS = 7
N_REGIONS = 14
SECOND_DIFFERENCE_TO_SIGMA = 1.4826 / np.sqrt(6)
LEVEL_FLOOR_SIGMAS = 0.3  # keeps ratios to the continuum finite where there is none
FLUX_LIMIT = 1e4  # times the typical flux

BALMER = ("H-alpha", "H-beta", "H-gamma", "H-delta")
HELIUM = ("He I 4471", "He I 5876", "He I 6678", "He II 4686")
BALMER_HALF_WIDTHS = (2, 5, 9, 15, 24, 40, 64)  # pixels of 69 km/s
HELIUM_HALF_WIDTHS = (3, 9, 20)
HALF_WIDTHS = {
    **dict.fromkeys(BALMER, BALMER_HALF_WIDTHS),
    **dict.fromkeys(HELIUM, HELIUM_HALF_WIDTHS),
    **dict.fromkeys(("He I 4026", "He I 4922", "He I 7065", "C III/N III 4645", "O I 7774"), (3, 9)),
    **dict.fromkeys(("Ca II K", "G band", "Mg b", "Fe 5270", "Na D", "Na I 8190", "Ca II 8542"), (3, 12)),
    **dict.fromkeys(("[O III] 5007", "[O I] 6300", "[N II] 6583", "[S II] 6716", "[S II] 6731"), (2,)),
    "H-epsilon": (5, 15),
}
STACKS = {  # weak lines that come together are easier to see together
    "Balmer series": (BALMER, BALMER_HALF_WIDTHS),
    "blue Balmer series": (BALMER[1:], BALMER_HALF_WIDTHS),
    "He I series": (("He I 4471", "He I 4922", "He I 5876", "He I 6678", "He I 7065"), (3, 9)),
    "metal lines": (("Ca II K", "G band", "Mg b", "Fe 5270", "Ca II 8542"), (3, 12)),
    "nebular lines": (("[O III] 5007", "[N II] 6583", "[S II] 6716", "[S II] 6731"), (2,)),
}
APERTURES = [(line, half) for line, halves in HALF_WIDTHS.items() for half in halves]
PROFILE_HALF_WIDTH = 48
PROFILE_FLANK = 20
PROFILE_BOXES = (3, 7, 15, 31)
PROFILE_SEARCH = 7  # 480 km/s: the orbit, the star's own motion, and air wavelengths
WING_EDGES = (3, 6, 10, 16, 26)
TIO_EDGES_ANGSTROM = (4955, 5450, 6160, 7055)
SKY_ANGSTROM = (5579, 6302, 6880, 7620, 7660)


@dataclass(frozen=True, slots=True)
class Prepared:
    """Spectra on the used pixels, in units of their typical flux."""

    flux: Floats32
    sums: Floats  # cumulative, so that the mean of any window costs two look-ups
    counts: Array
    blocks: Floats32  # the median of each block
    level: Floats32  # the continuum of each block, kept positive
    sigma: Floats32  # for each block, the white noise a pixel that would scatter a window's mean as much
    signal_to_noise: Floats32
    grain: Floats32  # one column a scale: noise there over noise between pixels, which tells the resolution

    def mean(self, start: Array, stop: Array) -> tuple[Floats, Floats]:
        """The mean of each window and its count of good pixels; NaN if most are bad."""
        width = stop - start
        start, stop = start.clip(0, N_USED), stop.clip(0, N_USED)
        count = (self.counts[:, stop] - self.counts[:, start]).astype(float)
        count[count < 0.4 * width] = np.nan
        return (self.sums[:, stop] - self.sums[:, start]) / count, count

    def excess(self, centre: Array, half_width: Array) -> tuple[Floats, Floats]:
        """How far each window stands above its flanks: as a share of the continuum, and in sigmas."""
        flank = half_width + 4
        start, stop = centre - half_width, centre + half_width + 1
        (left, n_left), (middle, n_middle), (right, n_right) = (
            self.mean(*window) for window in ((start - flank, start), (start, stop), (stop, stop + flank))
        )
        excess = middle - (np.fmin(left, right) + np.fmax(left, right)) / 2
        error = self.sigma[:, centre // BLOCK] * np.sqrt(1 / n_middle + 0.5 / np.fmin(n_left, n_right))
        return excess / self.level[:, centre // BLOCK], excess / error


def median(values: Array) -> Array:
    """Along the last axis, ignoring NaN; many times faster than numpy's own on short rows."""
    ordered = np.sort(values, axis=-1).reshape(-1, values.shape[-1])
    count = np.full(len(ordered), ordered.shape[1])
    holed = np.isnan(ordered[:, -1])
    count[holed] -= np.isnan(ordered[holed]).sum(axis=1)
    rows = np.arange(len(ordered))
    middle: Array = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
    return middle.reshape(values.shape[:-1])


def centre_of(wavelength_angstrom: float) -> int:
    return round(pixel_of(wavelength_angstrom)) - FIRST_PIXEL


@np.errstate(all="ignore")
def prepare(resampled: Floats) -> Prepared:
    used = resampled[:, USED]
    typical = median(np.abs(used[:, ::7]))
    flux = (used / typical[:, None]).clip(-FLUX_LIMIT, FLUX_LIMIT).astype(np.float32)
    good = ~np.isnan(flux)
    sums, counts = np.zeros((len(flux), N_USED + 1)), np.zeros((len(flux), N_USED + 1), np.int16)
    np.cumsum(np.where(good, flux, 0), axis=1, dtype=float, out=sums[:, 1:])
    np.cumsum(good, axis=1, dtype=np.int16, out=counts[:, 1:])
    blocks = median(flux.reshape(len(flux), -1, BLOCK))
    continuum = _running_median(blocks, CONTINUUM_BLOCKS)
    pixel_noise = _regional_noise(flux, lag=2)
    pixel_noise = np.fmax(np.where(np.isnan(pixel_noise), median(pixel_noise)[:, None], pixel_noise), 1 / FLUX_LIMIT)
    grain = np.stack([_grain(sums, counts, width, pixel_noise) for width in (4, 16)], axis=1)
    sigma = (pixel_noise * np.fmax(grain[:, :1], 1)).repeat(blocks.shape[1] // N_REGIONS, axis=1)
    level = np.maximum(continuum, LEVEL_FLOOR_SIGMAS * sigma)
    return Prepared(flux, sums, counts, blocks, level, sigma, median(continuum / sigma), grain)


def _running_median(values: Array, width: int) -> Array:
    padded = np.full((len(values), values.shape[1] + width - 1), np.nan, values.dtype)
    padded[:, width // 2 : -(width // 2)] = values
    return median(sliding_window_view(padded, width, axis=1))


def _regional_noise(flux: Array, lag: int) -> Array:
    regions = flux.reshape(len(flux), N_REGIONS, -1)
    curvature = 2 * regions[..., lag:-lag] - regions[..., : -2 * lag] - regions[..., 2 * lag :]
    noise: Array = median(np.abs(curvature)) * np.float32(SECOND_DIFFERENCE_TO_SIGMA)
    return noise


def _grain(sums: Floats, counts: Array, width: int, pixel_noise: Array) -> Array:
    binned = np.where(np.diff(counts[:, ::width]) == width, np.diff(sums[:, ::width]), np.nan).astype(np.float32)
    return median(_regional_noise(binned, lag=1) / pixel_noise) / np.float32(np.sqrt(width))


@np.errstate(all="ignore")
def line_features(spectra: Prepared) -> Features:
    """Named columns. A name is `subject: measure`, and the subject is a line's name wherever one line is meant."""
    features = _apertures(spectra) | _profiles(spectra) | _continuum(spectra) | _other_lines(spectra)
    for line in (*BALMER[1:], *HELIUM):
        for half in (9, 24) if line in BALMER else (9,):
            alpha = features[f"H-alpha: excess {half}"]
            features[f"{line}: over H-alpha {half}"] = features[f"{line}: excess {half}"] / (np.abs(alpha) + 0.02)
    for half in (5, 15, 24, 40):
        alpha, blue = features[f"H-alpha: excess {half}"], features[f"blue Balmer series: excess {half}"]
        features[f"H-alpha: filling {half}"] = alpha - blue
    for subject in ("H-alpha", "H-beta", "blue Balmer series"):
        for narrow, wide in ((2, 9), (5, 15), (5, 24), (9, 40), (24, 64)):
            core, whole = features[f"{subject}: excess {narrow}"], features[f"{subject}: excess {wide}"]
            features[f"{subject}: shape {narrow} {wide}"] = np.arctan2(core, whole)
    features["noise: signal to noise"] = spectra.signal_to_noise
    features["noise: fine grain"], features["noise: coarse grain"] = spectra.grain.T
    return features


def _apertures(spectra: Prepared) -> Features:
    centres = np.array([centre_of(LINES_ANGSTROM[line]) for line, _ in APERTURES])
    excess, sigmas = spectra.excess(centres, np.array([half for _, half in APERTURES]))
    features: Features = {}
    for column, (line, half) in enumerate(APERTURES):
        features[f"{line}: excess {half}"] = excess[:, column]
        if line in BALMER + HELIUM:
            features[f"{line}: sigmas {half}"] = sigmas[:, column]
    for name, (lines, halves) in STACKS.items():
        for half in halves:
            columns = [APERTURES.index((line, half)) for line in lines]
            seen = sum(~np.isnan(sigmas[:, column]) for column in columns)
            for measure, values, divisor in (("excess", excess, seen), ("sigmas", sigmas, np.sqrt(seen))):
                total = sum(np.where(np.isnan(values[:, column]), 0, values[:, column]) for column in columns)
                features[f"{name}: {measure} {half}"] = total / divisor
            features[f"{name}: median sigmas {half}"] = median(sigmas[:, columns])
    return features


def _profile(spectra: Prepared, line: str) -> tuple[Array, Array]:
    """The line's pixels above its flanks and their noise, both as shares of the continuum."""
    centre = centre_of(LINES_ANGSTROM[line])
    flux = spectra.flux[:, centre - PROFILE_HALF_WIDTH : centre + PROFILE_HALF_WIDTH + 1]
    left, right = median(flux[:, :PROFILE_FLANK]), median(flux[:, -PROFILE_FLANK:])
    base = (np.fmin(left, right) + np.fmax(left, right)) / 2
    level = spectra.level[:, centre // BLOCK]
    return (flux - base[:, None]) / level[:, None], spectra.sigma[:, centre // BLOCK] / level


def equivalent_widths_angstrom(spectra: Prepared, line: str) -> Array:
    """Within 1,900 km/s of the line. Negative in emission."""
    profile, _ = _profile(spectra, line)
    pixel_angstrom = LINES_ANGSTROM[line] * np.log(10) * LOG_STEP
    widths: Array = -np.nansum(profile[:, PROFILE_FLANK:-PROFILE_FLANK], axis=1) * pixel_angstrom
    return widths


def _profiles(spectra: Prepared) -> Features:
    profiles = {line: _profile(spectra, line) for line in BALMER}
    blue, noise = (np.stack(part) for part in zip(*(profiles[line] for line in BALMER[1:]), strict=True))
    weight = np.where(np.isnan(blue), 0, noise[..., None] ** -2)
    stacked = np.nansum(blue * weight, axis=0) / weight.sum(axis=0), np.nansum(noise**-2, axis=0) ** -0.5
    features: Features = {}
    for name, profile in (
        ("H-alpha", profiles["H-alpha"]),
        ("H-beta", profiles["H-beta"]),
        ("blue Balmer series", stacked),
    ):
        features |= {f"{name}: {measure}": values for measure, values in _profile_shape(*profile).items()}
    return features


def _profile_shape(profile: Array, noise: Array) -> Features:
    """Widths are taken about the line's own peak, so that a narrow line in motion does not pass for a broad one."""
    sums = np.zeros((len(profile), profile.shape[1] + 1), np.float32)
    np.cumsum(np.where(np.isnan(profile), 0, profile), axis=1, out=sums[:, 1:])
    sums[np.isnan(median(profile[:, PROFILE_FLANK:-PROFILE_FLANK]))] = np.nan
    centres = PROFILE_HALF_WIDTH + np.arange(-PROFILE_SEARCH, PROFILE_SEARCH + 1)
    boxes = {width: sums[:, centres + width // 2 + 1] - sums[:, centres - width // 2] for width in PROFILE_BOXES}
    peak = {width: box.max(axis=1) for width, box in boxes.items()}
    features = {f"peak sigmas {width}": peak[width] / noise / np.sqrt(width) for width in PROFILE_BOXES}
    for narrow, wide in (*pairwise(PROFILE_BOXES), (3, 15), (3, 31), (7, 31)):
        features[f"growth {narrow} {wide}"] = peak[wide] / np.maximum(peak[narrow], noise)
    features["strength"] = peak[PROFILE_BOXES[-1]]
    features["trough"] = boxes[3].min(axis=1)
    features["shift"] = np.abs(boxes[15].argmax(axis=1) - PROFILE_SEARCH)
    features["width"] = (profile > peak[3][:, None] / 6).sum(axis=1)
    rows, middle = np.arange(len(profile)), centres[boxes[7].argmax(axis=1)]
    for inner, outer in pairwise(WING_EDGES):
        red = sums[rows, middle + outer + 1] - sums[rows, middle + inner + 1]
        blue = sums[rows, middle - inner] - sums[rows, middle - outer]
        weaker = np.minimum(red, blue) / (outer - inner)  # a cosmic ray or a neighbouring line lifts only one wing
        features[f"wing {inner}"] = weaker
        features[f"wing sigmas {inner}"] = weaker / noise * np.sqrt(outer - inner)
        features[f"wing over peak {inner}"] = weaker / np.maximum(peak[3] / 3, noise)
    return features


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
    edges = np.array([centre_of(edge) for edge in TIO_EDGES_ANGSTROM])
    (before, _), (after, _) = spectra.mean(edges - 36, edges), spectra.mean(edges + 8, edges + 56)
    for edge, drop in zip(TIO_EDGES_ANGSTROM, ((before - after) / spectra.level[:, edges // BLOCK]).T, strict=True):
        features[f"continuum: TiO {edge}"] = drop
    return features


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


PAPER_PIXELS = slice(339, 339 + 3473)  # 4000 to 8900 Angstrom


@np.errstate(all="ignore")
def paper_features(spectra: Prepared) -> Features:
    """The paper's input: 3,473 fluxes, with bad pixels set to the mean and each spectrum standardised."""
    flux = spectra.flux[:, PAPER_PIXELS.start - FIRST_PIXEL : PAPER_PIXELS.stop - FIRST_PIXEL]
    good = ~np.isnan(flux)
    count = good.sum(axis=1, keepdims=True)
    centred = np.where(good, flux - np.nansum(flux, axis=1, keepdims=True) / count, 0)
    standardised = centred / np.sqrt((centred**2).sum(axis=1, keepdims=True) / count)
    names = (f"flux: {wavelength:.1f}" for wavelength in WAVELENGTH_ANGSTROM[PAPER_PIXELS])
    return dict(zip(names, standardised.T, strict=True))


RECIPES = {"lines": line_features, "paper": paper_features}


def feature_table(spectra: Prepared, recipe: str) -> tuple[list[str], Floats32]:
    features = RECIPES[recipe](spectra)
    table = np.array(list(features.values()), np.float32).T.copy()
    table[np.isinf(table)] = np.nan
    return list(features), table
