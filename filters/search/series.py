"""A light curve made ready for searching: clean, in order, and with all its bands on one scale."""

from dataclasses import dataclass

import numpy as np

from rochelobe.schemas.arrays import Bools, Floats, Floats32, Ints, Texts
from rochelobe.schemas.light_curve import LightCurve

MAX_SPAN_DAYS = 7305.0  # the search grows with the span, and few binaries keep their phase for over 20 years
MIN_EPOCHS_PER_BAND = 3  # with fewer, the band's own offset absorbs all that they say
LEVEL_QUANTILES = (0.25, 0.9)  # a band's level is its mean between these: above eclipses, below flares
DEFAULT_ERROR = 0.03
MIN_ERROR = 0.003
MAX_DEVIATION = 20.0  # of flux or error, in units of the band's level
LIMIT_OVER_SCATTER = 3.0  # a star under a 5-sigma limit scatters by about a third of it
BURST_DAYS = 0.02  # epochs closer than this share their systematic errors


@dataclass(frozen=True, slots=True)
class Series:
    """Epochs in order of time. Flux is the deviation from the band's level, as a share of that level."""

    middle_mjd: float
    days: Floats  # from `middle_mjd`
    flux: Floats32
    weight: Floats32  # averages 1
    band: Ints
    is_limit: Bools
    typical_error: float
    band_names: Texts  # indexed by `band`
    n_nights: int

    def __len__(self) -> int:
        return len(self.days)

    @property
    def n_bands(self) -> int:
        return len(self.band_names)

    @property
    def span_days(self) -> float:
        return float(self.days[-1] - self.days[0])

    @property
    def n_limits(self) -> int:
        return int(np.count_nonzero(self.is_limit))

    @property
    def n_detections(self) -> int:
        return len(self) - self.n_limits


def prepare(curve: LightCurve) -> Series | None:
    """None if no band has enough usable epochs."""
    rows = usable_rows(curve)
    names = np.unique(curve.band[rows])
    band = names.searchsorted(curve.band[rows])
    is_limit, flux, error = curve.is_limit[rows], curve.flux_njy[rows], curve.flux_err_njy[rows]
    levels = np.array([_level(flux[band == index]) for index in range(len(names))])
    kept = levels[band] > 0
    if not kept.any():
        return None
    mjd, band, is_limit = curve.mjd[rows[kept]], band[kept], is_limit[kept]
    with np.errstate(over="ignore"):
        flux = np.minimum(np.maximum(flux[kept] / levels[band] - 1, -1), MAX_DEVIATION)
        error, typical_error = _errors(flux, error[kept] / levels[band], is_limit)
    middle, weight = float(mjd[0] / 2 + mjd[-1] / 2), _weights(mjd, error, typical_error)
    days = mjd - middle
    return Series(middle, days, flux.astype("f4"), weight, band, is_limit, typical_error, names, _nights(days))


def usable_rows(curve: LightCurve) -> Ints:
    """The finite epochs of the best-filled `MAX_SPAN_DAYS`, in an order that does not depend on the given one."""
    rows = np.flatnonzero(np.isfinite(curve.mjd) & np.isfinite(curve.flux_njy))
    rows = rows[np.argsort(curve.mjd[rows])]
    mjd = curve.mjd[rows]
    if (mjd[1:] == mjd[:-1]).any():
        ties = (curve.is_limit, curve.flux_err_njy, curve.flux_njy, curve.band, curve.mjd)
        rows = rows[np.lexsort([column[rows] for column in ties])]
        is_new = np.any([column[rows[1:]] != column[rows[:-1]] for column in ties[2:]], axis=0)
        rows = rows[np.append(True, is_new)]  # a row that is listed twice is no second measurement
        mjd = curve.mjd[rows]
    if len(mjd) and mjd[-1] > mjd[0] + MAX_SPAN_DAYS:
        ends = np.searchsorted(mjd, mjd + MAX_SPAN_DAYS, side="right")
        start = np.argmax(ends - np.arange(len(mjd)))
        return rows[start : ends[start]]
    return rows


def _level(flux: Floats) -> float:
    if len(flux) < MIN_EPOCHS_PER_BAND:
        return 0.0
    low, high = (round(quantile * len(flux)) for quantile in LEVEL_QUANTILES)
    return float((np.sort(flux)[low:high] / (high - low)).sum())


def _errors(flux: Floats, quoted: Floats, is_limit: Bools) -> tuple[Floats, float]:
    """One sigma for every epoch, and for a typical detection."""
    known = np.isfinite(quoted) & (quoted > 0)
    detected = np.sort(quoted[known & ~is_limit])
    typical = min(max(float(detected[len(detected) // 2]), MIN_ERROR), 1.0) if len(detected) else DEFAULT_ERROR
    error = np.where(known, np.minimum(quoted, MAX_DEVIATION), typical)
    if is_limit.any() and not is_limit.all():
        # Limits claim too much on bright stars. The star's own small detections show what would have been seen.
        changes = np.sort(np.abs(flux[~is_limit]))
        error[is_limit] = np.maximum(error[is_limit], changes[len(changes) // 10]) / LIMIT_OVER_SCATTER
    return error, typical


def _weights(mjd: Floats, error: Floats, typical_error: float) -> Floats32:
    crowd = mjd.searchsorted(mjd + BURST_DAYS / 2, side="right") - mjd.searchsorted(mjd - BURST_DAYS / 2)
    # Quoted errors are only a guide, so that no epoch may weigh more than twice a typical one.
    weight = 1 / ((error**2 + typical_error**2) * np.sqrt(crowd))
    return np.asarray(weight * (len(weight) / weight.sum()), np.float32)


def _nights(days: Floats) -> int:
    night = np.floor(days - days[0] + 0.5)
    return int(np.count_nonzero(night[1:] != night[:-1])) + 1
