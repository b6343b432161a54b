"""One simulated star, with the headings and in the forms in which brokers hand it out."""

import io
import json
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from astropy.table import Table

from rochelobe.models.simulation.alerts import ztf_alerts
from rochelobe.schemas.light_curve import MJD_ZERO_JD, njy_to_mag
from tests.support.light_curves import DETACHED, as_alerts, observed

PERIOD_DAYS = 1.7345
POSITION = {"ra": 150.0, "dec": 20.0}
RUBIN_ID = 2**58 + 1


@cache
def detached_binary():
    return observed(DETACHED, PERIOD_DAYS, epochs=500)


def total_magnitudes():
    curve = detached_binary()
    columns = {"mjd": curve.mjd, "band": curve.band, "mag": njy_to_mag(curve.flux_njy)}
    return pd.DataFrame(columns | {"mag_err": 1.0857 * curve.flux_err_njy / curve.flux_njy} | POSITION)


@cache
def ztf_points():
    """Every detection and limit that the alerts tell of, once."""
    seen = as_alerts(detached_binary())
    alerts = ztf_alerts(replace(seen, ra_deg=POSITION["ra"], dec_deg=POSITION["dec"]))
    rows = [row for alert in alerts for row in (alert["candidate"], *(alert["prv_candidates"] or ()))]
    by_time = {row["jd"]: {name: value for name, value in row.items() if value is not None} for row in rows}
    return tuple(by_time[jd] for jd in sorted(by_time))


def rubin_points():
    curve = detached_binary()
    return [
        {"diaObjectId": RUBIN_ID, "midpointMjdTai": mjd, "band": band, "scienceFlux": flux, "scienceFluxErr": error}
        | {"psfFlux": flux - 4e5, "pixelFlags_saturatedCenter": False, **POSITION}
        for mjd, band, flux, error in zip(
            *(column.tolist() for column in (curve.mjd, curve.band, curve.flux_njy, curve.flux_err_njy)), strict=True
        )
    ]


def fink(points):
    frame = pd.DataFrame(points).add_prefix("i:").assign(**{"i:objectId": "ZTF18test"})
    return frame.assign(**{"d:tag": np.where(frame["i:magpsf"].isna(), "upperlim", "valid")})[::-1]


def lasair_ztf(points):
    """Its limits repeat `diffmaglim` in `magpsf`, and it has no `distnr`."""
    rows = [{"magpsf": point["diffmaglim"], "mjd": point["jd"] - MJD_ZERO_JD} | point for point in points]
    rows = [{name: value for name, value in row.items() if name != "distnr"} for row in rows]
    return {"objectId": "ZTF18test", "objectData": {"ramean": 150.0}, "candidates": rows}


def alerce_ztf(points, names=("magpsf", "sigmapsf", "magpsf_corr")):
    """It has the total magnitude in place of `magnr`, and its limits have no id."""
    parts = {"detections": [], "non_detections": []}
    for point in points:
        row = {"mjd": point["jd"] - MJD_ZERO_JD, "fid": point["fid"], "diffmaglim": point["diffmaglim"]}
        if "magpsf" in point:
            sign = 1 if point["isdiffpos"] in ("t", "1") else -1
            total = -2.5 * np.log10(10 ** (-0.4 * point["magnr"]) + sign * 10 ** (-0.4 * point["magpsf"]))
            row |= dict(zip(names, (point["magpsf"], point["sigmapsf"], total), strict=True))
            row |= {"oid": "ZTF18test", "isdiffpos": sign, "distnr": point["distnr"], **POSITION}
        parts["detections" if "magpsf" in point else "non_detections"].append(row)
    return parts


def irsa(frame, ra_deg=POSITION["ra"], first_oid=574101100000001):
    """With an oid for each band, a little apart."""
    is_r = (frame.band == "r").to_numpy()
    return pd.DataFrame(
        {"oid": first_oid + is_r * 10**11, "expid": range(len(frame)), "hjd": frame.mjd + MJD_ZERO_JD}
        | {"mjd": frame.mjd - 0.003, "mag": frame.mag, "magerr": frame.mag_err, "catflags": 0}
        | {"filtercode": "z" + frame.band, "ra": (ra_deg + is_r * 1e-4) % 360, "dec": frame.dec, "limitmag": 20.5}
    )


def saved(table, form):
    """A frame or, for JSON and zip, a document."""
    if form == "json":
        rows = (
            [{k: None if v != v else v for k, v in row.items()} for row in table.to_dict("records")]
            if isinstance(table, pd.DataFrame)
            else table
        )
        return json.dumps(rows).encode()
    file = io.StringIO() if form.startswith("ascii") else io.BytesIO()
    if form == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, rows in table.items():
                archive.writestr(f"{name}.csv", pd.DataFrame(rows).to_csv(index=False))
    elif form in ("csv", "parquet"):
        getattr(table, f"to_{form}")(file, index=False)
    else:
        Table.from_pandas(table).write(file, format=form)
    return file.getvalue().encode() if form.startswith("ascii") else file.getvalue()


def assert_same_curve(curve, expected):
    order, expected_order = np.argsort(curve.mjd), np.argsort(expected.mjd)
    assert (curve.time_system, curve.survey) == (expected.time_system, expected.survey)
    for name in ("band", "is_limit"):
        np.testing.assert_array_equal(getattr(curve, name)[order], getattr(expected, name)[expected_order])
    np.testing.assert_allclose(curve.mjd[order], expected.mjd[expected_order], rtol=0, atol=1e-7)
    for name, tolerance in (("flux_njy", 1e-5), ("flux_err_njy", 1e-3)):
        np.testing.assert_allclose(getattr(curve, name)[order], getattr(expected, name)[expected_order], tolerance)
