"""The passbands that are known by name."""

import re

WAVELENGTH_NM = {
    **{"u": 360.0, "g": 477.0, "r": 623.0, "i": 763.0, "z": 880.0, "y": 980.0, "Y": 980.0},
    **{"U": 365.0, "B": 440.0, "V": 550.0, "R": 650.0, "Rc": 650.0, "I": 800.0, "Ic": 800.0},
    **{"V_CSS": 560.0, "B_E": 600.0, "R_E": 760.0, "g_PTF": 477.0, "R_PTF": 658.0},  # Catalina, EROS-2, PTF
    **{"Hp": 520.0, "G": 620.0, "BP": 510.0, "RP": 780.0, "c": 530.0, "o": 680.0},  # Hipparcos, Gaia, ATLAS
    **{"Kepler": 640.0, "TESS": 790.0},
}
_SLOAN_LIKE = re.compile(r"(?:ztf|lsst|sdss|ps1|z|s)[-_: ]*([ugrizy])|([ugrizy])['p]", re.IGNORECASE)


def blueness_of(band: str) -> float | None:
    """Inverse wavelength, scaled so that r is 0 and g is 1 above i. None if the name says nothing of it."""
    if band not in WAVELENGTH_NM:
        if not (match := _SLOAN_LIKE.fullmatch(band)):
            return None
        band = (match[1] or match[2]).lower()
    return (1 / WAVELENGTH_NM[band] - 1 / WAVELENGTH_NM["r"]) / (1 / WAVELENGTH_NM["g"] - 1 / WAVELENGTH_NM["i"])
