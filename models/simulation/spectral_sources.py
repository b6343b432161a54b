"""Noise-free spectra of CVs and of what is mistaken for them, on LAMOST's pixels.

Each source is built on photospheres that the caller supplies: the sketches here, or real stars during training.
Ranges are broad on purpose. Widths are FWHM in km/s and equivalent widths are in Angstrom.
"""

from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np
from numpy.random import Generator

from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM, N_PIXELS, PIXEL_KM_S, WAVELENGTH_ANGSTROM, pixel_of

Photosphere = Literal["hot", "ordinary", "cool", "white_dwarf"]
Stars = Callable[[Photosphere, Generator], Floats]
Source = Callable[[Stars, Generator], Floats]

PIXELS = np.arange(N_PIXELS, dtype=float)
FWHM_SIGMAS = 2.355
LAMOST_FWHM_KM_S = 170
SECOND_RADIATION_CONSTANT = 1.4388e8  # Angstrom kelvin
ZEEMAN_KM_S_PER_MEGAGAUSS_ANGSTROM = 0.14
BALMER = ("H-alpha", "H-beta", "H-gamma", "H-delta", "H-epsilon", "H8")
HELIUM_I = {
    **{"He I 5876": 1.0, "He I 6678": 0.5, "He I 7065": 0.35, "He I 4471": 0.7},
    **{"He I 4922": 0.35, "He I 5016": 0.35, "He I 4026": 0.4},
}
HELIUM_II = {"He II 4686": 1.0, "He II 5411": 0.15}
CALCIUM_TRIPLET = {"Ca II 8498": 0.8, "Ca II 8542": 1.0, "Ca II 8662": 0.9}
METAL_DEPTHS = {"Ca II K": 0.8, "Ca II H": 0.7, "G band": 0.35, "Mg b": 0.3, "Fe 5270": 0.15, "Na D": 0.25}
TIO_BANDS = {4760: 0.3, 4955: 0.5, 5168: 0.5, 5450: 0.4, 5850: 0.6, 6160: 0.8, 6650: 0.5, 7055: 0.9, 7670: 0.7}
QUASAR_LINES = {1216: 90, 1400: 10, 1549: 35, 1909: 22, 2799: 35, 4342: 20, 4863: 60, 6565: 250}  # rest frame


def power_law(index: float) -> Floats:
    return np.exp(index * np.log(WAVELENGTH_ANGSTROM / 5500))


def level_at(flux: Floats, wavelength_angstrom: float) -> float:
    """The continuum near a wavelength, or the typical flux if no pixel there is good."""
    centre = round(pixel_of(wavelength_angstrom))
    near = flux[max(centre - 150, 0) : centre + 150 : 3]
    good = np.sort(np.abs(near if np.isfinite(near).any() else flux))
    return float(good[np.isfinite(good).sum() // 2])


def _blackbody(kelvin: float) -> Floats:
    x = SECOND_RADIATION_CONSTANT / kelvin
    return power_law(-5) * float(np.expm1(x / 5500)) / np.expm1(x / WAVELENGTH_ANGSTROM)


def _lines(peaks: Mapping[str, float], fwhm: float, velocity: float = 0, *, winged: bool = False) -> Floats:
    """Lines of one width, as LAMOST sees them. Pressure and electron scattering give wings."""
    total = np.zeros(N_PIXELS)
    sigma = np.hypot(fwhm, LAMOST_FWHM_KM_S) / FWHM_SIGMAS / PIXEL_KM_S
    reach = sigma * (14 if winged else 5)
    for line, peak in peaks.items():
        centre = pixel_of(LINES_ANGSTROM[line]) + velocity / PIXEL_KM_S
        near = slice(max(int(centre - reach), 0), int(centre + reach) + 1)
        x = (PIXELS[near] - centre) / sigma
        total[near] += peak * (np.exp(-0.59 * np.hypot(x, 0.1)) if winged else np.exp(-0.5 * x**2))
    return total


def _emission(host: Floats, alpha_width: float, fluxes: Mapping[str, float], profile: Floats) -> Floats:
    """Lines with fluxes relative to an H-alpha of the given equivalent width, all shaped like `profile`."""
    total = np.zeros(N_PIXELS + profile.size)
    alpha = LINES_ANGSTROM["H-alpha"]
    scale = alpha_width * level_at(host, alpha) / profile.sum()
    for line, flux in fluxes.items():
        start = round(pixel_of(LINES_ANGSTROM[line]))
        pixel_angstrom = WAVELENGTH_ANGSTROM[start + 1] - WAVELENGTH_ANGSTROM[start]
        total[start : start + profile.size] += flux * scale / pixel_angstrom * profile
    return total[profile.size // 2 :][:N_PIXELS]


def _profile(rng: Generator, fwhm: float, speed: float, *, wings: float = 0, split: float = 0) -> Floats:
    """One line, moving at about `speed`. `split` parts the two peaks of a disc: at 1 the dip between is deep."""
    velocity = np.arange(-90, 91) * PIXEL_KM_S - rng.normal(0, speed)
    sigma = np.hypot(fwhm * (1 - 0.5 * split), LAMOST_FWHM_KM_S) / FWHM_SIGMAS
    offset = 0.3 * fwhm * split
    peaks = sum(rng.uniform(0.8, 1) * np.exp(-0.5 * ((velocity - side) / sigma) ** 2) for side in (-offset, offset))
    profile: Floats = peaks + 2 * wings * np.exp(-np.abs(velocity) / (0.8 * max(fwhm, 300)))
    return profile


def _balmer(beta: float, decrement: float) -> dict[str, float]:
    return {"H-alpha": 1.0} | {line: beta * decrement**step for step, line in enumerate(BALMER[1:])}


def _times(factor: float, lines: Mapping[str, float]) -> dict[str, float]:
    return {line: factor * value for line, value in lines.items()}


def _unit(flux: Floats, wavelength_angstrom: float = 5500) -> Floats:
    return flux / level_at(flux, wavelength_angstrom)


def _balmer_absorption(rng: Generator, depth: float, fwhm: float, velocity: float) -> Floats:
    depths = dict.fromkeys(BALMER, depth) | {"H-alpha": depth * rng.uniform(0.6, 0.9)}
    return np.exp(-_lines(depths, fwhm, velocity, winged=True))


def sketched_star(kind: Photosphere, rng: Generator) -> Floats:
    """A black body with the strongest lines and bands of its class."""
    velocity = rng.normal(0, 50)
    if kind == "white_dwarf":
        depth = 0 if rng.random() < 0.2 else log_uniform(rng, 0.15, 1)
        helium = _lines(_times(rng.uniform(0, 0.3) * (depth == 0), HELIUM_I), 1200, velocity, winged=True)
        balmer = _balmer_absorption(rng, depth, rng.uniform(1200, 2500) + 2500 * depth * rng.random(), velocity)
        return (
            _blackbody(log_uniform(rng, 8000, 30000) if depth > 0.4 else log_uniform(rng, 12000, 90000))
            * balmer
            * (1 - helium)
        )
    if kind == "hot":
        helium_depths = _times(rng.uniform(0, 0.2), HELIUM_I) | _times(rng.uniform(0, 0.2) * rng.integers(2), HELIUM_II)
        balmer = _balmer_absorption(rng, rng.uniform(0.15, 0.7), log_uniform(rng, 350, 1500), velocity)
        return _blackbody(log_uniform(rng, 12000, 50000)) * balmer * (1 - _lines(helium_depths, 250, velocity))
    kelvin = rng.uniform(2900, 4200) if kind == "cool" else log_uniform(rng, 4500, 9500)
    coolness = float(np.clip((9500 - kelvin) / 4500, 0, 1))
    metals = _times(coolness**2, METAL_DEPTHS | _times(0.3, CALCIUM_TRIPLET))
    flux = _blackbody(kelvin) * np.exp(-_lines(metals, 600, velocity, winged=True))
    if kind == "ordinary":
        return flux * _balmer_absorption(rng, 1.2 - 0.8 * coolness, 1400 - 1200 * coolness, velocity)
    for edge, strength in TIO_BANDS.items():
        beyond = WAVELENGTH_ANGSTROM - edge
        flux *= np.exp(-strength * (4300 - kelvin) / 1100 * (beyond > 0) * np.exp(-np.abs(beyond) / 170))
    return flux


def quiescent_cv(stars: Stars, rng: Generator) -> Floats:
    """A faint disc with strong, broad lines, over the white dwarf or the donor if either shows."""
    flux = power_law(rng.uniform(-2.3, 0))
    beta = rng.uniform(0.55, 1.2)
    if rng.random() < 0.3:
        flux = flux + log_uniform(rng, 0.2, 3) * _unit(stars("cool", rng), 7000)
    fluxes = _balmer(beta, rng.uniform(0.65, 0.95)) | _times(rng.uniform(0.08, 0.3), HELIUM_I)
    fluxes |= _times(log_uniform(rng, 0.01, 0.25), HELIUM_II) | _times(log_uniform(rng, 0.005, 0.15), CALCIUM_TRIPLET)
    fwhm = log_uniform(rng, 500, 2500)
    profile = _profile(rng, fwhm, 90, wings=rng.uniform(0, 0.3), split=rng.random() * (fwhm > 1000))
    return flux + _emission(flux, log_uniform(rng, 12, 180), fluxes, profile)


def faded_cv(stars: Stars, rng: Generator) -> Floats:
    """So little accretion that the white dwarf outshines the disc, and only H-alpha may rise above its troughs."""
    flux = power_law(rng.uniform(-2, -0.5)) + log_uniform(rng, 1, 8) * _unit(stars("white_dwarf", rng))
    fluxes = _balmer(rng.uniform(0.25, 0.7), rng.uniform(0.5, 0.8)) | _times(rng.uniform(0.02, 0.15), HELIUM_I)
    profile = _profile(rng, log_uniform(rng, 650, 2900), 60, wings=rng.uniform(0, 0.15), split=rng.uniform(0.4, 1.3))
    return flux + _emission(flux, log_uniform(rng, 12, 120), fluxes, profile)


def long_period_cv(stars: Stars, rng: Generator) -> Floats:
    """A G, K or early M donor outshines the disc, whose lines are weak but still broad."""
    donor = _unit(stars("ordinary", rng) if rng.random() < 0.5 else stars("cool", rng))
    flux = log_uniform(rng, 0.1, 1.5) * power_law(rng.uniform(-2.3, -0.8)) + donor
    fluxes = _balmer(rng.uniform(0.5, 1.1), rng.uniform(0.65, 0.95)) | _times(rng.uniform(0.05, 0.2), HELIUM_I)
    fluxes |= _times(log_uniform(rng, 0.02, 1.5), HELIUM_II)
    profile = _profile(rng, log_uniform(rng, 750, 1800), 70, wings=rng.uniform(0, 0.2), split=rng.uniform(0, 0.8))
    return flux + _emission(flux, log_uniform(rng, 6, 40), fluxes, profile)


def polar(stars: Stars, rng: Generator) -> Floats:
    """No disc: narrower lines that swing with the orbit, He II, and cyclotron humps."""
    humps = 1 + rng.uniform(0, 0.2) * np.sin(rng.uniform(1.5e5, 4e5) / WAVELENGTH_ANGSTROM)
    flux = power_law(rng.uniform(-2.5, 0.3)) * humps + log_uniform(rng, 0.03, 1.5) * _unit(stars("cool", rng), 7000)
    fluxes = _balmer(rng.uniform(0.7, 1.3), rng.uniform(0.8, 1)) | _times(rng.uniform(0.12, 0.3), HELIUM_I)
    fluxes |= _times(log_uniform(rng, 0.15, 1), HELIUM_II) | {"C III/N III 4645": rng.uniform(0, 0.12)}
    profile = _profile(rng, log_uniform(rng, 250, 1200), 200, wings=rng.uniform(0.1, 0.6))
    return flux + _emission(flux, log_uniform(rng, 15, 120), fluxes, profile)


def magnetic_white_dwarf(_: Stars, rng: Generator) -> Floats:
    """Each Balmer line is split in three, and smeared by the spread of the field over the surface."""
    megagauss, depth = log_uniform(rng, 5, 30), rng.uniform(0.08, 0.35)
    troughs = np.zeros(N_PIXELS)
    for order, line in enumerate(BALMER[:4]):
        split = ZEEMAN_KM_S_PER_MEGAGAUSS_ANGSTROM * megagauss * LINES_ANGSTROM[line]
        blueshift = megagauss**2 * 3**order  # the quadratic effect, which grows fast up the series
        for side in (-1, 0, 1):
            fwhm = 900 + blueshift + abs(side) * split * rng.uniform(0.15, 0.5)
            troughs += _lines({line: depth * rng.uniform(0.5, 1)}, min(fwhm, 6000), side * split - min(blueshift, 4000))
    return _blackbody(log_uniform(rng, 8500, 20000)) * np.exp(-troughs)


def low_state_polar(stars: Stars, rng: Generator) -> Floats:
    """Accretion has all but stopped, leaving the magnetic white dwarf and narrow lines from the donor."""
    flux = magnetic_white_dwarf(stars, rng) + log_uniform(rng, 0.02, 0.6) * _unit(stars("cool", rng), 7500)
    fluxes = _balmer(rng.uniform(0.3, 1.1), rng.uniform(0.6, 0.95)) | _times(rng.uniform(0, 0.2), HELIUM_I)
    return flux + _emission(flux, log_uniform(rng, 2, 25), fluxes, _profile(rng, log_uniform(rng, 150, 700), 200))


def am_cvn(_: Stars, rng: Generator) -> Floats:
    """A disc of helium, with no hydrogen at all."""
    flux = _blackbody(log_uniform(rng, 9000, 20000))
    fluxes = {line: strength * rng.uniform(0.6, 1.4) for line, strength in HELIUM_I.items()}
    fluxes |= _times(log_uniform(rng, 0.1, 1), HELIUM_II)
    profile = _profile(rng, log_uniform(rng, 900, 2400), 50, split=rng.uniform(0.3, 1.2))
    return flux + _emission(flux, log_uniform(rng, 15, 90), fluxes, profile)


def nova_like(_: Stars, rng: Generator) -> Floats:
    """A bright disc with weak emission."""
    troughs = dict.fromkeys(BALMER[1:], rng.uniform(0, 0.12) * rng.integers(2))
    flux = power_law(rng.uniform(-3, -1.5)) * (1 - _lines(troughs, rng.uniform(2200, 4000)))
    fluxes = _balmer(rng.uniform(0.6, 1.3), rng.uniform(0.7, 1)) | _times(rng.uniform(0.05, 0.2), HELIUM_I)
    excitation = log_uniform(rng, 0.05, 1)
    fluxes |= _times(excitation, HELIUM_II) | {"C III/N III 4645": excitation * rng.uniform(0.2, 0.7)}
    profile = _profile(rng, log_uniform(rng, 550, 1500), 90, wings=rng.uniform(0, 0.3), split=rng.uniform(0, 0.6))
    return flux + _emission(flux, log_uniform(rng, 4, 40), fluxes, profile)


def outburst(_: Stars, rng: Generator) -> Floats:
    """An opaque disc: shallow troughs, broadened by rotation and not by pressure, which emission partly fills."""
    depth, fwhm, velocity = rng.uniform(0.07, 0.25), log_uniform(rng, 1500, 3800), rng.normal(0, 80)
    depths = {line: depth * rng.uniform(0.85, 1.2) for line in BALMER} | {"H-alpha": depth * rng.uniform(0.2, 0.7)}
    helium = _times(depth * rng.uniform(0.1, 0.4), HELIUM_I | {"He I 5876": 0.5, "He I 4471": 1.0})
    troughs = _lines(depths, fwhm, velocity) + _lines(helium, 0.7 * fwhm, velocity)
    flux = power_law(rng.uniform(-3.5, -1.7)) * (1 - troughs)
    fluxes = _balmer(rng.uniform(0.4, 1.2), rng.uniform(0.6, 1)) | {"He I 6678": rng.uniform(0, 0.15)}
    excitation = log_uniform(rng, 0.02, 1.2)
    fluxes |= _times(excitation, HELIUM_II) | {"C III/N III 4645": excitation * rng.uniform(0.2, 0.8)}
    profile = _profile(rng, fwhm * rng.uniform(0.25, 0.42), 80, split=rng.uniform(0, 0.7))
    return flux + _emission(flux, log_uniform(rng, 0.4, 8), fluxes, profile)


def in_another_state(cv: Floats, stars: Stars, rng: Generator) -> Floats:
    """A real CV at another orbital phase, with more light from its disc, its white dwarf or its donor."""
    kinds: tuple[Photosphere, ...] = ("cool", "white_dwarf")
    light = stars(kinds[rng.integers(2)], rng) if rng.random() < 0.4 else power_law(rng.uniform(-2.7, -1))
    return np.roll(_unit(cv, 6500) + log_uniform(rng, 0.1, 1.5) * _unit(light, 6500), round(rng.normal(0, 2)))


def _nebula(host: Floats, rng: Generator, alpha_width: float) -> Floats:
    nitrogen, sulphur, oxygen = log_uniform(rng, 0.05, 1.3), log_uniform(rng, 0.03, 0.7), log_uniform(rng, 0.01, 2)
    fluxes = _balmer(rng.uniform(0.05, 0.35), 0.5) | _times(0.03, HELIUM_I)
    fluxes |= {"[N II] 6583": nitrogen, "[N II] 6548": nitrogen / 3, "[O III] 5007": oxygen, "[O III] 4959": oxygen / 3}
    fluxes |= {"[S II] 6716": sulphur, "[S II] 6731": sulphur * rng.uniform(0.7, 1.2)}
    return _emission(host, alpha_width, fluxes, _profile(rng, log_uniform(rng, 30, 220), 60))


def star_in_nebula(stars: Stars, rng: Generator) -> Floats:
    kinds: tuple[Photosphere, ...] = ("ordinary", "ordinary", "ordinary", "hot", "hot", "cool", "white_dwarf")
    host = stars(kinds[rng.integers(len(kinds))], rng)
    return host + _nebula(host, rng, log_uniform(rng, 1, 300))


def be_star(stars: Stars, rng: Generator) -> Floats:
    """Herbig stars too. The disc turns slowly and the Balmer decrement is steep."""
    host = stars("hot" if rng.random() < 0.8 else "ordinary", rng)
    blueness = level_at(host, LINES_ANGSTROM["H-beta"]) / level_at(host, LINES_ANGSTROM["H-alpha"])
    fluxes = _balmer(blueness * rng.uniform(0.05, 0.16), 0.45) | {"He I 5876": rng.uniform(0, 0.02)}
    fluxes |= _times(rng.uniform(0, 0.1), CALCIUM_TRIPLET) | {"O I 7774": rng.uniform(0, 0.03)}
    width = log_uniform(rng, 1.5, 70)
    profile = _profile(rng, rng.uniform(120, 520), 40, wings=rng.uniform(0, 0.15), split=rng.random() * (width < 20))
    return (host + _emission(host, width, fluxes, profile)) * power_law(rng.uniform(0, 2.5))


def t_tauri(stars: Stars, rng: Generator) -> Floats:
    host = _unit(stars("cool" if rng.random() < 0.7 else "ordinary", rng), 6500)
    width = log_uniform(rng, 4, 200)
    host = host + width / 100 * rng.random() * power_law(rng.uniform(-1, 1.5))  # veiling by the accretion shock
    broad = _balmer(log_uniform(rng, 0.06, 0.4), rng.uniform(0.55, 0.8))
    narrow = _times(rng.uniform(0.005, 0.05), HELIUM_I) | _times(log_uniform(rng, 0.01, 0.5), CALCIUM_TRIPLET)
    narrow |= dict.fromkeys(("Ca II K", "Ca II H"), log_uniform(rng, 0.04, 0.4))
    narrow |= {"[O I] 6300": log_uniform(rng, 0.003, 0.08), "[S II] 6731": log_uniform(rng, 0.001, 0.03)}
    profile = _profile(rng, rng.uniform(130, 480), 40, wings=rng.uniform(0, 0.1))
    lines = _emission(host, width, broad, profile) + _emission(host, width, narrow, _profile(rng, 120, 20))
    return (host + lines) * power_law(rng.uniform(0, 2))


def _chromosphere(host: Floats, rng: Generator, alpha_width: float, speed: float) -> Floats:
    fluxes = _balmer(rng.uniform(0.2, 0.8), rng.uniform(0.55, 0.9)) | _times(rng.uniform(0, 0.08), HELIUM_I)
    fluxes |= dict.fromkeys(("Ca II K", "Ca II H"), rng.uniform(0.1, 0.6))
    fluxes |= _times(rng.uniform(0, 0.15), CALCIUM_TRIPLET)
    profile = _profile(rng, log_uniform(rng, 40, 250), speed, wings=rng.uniform(0, 0.05))
    return _emission(host, alpha_width, fluxes, profile)


def active_m_dwarf(stars: Stars, rng: Generator) -> Floats:
    host = _unit(stars("cool", rng), 6500)
    flare = log_uniform(rng, 0.005, 0.4)
    host = host + flare * power_law(-2)
    return host + _chromosphere(host, rng, log_uniform(rng, 1.5, 12) + 60 * flare, 40)


def white_dwarf_pair(stars: Stars, rng: Generator) -> Floats:
    """Detached, with narrow lines from the M dwarf's active or heated face."""
    donor = log_uniform(rng, 0.05, 8) * _unit(stars("cool", rng), 6500)
    flux = donor + _unit(stars("white_dwarf" if rng.random() < 0.85 else "hot", rng), 6500)
    return flux + _chromosphere(flux, rng, log_uniform(rng, 0.3, 15), 110)


def symbiotic_star(stars: Stars, rng: Generator) -> Floats:
    host = _unit(stars("cool", rng), 6500) + log_uniform(rng, 0.02, 0.5) * power_law(-1)
    fluxes = _balmer(rng.uniform(0.08, 0.3), 0.5) | _times(rng.uniform(0.02, 0.07), HELIUM_I)
    fluxes |= _times(log_uniform(rng, 0.01, 0.25), HELIUM_II) | {"[O III] 5007": log_uniform(rng, 0.003, 0.3)}
    profile = _profile(rng, rng.uniform(60, 260), 70, wings=rng.uniform(0, 0.05))
    return host + _emission(host, log_uniform(rng, 30, 500), fluxes, profile)


def quasar(_: Stars, rng: Generator) -> Floats:
    """Half have a line redshifted onto H-alpha or H-beta, where it does the most harm."""
    stretch = 1 + rng.uniform(0.03, 3.5)
    if rng.random() < 0.5:
        stretch = LINES_ANGSTROM[BALMER[rng.integers(2)]] / rng.choice([1216, 1549, 1909, 2799]) * rng.normal(1, 0.002)
    rest, fractional_sigma = WAVELENGTH_ANGSTROM / stretch, log_uniform(rng, 0.003, 0.012)
    lines = np.ones(N_PIXELS)
    for centre, width in QUASAR_LINES.items():
        scale = centre * fractional_sigma
        lines += width * rng.lognormal(0, 0.4) / (2.4 * scale) * np.exp(-np.hypot((rest - centre) / scale, 0.5) + 0.4)
    forest = np.where(rest < min(QUASAR_LINES), rng.uniform(0.3, 1, N_PIXELS), 1)
    return power_law(rng.uniform(-2.2, 0)) * lines * forest


def star_forming_galaxy(stars: Stars, rng: Generator) -> Floats:
    host = _unit(stars("ordinary", rng)) + rng.uniform(0, 2) * power_law(-2)
    flux = host + _nebula(host, rng, log_uniform(rng, 5, 600))
    return np.interp(PIXELS - log_uniform(rng, 2, 1500), PIXELS, flux)  # redshifts of 0.0005 to 0.4


def young_supernova(_: Stars, rng: Generator) -> Floats:
    """As blue and smooth as an outburst, but with a redshifted H-alpha of its own or its host's."""
    flux = _blackbody(log_uniform(rng, 8000, 25000))
    flux = flux + _emission(
        flux,
        log_uniform(rng, 5, 150),
        _balmer(rng.uniform(0.2, 0.6), 0.5),
        _profile(rng, log_uniform(rng, 200, 6000), 0),
    )
    return np.interp(PIXELS - log_uniform(rng, 40, 550), PIXELS, flux)  # redshifts of 0.01 to 0.13


def oversubtracted_sky(stars: Stars, rng: Generator) -> Floats:
    """Taking away too much moonlight, or a neighbouring fibre's star, turns absorption lines into emission."""
    faint = _unit(stars("ordinary", rng)) if rng.random() < 0.5 else power_law(rng.uniform(-2, 1))
    return faint - log_uniform(rng, 0.2, 3) * _unit(stars("ordinary", rng))


def _plain(kind: Photosphere) -> Source:
    return lambda stars, rng: stars(kind, rng)


CVS: dict[str, Source] = {
    source.__name__: source
    for source in (quiescent_cv, faded_cv, long_period_cv, polar, low_state_polar, am_cvn, nova_like, outburst)
}
IMPOSTORS: dict[str, Source] = {
    "star": _plain("ordinary"),
    "hot_star": _plain("hot"),
    "white_dwarf": _plain("white_dwarf"),
} | {
    source.__name__: source
    for source in (
        *(star_in_nebula, be_star, t_tauri, active_m_dwarf, white_dwarf_pair, magnetic_white_dwarf, symbiotic_star),
        *(quasar, star_forming_galaxy, young_supernova, oversubtracted_sky),
    )
}
