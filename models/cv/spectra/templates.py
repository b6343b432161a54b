"""Matched filters: a whole pattern of weak lines stands out of noise in which no single one does."""

from collections.abc import Mapping

import numpy as np

from rochelobe.models.cv.spectra.windows import BALMER, BLOCK, N_USED, USED, Array, Features, Prepared, binned
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM, PIXEL_KM_S, WAVELENGTH_ANGSTROM

BIN = 4
BINS_ANGSTROM = WAVELENGTH_ANGSTROM[USED].reshape(-1, BIN).mean(axis=1)
CLIP_SIGMAS = 4  # of a bin above the continuum, which tames cosmic rays
BALMER_WIDTHS_KM_S = (400, 900, 1700, 2800, 4500)
H_ALPHA_DEPTH_IN_HOT_STARS = 0.55  # over that of the later Balmer lines
BLUE_BALMER = {LINES_ANGSTROM[line]: 1.0 for line in ("H-beta", "H-gamma", "H-delta", "H-epsilon")}
H_ALPHA = {LINES_ANGSTROM["H-alpha"]: 1.0}
HELIUM_I = {4027.3: 0.8, 4389.2: 0.4, 4472.7: 1.0, 4923.3: 0.5, 5017.1: 0.3, 5877.3: 0.7, 6680.0: 0.4}
HELIUM_II = {4201.0: 0.4, 4542.9: 0.5, 4687.0: 1.0, 5413.0: 0.6}
METALS = {  # the strongest blends of a G or K star, with rough depths
    **{3934.8: 2.5, 4046.9: 0.6, 4064.7: 0.4, 4078.9: 0.4, 4145.0: 0.4, 4227.9: 0.8, 4272.9: 0.5, 4301.0: 1.0},
    **{4309.1: 1.1, 4326.9: 0.5, 4384.8: 0.8, 4406.0: 0.5, 4457.0: 0.3, 4532.0: 0.4, 4669.0: 0.3, 4959.0: 0.3},
    **{5169.0: 0.9, 5174.1: 0.8, 5185.0: 0.7, 5208.0: 0.5, 5271.0: 0.6, 5329.5: 0.4, 5407.0: 0.3, 5894.6: 0.7},
    **{6163.9: 0.2, 6497.0: 0.3, 8500.4: 0.4, 8544.4: 0.8, 8664.5: 0.7},
}
PASCHEN = {8600.8: 0.6, 8667.4: 0.8, 8752.9: 1.0, 8865.2: 1.0}


def _template(lines: Mapping[float, float], fwhm_km_s: float) -> Array:
    """Gaussian lines, each less a broader one of equal area, so that an error in the continuum cancels."""
    offsets = np.log(BINS_ANGSTROM[:, None] / list(lines)) * 299792.458
    sigma = np.hypot(fwhm_km_s / 2.355, BIN * PIXEL_KM_S / 3)
    broad = sigma + max(sigma, 900)
    shapes = np.exp(-0.5 * (offsets / sigma) ** 2) - sigma / broad * np.exp(-0.5 * (offsets / broad) ** 2)
    template: Array = shapes @ list(lines.values())
    return template


def _core(lines: Mapping[float, float], fwhm_km_s: float, *broader_km_s: float) -> Array:
    """What no sum of broader lines can imitate: a star's sharp core, or the emission in a disc's trough."""
    core, broader = _template(lines, fwhm_km_s), np.array([_template(lines, width) for width in broader_km_s]).T
    rest: Array = core - broader @ np.linalg.lstsq(broader, core)[0]
    return rest


TROUGHS = ("blue Balmer series", "2800")
TEMPLATES = {
    **{
        (subject, shape): template
        for subject, lines in (("blue Balmer series", BLUE_BALMER), ("H-alpha", H_ALPHA))
        for shape, template in {
            **{str(width): _template(lines, width) for width in BALMER_WIDTHS_KM_S},
            "sharp core": _core(lines, 400, 1700, 2800, 4500),
            "core": _core(lines, 700, 2200, 4500),
            "wide core": _core(lines, 900, 2800),
            "wings": _core(lines, 6500, 2200),
        }.items()
    },
    **{(line, "2200"): _template({LINES_ANGSTROM[line]: 1}, 2200) for line in (*BALMER[1:], "H-epsilon")},
    **{("He I series", str(width)): _template(HELIUM_I, width) for width in (300, 1700)},
    **{("He II series", str(width)): _template(HELIUM_II, width) for width in (300, 1700)},
    **{("metal lines", str(width)): _template(METALS, width) for width in (300, 900)},
    ("He I series", "core"): _core(HELIUM_I, 300, 1700),
    ("Ca II K", "700"): _template({LINES_ANGSTROM["Ca II K"]: 1}, 700),
    ("Paschen series", "900"): _template(PASCHEN, 900),
}
STAR_IN_MOTION = [  # at rest, the sharp lines of a fast halo star would pass for emission cores
    _core({line * (1 + speed_km_s / 299792.458): 1 for line in (*BLUE_BALMER, *H_ALPHA)}, 500, 2200, 4500)
    for speed_km_s in range(-750, 751, 250)
]
SLOPE = np.gradient(TEMPLATES[TROUGHS])  # its height over theirs is the troughs' velocity
MATRIX = np.array([*TEMPLATES.values(), SLOPE, *STAR_IN_MOTION]).T
SQUARES = MATRIX**2


def template_features(spectra: Prepared) -> Features:
    """Each template's height as a share of the continuum and in sigmas, and what sets a disc's troughs apart."""
    height, counts = binned(spectra.sums, spectra.counts, BIN)
    weight = counts * ((spectra.level / spectra.sigma) ** 2).repeat(BLOCK // BIN, axis=1)
    height /= counts * _interpolated(spectra.level)
    np.minimum(height - 1, CLIP_SIGMAS / np.sqrt(weight), out=height)
    unknown = ~(np.isfinite(height) & np.isfinite(weight))
    weight[unknown] = height[unknown] = 0
    signal, norm = (weight * height) @ MATRIX, weight @ SQUARES
    norm[norm < 1e-3] = np.nan
    (*named_heights, slope), in_motion = np.split((signal / norm).T, [len(TEMPLATES) + 1])
    (*named_sigmas, slope_sigmas), sigmas_in_motion = np.split((signal / np.sqrt(norm)).T, [len(TEMPLATES) + 1])
    heights, sigmas = (dict(zip(TEMPLATES, part, strict=True)) for part in (named_heights, named_sigmas))
    features: Features = {
        "troughs: velocity": np.abs(slope / heights[TROUGHS]),
        "troughs: velocity sigmas": np.abs(slope_sigmas),
        "troughs: sharpest core": np.arctan2(in_motion.min(axis=0), -heights[TROUGHS]),
        "troughs: sharpest core sigmas": sigmas_in_motion.min(axis=0),
    }
    for key in TEMPLATES:
        name = ": matched ".join(key)
        features[name], features[f"{name} sigmas"] = heights[key], sigmas[key]
        if key != TROUGHS:
            features[f"{name} over troughs"] = np.arctan2(heights[key], -heights[TROUGHS])
    for width in map(str, BALMER_WIDTHS_KM_S):
        alpha, blue = ("H-alpha", width), ("blue Balmer series", width)
        if blue != TROUGHS:
            features[f"blue Balmer series: matched gain {width}"] = sigmas[TROUGHS] - sigmas[blue]
        filling = heights[alpha] - H_ALPHA_DEPTH_IN_HOT_STARS * heights[blue]
        features[f"H-alpha: matched filling {width}"] = filling * sigmas[alpha] / heights[alpha]
    features["metal lines: matched gain"] = sigmas[TROUGHS] - sigmas["metal lines", "300"]
    return features


def _interpolated(blocks: Array) -> Array:
    place = ((np.arange(N_USED // BIN) + 0.5) * BIN / BLOCK - 0.5).clip(0, blocks.shape[1] - 1.001)
    before, share = place.astype(int), (place % 1).astype(np.float32)
    between: Array = blocks.take(before, axis=1) * (1 - share) + blocks.take(before + 1, axis=1) * share
    return between
