"""Each kind of CV, free of noise."""

import numpy as np
from numpy.random import Generator

from rochelobe.models.simulation.spectral_parts import (
    BALMER,
    CALCIUM_TRIPLET,
    HELIUM_I,
    HELIUM_II,
    ZEEMAN_KM_S_PER_MEGAGAUSS_ANGSTROM,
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
    CYCLOTRON_ANGSTROM_MEGAGAUSS,
    LINES_ANGSTROM,
    N_PIXELS,
    WAVELENGTH_ANGSTROM,
    pixel_of,
)


def quiescent_cv(stars: Stars, rng: Generator) -> Floats:
    """A faint disc with strong, broad lines, over the white dwarf or the donor if either shows."""
    flux = power_law(rng.uniform(-2.3, 0))
    beta = rng.uniform(0.55, 1.2)
    if rng.random() < 0.3:
        flux = flux + log_uniform(rng, 0.2, 3) * normalised(stars("cool", rng), 7000)
    fluxes = balmer_fluxes(beta, rng.uniform(0.65, 0.95)) | scaled(rng.uniform(0.08, 0.3), HELIUM_I)
    fluxes |= scaled(log_uniform(rng, 0.01, 0.25), HELIUM_II) | scaled(log_uniform(rng, 0.005, 0.15), CALCIUM_TRIPLET)
    fwhm = log_uniform(rng, 500, 2500)
    profile = line_shape(rng, fwhm, 90, wings=rng.uniform(0, 0.3), split=rng.random() * (fwhm > 1000))
    return flux + emission_lines(flux, log_uniform(rng, 12, 180), fluxes, profile)


def faded_cv(stars: Stars, rng: Generator) -> Floats:
    """So little accretion that the white dwarf outshines the disc, and only H-alpha may rise above its troughs."""
    flux = power_law(rng.uniform(-2, -0.5)) + log_uniform(rng, 1, 8) * normalised(stars("white_dwarf", rng))
    fluxes = balmer_fluxes(rng.uniform(0.25, 0.7), rng.uniform(0.5, 0.8)) | scaled(rng.uniform(0.02, 0.15), HELIUM_I)
    profile = line_shape(rng, log_uniform(rng, 650, 2900), 60, wings=rng.uniform(0, 0.15), split=rng.uniform(0.4, 1.3))
    return flux + emission_lines(flux, log_uniform(rng, 12, 120), fluxes, profile)


def long_period_cv(stars: Stars, rng: Generator) -> Floats:
    """A G, K or early M donor outshines the disc, whose lines are weak but still broad."""
    donor = normalised(stars("ordinary", rng) if rng.random() < 0.5 else stars("cool", rng))
    flux = log_uniform(rng, 0.1, 1.5) * power_law(rng.uniform(-2.3, -0.8)) + donor
    fluxes = balmer_fluxes(rng.uniform(0.5, 1.1), rng.uniform(0.65, 0.95)) | scaled(rng.uniform(0.05, 0.2), HELIUM_I)
    fluxes |= scaled(log_uniform(rng, 0.02, 1.5), HELIUM_II)
    profile = line_shape(rng, log_uniform(rng, 750, 1800), 70, wings=rng.uniform(0, 0.2), split=rng.uniform(0, 0.8))
    return flux + emission_lines(flux, log_uniform(rng, 6, 40), fluxes, profile)


def donor_dominated_cv(stars: Stars, rng: Generator) -> Floats:
    """A K donor gives nearly all the light, and the wide disc, seen from above, only narrow emission."""
    flux = normalised(stars("k_star", rng)) + log_uniform(rng, 0.05, 0.8) * power_law(rng.uniform(-2.3, -0.5))
    fluxes = balmer_fluxes(rng.uniform(0.4, 1.1), rng.uniform(0.65, 0.95)) | scaled(rng.uniform(0.04, 0.22), HELIUM_I)
    fluxes |= scaled(log_uniform(rng, 0.01, 0.5), HELIUM_II) | {"Ca II K": rng.uniform(0, 0.3)}
    profile = line_shape(rng, log_uniform(rng, 330, 1100), 70, wings=rng.uniform(0, 0.25), split=rng.uniform(0, 0.5))
    return flux + emission_lines(flux, log_uniform(rng, 4, 40), fluxes, profile)


def polar(stars: Stars, rng: Generator) -> Floats:
    """No disc: narrower lines that swing with the orbit, He II, and cyclotron humps."""
    humps = 1 + rng.uniform(0, 0.2) * np.sin(rng.uniform(1.5e5, 4e5) / WAVELENGTH_ANGSTROM)
    flux = power_law(rng.uniform(-2.5, 0.3)) * humps + log_uniform(rng, 0.03, 1.5) * normalised(
        stars("cool", rng), 7000
    )
    fluxes = balmer_fluxes(rng.uniform(0.7, 1.3), rng.uniform(0.8, 1)) | scaled(rng.uniform(0.12, 0.3), HELIUM_I)
    fluxes |= scaled(log_uniform(rng, 0.15, 1), HELIUM_II) | {"C III/N III 4645": rng.uniform(0, 0.12)}
    profile = line_shape(rng, log_uniform(rng, 250, 1200), 200, wings=rng.uniform(0.1, 0.6))
    return flux + emission_lines(flux, log_uniform(rng, 15, 120), fluxes, profile)


def magnetic_white_dwarf(_: Stars, rng: Generator) -> Floats:
    """Each Balmer line is split in three, and smeared by the spread of the field over the surface."""
    megagauss, depth = log_uniform(rng, 5, 30), rng.uniform(0.08, 0.35)
    troughs = np.zeros(N_PIXELS)
    for order, line in enumerate(BALMER[:4]):
        split = ZEEMAN_KM_S_PER_MEGAGAUSS_ANGSTROM * megagauss * LINES_ANGSTROM[line]
        blueshift = megagauss**2 * 3**order  # the quadratic effect, which grows fast up the series
        for side in (-1, 0, 1):
            fwhm = 900 + blueshift + abs(side) * split * rng.uniform(0.15, 0.5)
            troughs += line_profiles(
                {line: depth * rng.uniform(0.5, 1)}, min(fwhm, 6000), side * split - min(blueshift, 4000)
            )
    return blackbody(log_uniform(rng, 8500, 20000)) * np.exp(-troughs)


def low_state_polar(stars: Stars, rng: Generator) -> Floats:
    """Accretion has all but stopped, leaving the magnetic white dwarf and narrow lines from the donor."""
    flux = magnetic_white_dwarf(stars, rng) + log_uniform(rng, 0.02, 0.6) * normalised(stars("cool", rng), 7500)
    fluxes = balmer_fluxes(rng.uniform(0.3, 1.1), rng.uniform(0.6, 0.95)) | scaled(rng.uniform(0, 0.2), HELIUM_I)
    return flux + emission_lines(
        flux, log_uniform(rng, 2, 25), fluxes, line_shape(rng, log_uniform(rng, 150, 700), 200)
    )


def cyclotron_polar(stars: Stars, rng: Generator) -> Floats:
    """A trickle of gas onto the pole shines in a few harmonics of the cyclotron frequency, with hardly any lines."""
    white_dwarf = magnetic_white_dwarf(stars, rng) if rng.random() < 0.4 else blackbody(log_uniform(rng, 5500, 14000))
    flux = white_dwarf + log_uniform(rng, 0.1, 8) * normalised(stars("cool", rng), 7500)
    harmonic = CYCLOTRON_ANGSTROM_MEGAGAUSS / log_uniform(rng, 25, 75) / WAVELENGTH_ANGSTROM
    orders = np.arange(2, 13)
    width, fading = log_uniform(rng, 0.015, 0.055), rng.uniform(0.25, 0.8)
    thick_up_to = harmonic[round(pixel_of(rng.uniform(4500, 8000)))]  # lower harmonics follow Rayleigh and Jeans
    strengths = np.minimum((orders / thick_up_to) ** rng.uniform(1, 4), fading ** (orders - thick_up_to))
    humps = np.exp(-0.5 * (np.log(harmonic[:, None] / orders) / width) ** 2) @ strengths
    flux = flux + log_uniform(rng, 0.6, 6) * level_at(flux, 6000) * humps / humps[300:3700].max()
    fluxes = balmer_fluxes(rng.uniform(0.3, 1.1), rng.uniform(0.6, 0.95)) | scaled(
        rng.uniform(0, 0.2), HELIUM_I | HELIUM_II
    )
    spectrum: Floats = flux + emission_lines(
        flux, log_uniform(rng, 0.5, 25), fluxes, line_shape(rng, log_uniform(rng, 100, 700), 150)
    )
    return spectrum


def am_cvn(_: Stars, rng: Generator) -> Floats:
    """A disc of helium, with no hydrogen at all."""
    flux = blackbody(log_uniform(rng, 9000, 20000))
    fluxes = {line: strength * rng.uniform(0.6, 1.4) for line, strength in HELIUM_I.items()}
    fluxes |= scaled(log_uniform(rng, 0.1, 1), HELIUM_II)
    profile = line_shape(rng, log_uniform(rng, 900, 2400), 50, split=rng.uniform(0.3, 1.2))
    return flux + emission_lines(flux, log_uniform(rng, 15, 90), fluxes, profile)


def nova_like(_: Stars, rng: Generator) -> Floats:
    """A bright disc with weak emission."""
    troughs = dict.fromkeys(BALMER[1:], rng.uniform(0, 0.12) * rng.integers(2))
    flux = power_law(rng.uniform(-3, -1.5)) * (1 - line_profiles(troughs, rng.uniform(2200, 4000)))
    fluxes = balmer_fluxes(rng.uniform(0.6, 1.3), rng.uniform(0.7, 1)) | scaled(rng.uniform(0.05, 0.2), HELIUM_I)
    excitation = log_uniform(rng, 0.05, 1)
    fluxes |= scaled(excitation, HELIUM_II) | {"C III/N III 4645": excitation * rng.uniform(0.2, 0.7)}
    profile = line_shape(rng, log_uniform(rng, 550, 1500), 90, wings=rng.uniform(0, 0.3), split=rng.uniform(0, 0.6))
    return flux + emission_lines(flux, log_uniform(rng, 4, 40), fluxes, profile)


def outburst(_: Stars, rng: Generator) -> Floats:
    """An opaque disc: shallow troughs, broadened by rotation and not by pressure, which emission partly fills."""
    depth, fwhm, velocity = rng.uniform(0.08, 0.3), log_uniform(rng, 1400, 3600), rng.normal(0, 70)
    depths = {line: depth * rng.uniform(0.85, 1.2) for line in BALMER} | {"H-alpha": depth * rng.uniform(0.2, 0.7)}
    helium = scaled(depth * rng.uniform(0.1, 0.4), HELIUM_I | {"He I 5876": 0.5, "He I 4471": 1.0})
    troughs = line_profiles(depths, fwhm, velocity) + line_profiles(helium, 0.7 * fwhm, velocity)
    flux = power_law(rng.uniform(-3.3, -1.5)) * (1 - troughs)
    fluxes = balmer_fluxes(rng.uniform(0.4, 1.2), rng.uniform(0.6, 1)) | {"He I 6678": rng.uniform(0, 0.15)}
    excitation = log_uniform(rng, 0.02, 1.2)
    fluxes |= scaled(excitation, HELIUM_II) | {"C III/N III 4645": excitation * rng.uniform(0.2, 0.8)}
    profile = line_shape(rng, fwhm * rng.uniform(0.25, 0.42), 80, split=rng.uniform(0, 0.7))
    return flux + emission_lines(flux, log_uniform(rng, 0.25, 6), fluxes, profile)


def face_on_outburst(_: Stars, rng: Generator) -> Floats:
    """Seen from above, a disc has narrower troughs, with round bottoms unlike a star's, and little emission."""
    depth, fwhm, velocity = rng.uniform(0.1, 0.3), log_uniform(rng, 1100, 2400), rng.normal(0, 70)
    depths = {line: depth * rng.uniform(0.85, 1.15) for line in BALMER} | {"H-alpha": depth * rng.uniform(0.15, 0.6)}
    helium = scaled(depth * rng.uniform(0.1, 0.4), HELIUM_I | {"He I 5876": 0.5, "He I 4471": 1.0})
    excited = (rng.random() < 0.3) * rng.uniform(0.03, 0.15)
    emission = line_profiles(
        {"He II 4686": excited, "C III/N III 4645": 0.7 * excited, "H-alpha": 2 * excited}, 0.6 * fwhm
    )
    troughs = line_profiles(depths, fwhm, velocity) + line_profiles(helium, 0.8 * fwhm, velocity)
    return power_law(rng.uniform(-3.1, -1.5)) * (1 - troughs + emission)


def in_another_state(cv: Floats, stars: Stars, rng: Generator) -> Floats:
    """A real CV at another orbital phase, with more light from its disc, its white dwarf or its donor."""
    kinds: tuple[Photosphere, ...] = ("cool", "white_dwarf")
    light = stars(kinds[rng.integers(2)], rng) if rng.random() < 0.4 else power_law(rng.uniform(-2.7, -1))
    return np.roll(normalised(cv, 6500) + log_uniform(rng, 0.1, 1.5) * normalised(light, 6500), round(rng.normal(0, 2)))
