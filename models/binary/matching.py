"""From a verdict or tag to one system whose curve passes through its fold, for drawing and as a first guess.

A tag's geometry does not say which star is the heavier or the larger, so each arrangement is tried.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import degrees, exp, hypot, inf, pi
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from rochelobe.models.binary.light import whole_curve
from rochelobe.models.binary.system import System, lobe_radius
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX

# A curve tells only the ratio of temperatures. The hotter star is given the usual one for its period,
# unless that leaves the other too cool to be a star.
TEMPERATURE_BY_PERIOD = {
    "detached": ((0.25, 0.6, 2.0), (4200, 5800, 7100)),
    "semi_detached": ((0.3, 0.6, 2.5), (5300, 6900, 9500)),
    "over_contact": ((0.21, 0.3, 0.4, 0.6, 1.5), (4500, 5500, 6100, 6800, 9000)),
}
COOLEST_K = 3100
MISFIT = 0.003  # of the flux, beyond which no fold is trusted
MAX_DETACHED_LOBE_FRACTION = 0.98
MIN_E_COS_OMEGA = 0.003
STARTS_REFINED = 2
MAX_STEPS = 12
ORIGIN = 100.0
BOUNDS = {
    "inclination_deg": (10.0, 90.0),
    "mass_ratio": (0.03, 1.0),
    "temperature_ratio": (0.05, 1.0),
    "radius_sum": (0.002, 0.78),
    "fillout": (0.005, 0.99),
    "log_radius_ratio": (-5.0, 5.0),
    "e_sin_omega": (-0.6, 0.6),
    "third_light": (0.0, 0.7),
}


@dataclass(frozen=True, slots=True)
class Arrangement:
    """What a fit leaves as it is."""

    label: str
    hotter_k: float
    e_cos_omega: float
    first_is_heavier: bool
    heavier_fills_lobe: bool

    def system(self, values: Mapping[str, float]) -> System:
        q = values.get("mass_ratio", 0.8) ** (1 if self.first_is_heavier else -1)
        along = values.get("e_sin_omega", 0.0)
        across = self.e_cos_omega * (1 - along**2) ** 0.5  # which keeps the secondary eclipse in its place
        eccentricity = min(hypot(across, along), 0.85)
        most = MAX_DETACHED_LOBE_FRACTION * (1 - eccentricity) * np.array([lobe_radius(1 / q), lobe_radius(q)])
        if self.label == "detached":
            ratio = exp(values["log_radius_ratio"])
            radii = np.minimum(values["radius_sum"] * np.array([1, ratio]) / (1 + ratio), most)
        else:
            radii = np.full(2, inf)
        if self.label == "semi_detached":
            inside = int(self.first_is_heavier == self.heavier_fills_lobe)
            radii[inside] = np.clip(
                values["radius_sum"] - most[1 - inside] / MAX_DETACHED_LOBE_FRACTION, 0.01, most[inside]
            )
        return System(
            mass_ratio=q,
            t1_k=self.hotter_k,
            t2_k=self.hotter_k * values["temperature_ratio"],
            radius1=float(radii[0]),
            radius2=float(radii[1]),
            fillout=values.get("fillout", 0.0),
            inclination_deg=values["inclination_deg"],
            eccentricity=eccentricity,
            periastron_deg=degrees(np.arctan2(along, across)) % 360 if eccentricity else 90.0,
            third_light=values["third_light"],
            albedo_scale=2.0 if self.hotter_k > 15000 else 1.0,
        )


def system_for(fields: Mapping[str, Any]) -> System | None:
    """None without geometry. Star 1 is eclipsed at the primary minimum. The fit leans on the published intervals."""
    geometry, label = fields.get("geometry"), fields["label"]
    if not geometry or label not in TEMPERATURE_BY_PERIOD:
        return None
    e_cos_omega = _e_cos_omega(fields)
    priors = {
        name: (estimate["value"], max((estimate["high"] - estimate["low"]) / 2, 1e-3))
        for name, estimate in geometry.items()
        if name in BOUNDS and (name, label) != ("radius_sum", "over_contact")
    }
    priors["third_light"] = (0.01, 0.08)
    if label == "detached":
        priors |= {"log_radius_ratio": (0.0, 1.0)} | ({"e_sin_omega": (0.0, 0.2)} if e_cos_omega else {})
    means, widths = np.array(list(priors.values())).T
    low, high = (np.array([BOUNDS[name] for name in priors]).T - means) / widths
    misfit, hotter_k = _Misfit(fields), float(np.interp(fields["period_days"], *TEMPERATURE_BY_PERIOD[label]))
    hotter_k = max(hotter_k, COOLEST_K / max(geometry["temperature_ratio"]["value"], 0.08))

    # The fit moves in sigmas from the prior, counted from ORIGIN so that its relative steps are all alike.
    def system_at(x: Floats, arrangement: Arrangement) -> System:
        return arrangement.system(dict(zip(priors, (means + widths * (x - ORIGIN)).tolist(), strict=True)))

    def residuals(x: Floats, arrangement: Arrangement) -> Floats:
        return np.append(misfit(system_at(x, arrangement)), x - ORIGIN)

    starts = []
    for heavier, fills, ratio in _choices(label):
        x = np.array([ratio if name == "log_radius_ratio" else 0.0 for name in priors]).clip(low + 0.01, high - 0.01)
        starts.append((ORIGIN + x, Arrangement(label, hotter_k, e_cos_omega, heavier, fills)))
    starts.sort(key=lambda start: np.square(residuals(*start)).sum())
    options = {"bounds": (ORIGIN + low, ORIGIN + high), "diff_step": 0.05 / ORIGIN, "ftol": 0.01, "max_nfev": MAX_STEPS}
    fits = [(least_squares(residuals, x, args=(how,), **options), how) for x, how in starts[:STARTS_REFINED]]
    fit, arrangement = min(fits, key=lambda pair: pair[0].cost)
    return system_at(fit.x, arrangement)


def _choices(label: str) -> list[tuple[bool, bool, float]]:
    """Whether star 1 is the heavier, whether the heavier alone fills its lobe, and the log of the ratio of radii."""
    if label == "detached":
        return [(True, False, ratio) for ratio in (-1.5, -0.8, -0.25, 0.4, 1.2, 2.4)]
    if label == "semi_detached":
        return [(True, False, 0.0), (True, True, 0.0), (False, False, 0.0)]
    return [(True, False, 0.0), (False, False, 0.0)]


def _e_cos_omega(fields: Mapping[str, Any]) -> float:
    """The measured phase of the secondary eclipse is sharper than the network's value."""
    if fields["label"] != "detached" or (phase := fields.get("secondary_phase")) is None:
        return 0.0
    gap = np.linspace(0.01, 2 * pi - 0.01, 200)  # in eccentric anomaly, between the conjunctions
    value = float(np.interp(2 * pi * phase, gap - np.sin(gap), -np.cos(gap / 2)))
    return value if abs(value) > MIN_E_COS_OMEGA else 0.0


class _Misfit:
    """In sigmas, against the fold and the depths, which show an eclipse that is narrower than a bin."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        flux = np.array(fields["fold"], float)
        error = np.array(fields.get("fold_err") or [None] * len(flux), float)
        self.known = np.isfinite(flux)
        self.flux, self.error = flux[self.known], np.hypot(np.nan_to_num(error[self.known], nan=0.01), MISFIT)
        self.error[np.array(fields.get("fold_is_limit") or [False] * len(flux), bool)[self.known]] = 0.05
        self.edges = np.linspace(0, 1, len(flux) + 1)
        depths = np.array([fields.get(f"{which}_depth_mag") for which in ("primary", "secondary")], float)
        errors = np.array([fields.get(f"{which}_depth_err_mag") for which in ("primary", "secondary")], float)
        self.minima = 10 ** (-0.4 * depths)
        self.minima_error = np.hypot(np.nan_to_num(errors, nan=0.03) / MAG_PER_RELATIVE_FLUX * self.minima, 0.01)

    def __call__(self, system: System) -> Floats:
        phase, flux = whole_curve(system)
        grid = np.sort(np.append(phase, self.edges))
        sampled = np.interp(grid, phase, flux)
        running = np.append(0, np.cumsum(np.diff(grid) * (sampled[1:] + sampled[:-1]) / 2))
        binned = (np.diff(np.interp(self.edges, grid, running)) / np.diff(self.edges))[self.known]
        binned *= (binned * self.flux / self.error**2).sum() / max((binned**2 / self.error**2).sum(), 1e-9)
        # Epochs do not fill a bin evenly, so its mean is uncertain where the curve is steep.
        steepness = np.abs(np.gradient(self.flux)) if len(self.flux) > 1 else 0.0
        in_bins = (binned - self.flux) / np.hypot(self.error, 0.1 * steepness)
        return np.append(in_bins, np.nan_to_num((flux[[0, len(phase) // 2]] - self.minima) / self.minima_error))
