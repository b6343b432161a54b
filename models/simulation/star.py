"""A simulated star: what it truly is, and its flux at any time in any band."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rochelobe.schemas.arrays import Floats, Texts
from rochelobe.schemas.light_curve import mag_to_njy

WAVELENGTH_NM = {
    **{"u": 360.0, "g": 477.0, "r": 623.0, "i": 763.0, "z": 880.0, "y": 980.0},
    **{"U": 365.0, "B": 440.0, "V": 550.0, "R": 650.0, "I": 800.0},
    **{"V_CSS": 560.0, "B_E": 600.0, "R_E": 760.0, "g_PTF": 477.0, "R_PTF": 658.0},  # Catalina, EROS-2, PTF
    **{"Hp": 520.0, "G": 620.0, "c": 530.0, "o": 680.0},  # Hipparcos, Gaia, ATLAS
}
DEFAULT_EPOCH_MJD = 60000.0

# Magnitudes of dimming, from barycentric MJDs and their `blueness`.
Variation = Callable[[Floats, Floats], Floats]


def blueness(band: Texts) -> Floats:
    """Inverse wavelength, scaled so that r is 0 and g is 1 above i. Unknown bands count as r."""
    names, which = np.unique(band, return_inverse=True)
    wavelength_nm: Floats = np.array([WAVELENGTH_NM.get(name, WAVELENGTH_NM["r"]) for name in names])[which]
    return (1 / wavelength_nm - 1 / WAVELENGTH_NM["r"]) / (1 / WAVELENGTH_NM["g"] - 1 / WAVELENGTH_NM["i"])


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Star:
    label: str  # the right verdict: a morphology, or "not_eclipsing"
    kind: str  # the population, such as "algol" or "rrab"
    period_days: float | None  # orbital for a binary, None if the star has no period
    r_mag: float
    g_minus_i_mag: float
    variation: Variation
    primary_minimum_mjd: float | None = None

    def flux_njy(self, barycentric_mjd: Floats, band: Texts) -> Floats:
        colour = blueness(band)
        return mag_to_njy(self.r_mag + self.g_minus_i_mag * colour + self.variation(barycentric_mjd, colour))
