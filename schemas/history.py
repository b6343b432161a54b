"""What the alerts have said of one star so far, in a form that merges in any order and is stored as it stands."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import mag_to_njy, njy_to_mag

FORMAT_VERSION = 1
MAX_EPOCHS = 4000
BANDS = "ugrizy"
FIRST_MJD, LAST_MJD = 50000, 73459  # 1995 to 2060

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


class EpochKind(IntEnum):
    LIMIT = 0
    FORCED = 1
    DETECTION = 2
    VOID = 3  # flagged or withdrawn by the survey; kept so that no other copy of the visit takes its place


class Measurements(NamedTuple):
    """Epochs unpacked, still on the survey's own clock."""

    mjd: Floats
    exposure_s: Floats  # zero if unknown
    band: Ints  # an index into BANDS
    field: Ints
    flux_njy: Floats  # zero unless measured
    error_njy: Floats
    reference_njy: Floats
    is_limit: Bools


class Position(NamedTuple):
    """Where an alert saw the star. The latest one stands."""

    mjd: float
    ra_deg: float
    dec_deg: float


@dataclass(frozen=True, slots=True, eq=False)
class History:
    survey: str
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
    def from_bytes(cls, survey: str, object_id: str, data: bytes) -> "History":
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
    measured: Bools = (kind == int(EpochKind.FORCED)) | (kind == int(EpochKind.DETECTION))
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


def unpack_epochs(epochs: Epochs) -> Measurements:
    band, kind = np.divmod(epochs["band_and_kind"], _KINDS_PER_BAND)
    return Measurements(
        mjd=FIRST_MJD + epochs["time_s"] / DAY_S,
        exposure_s=2.0 * epochs["half_exposure_s"],
        band=band,
        field=epochs["field"],
        flux_njy=epochs["flux_njy"].astype(float),
        error_njy=_from_mmag(epochs["error_mmag"]),
        reference_njy=_from_mmag(epochs["reference_mmag"]),
        is_limit=kind == EpochKind.LIMIT,
    )


def _from_mmag(mmag: Ints) -> Floats:
    return np.where(mmag, mag_to_njy(mmag / 1000), np.nan)
