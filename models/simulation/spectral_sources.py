"""Noise-free spectra of CVs and of what is mistaken for them, on LAMOST's pixels.

Each source is built on photospheres that the caller supplies: the sketches, or real stars during training.
Ranges are broad on purpose. Widths are FWHM in km/s and equivalent widths are in Angstrom.
"""

from rochelobe.models.simulation.spectral_cvs import (
    am_cvn,
    cyclotron_polar,
    donor_dominated_cv,
    faded_cv,
    long_period_cv,
    low_state_polar,
    magnetic_white_dwarf,
    nova_like,
    outburst,
    polar,
    quiescent_cv,
)
from rochelobe.models.simulation.spectral_impostors import (
    absorbed_quasar,
    active_k_star,
    active_m_dwarf,
    be_star,
    carbon_star,
    hot_subdwarf,
    oversubtracted_sky,
    quasar,
    star_forming_galaxy,
    star_in_nebula,
    symbiotic_star,
    t_tauri,
    veiled_star,
    white_dwarf_pair,
    young_supernova,
)
from rochelobe.models.simulation.spectral_parts import Photosphere, Source


def _plain(kind: Photosphere) -> Source:
    return lambda stars, rng: stars(kind, rng)


CVS: dict[str, Source] = {
    source.__name__: source
    for source in (
        *(quiescent_cv, faded_cv, long_period_cv, donor_dominated_cv, am_cvn, nova_like, outburst),
        *(polar, low_state_polar, cyclotron_polar),
    )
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
        *(active_k_star, hot_subdwarf, veiled_star, carbon_star, absorbed_quasar),
    )
}
