"""The demo's simulated sky: random stars and spectra, and a few that are the same under every seed."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from rochelobe.models.binary.system import System
from rochelobe.models.simulation.binaries import binary_star
from rochelobe.models.simulation.cadences import YEAR_DAYS, ZTF, draw_cadence
from rochelobe.models.simulation.observing import observe
from rochelobe.models.simulation.outbursts import draw_dwarf_nova
from rochelobe.models.simulation.sky import simulate_sky
from rochelobe.models.simulation.spectra import CV_EVERY, simulate_spectra
from rochelobe.models.simulation.star import Star
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectrum import Spectrum

RANDOM_STARS = 35
RANDOM_SPECTRA = 40
KNOWN_EVERY = 2

_SPECTRA_SEED = 2024
_CAST_SEASONS = 2.8
_ALGOL = System(mass_ratio=0.3, t1_k=9000, t2_k=5000, radius1=0.22, inclination_deg=84)
_DETACHED = System(mass_ratio=0.9, t1_k=6600, t2_k=6000, radius1=0.19, radius2=0.16, inclination_deg=88)
_NOVA_LIKE = System(mass_ratio=0.6, t1_k=12000, t2_k=3700, radius1=0.25, inclination_deg=83)  # star 1 is its disc
_CAST: dict[str, Callable[[Generator], Star]] = {
    "SIM-dwarf-nova": lambda rng: draw_dwarf_nova(rng, 18.0, spacing_days=40, eclipsing=False),
    "SIM-new": lambda rng: replace(binary_star(rng, _DETACHED, 2.16318, 15.0), kind="main_sequence_pair"),
    "SIM-known": lambda rng: replace(binary_star(rng, _ALGOL, 1.73452, 15.0), kind="algol"),
    "SIM-eclipsing-cv": lambda rng: replace(binary_star(rng, _NOVA_LIKE, 0.23174, 16.0), kind="nova_like"),
}


@dataclass(frozen=True, slots=True)
class DemoSky:
    stars: list[tuple[Star, LightCurve]]
    spectra: list[tuple[str, Spectrum]]  # each with what it truly is, in the order of playing

    @property
    def truth(self) -> dict[str, str]:
        stars = {
            curve.object_id: star.kind + (f" at {star.period_days:.6f} d" if star.period_days else "")
            for star, curve in self.stars
        }
        return stars | {spectrum.spectrum_id: kind for kind, spectrum in self.spectra}

    def write_catalogue(self, path: Path) -> None:
        """Every other star, from the first."""
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["name", "ra", "dec", "type", "period"])
            for number, (star, curve) in enumerate(self.stars[::KNOWN_EVERY], 1):
                period_days = star.period_days and round(star.period_days, 6)
                writer.writerow([f"V{number} Sim", curve.ra_deg, curve.dec_deg, star.kind, period_days])


def demo_sky(seed: int) -> DemoSky:
    """The fixed objects are plain cases of their kinds, so that any sound model tags them."""
    stars = [_observed(np.random.default_rng(number), name) for number, name in enumerate(_CAST)]
    spare = simulate_spectra(8 * CV_EVERY, _SPECTRA_SEED)
    *cvs, stray = sorted((spectrum for kind, spectrum in spare if kind == "cv"), key=_h_alpha_wings)[-4:]
    ordinary = next(spectrum for kind, spectrum in spare if kind == "star")
    (_, dwarf_nova), *_, (_, eclipsing_cv) = stars
    theirs = [
        ("cv", replace(spectrum, spectrum_id=f"{host.object_id}:{number}", ra_deg=host.ra_deg, dec_deg=host.dec_deg))
        for spectrum, host, number in zip(cvs, (eclipsing_cv, dwarf_nova, dwarf_nova), (1, 1, 2), strict=True)
    ]
    # A CV's light is credited to the wrong fibre, and a later reduction of the plate puts that right.
    mistake, truth = replace(stray, spectrum_id="SIM-withdrawn"), "a star that was first given a CV's spectrum"
    mended = replace(mistake, flux=ordinary.flux)
    spectra = [(truth, mistake), *theirs, *simulate_spectra(RANDOM_SPECTRA, seed), (truth, mended)]
    return DemoSky(stars + simulate_sky(RANDOM_STARS, seed), spectra)


def _observed(rng: Generator, name: str) -> tuple[Star, LightCurve]:
    """With an alert at every visit, so that no tag hangs on the luck of a reference image."""
    star = _CAST[name](rng)
    return star, observe(rng, star, draw_cadence(rng, ZTF, _CAST_SEASONS * YEAR_DAYS), name)


def _h_alpha_wings(spectrum: Spectrum) -> float:
    """Over the continuum. They are high for the plainest kind of CV, which has a bright disc."""
    away_angstrom = np.abs(spectrum.wavelength_angstrom - 6565)
    wings = spectrum.flux[(away_angstrom > 12) & (away_angstrom < 40)]
    return float(np.nanmean(wings) / np.nanmedian(spectrum.flux[away_angstrom < 250]))
