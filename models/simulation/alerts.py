"""Light curves written as ZTF alerts."""

import zlib
from typing import Any

import fastavro
import numpy as np

from rochelobe.models.simulation.observing import DETECTION_SIGMAS
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.avro.writing import ContainerWriter
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, MJD_ZERO_JD, LightCurve, njy_to_mag

Record = dict[str, Any]

SCHEMA_VERSION = "3.3"
PUBLISHER = "Rochelobe simulation"
FILTER_IDS = {"g": 1, "r": 2, "i": 3}
EXPOSURE_S = 30.0
HISTORY_DAYS = 30
FIELD = 1
REFERENCE_DISTANCE_PIXELS = 0.2
NO_MATCH = -999.0
STARS_PER_EXPOSURE = 10**8  # leaves a candid within 63 bits
FALLBACK_REFERENCE_SHARE = 0.8

_ROW_TYPES = {
    "jd": "double",
    "fid": "int",
    "pid": "long",
    "diffmaglim": "float",
    "candid": "long",
    "isdiffpos": "string",
    "field": "int",
    "ra": "double",
    "dec": "double",
    "magpsf": "float",
    "sigmapsf": "float",
    "distnr": "float",
    "magnr": "float",
    "ssdistnr": "float",
}


def _record_schema(name: str, types: dict[str, Any]) -> Record:
    fields = [{"name": field, "type": ["null", kind], "default": None} for field, kind in types.items()]
    return {"type": "record", "name": name, "fields": fields}


_SCHEMA = fastavro.parse_schema(
    _record_schema(
        "ztf.alert",
        {
            "schemavsn": "string",
            "publisher": "string",
            "objectId": "string",
            "candid": "long",
            "candidate": _record_schema("ztf.alert.candidate", _ROW_TYPES | {"exptime": "float"}),
            "prv_candidates": {"type": "array", "items": _record_schema("ztf.alert.prv_candidate", _ROW_TYPES)},
        },
    )
)
_BRANCHES = {"candidate": "ztf.alert.candidate", "prv_candidates": "array"}
_write = ContainerWriter(_SCHEMA, marker=b"rochelobe-sim-01")


def encode_ztf_alert(record: Record) -> bytes:
    """An Avro container that holds one alert, as ZTF sends it. Fields left out are null."""
    # Naming a union's branch saves fastavro a trial pass over everything in it.
    branches = {name: (branch, record[name]) for name, branch in _BRANCHES.items() if record.get(name) is not None}
    return _write(record | branches)


def ztf_alerts(curve: LightCurve) -> list[Record]:
    """An alert for each detection, in order of time, with the detections and limits of the 30 days before it."""
    if curve.time_system != "JD_UTC" or curve.ra_deg is None or curve.dec_deg is None:
        raise ValueError(f"alerts need a position and times in JD_UTC, which {curve.object_id} lacks")
    if unknown := set(curve.band.tolist()) - FILTER_IDS.keys():
        raise ValueError(f"ZTF has no band {', '.join(sorted(unknown))}")
    rows = sorted(_rows(curve), key=lambda row: row["jd"])
    jd = np.array([row["jd"] for row in rows])
    starts = np.searchsorted(jd, jd - HISTORY_DAYS)
    return [
        {
            "schemavsn": SCHEMA_VERSION,
            "publisher": PUBLISHER,
            "objectId": curve.object_id,
            "candid": row["candid"],
            "candidate": row | {"exptime": EXPOSURE_S},
            "prv_candidates": [dict(earlier) for earlier in rows[starts[index] : index]] or None,
        }
        for index, row in enumerate(rows)
        if row["candid"] is not None
    ]


def _rows(curve: LightCurve) -> list[Record]:
    reference_njy = _reference_njy(curve)
    difference_njy = curve.flux_njy - reference_njy
    with np.errstate(divide="ignore", invalid="ignore"):  # limits have no difference
        magpsf = njy_to_mag(np.abs(difference_njy))
        sigmapsf = MAG_PER_RELATIVE_FLUX * curve.flux_err_njy / np.abs(difference_njy)
        diffmaglim = njy_to_mag(curve.flux_err_njy * np.where(curve.is_limit, 1, DETECTION_SIGMAS))
        magnr = njy_to_mag(reference_njy)
    star_number = zlib.crc32(curve.object_id.encode()) % STARS_PER_EXPOSURE
    rows = []
    for epoch in np.flatnonzero(np.isfinite(curve.mjd) & np.isfinite(magnr + difference_njy)):
        fid = FILTER_IDS[curve.band[epoch]]
        pid = 10 * round(curve.mjd[epoch] * DAY_S) + fid
        row: Record = dict.fromkeys(_ROW_TYPES) | {
            "jd": float(curve.mjd[epoch]) - EXPOSURE_S / 2 / DAY_S + MJD_ZERO_JD,
            "fid": fid,
            "pid": pid,
            "field": FIELD,
            "diffmaglim": float(diffmaglim[epoch]) if np.isfinite(diffmaglim[epoch]) else None,
        }
        if not curve.is_limit[epoch] and difference_njy[epoch]:
            row |= {
                "candid": pid * STARS_PER_EXPOSURE + star_number,
                "isdiffpos": "t" if difference_njy[epoch] > 0 else "f",
                "ra": curve.ra_deg,
                "dec": curve.dec_deg,
                "magpsf": float(magpsf[epoch]),
                "sigmapsf": float(sigmapsf[epoch]) if np.isfinite(sigmapsf[epoch]) else None,
                "distnr": REFERENCE_DISTANCE_PIXELS,
                "magnr": float(magnr[epoch]),
                "ssdistnr": NO_MATCH,
            }
        rows.append(row)
    return rows


def _reference_njy(curve: LightCurve) -> Floats:
    """Each band's limits name its reference. Without limits any reference gives the same total flux."""
    reference_njy = np.full(len(curve), np.nan)
    for band in FILTER_IDS:
        rows = curve.band == band
        positive = rows & (curve.flux_njy > 0)
        if (limits := positive & curve.is_limit).any():
            reference_njy[rows] = np.median(curve.flux_njy[limits])
        elif positive.any():
            reference_njy[rows] = FALLBACK_REFERENCE_SHARE * curve.flux_njy[positive].min()
    return reference_njy
