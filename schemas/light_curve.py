"""A star's total brightness over time, as every reader hands it to the science."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from rochelobe.schemas.arrays import Bools, Floats, Ints, Texts

MJD_ZERO_JD = 2400000.5
AB_ZERO_POINT_NJY = 31.4
MAG_PER_RELATIVE_FLUX = 2.5 / float(np.log(10))

TimeSystem = Literal["BJD_TDB", "HJD", "JD_UTC"]


def mag_to_njy(mag: Floats) -> Floats:
    return 10 ** (-0.4 * (mag - AB_ZERO_POINT_NJY))


def njy_to_mag(flux_njy: Floats) -> Floats:
    return AB_ZERO_POINT_NJY - 2.5 * np.log10(flux_njy)


@dataclass(frozen=True, slots=True, eq=False)
class LightCurve:
    """Arrays of equal length, one element an epoch, in any order.

    Where `is_limit` is set the survey saw no difference from its reference image: `flux_njy` is then the
    reference flux, and `flux_err_njy` the survey's 5-sigma bound on the difference (NaN if it gave none).
    Elsewhere `flux_err_njy` is one sigma, or NaN if unknown.
    """

    object_id: str
    mjd: Floats
    band: Texts
    flux_njy: Floats
    flux_err_njy: Floats
    is_limit: Bools
    time_system: TimeSystem = "JD_UTC"
    survey: str | None = None
    ra_deg: float | None = None
    dec_deg: float | None = None
    period_days: float | None = None  # if known, it is refined and no search is made
    is_cv: bool = False  # a spectrum or its outbursts say so, so the search allows for outbursts and shorter orbits
    period_range_days: tuple[float, float] | None = None  # the orbits to search; by default all
    zero_point_group: Ints | None = None  # if known, a number for each field, reference image or source of photometry
    is_difference: bool = False  # no star is in the reference: fluxes are differences, and limits have a flux of zero
    n_rows_left_out: int = 0  # by its reader: flagged, blank or not valid

    def __post_init__(self) -> None:
        shapes = {self.mjd.shape, self.band.shape, self.flux_njy.shape, self.flux_err_njy.shape, self.is_limit.shape}
        if self.zero_point_group is not None:
            shapes.add(self.zero_point_group.shape)
        if len(shapes) > 1:
            raise ValueError(f"the arrays of {self.object_id} differ in shape: {sorted(shapes)}")

    def __len__(self) -> int:
        return len(self.mjd)

    def select(self, rows: Ints | Bools) -> Self:
        names = ("mjd", "band", "flux_njy", "flux_err_njy", "is_limit", "zero_point_group")
        return replace(self, **{name: column[rows] for name in names if (column := getattr(self, name)) is not None})
