"""A survey's alerts as other brokers pass them on, laid out as their source code and manuals say."""

import json

import fastavro
import numpy as np

from rochelobe.schemas.avro.writing import ContainerWriter
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, MJD_ZERO_JD, mag_to_njy
from tests.support.alerts import RUBIN_ID, rubin_row
from tests.support.light_curves import LEVEL_NJY


def _record(name, **types):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": kind} for field, kind in types.items()]}


def _rows(name, **types):
    return {"type": "array", "items": _record(name, jd="double", psfFluxErr="double", band="Band", **types)}


def _babamul_writer(candidate, **tables):
    band = {"type": "enum", "name": "Band", "symbols": list("grizyu")}
    schema = _record(
        "BabamulAlert",
        candid="long",
        objectId="string",
        candidate=_record("Candidate", jd="double", ra="double", dec="double", band=band, psfFlux="float", **candidate),
        prv_candidates=_rows("AlertPhotometry", psfFlux="double"),
        **tables,
        fp_hists=_rows("ForcedPhotometry", psfFlux=["null", "double"]),
        properties=_record("Properties", star="boolean"),
    )
    return ContainerWriter(fastavro.parse_schema(schema), bytes(16))


_FLOAT = ["null", "float"]
_write_ztf = _babamul_writer(
    dict.fromkeys(("psfFluxErr", "magpsf", "sigmapsf", "magnr", "distnr", "exptime"), _FLOAT)
    | {"fid": "int", "field": ["null", "int"], "isdiffpos": "boolean"},
    prv_nondetections=_rows("NonDetectionPhotometry"),
)
_write_rubin = _babamul_writer(
    dict.fromkeys(("psfFluxErr", "scienceFlux", "templateFlux", "templateFluxErr"), _FLOAT)
    | {"midpointMjdTai": "double"}
)


def babamul_ztf(alert, per_njy=1.0):
    def row(old):
        band = " gri"[old["fid"]]
        if old.get("magpsf") is None:
            return {"jd": old["jd"], "band": band, "psfFluxErr": per_njy * mag_to_njy(old["diffmaglim"]) / 5}
        flux, is_brighter = per_njy * mag_to_njy(old["magpsf"]), old["isdiffpos"] in "t1"
        fluxes = {
            "psfFlux": flux if is_brighter else -flux,
            "psfFluxErr": flux * old["sigmapsf"] / MAG_PER_RELATIVE_FLUX,
        }
        return old | fluxes | {"band": band, "isdiffpos": is_brighter}

    rows = [row(old) for old in [*(alert["prv_candidates"] or []), alert["candidate"]]]
    tables = {
        "prv_candidates": [row for row in rows if "psfFlux" in row],
        "prv_nondetections": [row for row in rows if "psfFlux" not in row],
    }
    return _write_ztf(alert | tables | {"candidate": rows[-1], "fp_hists": [], "properties": {"star": True}})


def babamul_rubin(source, history, forced, behind_tai_s=37):
    def dated(rows):
        return [row | {"jd": row["midpointMjdTai"] + MJD_ZERO_JD - behind_tai_s / 86400} for row in rows]

    ids = {"objectId": str(source["diaObjectId"]), "candid": source["diaSourceId"], "properties": {"star": True}}
    tables = {"candidate": dated([source])[0], "prv_candidates": dated([*history, source]), "fp_hists": dated(forced)}
    return _write_rubin(ids | tables)


def lasair_rubin(source, history, forced, dec="decl"):
    source = {dec if name == "dec" else name: value for name, value in source.items()}
    ids = {"diaObjectId": source["diaObjectId"]}
    alert = {"diaObject": ids | {"raErr": np.nan}, "diaSourcesList": [source, *history], "diaForcedSourcesList": forced}
    return json.dumps(ids | {"UTC": "2026-01-29 11:40:14", "alert": alert}).encode()


def rubin_alerts(curve, object_id=RUBIN_ID):
    """For each detection: its source, and the detections and forced sources of the 100 days up to it."""
    rows = []
    for mjd, band, flux, error in zip(curve.mjd, curve.band.tolist(), curve.flux_njy, curve.flux_err_njy, strict=True):
        template = 0.9 * LEVEL_NJY[band]
        fluxes = {"scienceFlux": flux, "psfFlux": flux - template, "psfFluxErr": error, "templateFlux": template}
        rows.append(rubin_row(midpointMjdTai=float(mjd), band=band, diaObjectId=object_id, scienceFluxErr=None))
        rows[-1] |= {name: float(np.float32(value)) for name, value in fluxes.items()}
    detections = [row for row in rows if abs(row["psfFlux"]) > 5 * row["psfFluxErr"]]

    def before(rows, last):
        return [row for row in rows if 0 < last["midpointMjdTai"] - row["midpointMjdTai"] < 100]

    forced = [row | {"templateFlux": None, "templateFluxErr": None} for row in rows]
    return [(source, before(detections, source), before(forced, source)) for source in detections]
