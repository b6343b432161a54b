"""A simulated star: what it truly is, and its flux at any time in any band."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from rochelobe.models.binary.bands import blueness
from rochelobe.models.binary.system import System
from rochelobe.schemas.arrays import Floats, Texts
from rochelobe.schemas.light_curve import mag_to_njy

DEFAULT_EPOCH_MJD = 60000.0

# Magnitudes of dimming, from barycentric MJDs and their `blueness`.
Variation = Callable[[Floats, Floats], Floats]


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
    primary_minimum_mjd: float | None = None  # `period_days` holds at this time
    period_change_s_per_year: float = 0.0
    system: System | None = None  # of a binary; star 1 is the one eclipsed at the primary minimum

    def flux_njy(self, barycentric_mjd: Floats, band: Texts) -> Floats:
        colour = blueness(band)
        return mag_to_njy(self.r_mag + self.g_minus_i_mag * colour + self.variation(barycentric_mjd, colour))
