"""A simulated LAMOST plate: a few CVs among ordinary stars and impostors."""

import numpy as np

from rochelobe.models.simulation.spectral_parts import sketched_star
from rochelobe.models.simulation.spectral_sources import CVS, IMPOSTORS
from rochelobe.models.simulation.spectrographs import fibre_survey
from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.astro.spectral_grid import WAVELENGTH_ANGSTROM
from rochelobe.schemas.spectrum import Spectrum

CV_EVERY = 10
SIGNAL_TO_NOISE_RANGE = (15, 80)
DECLINATION_RANGE_DEG = (-10, 80)
MJD_RANGE = (55858, 58643)  # the nights of DR7
MIN_GOOD_SHARE = 0.97


def simulate_spectra(count: int, seed: int) -> list[tuple[str, Spectrum]]:
    """Pairs of the true kind and a well-observed spectrum. Every tenth, from the first, is of kind `cv`."""
    return [_simulate(number, seed) for number in range(count)]


def _simulate(number: int, seed: int) -> tuple[str, Spectrum]:
    rng = np.random.default_rng([seed, number])
    if number % CV_EVERY == 0:
        kind, source = "cv", CVS["quiescent_cv" if rng.random() < 0.8 else "polar"]
    else:
        kind = "star" if rng.random() < 0.5 else str(rng.choice(list(IMPOSTORS)))
        source = IMPOSTORS[kind]
    truth, signal_to_noise = source(sketched_star, rng), log_uniform(rng, *SIGNAL_TO_NOISE_RANGE)
    flux = fibre_survey(truth, signal_to_noise, rng)
    while np.isfinite(flux).mean() < MIN_GOOD_SHARE:
        flux = fibre_survey(truth, signal_to_noise, rng)
    return kind, Spectrum(
        f"simulated:{seed}:{number}",
        WAVELENGTH_ANGSTROM,
        flux.astype(np.float32),
        survey="simulated",
        ra_deg=rng.uniform(0, 360),
        dec_deg=rng.uniform(*DECLINATION_RANGE_DEG),
        mjd=rng.uniform(*MJD_RANGE),
    )
