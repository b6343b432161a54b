"""What is mistaken for a CV, free of noise."""

import numpy as np
from numpy.random import Generator

from rochelobe.models.simulation.spectral_parts import (
    BALMER,
    CALCIUM_TRIPLET,
    CYANOGEN_DEPTH,
    HELIUM_I,
    HELIUM_II,
    PIXELS,
    QUASAR_LINES,
    SWAN_DEPTH,
    Photosphere,
    Stars,
    balmer_fluxes,
    blackbody,
    emission_lines,
    level_at,
    line_profiles,
    line_shape,
    normalised,
    power_law,
    scaled,
)
from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.spectral_grid import (
    LINES_ANGSTROM,
    N_PIXELS,
    PIXEL_KM_S,
    WAVELENGTH_ANGSTROM,
)


def _nebula(host: Floats, rng: Generator, alpha_width: float) -> Floats:
    nitrogen, sulphur, oxygen = log_uniform(rng, 0.05, 1.3), log_uniform(rng, 0.03, 0.7), log_uniform(rng, 0.01, 2)
    fluxes = balmer_fluxes(rng.uniform(0.05, 0.35), 0.5) | scaled(0.03, HELIUM_I)
    fluxes |= {"[N II] 6583": nitrogen, "[N II] 6548": nitrogen / 3, "[O III] 5007": oxygen, "[O III] 4959": oxygen / 3}
    fluxes |= {"[S II] 6716": sulphur, "[S II] 6731": sulphur * rng.uniform(0.7, 1.2)}
    return emission_lines(host, alpha_width, fluxes, line_shape(rng, log_uniform(rng, 30, 220), 60))


def star_in_nebula(stars: Stars, rng: Generator) -> Floats:
    kinds: tuple[Photosphere, ...] = ("ordinary", "ordinary", "ordinary", "hot", "hot", "cool", "white_dwarf")
    host = stars(kinds[rng.integers(len(kinds))], rng)
    return host + _nebula(host, rng, log_uniform(rng, 1, 300))


def blue_star_in_faint_nebula(stars: Stars, rng: Generator) -> Floats:
    """The nebula just fills the star's H-alpha, as a disc's emission does."""
    host = stars("hot" if rng.random() < 0.6 else "ordinary", rng)
    return host + _nebula(host, rng, log_uniform(rng, 1, 15))


def be_star(stars: Stars, rng: Generator) -> Floats:
    """Herbig stars too. The disc turns slowly and the Balmer decrement is steep."""
    host = stars("hot" if rng.random() < 0.8 else "ordinary", rng)
    blueness = level_at(host, LINES_ANGSTROM["H-beta"]) / level_at(host, LINES_ANGSTROM["H-alpha"])
    fluxes = balmer_fluxes(blueness * rng.uniform(0.05, 0.16), 0.45) | {"He I 5876": rng.uniform(0, 0.02)}
    fluxes |= scaled(rng.uniform(0, 0.1), CALCIUM_TRIPLET) | {"O I 7774": rng.uniform(0, 0.03)}
    width = log_uniform(rng, 1.5, 70)
    profile = line_shape(rng, rng.uniform(120, 520), 40, wings=rng.uniform(0, 0.15), split=rng.random() * (width < 20))
    return (host + emission_lines(host, width, fluxes, profile)) * power_law(rng.uniform(0, 2.5))


def t_tauri(stars: Stars, rng: Generator) -> Floats:
    host = normalised(stars("cool" if rng.random() < 0.7 else "ordinary", rng), 6500)
    width = log_uniform(rng, 4, 200)
    host = host + width / 100 * rng.random() * power_law(rng.uniform(-1, 1.5))  # veiling by the accretion shock
    broad = balmer_fluxes(log_uniform(rng, 0.06, 0.4), rng.uniform(0.55, 0.8))
    narrow = scaled(rng.uniform(0.005, 0.05), HELIUM_I) | scaled(log_uniform(rng, 0.01, 0.5), CALCIUM_TRIPLET)
    narrow |= dict.fromkeys(("Ca II K", "Ca II H"), log_uniform(rng, 0.04, 0.4))
    narrow |= {"[O I] 6300": log_uniform(rng, 0.003, 0.08), "[S II] 6731": log_uniform(rng, 0.001, 0.03)}
    profile = line_shape(rng, rng.uniform(130, 480), 40, wings=rng.uniform(0, 0.1))
    lines = emission_lines(host, width, broad, profile) + emission_lines(host, width, narrow, line_shape(rng, 120, 20))
    return (host + lines) * power_law(rng.uniform(0, 2))


def _chromosphere(host: Floats, rng: Generator, alpha_width: float, speed: float) -> Floats:
    fluxes = balmer_fluxes(rng.uniform(0.2, 0.8), rng.uniform(0.55, 0.9)) | scaled(rng.uniform(0, 0.08), HELIUM_I)
    fluxes |= dict.fromkeys(("Ca II K", "Ca II H"), rng.uniform(0.1, 0.6))
    fluxes |= scaled(rng.uniform(0, 0.15), CALCIUM_TRIPLET)
    profile = line_shape(rng, log_uniform(rng, 40, 250), speed, wings=rng.uniform(0, 0.05))
    return emission_lines(host, alpha_width, fluxes, profile)


def active_m_dwarf(stars: Stars, rng: Generator) -> Floats:
    host = normalised(stars("cool", rng), 6500)
    flare = log_uniform(rng, 0.005, 0.4)
    host = host + flare * power_law(-2)
    return host + _chromosphere(host, rng, log_uniform(rng, 1.5, 12) + 60 * flare, 40)


def active_k_star(stars: Stars, rng: Generator) -> Floats:
    """RS CVn stars and young dwarfs: the brightest lines are calcium's, and rotation broadens H-alpha a little."""
    host = stars("k_star", rng)
    fluxes = balmer_fluxes(rng.uniform(0.1, 0.4), rng.uniform(0.4, 0.7)) | scaled(
        rng.uniform(0.1, 0.4), CALCIUM_TRIPLET
    )
    fluxes |= dict.fromkeys(("Ca II K", "Ca II H"), rng.uniform(0.2, 0.7))
    profile = line_shape(rng, log_uniform(rng, 60, 330), 50, wings=rng.uniform(0, 0.1))
    return host + emission_lines(host, log_uniform(rng, 1, 9), fluxes, profile)


def in_motion(flux: Floats, rng: Generator) -> Floats:
    """Many faint blue stars belong to the halo, and a few are leaving the Galaxy."""
    velocity = rng.uniform(-800, 800) if rng.random() < 0.3 else rng.normal(0, 70)
    return flux.take(np.arange(N_PIXELS) - round(velocity / PIXEL_KM_S), mode="clip")


def hot_subdwarf(stars: Stars, rng: Generator) -> Floats:
    """As blue as an outburst, but its lines have sharp cores. A cool companion may make them as shallow."""
    velocity, depth, alpha = rng.normal(0, 50), log_uniform(rng, 0.14, 0.6), rng.uniform(0.45, 0.85)
    depths = dict(zip(BALMER, depth * np.array([alpha, rng.uniform(0.85, 1), 1, 1, 0.9, 0.75]), strict=True))
    wings = line_profiles(depths, rng.uniform(1000, 2400), velocity, winged=True)
    cores = line_profiles(scaled(rng.uniform(0.1, 0.6), depths), rng.uniform(100, 450), velocity)
    helium = scaled(rng.uniform(0, 0.25), HELIUM_I) | scaled(rng.uniform(0, 0.2) * rng.integers(2), HELIUM_II)
    absorbed = wings + cores + line_profiles(helium, rng.uniform(100, 450), velocity, winged=True)
    flux = blackbody(log_uniform(rng, 15000, 50000)) * np.exp(-absorbed)
    return in_motion(flux + (rng.random() < 0.25) * log_uniform(rng, 0.1, 1) * normalised(stars("ordinary", rng)), rng)


def veiled_star(stars: Stars, rng: Generator) -> Floats:
    """Real lines, made as shallow and their continuum as blue as an outburst's by a hotter star's light."""
    kinds: tuple[Photosphere, ...] = ("hot", "hot", "ordinary", "white_dwarf")
    host = in_motion(stars(kinds[rng.integers(len(kinds))], rng), rng)
    slope = np.log(level_at(host, 6800) / level_at(host, 4500)) / np.log(6800 / 4500)
    return (normalised(host) * power_law(-slope) + rng.uniform(0, 1)) * power_law(rng.uniform(-3.8, -1.5))


def carbon_star(_: Stars, rng: Generator) -> Floats:
    """Giants, dwarfs and DQ white dwarfs: the gaps between their bands look like humps."""
    kelvin, depth = log_uniform(rng, 2800, 9000), log_uniform(rng, 0.2, 1.5)
    flux = blackbody(kelvin) * np.exp(-depth * (SWAN_DEPTH + (kelvin < 5000) * CYANOGEN_DEPTH))
    return flux + (kelvin < 5000 and rng.random() < 0.3) * _chromosphere(flux, rng, log_uniform(rng, 1, 15), 60)


def absorbed_quasar(_: Stars, rng: Generator) -> Floats:
    """Its wind cuts broad troughs to the blue of its lines, and leaves humps between them."""
    stretch, depth = 1 + rng.uniform(1, 4), np.zeros(N_PIXELS)
    speed, width = rng.uniform(0.01, 0.05), rng.uniform(0.005, 0.025)
    for line in (1240, 1400, 1549, 1860, 2400, 2600, 2799)[: rng.integers(3, 8)]:
        depth += rng.uniform(0.3, 2) * np.exp(
            -0.5 * ((np.log(WAVELENGTH_ANGSTROM / stretch / line) + speed) / width) ** 2
        )
    return _quasar_at(stretch, rng) * np.exp(-depth) * power_law(rng.uniform(0, 2))


def white_dwarf_pair(stars: Stars, rng: Generator) -> Floats:
    """Detached, with narrow lines from the M dwarf's active or heated face."""
    donor = log_uniform(rng, 0.05, 8) * normalised(stars("cool", rng), 6500)
    flux = donor + normalised(stars("white_dwarf" if rng.random() < 0.85 else "hot", rng), 6500)
    return flux + _chromosphere(flux, rng, log_uniform(rng, 0.3, 15), 110)


def symbiotic_star(stars: Stars, rng: Generator) -> Floats:
    host = normalised(stars("cool", rng), 6500) + log_uniform(rng, 0.02, 0.5) * power_law(-1)
    fluxes = balmer_fluxes(rng.uniform(0.08, 0.3), 0.5) | scaled(rng.uniform(0.02, 0.07), HELIUM_I)
    fluxes |= scaled(log_uniform(rng, 0.01, 0.25), HELIUM_II) | {"[O III] 5007": log_uniform(rng, 0.003, 0.3)}
    profile = line_shape(rng, rng.uniform(60, 260), 70, wings=rng.uniform(0, 0.05))
    return host + emission_lines(host, log_uniform(rng, 30, 500), fluxes, profile)


def quasar(_: Stars, rng: Generator) -> Floats:
    """Half have a line redshifted onto H-alpha or H-beta, where it does the most harm."""
    stretch = 1 + rng.uniform(0.03, 3.5)
    if rng.random() < 0.5:
        stretch = LINES_ANGSTROM[BALMER[rng.integers(2)]] / rng.choice([1216, 1549, 1909, 2799]) * rng.normal(1, 0.002)
    return _quasar_at(stretch, rng)


def _quasar_at(stretch: float, rng: Generator) -> Floats:
    rest, fractional_sigma = WAVELENGTH_ANGSTROM / stretch, log_uniform(rng, 0.003, 0.012)
    lines = np.ones(N_PIXELS)
    for centre, width in QUASAR_LINES.items():
        scale = centre * fractional_sigma
        lines += width * rng.lognormal(0, 0.4) / (2.4 * scale) * np.exp(-np.hypot((rest - centre) / scale, 0.5) + 0.4)
    forest = np.where(rest < min(QUASAR_LINES), rng.uniform(0.3, 1, N_PIXELS), 1)
    return power_law(rng.uniform(-2.2, 0)) * lines * forest


def star_forming_galaxy(stars: Stars, rng: Generator) -> Floats:
    host = normalised(stars("ordinary", rng)) + rng.uniform(0, 2) * power_law(-2)
    flux = host + _nebula(host, rng, log_uniform(rng, 5, 600))
    return np.interp(PIXELS - log_uniform(rng, 2, 1500), PIXELS, flux)  # redshifts of 0.0005 to 0.4


def young_supernova(_: Stars, rng: Generator) -> Floats:
    """As blue and smooth as an outburst, but with a redshifted H-alpha of its own or its host's."""
    flux = blackbody(log_uniform(rng, 8000, 25000))
    flux = flux + emission_lines(
        flux,
        log_uniform(rng, 5, 150),
        balmer_fluxes(rng.uniform(0.2, 0.6), 0.5),
        line_shape(rng, log_uniform(rng, 200, 6000), 0),
    )
    return np.interp(PIXELS - log_uniform(rng, 40, 550), PIXELS, flux)  # redshifts of 0.01 to 0.13


def oversubtracted_sky(stars: Stars, rng: Generator) -> Floats:
    """Taking away too much moonlight, or a neighbouring fibre's star, turns absorption lines into emission."""
    faint = normalised(stars("ordinary", rng)) if rng.random() < 0.5 else power_law(rng.uniform(-2, 1))
    return faint - log_uniform(rng, 0.2, 3) * normalised(stars("ordinary", rng))
