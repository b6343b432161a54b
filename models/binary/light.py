"""A system's light curve."""

from math import asin, cos, radians, sin, sqrt

import numpy as np
from numpy.typing import ArrayLike

from rochelobe.models.binary.surfaces import shine
from rochelobe.models.binary.system import Spot, System
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.passbands import WAVELENGTH_NM

# A system is brightest near quadrature or, if it shines by reflection, beside an eclipse.
BRIGHT_ANGLES = np.radians([30, 60, 80, 90, 100, 120, 150, 210, 240, 260, 270, 280, 300, 330])
KNOTS = np.arange(25.0)  # from a conjunction to quadrature
KNOTS_AT_CONTACTS = (0, 4, 17, 25)  # the middle, inner contact, outer contact and quadrature
TIDAL_STRETCH = 0.3  # an eclipse begins earlier than that of two spheres, by this share times the sum of radii squared


def light_curve(system: System, phase: ArrayLike, wavelength_nm: ArrayLike = WAVELENGTH_NM["r"]) -> Floats:
    """Flux as a share of the maximum at these phases; a row for each wavelength, if there are several."""
    angle = system.angle_at(np.asarray(phase, float).ravel())
    flux = _flux(system, np.append(angle, BRIGHT_ANGLES), wavelength_nm)
    flux = _relative(system, flux[:, : len(angle)], flux[:, len(angle) :])
    return flux.reshape(np.shape(wavelength_nm) + np.shape(phase))


def whole_curve(system: System, wavelength_nm: ArrayLike = WAVELENGTH_NM["r"]) -> tuple[Floats, Floats]:
    """Phases from 0 to 1 that resolve both eclipses however narrow they are, and the flux there as in `light_curve`."""
    angle = _knots(system)
    flux = _flux(system, angle, wavelength_nm)
    flux = _relative(system, np.append(flux, flux[:, :1], axis=1), flux)
    return np.append(system.phase_at(angle), 1.0), flux.reshape(*np.shape(wavelength_nm), -1)


def _knots(system: System) -> Floats:
    first, second = np.minimum((system.radius1, system.radius2), system.lobes).tolist()
    apart = (first + second) * (1.02 + TIDAL_STRETCH * (first + second) ** 2)
    tilt, quarters = cos(radians(system.inclination_deg)), []
    for centre, separation in zip((0, np.pi), system.separation_at(np.array([0, np.pi])).tolist(), strict=True):
        inner, outer = (
            asin(min(sqrt(max((reach / separation) ** 2 - tilt**2, 0) / max(1 - tilt**2, 1e-9)), 0.93))
            for reach in (0.98 * abs(first - second), apart)
        )
        outer = max(outer, 0.9 * apart**2)
        inner = min(inner, 0.98 * outer) if inner > 0.1 * outer else 0.15 * outer
        offsets = np.interp(KNOTS, KNOTS_AT_CONTACTS, (0, inner, outer, np.pi / 2))
        quarters += [centre - offsets[:0:-1], centre + offsets]
    return np.concatenate([quarters[1], [np.pi / 2], *quarters[2:], [1.5 * np.pi], quarters[0] + 2 * np.pi])


def _relative(system: System, flux: Floats, brightest_among: Floats) -> Floats:
    scale = (1 - system.third_light) / brightest_among.max(axis=1, keepdims=True)
    return np.asarray(system.third_light + scale * flux)


def _flux(system: System, angle: Floats, wavelength_nm: ArrayLike) -> Floats:
    wavelengths = np.array(wavelength_nm, float, ndmin=1)
    inclination, views = radians(system.inclination_deg), np.empty((len(angle), 4))
    views[:, 0], views[:, 3] = system.separation_at(angle), cos(inclination)
    views[:, 1], views[:, 2] = sin(inclination) * np.cos(angle), -sin(inclination) * np.sin(angle)
    t_k, radii = (system.t1_k, system.t2_k), (system.radius1, system.radius2)
    stars = np.array(list(zip(t_k, radii, system.gravity_darkening, system.albedos, strict=True)), float)
    spots = np.array([_spot_row(spot) for spot in system.spots], float).reshape(-1, 6)
    order, flux = views[:, 0].argsort(), np.empty((len(wavelengths), len(angle)))
    q, fillout = float(system.mass_ratio), float(system.fillout)
    flux[:, order] = shine(stars, q, fillout, spots, system.limb_darkening(wavelengths), wavelengths, views[order])
    return flux


def _spot_row(spot: Spot) -> tuple[float, ...]:
    longitude, colatitude = radians(spot.longitude_deg), radians(spot.colatitude_deg)
    direction = (sin(colatitude) * cos(longitude), sin(colatitude) * sin(longitude), cos(colatitude))
    return (spot.star, *direction, radians(spot.radius_deg), spot.temperature_ratio)
