"""What the CV model sees: the strengths, widths and ratios of lines, against the local continuum and noise."""

from itertools import pairwise

import numpy as np

from rochelobe.models.cv.spectra.continuum import continuum_features
from rochelobe.models.cv.spectra.templates import template_features
from rochelobe.models.cv.spectra.windows import (
    BALMER,
    BLOCK,
    FIRST_PIXEL,
    HELIUM,
    Array,
    Features,
    Prepared,
    centre_of,
    median,
)
from rochelobe.schemas.arrays import Floats32
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM, WAVELENGTH_ANGSTROM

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
RING_EDGES = (0, 4, 9, 16, 26, 40, 60)
SIDEBAND = (60, 115)
PAPER_PIXELS = slice(339, 339 + 3473)  # 4000 to 8900 Angstrom
SMALLEST_H_ALPHA = 0.02  # keeps ratios to an absent line finite
H_ALPHA_DEPTH_IN_STARS = 0.75  # over that of the later Balmer lines


@np.errstate(all="ignore")
def line_features(spectra: Prepared) -> Features:
    """Named columns. A name is `subject: measure`, and the subject is a line's name wherever one line is meant."""
    features = _apertures(spectra) | _profiles(spectra) | _troughs(spectra) | continuum_features(spectra)
    features |= template_features(spectra)
    for line in (*BALMER[1:], *HELIUM):
        for half in (9, 24) if line in BALMER else (9,):
            alpha = features[f"H-alpha: excess {half}"]
            features[f"{line}: over H-alpha {half}"] = features[f"{line}: excess {half}"] / (
                np.abs(alpha) + SMALLEST_H_ALPHA
            )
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
                features[f"{name}: {measure} {half}"] = np.divide(total, divisor)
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


def _troughs(spectra: Prepared) -> Features:
    """Each Balmer line in rings of velocity, against a continuum beyond even a white dwarf's wings."""
    centres = np.array([centre_of(LINES_ANGSTROM[line]) for line in BALMER])[:, None]
    inner, outer = np.array([*pairwise(RING_EDGES), SIDEBAND]).T
    blue, red = spectra.mean(centres - outer, centres - inner), spectra.mean(centres + inner, centres + outer)
    rings = (blue + red) / 2
    level, sigma = spectra.level[:, centres // BLOCK], spectra.sigma[:, centres // BLOCK]
    height = (rings[..., :-1] - rings[..., -1:]) / level
    weight = np.where(np.isnan(height), 0, (level / sigma) ** 2)[:, 1:]
    series = np.nansum(height[:, 1:] * weight, axis=1) / weight.sum(axis=1)
    error = (weight.sum(axis=1) * 2 * np.diff(RING_EDGES)) ** -0.5
    features: Features = {}
    for name, profile in (("H-alpha", height[:, 0]), ("H-beta", height[:, 1]), ("blue Balmer series", series)):
        area = np.cumsum(profile * np.diff(RING_EDGES), axis=1)
        for ring, edge in enumerate(RING_EDGES[1:]):
            features[f"{name}: ring {edge}"] = profile[:, ring]
            features[f"{name}: area {edge}"] = area[:, ring]
        for ring in range(4):
            features[f"{name}: ring ratio {ring}"] = np.arctan2(profile[:, ring], -profile[:, ring + 1])
        features[f"{name}: deepest"] = profile[:, :4].min(axis=1)
        features[f"{name}: far wings"] = np.arctan2(area[:, 4] - area[:, 2], -area[:, 2])
    for ring in range(4):
        features[f"blue Balmer series: ring sigmas {ring}"] = series[:, ring] / error[:, ring]
        features[f"H-alpha: ring filling {ring}"] = height[:, 0, ring] - H_ALPHA_DEPTH_IN_STARS * series[:, ring]
    for edge in (9, 16, 26):
        alpha, blue = features[f"H-alpha: area {edge}"], features[f"blue Balmer series: area {edge}"]
        features[f"H-alpha: over blue {edge}"] = np.arctan2(alpha, -blue)
    return features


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


@np.errstate(over="ignore")
def feature_table(spectra: Prepared, recipe: str) -> tuple[list[str], Floats32]:
    features = RECIPES[recipe](spectra)
    table = np.array(list(features.values()), np.float32).T.copy()
    table[np.isinf(table)] = np.nan
    return list(features), table
