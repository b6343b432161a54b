"""Alerts for tests, made from nothing or from rows of real histories."""

import io
import json

import fastavro
import pandas as pd

from rochelobe.models import classify_spectra
from rochelobe.models.simulation.alerts import encode_ztf_alert, ztf_alerts
from rochelobe.models.simulation.sky import simulate_sky
from rochelobe.models.simulation.spectra import simulate_spectra
from rochelobe.schemas.alerts.messages import decode
from rochelobe.schemas.errors import UnreadableError

JD = 2459000.75


def ztf_row(day=0.0, **changes):
    row = {"jd": JD + day, "fid": 1, "field": 500, "diffmaglim": 20.5, "ra": 150.0, "dec": 20.0, "ssdistnr": -999.0}
    detection = {"candid": 1, "isdiffpos": "t", "magpsf": 18.0, "sigmapsf": 0.05, "magnr": 16.0, "distnr": 0.2}
    return row | detection | changes


def ztf_limit(day, **changes):
    return {"jd": JD + day, "fid": 1, "field": 500, "diffmaglim": 20.5} | changes


def ztf_message(candidate=None, history=None, object_id="ZTF00test"):
    record = {"objectId": object_id, "candid": 2**62 + 1, "candidate": candidate or ztf_row()}
    return encode_ztf_alert(record | {"prv_candidates": history})


def _nullable(**types):
    return [{"name": name, "type": ["null", kind], "default": None} for name, kind in types.items()]


_FORCED = _nullable(
    midpointMjdTai="double", band="string", psfFlux="float", scienceFlux="float", scienceFluxErr="float",
    psfFluxErr="float", timeWithdrawnMjdTai="double",
)  # fmt: skip
_SOURCE = _FORCED + _nullable(
    diaSourceId="long", diaObjectId="long", ssObjectId="long", ra="double", dec="double", templateFlux="float",
    templateFluxErr="float", pixelFlags_saturatedCenter="boolean",
)  # fmt: skip
RUBIN_SCHEMA = {
    "type": "record",
    "name": "alert",
    "namespace": "lsst.v11_0",
    "fields": [
        {"name": "diaSource", "type": {"type": "record", "name": "diaSource", "fields": _SOURCE}},
        *_nullable(
            prvDiaSources={"type": "array", "items": "diaSource"},
            prvDiaForcedSources={"type": "array", "items": {"type": "record", "name": "forced", "fields": _FORCED}},
        ),
    ],
}
RUBIN_ID = 2**58 + 1


def rubin_row(day=0.0, **changes):
    fluxes = {"psfFlux": -1e3, "scienceFlux": 9e3, "scienceFluxErr": 50.0, "templateFlux": 1e4, "templateFluxErr": 20.0}
    ids = {"diaSourceId": 7, "diaObjectId": RUBIN_ID, "ssObjectId": 0}
    return {"midpointMjdTai": 61000.25 + day, "band": "r", "ra": 10.0, "dec": -30.0} | ids | fluxes | changes


def rubin_message(source=None, history=None, forced=None, schema_id=1100):
    record = {"diaSource": source or rubin_row(), "prvDiaSources": history, "prvDiaForcedSources": forced}
    return b"\0" + schema_id.to_bytes(4) + schemaless(RUBIN_SCHEMA, record)


def schemaless(schema, record):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, record)
    return stream.getvalue()


def known_schemas(schema_id):
    if schema_id != 1100:
        raise UnreadableError(f"no schema {schema_id}")
    return json.dumps(RUBIN_SCHEMA).encode()


def read_one(value, key=None):
    (item,) = decode(value, key, known_schemas)
    return item


def simulated_alerts(n_stars, seed):
    """The stars by id, and all their alerts in order of time."""
    sky = simulate_sky(n_stars, seed)
    alerts = [alert for _, curve in sky for alert in ztf_alerts(curve)]
    return {curve.object_id: star for star, curve in sky}, sorted(alerts, key=lambda alert: alert["candidate"]["jd"])


def simulated_spectrum(kind):
    """A clear CV, or something that is not one."""
    spectra = [spectrum for found, spectrum in simulate_spectra(30, seed=0) if (found == "cv") == (kind == "cv")]
    wanted = "cv_candidate" if kind == "cv" else "not_cv"
    return next(s for s, verdict in zip(spectra, classify_spectra(spectra), strict=True) if verdict.label == wanted)


def real_alerts(data, object_id):
    """A real history as the alerts that told it: one for each detection, with the 30 days before it."""
    star = pd.read_parquet(data / "alerts/history_objects.parquet").set_index("object_id").loc[object_id]
    table = pd.read_parquet(data / "alerts/histories.parquet", filters=[("object_id", "==", object_id)])
    table = table[table.kind != "forced_service"].assign(magnr=lambda t: t.magnr.fillna(t.magnr_implied))
    columns = ["jd", "fid", "isdiffpos", "magpsf", "sigmapsf", "magnr", "distnr", "diffmaglim", "field"]
    rows = [row | {"ra": star.ra, "dec": star.dec} for row in table.sort_values("jd")[columns].to_dict("records")]
    return [
        {
            "objectId": object_id,
            "candid": number,
            "candidate": row,
            "prv_candidates": [old for old in rows if row["jd"] - 30 <= old["jd"] < row["jd"]],
        }
        for number, row in enumerate(rows)
        if row["magpsf"] is not None
    ]
