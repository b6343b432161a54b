"""The photometric surveys, a row each: the layouts in which their alerts arrive, and what their stored epochs mean."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from operator import attrgetter

import numpy as np
from more_itertools import constrained_batches, map_reduce

from rochelobe.schemas.alerts import babamul, lasair, rubin, rubin_totals, ztf
from rochelobe.schemas.alerts.alert import LIMIT_BOUND_SIGMAS, Layout, Totals
from rochelobe.schemas.alerts.differences import true_differences
from rochelobe.schemas.arrays import Bools, Ints
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import BANDS, History, Measurements, unpack_together
from rochelobe.schemas.light_curve import LightCurve

_BAND_NAMES = np.array(list(BANDS))
_EPOCHS_AT_ONCE = 8000  # enough to spread the cost of each array operation, and still in the cache


@dataclass(frozen=True, slots=True)
class Survey:
    layouts: tuple[Layout, ...]  # the first whose fields are all there is taken
    totals: Callable[[Measurements, Ints], Totals]  # from the epochs, and the index of each one's star
    history_days: int  # how far back each alert tells


# Fink passes on each survey's own layout.
SURVEYS = {
    "ZTF": Survey((babamul.ZTF_LAYOUT, ztf.LAYOUT), ztf.totals, 30),
    "Rubin": Survey((rubin.LAYOUT, rubin.LAYOUT_7, babamul.RUBIN_LAYOUT, *lasair.LAYOUTS), rubin_totals.totals, 365),
}
LAYOUTS = tuple(layout for survey in SURVEYS.values() for layout in survey.layouts)


def light_curve(history: History) -> LightCurve:
    """Total fluxes of a merged history at mid-exposure, in barycentric time if the position is known.

    A star that the reference image lacks gives its differences, and a limit of zero flux where it was not seen.
    """
    return light_curves([history])[0]


def light_curves(histories: Sequence[History]) -> list[LightCurve]:
    """The `light_curve` of each, for far less than one by one."""
    curves: dict[History, LightCurve] = {}
    for survey, alike in map_reduce(histories, attrgetter("survey")).items():
        if survey not in SURVEYS:
            raise RochelobeError(f"{alike[0].object_id} is from {survey}, which this release cannot read: upgrade")
        for some in constrained_batches(alike, _EPOCHS_AT_ONCE, get_len=lambda one: len(one.epochs), strict=False):
            curves.update(zip(some, _curves_of(SURVEYS[survey], some), strict=True))
    return [curves[history] for history in histories]


def _curves_of(survey: Survey, histories: Sequence[History]) -> Iterator[LightCurve]:
    measured, star = unpack_together(histories)
    mjd, flux_njy, group = survey.totals(measured, star)
    error_njy, is_limit, usable = measured.error_njy, measured.is_limit, flux_njy > 0
    is_difference, is_true = _differences(histories, measured, star)
    if (alone := is_difference[star]).any():
        is_unseen = alone & ~measured.is_detection & ~(measured.difference_njy > LIMIT_BOUND_SIGMAS * error_njy)
        error_njy = np.where(is_unseen & ~is_limit, LIMIT_BOUND_SIGMAS * error_njy, error_njy)
        is_limit = np.where(alone, is_unseen, is_limit)
        flux_njy = np.where(alone, np.where(is_unseen, 0, measured.difference_njy), flux_njy)
        usable = is_true & ((flux_njy > 0) | (is_unseen & (error_njy > 0) & np.isfinite(measured.difference_njy)))
    mjd, flux_njy, error_njy = mjd[usable], flux_njy[usable], error_njy[usable]
    star, is_limit = star[usable], is_limit[usable]
    band, group = _BAND_NAMES[measured.band[usable]], np.unique(group[usable], return_inverse=True)[1]
    _, ra_deg, dec_deg = np.array([history.position or [np.nan] * 3 for history in histories])[star].T
    placed = np.isfinite(ra_deg)
    mjd[placed] = barycentric_mjd(mjd[placed], ra_deg[placed], dec_deg[placed])
    starts = star.searchsorted(np.arange(len(histories) + 1))
    group -= np.append(-1, np.maximum.accumulate(group))[starts[star]] + 1
    spans = starmap(slice, pairwise(starts.tolist()))
    for history, rows, is_alone in zip(histories, spans, is_difference.tolist(), strict=True):
        position = history.position
        yield LightCurve(
            object_id=history.object_id,
            mjd=mjd[rows],
            band=band[rows],
            flux_njy=flux_njy[rows],
            flux_err_njy=error_njy[rows],
            is_limit=is_limit[rows],
            time_system="BJD_TDB" if position else "JD_UTC",
            survey=history.survey,
            ra_deg=position.ra_deg if position else None,
            dec_deg=position.dec_deg if position else None,
            zero_point_group=None if is_alone else group[rows],
            is_difference=is_alone,
        )


def _differences(histories: Sequence[History], measured: Measurements, star: Ints) -> tuple[Bools, Bools]:
    """Which stars have only differences to give, and which rows are to be believed."""
    is_difference, is_true = np.zeros(len(histories), bool), np.ones(len(star), bool)
    for index, history in enumerate(histories):
        if history.lacks_reference:
            rows = slice(*star.searchsorted([index, index + 1]))
            if (believed := true_differences(measured.select(rows))) is not None:
                is_difference[index], is_true[rows] = True, believed
    return is_difference, is_true
