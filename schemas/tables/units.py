"""The units that a heading may give, in lower case, and what turns each into ours."""

import math
from collections.abc import Mapping

DEGREES_PER_HOUR = 15


def _spelt(factors: Mapping[str, float]) -> dict[str, float]:
    return {unit: factor for units, factor in factors.items() for unit in units.split()}


_HOURS = "h hr hrs hour hours"
_DAYS = _spelt(
    {"d day days": 1, _HOURS: 1 / 24, "min minutes": 1 / 1440, "s sec seconds": 1 / 86400, "yr years": 365.25}
)
_DEGREES = _spelt({"deg degrees h:m:s d:m:s": 1, f"{_HOURS} hourangle": DEGREES_PER_HOUR, "rad radians": 180 / math.pi})
_ANGSTROMS = _spelt({"angstrom å aa": 1, "nm": 10, "um µm μm micron microns": 1e4, "mm": 1e7, "cm": 1e8, "m": 1e10})
_MAGS = _spelt({"mag": 1, "mmag": 1e-3})
_NANOJANSKYS = _spelt({"njy": 1, "ujy µjy μjy": 1e3, "mjy": 1e6, "jy": 1e9})

KNOWN_UNITS = {*_DAYS, *_DEGREES, *_ANGSTROMS, *_MAGS, *_NANOJANSKYS, "hz", "ev", "kev", "adu", "ct", "counts"}
UNITS_BY_COLUMN = {
    "period_days": _DAYS,
    "wavelength": _ANGSTROMS,
    **dict.fromkeys(("ra", "dec"), _DEGREES),
    **dict.fromkeys(("mag", "mag_err"), _MAGS),
    **dict.fromkeys(("total_flux", "total_flux_err", "scienceFlux", "scienceFluxErr", "psfFlux"), _NANOJANSKYS),
}
