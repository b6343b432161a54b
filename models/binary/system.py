"""A binary's parameters, and what follows from them without computing its light."""

from dataclasses import dataclass, replace
from math import cos, inf, log1p, radians
from typing import Self

import numpy as np

from rochelobe.models.binary.bands import limb_darkening
from rochelobe.models.binary.surfaces import Surface, surface
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

CONVECTIVE_BELOW_K = 7200.0
ONE_DAY_ORBIT_RSUN = 4.208  # the semi-major axis for one solar mass


def lobe_radius(own_over_other_mass: float) -> float:
    """The volume radius of a Roche lobe, in units of the separation, to 1% (Eggleton 1983)."""
    root = float(own_over_other_mass ** (1 / 3))
    return 0.49 * root**2 / (0.6 * root**2 + log1p(root))


@dataclass(frozen=True, slots=True)
class Spot:
    star: int  # 1 or 2
    longitude_deg: float  # from the companion, in the direction of rotation
    colatitude_deg: float
    radius_deg: float
    temperature_ratio: float


@dataclass(frozen=True, slots=True, kw_only=True)
class System:
    """Star 1 is behind star 2 at phase 0. Radii are those of spheres of equal volume, in semi-major axes."""

    mass_ratio: float  # star 2 over star 1, so it can be above 1
    t1_k: float
    t2_k: float
    radius1: float = inf  # a star that is too large for its lobe fills it
    radius2: float = inf
    fillout: float = 0.0  # if positive there is a common envelope, which reaches the outer critical surface at 1
    inclination_deg: float = 90.0
    eccentricity: float = 0.0
    periastron_deg: float = 90.0  # of star 1
    spots: tuple[Spot, ...] = ()
    third_light: float = 0.0  # its share of the flux at maximum, in every band
    # Factors on the usual coefficients, which real stars follow only roughly.
    limb_darkening_scale: float = 1.0
    gravity_darkening_scale: float = 1.0
    albedo_scale: float = 1.0

    def __post_init__(self) -> None:
        if not all(value > 0 for value in (self.mass_ratio, self.t1_k, self.t2_k, self.radius1, self.radius2)):
            raise ValueError(f"the mass ratio, temperatures and radii must be positive: {self}")
        if not (0 <= self.fillout <= 1 and 0 <= self.eccentricity < 1 and 0 <= self.third_light < 1):
            raise ValueError(f"the fill-out, eccentricity and third light must be between 0 and 1: {self}")
        if self.fillout and self.eccentricity:
            raise ValueError(f"a contact system must have a circular orbit: {self}")

    @property
    def lobes(self) -> tuple[float, float]:
        """The radii of both Roche lobes at periastron."""
        closest = 1 - self.eccentricity
        return closest * lobe_radius(1 / self.mass_ratio), closest * lobe_radius(self.mass_ratio)

    @property
    def label(self) -> str:
        first, second = self.lobes
        return MORPHOLOGIES[2 if self.fillout else (self.radius1 >= first) + (self.radius2 >= second)]

    @property
    def surfaces(self) -> tuple[Surface, Surface]:
        """At periastron."""
        closest, q, fillout = 1.0 - self.eccentricity, float(self.mass_ratio), float(self.fillout)
        return surface(q, closest, float(self.radius1), fillout), surface(1 / q, closest, float(self.radius2), fillout)

    @property
    def radii(self) -> tuple[float, float]:
        """As they turn out, also for a star that fills its lobe."""
        if self.label == "detached":
            return self.radius1, self.radius2
        first, second = self.surfaces
        return first.radius, second.radius

    @property
    def gravity_darkening(self) -> tuple[float, ...]:
        """The power of gravity to which each star's flux is proportional."""
        return tuple(self.gravity_darkening_scale * (0.32 if cool else 1.0) for cool in self._convective)

    @property
    def albedos(self) -> tuple[float, ...]:
        return tuple(min(1.0, self.albedo_scale * (0.5 if cool else 1.0)) for cool in self._convective)

    def limb_darkening(self, wavelength_nm: Floats) -> Floats:
        """Coefficients of the linear law, a row for each star."""
        usual = limb_darkening(np.array([self.t1_k, self.t2_k]), wavelength_nm)
        return np.minimum(self.limb_darkening_scale * usual, 1.0)

    @property
    def _convective(self) -> tuple[bool, bool]:
        return self.t1_k < CONVECTIVE_BELOW_K, self.t2_k < CONVECTIVE_BELOW_K

    @property
    def e_cos_omega(self) -> float:
        return self.eccentricity * cos(radians(self.periastron_deg))

    @property
    def secondary_phase(self) -> float:
        """When star 2 is behind star 1."""
        return float(self.phase_at(np.array([np.pi]))[0])

    def swapped(self) -> Self:
        """The same pair with the stars' numbers exchanged, so that its phase 0 is this one's `secondary_phase`."""
        return replace(
            self,
            mass_ratio=1 / self.mass_ratio,
            t1_k=self.t2_k,
            t2_k=self.t1_k,
            radius1=self.radius2,
            radius2=self.radius1,
            periastron_deg=(self.periastron_deg + 180) % 360,
            spots=tuple(replace(spot, star=3 - spot.star) for spot in self.spots),
        )

    def separation_at(self, angle: Floats) -> Floats:
        """`angle` is how far the line of centres has turned since phase 0, in radians."""
        e = self.eccentricity
        return (1 - e**2) / (1 + e * np.cos(angle + self._conjunction))

    def phase_at(self, angle: Floats) -> Floats:
        """From 0 to 1."""
        if not self.eccentricity:
            return angle / (2 * np.pi) % 1
        mean = self._mean_anomaly(np.append(angle, 0.0) + self._conjunction)
        return np.asarray((mean[:-1] - mean[-1]) / (2 * np.pi) % 1)

    def angle_at(self, phase: Floats) -> Floats:
        if not (e := self.eccentricity):
            return 2 * np.pi * phase
        mean = (2 * np.pi * phase + self._mean_anomaly(np.array(self._conjunction))) % (2 * np.pi)
        eccentric = np.full_like(mean, np.pi)  # from here Newton's method solves Kepler's equation for any orbit
        for _ in range(6 + int(12 * e**2)):
            eccentric -= (eccentric - e * np.sin(eccentric) - mean) / (1 - e * np.cos(eccentric))
        return np.asarray(np.arctan2(np.sqrt(1 - e**2) * np.sin(eccentric), np.cos(eccentric) - e) - self._conjunction)

    @property
    def _conjunction(self) -> float:
        """The true anomaly at phase 0."""
        return radians(90 - self.periastron_deg)

    def _mean_anomaly(self, true: Floats) -> Floats:
        e = self.eccentricity
        eccentric = np.arctan2(np.sqrt(1 - e**2) * np.sin(true), e + np.cos(true))
        return np.asarray(eccentric - e * np.sin(eccentric))
