"""Build the library of binary light curves with ELISa.

ELISa is GPL and pins an old numpy, so this script runs in an environment of its own, imports nothing of Rochelobe
and is imported by nothing. System number n depends on the seed and n alone, and finished systems are kept in a
journal, so a run can be stopped and continued.

    python elisa_job.py --systems 2500 --journal journal.jsonl --output binaries.npz
"""

import argparse
import gc
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

Floats = NDArray[np.float64]

FORMAT_VERSION = 1
PASSBANDS_NM = {"SLOAN.SDSS.g": 477.0, "SLOAN.SDSS.i": 763.0}
MESH_DEG = 10
KNOTS_IN_ECLIPSE = 21
KNOTS_BETWEEN_ECLIPSES = 5
MIN_AMPLITUDE_MAG = 0.04
MAX_DETACHED_LOBE_FRACTION = 0.93
ROUNDING_MARGIN = 1e-11  # keeps a lobe-filling star from overflowing by a rounding error
CONVECTIVE_BELOW_K = 7200.0
ONE_DAY_ORBIT_RSUN = 4.208  # the semi-major axis for one solar mass
LIMB_DARKENING_K = (3500, 5000, 6000, 7500, 10000, 20000, 35000)
LIMB_DARKENING = {
    "bolometric": (0.45, 0.53, 0.50, 0.47, 0.55, 0.62, 0.55),
    "SLOAN.SDSS.g": (0.82, 0.82, 0.70, 0.60, 0.50, 0.34, 0.27),
    "SLOAN.SDSS.i": (0.62, 0.56, 0.47, 0.39, 0.32, 0.23, 0.19),
}


@dataclass(frozen=True)
class Binary:
    """Star 1 is the more massive. A lobe fraction is a star's radius over its Roche lobe's at periastron."""

    label: str
    period_days: float
    mass1_msun: float
    mass_ratio: float
    t1_k: float
    t2_k: float
    lobe_fraction1: float = 1.0
    lobe_fraction2: float = 1.0
    fill_out: float = 0.0  # of a common envelope: 0 at the inner critical surface, 1 at the outer
    eccentricity: float = 0.0
    periastron_deg: float = 90.0
    inclination_deg: float = 90.0
    spot_star: int = 0  # 0 for no spot
    spot_longitude_deg: float = 0.0
    spot_colatitude_deg: float = 0.0
    spot_radius_deg: float = 0.0
    spot_temperature_ratio: float = 1.0

    @property
    def axis_rsun(self) -> float:
        return float(ONE_DAY_ORBIT_RSUN * (self.mass1_msun * (1 + self.mass_ratio) * self.period_days**2) ** (1 / 3))

    @property
    def lobes(self) -> Floats:
        """Both Roche lobes' radii at periastron, in semi-major axes (Eggleton 1983)."""
        root = np.cbrt([1 / self.mass_ratio, self.mass_ratio])
        return np.asarray((1 - self.eccentricity) * 0.49 * root**2 / (0.6 * root**2 + np.log1p(root)))

    @property
    def radii(self) -> Floats:
        return np.asarray(self.lobes * (self.lobe_fraction1, self.lobe_fraction2))

    def with_radii(self, radius1_rsun: float, radius2_rsun: float) -> "Binary":
        first, second = np.array([radius1_rsun, radius2_rsun]) / (self.axis_rsun * self.lobes)
        return replace(self, lobe_fraction1=first, lobe_fraction2=second)


def log_normal(rng: Generator, median: float, sigma_dex: float, low: float = 0.0, high: float = np.inf) -> float:
    while not low <= (value := median * 10 ** rng.normal(0, sigma_dex)) <= high:
        pass
    return float(value)


def main_sequence(rng: Generator, mass_msun: float, age: float) -> tuple[float, float]:
    """Radius in solar radii and temperature, at `age` main-sequence lifetimes."""
    masses = np.log([0.1, 0.3, 0.6, 0.8, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0])
    radii = np.log([0.12, 0.3, 0.58, 0.75, 0.92, 1.4, 1.62, 2.0, 2.7, 3.9, 5.8])
    temperatures = np.log([2900, 3350, 4050, 5050, 5750, 7150, 9100, 12200, 17000, 25000, 34000])
    swelling = 1 + float(np.interp(mass_msun, [0.6, 1.0, 1.6], [0.05, 0.5, 1.2])) * age**2
    cooling = swelling ** -float(np.interp(mass_msun, [1.0, 1.8], [0.0, 0.3]))
    radius = np.exp(np.interp(np.log(mass_msun), masses, radii)) * swelling
    temperature = np.exp(np.interp(np.log(mass_msun), masses, temperatures)) * cooling
    return radius * log_normal(rng, 1, 0.015), temperature * log_normal(rng, 1, 0.008)


def coeval_pair(rng: Generator, mass_msun: float, period_days: float) -> Binary:
    ratio = rng.uniform(0.8, 1) if rng.random() < 0.55 else rng.uniform(0.3, 0.8)
    age = rng.random()
    radius1, t1 = main_sequence(rng, mass_msun, age)
    radius2, t2 = main_sequence(rng, mass_msun * ratio, age * ratio**2.5)
    binary = Binary("detached", period_days, mass_msun, ratio, t1, t2)
    circularised_below_days = 1.5 if t1 > CONVECTIVE_BELOW_K else 4.0
    if period_days > circularised_below_days and rng.random() < 0.5:
        most = min(0.65, 0.1 + 0.5 * np.log10(period_days / circularised_below_days))
        binary = replace(binary, eccentricity=rng.uniform(0.02, most), periastron_deg=rng.uniform(0, 360))
    return binary.with_radii(radius1, radius2)


def main_sequence_pair(rng: Generator) -> Binary:
    return coeval_pair(rng, log_normal(rng, 1.7, 0.3, 0.6, 20), log_normal(rng, 3.0, 0.42, 0.5, 100))


def close_dwarf_pair(rng: Generator) -> Binary:
    return coeval_pair(rng, log_normal(rng, 0.9, 0.15, 0.35, 1.6), log_normal(rng, 0.7, 0.22, 0.2, 2))


def evolved_pair(rng: Generator) -> Binary:
    """RS CVn stars and giants: a cool star well inside its lobe, and a dwarf or a second giant."""
    period, mass, ratio = log_normal(rng, 12, 0.45, 2, 100), rng.uniform(1.2, 3), rng.uniform(0.8, 1)
    radius2, t2 = main_sequence(rng, mass * ratio, rng.uniform(0.6, 1))
    binary = Binary("detached", period, mass, ratio, rng.uniform(4400, 5400), t2)
    radius1 = rng.uniform(0.3, 0.8) * binary.lobes[0] * binary.axis_rsun
    if rng.random() < 0.3:
        radius2, binary = radius1 * rng.uniform(0.5, 1), replace(binary, t2_k=binary.t1_k * rng.uniform(1, 1.15))
    return binary.with_radii(radius1, radius2)


def hot_subdwarf_pair(rng: Generator) -> Binary:
    """HW Vir stars, whose companion shines by reflection."""
    period, ratio = log_normal(rng, 0.14, 0.2, 0.1, 0.5), rng.uniform(0.2, 0.4)
    binary = Binary("detached", period, 0.47, ratio, rng.uniform(26000, 33000), 3200)
    return binary.with_radii(rng.uniform(0.15, 0.22), rng.uniform(0.13, 0.2))


def with_lobe_filling_secondary(binary: Binary, radius1_rsun: float) -> Binary:
    return replace(binary.with_radii(radius1_rsun, 0), lobe_fraction2=1.0)


def algol(rng: Generator) -> Binary:
    mass, period = log_normal(rng, 2.4, 0.18, 1.3, 7), log_normal(rng, 2.4, 0.33, 0.7, 40)
    radius1, t1 = main_sequence(rng, mass, rng.uniform(0.2, 0.9))
    ratio = log_normal(rng, 0.28 * period**-0.25, 0.16, 0.06, 0.6)
    t2 = log_normal(rng, 4900 * (t1 / 9000) ** 0.55 * (period / 2.5) ** -0.06, 0.04, 3400)
    return with_lobe_filling_secondary(Binary("semi_detached", period, mass, ratio, t1, t2), radius1)


def beta_lyrae(rng: Generator) -> Binary:
    """Hot semi-detached pairs. No accretion disc is modelled."""
    mass, period = log_normal(rng, 8, 0.22, 3, 20), log_normal(rng, 2.3, 0.25, 0.9, 15)
    radius1, t1 = main_sequence(rng, mass, rng.uniform(0.2, 0.9))
    binary = Binary("semi_detached", period, mass, rng.uniform(0.25, 0.7), t1, t1 * rng.uniform(0.5, 0.85))
    return with_lobe_filling_secondary(binary, radius1)


def near_contact(rng: Generator) -> Binary:
    """One star fills its lobe and the other nearly does, with no envelope to even out their temperatures."""
    period = log_normal(rng, 0.62, 0.14, 0.33, 1.2)
    t1 = log_normal(rng, 7000 * (period / 0.62) ** 0.4, 0.04)
    binary = Binary(
        "semi_detached", period, 2.2 * period**0.7, rng.uniform(0.25, 0.7), t1, t1 * rng.uniform(0.58, 0.84)
    )
    if rng.random() < 0.65:
        return replace(binary, lobe_fraction1=rng.uniform(0.72, 0.99))
    return replace(binary, lobe_fraction2=rng.uniform(0.8, 0.99))


def w_uma(rng: Generator) -> Binary:
    period = log_normal(rng, 0.36, 0.15, 0.21, 1.1)
    t1 = log_normal(rng, float(np.interp(period, [0.21, 0.28, 0.36, 0.5, 1.1], [4300, 5200, 5900, 6600, 7400])), 0.025)
    ratio = log_normal(rng, 0.37, 0.27, 0.08, 1)
    poor_thermal_contact = rng.random() < 0.07
    t2 = t1 * (rng.uniform(0.82, 0.94) if poor_thermal_contact else rng.normal(1.02 if period < 0.4 else 0.99, 0.03))
    fill_out = log_normal(rng, 0.2 * (ratio / 0.37) ** -0.5, 0.3, 0.03, 0.9)
    return Binary("over_contact", period, 2.6 * period**0.75, ratio, t1, t2, fill_out=fill_out)


def hot_contact(rng: Generator) -> Binary:
    mass = log_normal(rng, 7, 0.3, 2, 20)
    t1 = main_sequence(rng, mass, rng.random())[1]
    period, t2 = log_normal(rng, 0.42 * mass**0.5, 0.1), t1 * rng.uniform(0.88, 1.02)
    return Binary("over_contact", period, mass, rng.uniform(0.3, 1), t1, t2, fill_out=rng.uniform(0.03, 0.6))


POPULATIONS: dict[Callable[[Generator], Binary], float] = {
    main_sequence_pair: 0.24,
    close_dwarf_pair: 0.10,
    evolved_pair: 0.04,
    hot_subdwarf_pair: 0.005,
    algol: 0.20,
    beta_lyrae: 0.05,
    near_contact: 0.085,
    w_uma: 0.255,
    hot_contact: 0.025,
}


def fits_its_lobes(binary: Binary) -> bool:
    most = MAX_DETACHED_LOBE_FRACTION if binary.label == "detached" else 1
    return max(binary.lobe_fraction1, binary.lobe_fraction2) <= most


def with_inclination(rng: Generator, binary: Binary) -> Binary:
    """Anything that eclipses, leaning to edge-on as catalogues do; some contact systems only show their shape."""
    grazing_cosine = 0.9 * binary.radii.sum() / (1 - binary.eccentricity**2)
    if binary.label == "over_contact" and rng.random() < 0.1:
        cosine = rng.uniform(0.6, 0.87)
    else:
        cosine = grazing_cosine * rng.beta(1, 1.7)
    return replace(binary, inclination_deg=np.degrees(np.arccos(cosine)))


def with_spot(rng: Generator, binary: Binary) -> Binary:
    cool_stars = [n for n, t_k in ((1, binary.t1_k), (2, binary.t2_k)) if t_k < CONVECTIVE_BELOW_K]
    if not cool_stars or binary.eccentricity or rng.random() > (0.4 if cool_stars[0] == 1 else 0.15):
        return binary
    return replace(
        binary,
        spot_star=cool_stars[0],
        spot_longitude_deg=rng.uniform(50, 310),  # clear of the neck, where ELISa cannot mesh a spot
        spot_colatitude_deg=rng.uniform(35, 110),
        spot_radius_deg=rng.uniform(12, 30),
        spot_temperature_ratio=rng.uniform(0.75, 0.93) if rng.random() < 0.8 else rng.uniform(1.04, 1.12),
    )


def critical_potentials(ratio: float) -> tuple[float, float]:
    """The Roche potential at the inner Lagrangian point and at the one behind the lighter star."""

    def on_axis(x: float) -> float:
        return 1 / x + ratio * (1 / abs(1 - x) - x) + (1 + ratio) * x**2 / 2

    inner, outer = (minimize_scalar(on_axis, bounds=span, options={"xatol": 1e-10}).fun for span in ((0, 1), (1, 2)))
    return inner, outer


def surface_potentials(binary: Binary) -> list[float]:
    ratio = binary.mass_ratio
    inner, outer = critical_potentials(ratio)
    potentials = []
    for fraction, radius, own, other, offset in zip(
        (binary.lobe_fraction1, binary.lobe_fraction2), binary.radii, (1, ratio), (ratio, 1), (0, (1 - ratio) / 2),
        strict=True,
    ):  # fmt: skip
        # The potential averaged over a sphere, to second order in its radius.
        mean = own / radius + other / (1 - binary.eccentricity) + (1 + ratio) * radius**2 / 3 + offset
        potentials.append(inner - binary.fill_out * (inner - outer) + ROUNDING_MARGIN if fraction == 1 else mean)
    return potentials


def knot_phases(binary: Binary) -> Floats:
    """Phases that crowd into both eclipses however narrow they are, counted from the eclipse of star 1."""
    e, inclination = binary.eccentricity, np.radians(binary.inclination_deg)
    conjunctions = np.radians(90 - binary.periastron_deg) + np.array([0, np.pi])
    separations = (1 - e**2) / (1 + e * np.cos(conjunctions))
    overlap = (1.08 * binary.radii.sum() / separations) ** 2 - np.cos(inclination) ** 2
    sines = np.sqrt(np.maximum(overlap, (0.3 * binary.radii.sum()) ** 2)) / np.sin(inclination)
    half_widths = np.arcsin(np.minimum(sines, 0.9))
    angles = []
    for centre, width, next_width in zip((0, np.pi), half_widths, half_widths[::-1], strict=True):
        angles.append(centre + np.linspace(-width, width, KNOTS_IN_ECLIPSE))
        angles.append(centre + np.linspace(width, np.pi - next_width, KNOTS_BETWEEN_ECLIPSES + 2)[1:-1])
    true = conjunctions[0] + np.concatenate(angles)
    eccentric = np.unwrap(np.arctan2(np.sqrt(1 - e**2) * np.sin(true), e + np.cos(true)))
    mean = eccentric - e * np.sin(eccentric)
    return np.asarray((mean - mean[KNOTS_IN_ECLIPSE // 2]) / (2 * np.pi))


def elisa_system(binary: Binary) -> Any:
    from elisa import BinarySystem, Star, units

    stars = []
    masses = (binary.mass1_msun, binary.mass1_msun * binary.mass_ratio)
    for number, mass, t_k, potential in zip(
        (1, 2), masses, (binary.t1_k, binary.t2_k), surface_potentials(binary), strict=True
    ):
        spot = {
            "longitude": binary.spot_longitude_deg,
            "latitude": binary.spot_colatitude_deg,
            "angular_radius": binary.spot_radius_deg,
            "temperature_factor": binary.spot_temperature_ratio,
        }
        darkening = {band: [float(np.interp(t_k, LIMB_DARKENING_K, u))] for band, u in LIMB_DARKENING.items()}
        stars.append(
            Star(
                mass=mass * units.solMass,
                t_eff=t_k * units.K,
                surface_potential=potential,
                synchronicity=1.0,
                gravity_darkening=0.32 if t_k < CONVECTIVE_BELOW_K else 1.0,
                albedo=0.5 if t_k < CONVECTIVE_BELOW_K else 1.0,
                metallicity=0.0,
                atmosphere="black_body",
                limb_darkening_coefficients=darkening,
                discretization_factor=MESH_DEG,
                **({"spots": [spot]} if binary.spot_star == number else {}),
            )
        )
    return BinarySystem(
        *stars,
        period=binary.period_days * units.d,
        eccentricity=binary.eccentricity,
        argument_of_periastron=binary.periastron_deg * units.deg,
        inclination=binary.inclination_deg * units.deg,
        gamma=0.0,
    )


def light_curves(binary: Binary, phases: Floats) -> Floats:
    """Magnitudes below maximum light, a row for each passband."""
    from elisa import Observer

    system = elisa_system(binary)
    if system.morphology.replace("-", "_") != binary.label:
        raise ValueError(f"ELISa finds a {binary.label} system to be {system.morphology}")
    _, fluxes = Observer(passband=list(PASSBANDS_NM), system=system).lc(phases=phases)
    mag = -2.5 * np.log10([fluxes[band] for band in PASSBANDS_NM])
    if not np.isfinite(mag).all():
        raise ValueError("the curve is not finite")
    return np.asarray(mag - mag.min(axis=1, keepdims=True))


def compute_system(seed: int, number: int) -> dict[str, Any]:
    """One line of the journal: a system and its curves, or the reason why there is none."""
    rng = np.random.default_rng([seed, number])
    population = list(POPULATIONS)[rng.choice(len(POPULATIONS), p=list(POPULATIONS.values()))]
    while not fits_its_lobes(binary := population(rng)):
        pass
    binary = with_spot(rng, with_inclination(rng, binary))
    phases = knot_phases(binary)
    row = asdict(binary) | {"population": population.__name__}
    try:
        mag = light_curves(binary, phases)
    except Exception as error:  # ELISa's errors share no base class
        return row | {"rejected": repr(error)}
    if mag.max() < MIN_AMPLITUDE_MAG:
        return row | {"rejected": "too shallow"}
    return row | {"radius1": binary.radii[0], "radius2": binary.radii[1], "phase": phases.tolist(), "mag": mag.tolist()}


def write_library(rows: list[dict[str, Any]], path: Path) -> None:
    kept = [row for row in rows if "rejected" not in row]
    columns: dict[str, Any] = {name: np.array([row[name] for row in kept]) for name in kept[0]}
    columns["dimming_mmag"] = np.round(1000 * columns.pop("mag")).astype(np.uint16)
    columns = {name: a.astype(np.float32) if a.dtype == np.float64 else a for name, a in columns.items()}
    np.savez_compressed(path, format_version=FORMAT_VERSION, wavelength_nm=list(PASSBANDS_NM.values()), **columns)
    print(f"{len(kept)} systems of {len(rows)} written to {path}")


def configure_elisa(home: Path) -> None:
    """Without a configuration file, importing ELISa starts a dialogue and offers downloads."""
    config = home / "elisa.ini"
    config.write_text(
        f"[general]\nhome = {home}\nsuppress_logger = true\nsuppress_warnings = true\n"
        "[physics]\nlimb_darkening_law = linear\nreflection_effect_iterations = 1\n"
    )
    os.environ["ELISA_CONFIG"] = str(config)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", type=int, required=True, help="how many to try")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--journal", type=Path, required=True, help="one for each seed")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, args.journal.open("a+") as journal:
        configure_elisa(Path(home))
        journal.seek(0)
        rows = [json.loads(line) for line in journal]
        for number in range(len(rows), args.systems):
            rows.append(compute_system(args.seed, number))
            print(json.dumps(rows[-1]), file=journal, flush=True)
            gc.collect()
            gc.freeze()  # ELISa collects garbage for every system, which is slow if all its modules are searched
    write_library(rows[: args.systems], args.output)


if __name__ == "__main__":
    main()
