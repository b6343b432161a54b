"""What the alerts have said of one star so far, in a form that merges in any order and is stored as it stands."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import mag_to_njy, njy_to_mag

FORMAT_VERSION = 2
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
        ("flux_njy", ">f4"),  # the total or the difference, as the kind says
        ("reference_mmag", ">u2"),  # or _NO_SOURCE
        ("field", ">u2"),
    ]
)
_RECORD, _WORD = np.dtype(f"S{EPOCH.itemsize}"), np.dtype(">u8")
_KINDS_PER_BAND = 16
# Of the first eight bytes of an epoch. They are arrays, since converting a number takes longer than using it.
_BITS_AFTER_BAND, _FIRST_TIME_AND_BAND = np.array(28, np.uint64), np.array(_KINDS_PER_BAND, np.uint64)
_NO_SOURCE = 0xFFFF
_HEADER = struct.Struct(">Bddd")
_MIN_RELATIVE_ERROR = 1e-5  # a smaller one is a fault, and would beat every true copy of its epoch
_MAX_STRAYS, _MAX_STRAY_SHARE = 10, 0.1  # detections that fall on a neighbour by chance
_RECENT_SHARE = 8  # one part in this many of a full history is its latest epochs
_NIGHT_STARTS_S = 18 * 3600  # in UT: daytime in Chile and in California


class EpochKind(IntEnum):
    LIMIT = 0
    FORCED_DIFFERENCE = 1
    FORCED = 2
    DETECTED_DIFFERENCE = 3
    DETECTION = 4
    VOID = 5  # flagged or withdrawn by the survey; kept so that no other copy of the visit takes its place


def _any_of(*kinds: EpochKind) -> Bools:
    """To be indexed by `band_and_kind`."""
    return np.isin(np.arange(256) % _KINDS_PER_BAND, kinds)


_IS_TOTAL = _any_of(EpochKind.FORCED, EpochKind.DETECTION)
_IS_DIFFERENCE = _any_of(EpochKind.FORCED_DIFFERENCE, EpochKind.DETECTED_DIFFERENCE)
_IS_DETECTION = _any_of(EpochKind.DETECTED_DIFFERENCE, EpochKind.DETECTION)
_IS_MEASURED = _IS_TOTAL | _IS_DIFFERENCE
_IS_LIMIT = _any_of(EpochKind.LIMIT)
_IS_VOID = _any_of(EpochKind.VOID)
_KINDS_OF_FORMAT_1 = np.array([EpochKind.LIMIT, EpochKind.FORCED, EpochKind.DETECTION, EpochKind.VOID])


class Measurements(NamedTuple):
    """Epochs unpacked, still on the survey's own clock. What an epoch does not tell is NaN."""

    mjd: Floats
    exposure_s: Floats  # zero if unknown
    band: Ints  # an index into BANDS
    field: Ints  # zero if unknown
    total_njy: Floats
    difference_njy: Floats  # zero for a limit
    error_njy: Floats
    reference_njy: Floats  # zero if the reference image has no star there
    is_limit: Bools
    is_detection: Bools

    def select(self, rows: slice | Bools | Ints) -> "Measurements":
        return Measurements._make([column[rows] for column in self])


class Position(NamedTuple):
    """Where an alert saw the star. The latest one stands."""

    mjd: float
    ra_deg: float
    dec_deg: float


@dataclass(slots=True, eq=False)  # several are made for each alert, and a frozen one takes three times as long
class History:
    survey: str
    object_id: str
    position: Position | None
    epochs: Epochs

    @property
    def n_measurements(self) -> int:
        """Epochs with a flux of their own."""
        return int(np.count_nonzero(_IS_MEASURED.take(self.epochs["band_and_kind"])))

    @property
    def detections(self) -> Epochs:
        return np.compress(_IS_DETECTION[self.epochs["band_and_kind"]], self.epochs)

    @property
    def lacks_reference(self) -> bool:
        """Most detections that tell have no star under them in the reference image, and the rest could be strays."""
        told = self.epochs["reference_mmag"]
        if _NO_SOURCE.to_bytes(2) not in told.tobytes():
            return False
        told = told[_IS_DETECTION.take(self.epochs["band_and_kind"])]
        n_alone = np.count_nonzero(told == _NO_SOURCE)
        return bool(np.count_nonzero(told) - n_alone < min(n_alone, _MAX_STRAYS + _MAX_STRAY_SHARE * n_alone))

    def to_bytes(self) -> bytes:
        return _HEADER.pack(FORMAT_VERSION, *self.position or [np.nan] * 3) + self.epochs.tobytes()

    @classmethod
    def from_bytes(cls, survey: str, object_id: str, data: bytes) -> "History":
        if data[0] > FORMAT_VERSION:
            raise RochelobeError(f"the history of {object_id} has format {data[0]}, from a newer release: upgrade")
        position = Position._make(_HEADER.unpack_from(data)[1:])
        epochs = np.frombuffer(data, EPOCH, -1, _HEADER.size)
        if data[0] == 1:
            epochs, kind = epochs.copy(), epochs["band_and_kind"] % _KINDS_PER_BAND
            epochs["band_and_kind"] = epochs["band_and_kind"] - kind + _KINDS_OF_FORMAT_1[kind]
        return cls(survey, object_id, None if math.isnan(position.mjd) else position, epochs)


def measured_kind(is_detection: Bools, is_total: Bools | bool) -> Ints:
    return np.where(is_detection, int(EpochKind.DETECTED_DIFFERENCE), int(EpochKind.FORCED_DIFFERENCE)) + is_total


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
    epochs = np.empty(len(mjd), EPOCH)
    with np.errstate(all="ignore"):
        flux_njy = np.where(_IS_MEASURED[kind], flux_njy, 0).astype(np.float32)
        is_credible = error_njy > _MIN_RELATIVE_ERROR * np.abs(flux_njy)
        epochs["time_s"] = np.rint((mjd - FIRST_MJD) * DAY_S)
        epochs["band_and_kind"] = band * _KINDS_PER_BAND + kind
        epochs["half_exposure_s"] = _whole(exposure_s / 2, np.uint8)
        epochs["error_mmag"] = _whole(is_credible * 1000 * njy_to_mag(error_njy), np.uint16)
        epochs["flux_njy"] = flux_njy
        epochs["reference_mmag"] = np.where(
            reference_njy == 0, _NO_SOURCE, _whole(1000 * njy_to_mag(reference_njy), np.uint16)
        )
        epochs["field"] = _whole(field, np.uint16)
    has_flux = np.isfinite(flux_njy) & ((flux_njy > 0) | ~_IS_TOTAL[kind])
    epochs["time_s"] *= keep & (mjd >= FIRST_MJD) & (mjd < LAST_MJD) & (band >= 0) & has_flux
    return epochs


def _whole(values: Floats | float, dtype: type[np.uint8 | np.uint16]) -> Floats:
    return np.where((values > 0) & (values < np.iinfo(dtype).max - 1), np.rint(values), 0)


def merge(histories: Sequence[History], max_epochs: int = MAX_EPOCHS) -> History:
    """The best value for each time and band, thinned to `max_epochs`. Order and repeats make no difference."""
    joined = bytearray().join([history.epochs.tobytes() for history in histories])
    records = np.frombuffer(joined, _RECORD)
    records.sort(kind="stable")
    time_and_band: Any = np.frombuffer(joined, _WORD)[::2] >> _BITS_AFTER_BAND
    best = time_and_band >= _FIRST_TIME_AND_BAND
    best[:-1] &= time_and_band[:-1] != time_and_band[1:]
    records = records[best]
    if len(records) > max_epochs:
        records = records[_thinned(time_and_band[best], max_epochs)]
    position = max([history.position for history in histories if history.position], default=None)
    return History(histories[0].survey, histories[0].object_id, position, np.frombuffer(records, EPOCH))


def _thinned(time_and_band: NDArray[np.uint64], count: int) -> Bools:
    """Which `count` epochs stay: the latest few, then one of each night, a second of each night, and so on.

    A hash of the time says whose turn it is. More epochs can only put off an epoch's turn, so one that is dropped
    from a part would be dropped from the whole as well, and merging stays free of order.
    """
    n_recent = count // _RECENT_SHARE
    older = time_and_band[: len(time_and_band) - n_recent]
    night = (older // _KINDS_PER_BAND + int(DAY_S) - _NIGHT_STARTS_S) // int(DAY_S)
    in_turn = np.argsort(night << 32 | _scrambled(older))
    turn = (np.arange(len(older)) - night.searchsorted(night)).astype(np.uint64)
    stays = np.ones(len(time_and_band), bool)
    stays[in_turn[np.argpartition(turn << 32 | _scrambled(night), count - n_recent)[count - n_recent :]]] = False
    return stays


def _scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint32]:
    """The low 32 bits, mixed one to one. A plain stride would add aliases of its own to the cadence."""
    bits = numbers.astype(np.uint32)
    for _ in range(2):
        bits = (bits ^ bits >> 16) * np.uint32(0x9E3779B1)
    return (bits ^ bits >> 16).astype(np.uint32)


def unpack_epochs(epochs: Epochs) -> Measurements:
    """All but the void ones."""
    if np.count_nonzero(is_void := _IS_VOID.take(epochs["band_and_kind"])):
        epochs = epochs.compress(~is_void)
    code, flux_njy = epochs["band_and_kind"].astype(int), epochs["flux_njy"].astype(float)
    errors_njy, references_njy = _njy_by_mmag()
    reference_njy, is_total = references_njy.take(epochs["reference_mmag"]), _IS_TOTAL[code]
    return Measurements(
        mjd=FIRST_MJD + epochs["time_s"] / DAY_S,
        exposure_s=2.0 * epochs["half_exposure_s"],
        band=code // _KINDS_PER_BAND,
        field=epochs["field"].astype(int),
        total_njy=np.where(is_total, flux_njy, np.nan),
        difference_njy=np.where(is_total, flux_njy - reference_njy, flux_njy),
        error_njy=errors_njy.take(epochs["error_mmag"]),
        reference_njy=reference_njy,
        is_limit=_IS_LIMIT[code],
        is_detection=_IS_DETECTION[code],
    )


def unpack_together(histories: Sequence[History]) -> tuple[Measurements, Ints]:
    """As one table, which costs little more than one history's; with the index of each row's history."""
    epochs = np.frombuffer(b"".join([history.epochs.tobytes() for history in histories]), EPOCH)
    star = np.arange(len(histories)).repeat([len(history.epochs) for history in histories])
    return unpack_epochs(epochs), star[~_IS_VOID.take(epochs["band_and_kind"])]


@cache
def _njy_by_mmag() -> tuple[Floats, Floats]:
    """Every error, and every reference, that an epoch can hold."""
    errors_njy = np.append(np.nan, mag_to_njy(np.arange(1, _NO_SOURCE + 1) / 1000))
    return errors_njy, np.append(errors_njy[:-1], 0)
