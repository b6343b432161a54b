"""The photometric surveys, a row each: how to know their alerts, and what their stored epochs mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rochelobe.schemas.alerts import rubin, ztf
from rochelobe.schemas.alerts.alert import Alert
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.avro.projection import Record, Wanted
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import BANDS, History, Measurements, unpack_epochs
from rochelobe.schemas.light_curve import LightCurve


@dataclass(frozen=True, slots=True)
class Survey:
    telltale_field: str  # of its Avro schema
    wanted: Wanted
    read_alert: Callable[[Record], Alert]
    times_and_fluxes: Callable[[Measurements], tuple[Floats, Floats]]  # UTC at mid-exposure; total flux, or NaN


SURVEYS = {
    "ZTF": Survey("candidate", ztf.WANTED, ztf.read_alert, ztf.times_and_fluxes),
    "Rubin": Survey("diaSource", rubin.WANTED, rubin.read_alert, rubin.times_and_fluxes),
}


def light_curve(history: History) -> LightCurve:
    """Total fluxes of a merged history at mid-exposure, in barycentric time if the position is known."""
    if history.survey not in SURVEYS:
        raise RochelobeError(f"{history.object_id} is from {history.survey}, which this release cannot read: upgrade")
    measured = unpack_epochs(history.epochs)
    mjd, flux_njy = SURVEYS[history.survey].times_and_fluxes(measured)
    usable = flux_njy > 0
    position = history.position
    return LightCurve(
        object_id=history.object_id,
        mjd=barycentric_mjd(mjd[usable], position.ra_deg, position.dec_deg) if position else mjd[usable],
        band=np.array(list(BANDS))[measured.band[usable]],
        flux_njy=flux_njy[usable],
        flux_err_njy=measured.error_njy[usable],
        is_limit=measured.is_limit[usable],
        time_system="BJD_TDB" if position else "JD_UTC",
        survey=history.survey,
        ra_deg=position.ra_deg if position else None,
        dec_deg=position.dec_deg if position else None,
    )
