"""Babamul's alerts. The candidate has the survey's own fields, and a row of history only a difference flux."""

from dataclasses import replace

import numpy as np

from rochelobe.schemas.alerts import rubin, ztf
from rochelobe.schemas.alerts.alert import LIMIT_BOUND_SIGMAS, Alert, Layout, band_indices, checked_id
from rochelobe.schemas.astro.times import DAY_S, tai_minus_utc_s
from rochelobe.schemas.avro.projection import Record, Wanted, text_code
from rochelobe.schemas.history import EpochKind, Epochs, pack_epochs
from rochelobe.schemas.light_curve import MJD_ZERO_JD, mag_to_njy

_IDS = ("objectId", "candid")
_TABLES = ("candidate", "prv_candidates", "fp_hists", "prv_nondetections")
_ZTF_KINDS = np.array([EpochKind.DETECTED_DIFFERENCE] * 2 + [EpochKind.FORCED_DIFFERENCE, EpochKind.LIMIT])
_HISTORY_NEEDS = ("prv_candidates.jd", "prv_candidates.band", "prv_candidates.psfFlux", "prv_candidates.psfFluxErr")


@np.errstate(all="ignore")
def _read_ztf(record: Record) -> Alert:
    own = record.own_row("candidate")
    # Some versions put ZTF's fluxes on a zero point that makes them a million times too large to be nJy.
    if abs(own["psfFlux"]) > 1e3 * mag_to_njy(np.array(own["magpsf"])):
        for name in ("psfFlux", "psfFluxErr"):
            record.column(name)[:] /= 1e6
    record.column("isdiffpos")[:] = text_code("t" if own["isdiffpos"] > 0 else "f")
    return replace(ztf.read_alert(record), read_epochs=_ztf_epochs)


@np.errstate(all="ignore")
def _ztf_epochs(record: Record) -> Epochs:
    rows, kind, is_own = record.columns, _ZTF_KINDS[record.table.astype(int)], record.table == 0
    is_limit = kind == EpochKind.LIMIT
    epochs = pack_epochs(
        keep=~is_limit | (rows["psfFluxErr"] > 0),
        mjd=rows["jd"] - MJD_ZERO_JD,
        band=band_indices(rows["band"]),
        kind=kind,
        flux_njy=rows["psfFlux"],
        error_njy=rows["psfFluxErr"] * np.where(is_limit, LIMIT_BOUND_SIGMAS, 1),
        reference_njy=np.full(len(kind), np.nan),
    )
    epochs[is_own] = ztf.read_epochs({name: column[is_own] for name, column in rows.items()})
    return epochs


def _read_rubin(record: Record) -> Alert:
    own = record.own_row("candidate")
    # Babamul's `jd` is UTC, and was once TAI. The candidate has both clocks.
    mjd = record.column("jd") - MJD_ZERO_JD
    if not abs(own["jd"] - MJD_ZERO_JD - own["midpointMjdTai"]) < 1 / DAY_S:
        mjd += tai_minus_utc_s(mjd) / DAY_S
    np.copyto(record.column("midpointMjdTai"), mjd, where=record.table > 0)
    object_id, alert_id = (checked_id(record.values.get(name), name) for name in _IDS)
    return rubin.describe(record, object_id=object_id, alert_id=alert_id, is_asteroid=False, has_total_flux=True)


ZTF_LAYOUT = Layout(
    "Babamul's ZTF alert",
    (*ztf.NEEDS, "candidate.psfFlux", *_HISTORY_NEEDS),
    Wanted(_IDS, _TABLES, (*ztf.WANTED.columns, "band", "psfFlux", "psfFluxErr"), texts=("band", "procstatus")),
    _read_ztf,
)
RUBIN_LAYOUT = Layout(
    "Babamul's Rubin alert",
    (*_IDS, *(f"candidate.{name}" for name in (*rubin.MEASUREMENT_NEEDS, "psfFlux", "templateFlux")), *_HISTORY_NEEDS),
    Wanted(_IDS, _TABLES[:3], (*rubin.WANTED.columns, "jd"), rubin.WANTED.texts),
    _read_rubin,
)
