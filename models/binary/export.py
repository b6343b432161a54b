"""A star's curve and first guesses, as one JSON file for PHOEBE or ELISa. docs/geometry.md shows how each loads it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rochelobe.filters.search.levels import sighted_baseline, with_hidden_sources
from rochelobe.filters.search.series import prepare
from rochelobe.models.binary.bands import wavelengths_nm
from rochelobe.models.binary.light import light_curve
from rochelobe.models.binary.matching import system_for
from rochelobe.models.binary.surfaces import BOLOMETRIC_LIMB_DARKENING
from rochelobe.models.binary.system import ONE_DAY_ORBIT_RSUN, System
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.passbands import WAVELENGTH_NM
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve

Code = Literal["phoebe", "elisa"]

FORMAT_VERSION = 1
# Any other band is given as the nearest of these.
PASSBANDS = {
    "phoebe": {
        **{band: f"SDSS:{band}" for band in "ugriz"},
        **{band: f"Johnson:{band}" for band in "UBV"},
        **{band: f"Cousins:{band}" for band in "RI"},
        "TESS": "TESS:T",
    },
    "elisa": {
        **{band: f"SLOAN.SDSS.{band}" for band in "ugriz"},
        **{band: f"Generic.Bessell.{band}" for band in "UBVRI"},
        "TESS": "TESS",
    },
}
ROUNDING_MARGIN = 1e-11  # keeps a star that fills its lobe from overflowing it
MASS_BY_TEMPERATURE = ((3000, 4500, 5800, 7500, 10000, 25000), (0.2, 0.7, 1.0, 1.7, 2.4, 10.0))  # K, solar masses
COMPACT_BELOW_DAYS = 0.2
COMPACT_MASS_MSUN = 0.5


def export(code: Code, curve: LightCurve, fields: Mapping[str, Any], folder: Path) -> list[Path]:
    """`fields` are those of the curve's verdict or tag. Gives the files that were written."""
    if (system := system_for(fields)) is None:
        raise RochelobeError(f"{curve.object_id} has no geometry to export: its verdict is {fields['label']}")
    period_days, minimum_jd = fields["period_days"], fields["primary_minimum_jd"]
    curves = _curves(code, curve, fields, system)
    if code == "elisa":
        content = {"system": elisa_system(system, period_days, minimum_jd, list(curves)), "curves": curves}
    else:
        content = phoebe_bundle(system, period_days, minimum_jd, curves)
    about = {"format_version": FORMAT_VERSION, "object_id": curve.object_id, "time_system": fields["time_system"]}
    path = folder / f"{re.sub(r'[^A-Za-z0-9_+-]', '_', curve.object_id)[:100]}.{code}.json"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(about | content, indent=1, allow_nan=False))
    return [path]


def _curves(code: Code, curve: LightCurve, fields: Mapping[str, Any], system: System) -> dict[str, dict[str, Any]]:
    """The detections by the code's passband, scaled so that the model's maximum is 1."""
    curve = curve.select(~curve.is_limit & np.isfinite(curve.mjd) & np.isfinite(curve.flux_njy))
    jd = curve.mjd + MJD_ZERO_JD
    phase, wavelength_nm = (jd - fields["primary_minimum_jd"]) / fields["period_days"] % 1, wavelengths_nm(curve.band)
    model = np.empty(len(curve))
    for band_nm in np.unique(wavelength_nm):
        model[wavelength_nm == band_nm] = light_curve(system, phase[wavelength_nm == band_nm], band_nm)
    level = _levels(replace(curve, flux_njy=curve.flux_njy / model))
    flux, error = curve.flux_njy / level, curve.flux_err_njy / level
    scatter = max(1.48 * np.nanmedian(np.abs(flux - model)), 1e-3)
    error = np.where(np.isfinite(error) & (error > 0), error, scatter)
    names, order = np.array(list(PASSBANDS[code].values())), jd.argsort()
    known_nm = np.array([WAVELENGTH_NM[band] for band in PASSBANDS[code]])
    nearest = names[np.abs(wavelength_nm[:, None] - known_nm).argmin(axis=1)]
    order = order[np.isfinite(flux[order])]
    by_name = {name: order[nearest[order] == name] for name in np.unique(nearest[order]).tolist()}
    return {
        name: {"times": jd[rows].tolist(), "fluxes": flux[rows].tolist(), "sigmas": error[rows].tolist()}
        for name, rows in by_name.items()
    }


def _levels(flat: LightCurve) -> Floats:
    """Each epoch's zero point, from a curve divided by its model, with steps and trends as in a search."""
    flat = with_hidden_sources(flat) or flat
    level = np.full(len(flat), np.nan)
    group = np.zeros(len(flat), int) if flat.zero_point_group is None else flat.zero_point_group
    series = prepare(flat)
    drift = sighted_baseline(series, np.zeros(len(series), np.float32)).log_flux if series else None
    for band, number in set(zip(flat.band.tolist(), group.tolist(), strict=True)):
        rows, factor = (flat.band == band) & (group == number), np.ones(1)
        if series and drift is not None and (own := series.band_names[series.band] == band).any():
            factor = np.exp(np.interp(flat.mjd[rows], series.middle_mjd + series.days[own], drift[own]))
        level[rows] = factor * np.median(flat.flux_njy[rows] / factor)
    return np.where(level > 0, level, np.nan)


def elisa_system(system: System, period_days: float, minimum_jd: float, passbands: Sequence[str]) -> dict[str, Any]:
    """What `BinarySystem.from_json` takes. Black bodies and given limb darkening need none of ELISa's downloads."""
    q, (first, second) = system.mass_ratio, replace(system, eccentricity=0.0).surfaces  # it takes them one axis apart
    levels = (first.level, first.level if system.fillout else q * second.level + (1 - q) / 2)
    mass_msun, darkening = _mass1_msun(system, period_days), _limb_darkening("elisa", system, passbands)
    orbit = {
        "period": period_days,
        "primary_minimum_time": minimum_jd,
        "inclination": system.inclination_deg,
        "eccentricity": system.eccentricity,
        "argument_of_periastron": system.periastron_deg,
        "gamma": 0.0,
        "additional_light": _third_light_of_mean(system),
    }
    stars = {
        name: {
            "mass": mass_msun * (1, q)[n],
            "t_eff": (system.t1_k, system.t2_k)[n],
            "surface_potential": levels[n] + ROUNDING_MARGIN,
            "synchronicity": 1.0,
            "gravity_darkening": min(system.gravity_darkening[n], 1.0),
            "albedo": system.albedos[n],
            "metallicity": 0.0,
            "atmosphere": "black_body",
            "limb_darkening_coefficients": {
                "bolometric": [BOLOMETRIC_LIMB_DARKENING],
                **{passband: [pair[n]] for passband, pair in darkening.items()},
            },
        }
        for n, name in enumerate(("primary", "secondary"))
    }
    return {"system": orbit, **stars}


def phoebe_bundle(
    system: System, period_days: float, minimum_jd: float, curves: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """Arguments for `default_binary` and `add_dataset`, and values by twig, in an order in which they can be set."""
    minimum_jd, system = _heavier_first(system, period_days, minimum_jd)
    q, radii, lobes = system.mass_ratio, system.radii, system.lobes
    axis_rsun = ONE_DAY_ORBIT_RSUN * (_mass1_msun(system, period_days) * (1 + q) * period_days**2) ** (1 / 3)
    names, datasets = ("primary", "secondary"), {passband: f"lc{n + 1:02d}" for n, passband in enumerate(curves)}
    filled = [
        name for name, asked, lobe in zip(names, (system.radius1, system.radius2), lobes, strict=True) if asked >= lobe
    ]
    values: dict[str, Any] = {
        "period@binary@component": period_days,
        "t0_supconj@binary@component": minimum_jd,
        "t0@system": minimum_jd,
        "q@binary@component": q,
        "sma@binary@component": axis_rsun,
        "incl@binary@component": system.inclination_deg,
        "atm": "blackbody",
        "ld_mode": "manual",
        "ld_func": "linear",
        "ld_mode_bol": "manual",
        "ld_func_bol": "linear",
        "ld_coeffs_bol": [BOLOMETRIC_LIMB_DARKENING],
        "pblum_mode": "dataset-scaled",
        "l3": system.third_light,
    }
    if system.eccentricity:
        values |= {"ecc@binary@component": system.eccentricity, "per0@binary@component": system.periastron_deg}
    darkening = _limb_darkening("phoebe", system, list(curves))
    for n, name in enumerate(names):
        values[f"teff@{name}@component"] = (system.t1_k, system.t2_k)[n]
        values[f"gravb_bol@{name}"] = min(system.gravity_darkening[n], 1.0)
        values[f"irrad_frac_refl_bol@{name}@component"] = system.albedos[n]
        values |= {f"ld_coeffs@{name}@{datasets[passband]}": [pair[n]] for passband, pair in darkening.items()}
        if name not in filled or (system.fillout and n == 0):
            values[f"requiv@{name}@component"] = radii[n] * axis_rsun
    return {
        "binary": {"contact_binary": True} if system.fillout else {"semidetached": filled[0] if filled else False},
        "datasets": [{"dataset": datasets[name], "passband": name, **curve} for name, curve in curves.items()],
        "values": values,
    }


def _heavier_first(system: System, period_days: float, minimum_jd: float) -> tuple[float, System]:
    """PHOEBE meshes a common envelope best from the larger star, and not at all if its neck is very thin."""
    if not system.fillout:
        return minimum_jd, system
    system = replace(system, fillout=min(max(system.fillout, 0.03), 0.97))
    return (minimum_jd + period_days / 2, system.swapped()) if system.mass_ratio > 1 else (minimum_jd, system)


def _mass1_msun(system: System, period_days: float) -> float:
    """A guess, on which the light curve does not depend."""
    t_k = system.t1_k if system.mass_ratio <= 1 else system.t2_k
    heavier = COMPACT_MASS_MSUN if period_days < COMPACT_BELOW_DAYS else float(np.interp(t_k, *MASS_BY_TEMPERATURE))
    return heavier / max(system.mass_ratio, 1)


def _third_light_of_mean(system: System) -> float:
    return float(system.third_light / light_curve(system, np.arange(0.01, 1, 0.02)).mean())


def _limb_darkening(code: Code, system: System, passbands: Sequence[str]) -> dict[str, list[float]]:
    wavelength_nm = {name: WAVELENGTH_NM[band] for band, name in PASSBANDS[code].items()}
    table = system.limb_darkening(np.array([wavelength_nm[name] for name in passbands]))
    return dict(zip(passbands, table.T.tolist(), strict=True))
