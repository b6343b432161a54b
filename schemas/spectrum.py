"""One observed spectrum, as every reader hands it to the science."""

from dataclasses import dataclass

from rochelobe.schemas.arrays import Floats, Floats32


@dataclass(frozen=True, slots=True, eq=False)
class Spectrum:
    """Flux per unit wavelength on any scale, NaN where a pixel is bad."""

    spectrum_id: str
    wavelength_angstrom: Floats
    flux: Floats32
    survey: str | None = None
    ra_deg: float | None = None
    dec_deg: float | None = None
    mjd: float | None = None

    def __post_init__(self) -> None:
        if self.wavelength_angstrom.shape != self.flux.shape:
            raise ValueError(
                f"{self.spectrum_id} has {self.wavelength_angstrom.size} wavelengths but {self.flux.size} fluxes"
            )
