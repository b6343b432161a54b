"""The kinds of eclipsing binary, and how the parameters of each are spread.

Contact systems follow the published solutions in WUMaCat (Latkovic et al. 2021), and pairs of ordinary stars those in
DEBCat (Southworth 2015). The rest use typical values.
"""

from collections.abc import Callable
from dataclasses import replace
from math import acos, degrees, inf, log10, radians, sin, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rochelobe.models.binary.system import CONVECTIVE_BELOW_K, ONE_DAY_ORBIT_RSUN, Spot, System
from rochelobe.models.simulation.star import log_uniform

MAX_DETACHED_LOBE_FRACTION = 0.95
THIRD_LIGHT_SHARE = 0.35
MAX_THIRD_LIGHT = 0.5
LOG_MASS = np.log([0.1, 0.3, 0.6, 0.8, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0])
LOG_RADIUS = np.log([0.12, 0.3, 0.58, 0.75, 0.92, 1.4, 1.62, 2.0, 2.7, 3.9, 5.8])
LOG_TEMPERATURE = np.log([2900, 3350, 4050, 5050, 5750, 7150, 9100, 12200, 17000, 25000, 34000])

Drawn = tuple[System, float]  # with its period in days


class Body(NamedTuple):
    mass_msun: float
    radius_rsun: float  # infinite if it fills its lobe
    t_k: float


def log_normal(rng: Generator, median: float, sigma_dex: float, low: float = 0.0, high: float = inf) -> float:
    while not low <= (value := median * 10 ** rng.normal(0, sigma_dex)) <= high:
        pass
    return float(value)


def main_sequence(rng: Generator, mass_msun: float, age: float) -> Body:
    """At `age` main-sequence lifetimes."""
    swelling = 1 + np.interp(mass_msun, [0.6, 1.0, 1.6], [0.05, 0.9, 1.6]) * age**2
    cooling = swelling ** -np.interp(mass_msun, [1.0, 1.8], [0.0, 0.3])
    radius = np.exp(np.interp(np.log(mass_msun), LOG_MASS, LOG_RADIUS)) * swelling
    t_k = np.exp(np.interp(np.log(mass_msun), LOG_MASS, LOG_TEMPERATURE)) * cooling
    return Body(mass_msun, log_normal(rng, radius, 0.025), log_normal(rng, t_k, 0.008))


def pair(first: Body, second: Body, period_days: float) -> Drawn:
    axis_rsun = ONE_DAY_ORBIT_RSUN * ((first.mass_msun + second.mass_msun) * period_days**2) ** (1 / 3)
    system = System(
        mass_ratio=second.mass_msun / first.mass_msun,
        t1_k=first.t_k,
        t2_k=second.t_k,
        radius1=first.radius_rsun / axis_rsun,
        radius2=second.radius_rsun / axis_rsun,
    )
    return system, period_days


def _maybe_eccentric(rng: Generator, drawn: Drawn, chance: float) -> Drawn:
    """Tides make close orbits circular, and those of cool stars more so."""
    system, period_days = drawn
    circular_below_days = 1.3 if system.t1_k > CONVECTIVE_BELOW_K else 3.5
    if period_days < circular_below_days or rng.random() > chance:
        return drawn
    most = min(0.75, 0.1 + 0.5 * log10(period_days / circular_below_days))
    return replace(system, eccentricity=rng.uniform(0.01, most), periastron_deg=rng.uniform(0, 360)), period_days


def _coeval_pair(rng: Generator, mass_msun: float, period_days: float, eccentric_chance: float = 0.5) -> Drawn:
    ratio = 1 - 0.25 * rng.random() ** 1.7 if rng.random() < 0.62 else rng.uniform(0.2, 0.8)
    age = rng.random()
    stars = main_sequence(rng, mass_msun, age), main_sequence(rng, mass_msun * ratio, age * ratio**2.5)
    return _maybe_eccentric(rng, pair(*stars, period_days), eccentric_chance)


def main_sequence_pair(rng: Generator) -> Drawn:
    return _coeval_pair(rng, log_normal(rng, 1.7, 0.3, 0.6, 20), log_normal(rng, 3.0, 0.42, 0.5, 100))


def close_dwarf_pair(rng: Generator) -> Drawn:
    return _coeval_pair(rng, log_normal(rng, 0.9, 0.17, 0.25, 1.6), log_normal(rng, 0.7, 0.24, 0.17, 2))


def eccentric_pair(rng: Generator) -> Drawn:
    return _coeval_pair(rng, log_normal(rng, 2.2, 0.3, 0.8, 20), log_normal(rng, 9, 0.4, 3.5, 200), 1.0)


def evolved_pair(rng: Generator) -> Drawn:
    """RS CVn stars: a cool subgiant well inside its lobe, and a dwarf or a second subgiant."""
    return _with_giant(rng, log_normal(rng, 10, 0.4, 1.5, 60), rng.uniform(0.3, 0.85))


def giant_pair(rng: Generator) -> Drawn:
    return _maybe_eccentric(rng, _with_giant(rng, log_uniform(rng, 50, 1000), log_uniform(rng, 0.12, 0.8)), 0.5)


def _with_giant(rng: Generator, period_days: float, lobe_fraction: float) -> Drawn:
    mass = rng.uniform(1.2, 3.5)
    companion = main_sequence(rng, mass * rng.uniform(0.8, 1), rng.uniform(0.5, 1))
    system, _ = pair(Body(mass, inf, rng.uniform(4200, 5400)), companion, period_days)
    system = replace(system, radius1=lobe_fraction * system.lobes[0])
    if rng.random() < (0.3 if period_days < 50 else 0.7):
        system = replace(system, radius2=system.radius1 * rng.uniform(0.4, 1), t2_k=system.t1_k * rng.uniform(1, 1.2))
    return system, period_days


def hot_subdwarf_pair(rng: Generator) -> Drawn:
    """HW Vir stars, whose companion shines by reflection."""
    subdwarf = Body(0.47, rng.uniform(0.14, 0.23), rng.uniform(25000, 38000))
    companion = main_sequence(rng, log_normal(rng, 0.13, 0.17, 0.05, 0.35), 0)
    system, period_days = pair(subdwarf, companion, log_normal(rng, 0.13, 0.22, 0.06, 0.8))
    return replace(system, albedo_scale=rng.uniform(1.2, 2)), period_days


def white_dwarf_pair(rng: Generator) -> Drawn:
    """With a red or brown dwarf, or now and then a second white dwarf."""
    dwarf = Body(rng.uniform(0.35, 0.8), log_normal(rng, 0.016, 0.14), log_normal(rng, 15000, 0.22, 6000, 60000))
    if rng.random() < 0.1:
        other = Body(rng.uniform(0.17, 0.4), log_uniform(rng, 0.02, 0.08), rng.uniform(8000, 18000))
    else:
        other = main_sequence(rng, log_normal(rng, 0.22, 0.25, 0.05, 0.7), 0)
    return pair(dwarf, other, log_normal(rng, 0.16, 0.38, 0.04, 3))


def algol(rng: Generator) -> Drawn:
    period_days = log_normal(rng, 2.4, 0.36, 0.6, 60)
    gainer = main_sequence(rng, log_normal(rng, 2.4, 0.18, 1.2, 7), rng.uniform(0.1, 0.85))
    ratio = log_normal(rng, 0.29 * period_days**-0.25, 0.18, 0.06, 0.7)
    t_k = log_normal(rng, 4900 * (gainer.t_k / 9000) ** 0.55 * (period_days / 2.5) ** -0.06, 0.045, 3300)
    return pair(gainer, Body(gainer.mass_msun * ratio, inf, t_k), period_days)


def beta_lyrae(rng: Generator) -> Drawn:
    """Hot semi-detached pairs. No accretion disc is modelled."""
    gainer = main_sequence(rng, log_normal(rng, 8, 0.22, 3, 20), rng.uniform(0.1, 0.85))
    donor = Body(gainer.mass_msun * rng.uniform(0.2, 0.8), inf, gainer.t_k * rng.uniform(0.5, 0.9))
    return pair(gainer, donor, log_normal(rng, 2.3, 0.27, 0.9, 20))


def near_contact(rng: Generator) -> Drawn:
    """One star fills its lobe and the other nearly does, with no envelope to even out their temperatures."""
    period_days = log_normal(rng, 0.62, 0.15, 0.28, 1.3)
    t1_k = log_normal(rng, 7000 * (period_days / 0.62) ** 0.4, 0.04)
    system = System(mass_ratio=rng.uniform(0.2, 0.75), t1_k=t1_k, t2_k=t1_k * rng.uniform(0.58, 0.86))
    if rng.random() < 0.65:
        return replace(system, radius1=system.lobes[0] * rng.uniform(0.72, 0.99)), period_days
    return replace(system, radius2=system.lobes[1] * rng.uniform(0.8, 0.99)), period_days


def w_uma(rng: Generator) -> Drawn:
    period_days = log_normal(rng, 0.35, 0.15, 0.2, 1.2)
    return _cool_contact(rng, period_days, log_normal(rng, 0.37 * (period_days / 0.37) ** -0.6, 0.26, 0.08, 1))


def extreme_contact(rng: Generator) -> Drawn:
    """Mass ratios near those at which a pair must merge."""
    return _cool_contact(rng, log_normal(rng, 0.42, 0.15, 0.25, 1.2), rng.uniform(0.04, 0.12))


def _cool_contact(rng: Generator, period_days: float, mass_ratio: float) -> Drawn:
    periods = (0.21, 0.27, 0.33, 0.39, 0.5, 1.1)
    t1_k = log_normal(rng, float(np.interp(period_days, periods, (4400, 5150, 5600, 6050, 6450, 7300))), 0.04)
    usual_ratio = np.interp(period_days, periods, (1.01, 1.03, 1.03, 1.005, 0.99, 0.965))
    in_poor_contact = rng.random() < (0.04 if period_days < 0.42 else 0.12)
    t2_k = t1_k * (rng.uniform(0.72, 0.93) if in_poor_contact else rng.normal(usual_ratio, 0.04))
    fillout = log_normal(rng, 0.2 * (mass_ratio / 0.37) ** -0.8, 0.29, 0.01, 0.98)
    if in_poor_contact or rng.random() < 0.04:
        fillout = rng.uniform(0.002, 0.25)
    return System(mass_ratio=mass_ratio, t1_k=t1_k, t2_k=t2_k, fillout=fillout), period_days


def hot_contact(rng: Generator) -> Drawn:
    mass_msun, _, t_k = main_sequence(rng, log_normal(rng, 6, 0.32, 1.8, 20), rng.random())
    t2_k, fillout = t_k * rng.uniform(0.85, 1.03), rng.uniform(0.02, 0.7)
    system = System(mass_ratio=rng.uniform(0.2, 1), t1_k=t_k, t2_k=t2_k, fillout=fillout)
    return system, log_normal(rng, 0.42 * sqrt(mass_msun), 0.11)


class Population(NamedTuple):
    label: str
    share: float  # of its label
    draw: Callable[[Generator], Drawn]
    cosines: tuple[float, float] | None = None  # of the inclination, if it is not left to the eclipses


POPULATIONS = {
    "main_sequence_pair": Population("detached", 0.53, main_sequence_pair),
    "close_dwarf_pair": Population("detached", 0.25, close_dwarf_pair),
    "eccentric_pair": Population("detached", 0.05, eccentric_pair),
    "evolved_pair": Population("detached", 0.07, evolved_pair),
    "giant_pair": Population("detached", 0.03, giant_pair),
    "hot_subdwarf_pair": Population("detached", 0.035, hot_subdwarf_pair),
    "white_dwarf_pair": Population("detached", 0.035, white_dwarf_pair),
    "algol": Population("semi_detached", 0.59, algol),
    "beta_lyrae": Population("semi_detached", 0.14, beta_lyrae),
    "near_contact": Population("semi_detached", 0.27, near_contact),
    "w_uma": Population("over_contact", 0.76, w_uma),
    "shallow_contact": Population("over_contact", 0.13, w_uma, (0.5, 0.87)),
    "extreme_contact": Population("over_contact", 0.04, extreme_contact),
    "hot_contact": Population("over_contact", 0.07, hot_contact),
}


def draw_system(rng: Generator, kind: str) -> tuple[str, System, float]:
    """The population's name, a system and its period in days. `kind` is a population or a morphology."""
    if kind not in POPULATIONS:
        names = [name for name, population in POPULATIONS.items() if population.label == kind]
        if not names:
            raise ValueError(f"{kind!r} is no morphology, and none of {', '.join(POPULATIONS)}")
        kind = names[np.cumsum([POPULATIONS[name].share for name in names[:-1]]).searchsorted(rng.random())]
    population = POPULATIONS[kind]
    system, period_days = population.draw(rng)
    while not _fits_its_lobes(system, population.label):
        system, period_days = population.draw(rng)
    cosine = rng.uniform(*population.cosines) if population.cosines else _eclipsing_cosine(rng, system)
    system = replace(
        system,
        inclination_deg=degrees(acos(cosine)),
        spots=_spots(rng, system, period_days),
        third_light=MAX_THIRD_LIGHT * rng.random() ** 2 if rng.random() < THIRD_LIGHT_SHARE else 0.0,
        limb_darkening_scale=rng.uniform(0.85, 1.15),
        gravity_darkening_scale=rng.uniform(0.75, 1.25),
        albedo_scale=system.albedo_scale * rng.uniform(0.75, 1.3),
    )
    return kind, system, period_days


def _fits_its_lobes(system: System, label: str) -> bool:
    most = MAX_DETACHED_LOBE_FRACTION if label == "detached" else 1
    radii = (system.radius1, system.radius2)
    return all(radius == inf or radius < most * lobe for radius, lobe in zip(radii, system.lobes, strict=True))


def _eclipsing_cosine(rng: Generator, system: System) -> float:
    """Anything that eclipses, leaning to edge-on as catalogues do."""
    first, second = system.lobes
    e = system.eccentricity
    closest = (1 - e**2) / (1 + e * abs(sin(radians(system.periastron_deg))))
    return (min(system.radius1, first) + min(system.radius2, second)) / closest * 0.95 * rng.beta(1, 1.9)


def _spots(rng: Generator, system: System, period_days: float) -> tuple[Spot, ...]:
    """On cool stars that turn quickly."""
    active = [star for star, t_k in ((1, system.t1_k), (2, system.t2_k)) if t_k < CONVECTIVE_BELOW_K]
    if not active or period_days > 30:
        return ()
    return tuple(
        Spot(
            star=active[0] if rng.random() < 0.7 else active[-1],
            longitude_deg=rng.uniform(0, 360),
            colatitude_deg=rng.uniform(20, 120),
            radius_deg=rng.uniform(10, 30),
            temperature_ratio=rng.uniform(0.78, 0.96) if rng.random() < 0.8 else rng.uniform(1.03, 1.12),
        )
        for _ in range(rng.binomial(2, 0.33 if active[0] == 1 else 0.1))
    )
