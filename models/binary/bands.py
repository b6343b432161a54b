"""Passbands, each known by its mean wavelength, and the limb darkening in them."""

import numpy as np

from rochelobe.schemas.arrays import Floats, Texts
from rochelobe.schemas.astro.passbands import WAVELENGTH_NM, blueness_of

# Typical coefficients of the linear law, by temperature.
LIMB_DARKENING_K = np.array([3500, 5000, 6000, 7500, 10000, 20000, 35000.0])
LIMB_DARKENING_G = np.array([0.82, 0.82, 0.70, 0.60, 0.50, 0.34, 0.27])
LIMB_DARKENING_I = np.array([0.62, 0.56, 0.47, 0.39, 0.32, 0.23, 0.19])
MAX_LIMB_DARKENING = 0.95
_G_ABOVE_I = 1 / WAVELENGTH_NM["g"] - 1 / WAVELENGTH_NM["i"]


def blueness(band: Texts) -> Floats:
    """Inverse wavelength, scaled so that r is 0 and g is 1 above i. Unknown bands count as r."""
    names = sorted(set(band.tolist()))
    return np.array([blueness_of(name) or 0.0 for name in names])[np.searchsorted(names, band)]


def wavelengths_nm(band: Texts) -> Floats:
    return 1 / (1 / WAVELENGTH_NM["r"] + blueness(band) * _G_ABOVE_I)


def limb_darkening(t_k: Floats, wavelength_nm: Floats) -> Floats:
    """A row for each temperature and a column for each wavelength."""
    g, i = (np.interp(t_k, LIMB_DARKENING_K, column)[:, None] for column in (LIMB_DARKENING_G, LIMB_DARKENING_I))
    towards_g = (1 / wavelength_nm - 1 / WAVELENGTH_NM["i"]) / _G_ABOVE_I
    return np.asarray(np.minimum(i + (g - i) * towards_g, MAX_LIMB_DARKENING))
