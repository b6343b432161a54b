"""The Roche model behind a verdict's geometry, as it is drawn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rochelobe.broker.display.bands import ACCENT, FOLD_PHASES, INK, Band
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX
from rochelobe.schemas.rows import Row

if TYPE_CHECKING:
    from rochelobe.models.binary.system import System


@dataclass(frozen=True, slots=True)
class Model:
    system: "System"
    stars: list[tuple[Floats, str]]  # outlines in the orbital plane, each with its colour: the hotter is blue
    lobes: list[Floats]

    def curve(self, band: str = "r") -> tuple[Floats, Floats]:
        """Phases across FOLD_PHASES, and the flux there as a share of the maximum."""
        from rochelobe.models.binary.bands import wavelengths_nm
        from rochelobe.models.binary.light import whole_curve

        knots, flux = whole_curve(self.system, wavelengths_nm(np.array([band]))[0])
        phase = np.unique(np.concatenate([knots - 1, knots, knots + 1]).clip(*FOLD_PHASES))
        return phase, np.interp(phase % 1, knots, flux)

    def through(self, band: Band) -> tuple[Floats, Floats]:
        """Phases and magnitudes, at the level of a folded band."""
        phase, flux = self.curve(band.name)
        mag = -MAG_PER_RELATIVE_FLUX * np.log(flux)
        return phase, mag + np.median(band.mag - np.interp(band.x, phase, mag))


def model_of(fields: Row) -> Model | None:
    if not fields.get("geometry"):
        return None
    from rochelobe.models.binary.matching import system_for  # numba is slow to import, and most pages need none
    from rochelobe.models.binary.outlines import outlines

    if (system := system_for(fields)) is None:
        return None
    first, second, *lobes = outlines(system)
    colours = (INK, ACCENT) if system.t1_k >= system.t2_k else (ACCENT, INK)
    return Model(system, list(zip((first, second), colours, strict=True)), lobes)
