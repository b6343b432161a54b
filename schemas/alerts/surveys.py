"""The photometric surveys, a row each: the layouts in which their alerts arrive, and what their stored epochs mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rochelobe.schemas.alerts import babamul, lasair, rubin, rubin_totals, ztf
from rochelobe.schemas.alerts.alert import LIMIT_BOUND_SIGMAS, Layout, Totals
from rochelobe.schemas.alerts.differences import differences
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import BANDS, History, Measurements, unpack_epochs
from rochelobe.schemas.light_curve import LightCurve


@dataclass(frozen=True, slots=True)
class Survey:
    layouts: tuple[Layout, ...]  # the first whose fields are all there is taken
    totals: Callable[[Measurements], Totals]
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
    if history.survey not in SURVEYS:
        raise RochelobeError(f"{history.object_id} is from {history.survey}, which this release cannot read: upgrade")
    alone = differences(history)
    measured = alone or unpack_epochs(history.epochs)
    mjd, flux_njy, group = SURVEYS[history.survey].totals(measured)
    error_njy, is_limit, usable = measured.error_njy, measured.is_limit, flux_njy > 0
    if is_difference := alone is not None:
        is_limit = ~measured.is_detection & ~(measured.difference_njy > LIMIT_BOUND_SIGMAS * error_njy)
        error_njy = np.where(is_limit & ~measured.is_limit, LIMIT_BOUND_SIGMAS * error_njy, error_njy)
        flux_njy = np.where(is_limit, 0, measured.difference_njy)
        usable = (flux_njy > 0) | (is_limit & (error_njy > 0) & np.isfinite(measured.difference_njy))
    position = history.position
    return LightCurve(
        object_id=history.object_id,
        mjd=barycentric_mjd(mjd[usable], position.ra_deg, position.dec_deg) if position else mjd[usable],
        band=np.array(list(BANDS))[measured.band[usable]],
        flux_njy=flux_njy[usable],
        flux_err_njy=error_njy[usable],
        is_limit=is_limit[usable],
        time_system="BJD_TDB" if position else "JD_UTC",
        survey=history.survey,
        ra_deg=position.ra_deg if position else None,
        dec_deg=position.dec_deg if position else None,
        zero_point_group=None if is_difference else np.unique(group[usable], return_inverse=True)[1],
        is_difference=is_difference,
    )
