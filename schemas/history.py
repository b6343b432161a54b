"""What the alerts have said of one star so far, in a form that merges in any order and is stored as it stands."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve, mag_to_njy, njy_to_mag
from rochelobe.schemas.times import DAY_S, barycentric_mjd, tai_minus_utc_s

FORMAT_VERSION = 1
MAX_EPOCHS = 4000
BANDS = "ugrizy"
FIRST_MJD, LAST_MJD = 50000, 73459  # 1995 to 2060
ZTF_EXPOSURE_S = 30

Survey = Literal["ZTF", "Rubin"]
Epochs = NDArray[np.void]

# Big-endian, so that sorting the bytes sorts by time and band, and puts the best of rival values last:
# the higher kind, then a known exposure time, then the smaller error. Zero stands for unknown.
EPOCH = np.dtype(
    [
        ("time_s", ">u4"),  # since FIRST_MJD, on the survey's own clock
        ("band_and_kind", "u1"),
        ("half_exposure_s", "u1"),
        ("error_mmag", ">u2"),  # the flux error, or a limit's bound, as a magnitude
        ("flux_njy", ">f4"),
        ("reference_mmag", ">u2"),
        ("field", ">u2"),
    ]
)
_KINDS_PER_BAND = 16
_BITS_AFTER_BAND = 28  # in the first eight bytes of an epoch
_HEADER = struct.Struct(">Bddd")

# A Rubin band is saturated if its implied template flux jumps by this much from one visit to the next.
_MAX_TEMPLATE_JUMP_SHARE = 0.03  # it is steady to 1 or 2% on fainter stars
_MAX_TEMPLATE_JUMP_SIGMAS = 3
_MIN_TEMPLATE_EPOCHS = 5


class Kind(IntEnum):
    LIMIT = 0
    FORCED = 1
    DETECTION = 2
    VOID = 3  # flagged or withdrawn by the survey; kept so that no other copy of the visit takes its place


class Position(NamedTuple):
    """Where an alert saw the star. The latest one stands."""

    mjd: float
    ra_deg: float
    dec_deg: float


@dataclass(frozen=True, slots=True, eq=False)
class History:
    survey: Survey
    object_id: str
    position: Position | None
    epochs: Epochs

    @property
    def n_measurements(self) -> int:
        """Epochs with a flux of their own."""
        return int(np.count_nonzero(_is_measured(self.epochs["band_and_kind"] % _KINDS_PER_BAND)))

    def to_bytes(self) -> bytes:
        return _HEADER.pack(FORMAT_VERSION, *self.position or [np.nan] * 3) + self.epochs.tobytes()

    @classmethod
    def from_bytes(cls, survey: Survey, object_id: str, data: bytes) -> "History":
        if data[0] != FORMAT_VERSION:
            raise RochelobeError(f"the history of {object_id} has format {data[0]}, from a newer release: upgrade")
        position = Position(*_HEADER.unpack_from(data)[1:])
        epochs = np.frombuffer(data, EPOCH, offset=_HEADER.size)
        return cls(survey, object_id, None if np.isnan(position.mjd) else position, epochs)


def pack_epochs(
    *,
    keep: Bools,
    mjd: Floats,
    band: Floats,
    kind: Ints,
    flux_njy: Floats,
    error_njy: Floats,
    reference_njy: Floats,
    exposure_s: Floats | float = 0,
    field: Floats | float = 0,
) -> Epochs:
    """An epoch for each row, with `band` an index into BANDS.

    Rows not to `keep`, and those with an impossible time, band or flux, get a time of zero, which `merge` drops.
    """
    measured = _is_measured(kind)
    epochs = np.empty(len(mjd), EPOCH)
    with np.errstate(all="ignore"):
        epochs["time_s"] = np.rint((mjd - FIRST_MJD) * DAY_S)
        epochs["band_and_kind"] = band * _KINDS_PER_BAND + kind
        epochs["half_exposure_s"] = _whole(exposure_s / 2, np.uint8)
        epochs["error_mmag"] = _whole(1000 * njy_to_mag(error_njy), np.uint16)
        epochs["flux_njy"] = np.where(measured, flux_njy, 0)
        epochs["reference_mmag"] = _whole(1000 * njy_to_mag(reference_njy), np.uint16)
        epochs["field"] = _whole(field, np.uint16)
    has_flux = (epochs["flux_njy"] > 0) & (epochs["flux_njy"] < np.inf)
    epochs["time_s"] *= keep & (mjd >= FIRST_MJD) & (mjd < LAST_MJD) & (band >= 0) & (has_flux | ~measured)
    return epochs


def _is_measured(kind: Ints) -> Bools:
    measured: Bools = (kind == int(Kind.FORCED)) | (kind == int(Kind.DETECTION))
    return measured


def _whole(values: Floats | float, dtype: type[np.uint8 | np.uint16]) -> Floats:
    return np.where((values > 0) & (values < np.iinfo(dtype).max), np.rint(values), 0)


def merge(histories: Sequence[History], max_epochs: int = MAX_EPOCHS) -> History:
    """The best value for each time and band, and of those the latest. Order and repeats make no difference."""
    packed = b"".join(history.epochs.tobytes() for history in histories)
    records = np.sort(np.frombuffer(packed, f"S{EPOCH.itemsize}"), kind="stable")
    time_and_band = records.view(">u8")[::2] >> _BITS_AFTER_BAND
    best = records.view(EPOCH)["time_s"] > 0
    best[:-1] &= time_and_band[:-1] != time_and_band[1:]
    position = max((history.position for history in histories if history.position), default=None)
    return History(histories[0].survey, histories[0].object_id, position, records[best][-max_epochs:].view(EPOCH))


def light_curve(history: History) -> LightCurve:
    """Total fluxes of a merged history at mid-exposure, in barycentric time if the position is known."""
    epochs = history.epochs
    band, kind = np.divmod(epochs["band_and_kind"], _KINDS_PER_BAND)
    mjd = FIRST_MJD + epochs["time_s"] / DAY_S
    flux_njy = epochs["flux_njy"].astype(float)
    error_njy, reference_njy = _from_mmag(epochs["error_mmag"]), _from_mmag(epochs["reference_mmag"])
    is_limit = kind == Kind.LIMIT
    if history.survey == "ZTF":
        mjd += np.where(epochs["half_exposure_s"], epochs["half_exposure_s"], ZTF_EXPOSURE_S / 2) / DAY_S
        flux_njy[is_limit] = _borrowed_references(mjd, band, epochs["field"], reference_njy, is_limit)[is_limit]
    else:
        mjd -= tai_minus_utc_s(mjd) / DAY_S
        flux_njy[_saturated(band, flux_njy, error_njy, reference_njy)] = np.nan
    usable = flux_njy > 0
    position = history.position
    return LightCurve(
        object_id=history.object_id,
        mjd=barycentric_mjd(mjd[usable], position.ra_deg, position.dec_deg) if position else mjd[usable],
        band=np.array(list(BANDS))[band[usable]],
        flux_njy=flux_njy[usable],
        flux_err_njy=error_njy[usable],
        is_limit=is_limit[usable],
        time_system="BJD_TDB" if position else "JD_UTC",
        survey=history.survey,
        ra_deg=position.ra_deg if position else None,
        dec_deg=position.dec_deg if position else None,
    )


def _from_mmag(mmag: Ints) -> Floats:
    return np.where(mmag, mag_to_njy(mmag / 1000), np.nan)


def _borrowed_references(mjd: Floats, band: Ints, field: Ints, reference_njy: Floats, is_limit: Bools) -> Floats:
    """For each epoch, the reference flux nearest in time in its band, from its own field if that has one.

    Each field has its own reference image, and they are rebuilt now and then.
    """
    borrowed = np.full(len(mjd), np.nan)
    lends = ~is_limit & np.isfinite(reference_njy)
    for group in (band, band + len(BANDS) * field.astype(int)):
        for value in np.unique(group[lends]):
            members = group == value
            lenders = np.flatnonzero(members & lends)
            halfway_mjd = (mjd[lenders[1:]] + mjd[lenders[:-1]]) / 2
            borrowed[members] = reference_njy[lenders[np.searchsorted(halfway_mjd, mjd[members])]]
    return borrowed


def _saturated(band: Ints, flux_njy: Floats, error_njy: Floats, template_njy: Floats) -> Bools:
    """Rubin's forced sources carry no flags, but total minus difference flux stays put unless the star saturates."""
    saturated = np.zeros(len(band), bool)
    for value in np.unique(band):
        known = (band == value) & (flux_njy > 0) & np.isfinite(template_njy + error_njy)
        if known.sum() >= _MIN_TEMPLATE_EPOCHS:
            allowed_njy = np.maximum(_MAX_TEMPLATE_JUMP_SHARE * flux_njy, _MAX_TEMPLATE_JUMP_SIGMAS * error_njy)
            saturated[band == value] = np.median(np.abs(np.diff(template_njy[known]))) > np.median(allowed_njy[known])
    return saturated
