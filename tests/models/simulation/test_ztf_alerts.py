import io
from dataclasses import replace

import fastavro
import numpy as np
import pytest

from rochelobe.models.simulation.alerts import encode_ztf_alert, ztf_alerts
from rochelobe.models.simulation.sky import simulate_sky

CURVES = [curve for _, curve in simulate_sky(5, seed=0)]


def through_avro(record):
    (decoded,) = fastavro.reader(io.BytesIO(encode_ztf_alert(record)))
    return decoded


def total_njy(row):
    sign = {"t": 1, "f": -1}[row["isdiffpos"]]
    return 10 ** (0.4 * 31.4) * (10 ** (-0.4 * row["magnr"]) + sign * 10 ** (-0.4 * row["magpsf"]))


@pytest.mark.parametrize("curve", [*CURVES, replace(CURVES[2], is_limit=np.zeros(len(CURVES[2]), bool))])
def test_alerts_give_back_the_flux_and_the_start_of_each_exposure(curve):
    rows = [through_avro(alert)["candidate"] for alert in ztf_alerts(curve)]
    seen = ~curve.is_limit
    assert [total_njy(row) for row in rows] == pytest.approx(curve.flux_njy[seen], rel=1e-4)
    assert [row["jd"] - 2400000.5 + 15 / 86400 for row in rows] == pytest.approx(curve.mjd[seen], abs=1e-8, rel=0)
    errors_njy = [row["sigmapsf"] / 1.0857 * 10 ** (0.4 * (31.4 - row["magpsf"])) for row in rows]
    assert errors_njy == pytest.approx(curve.flux_err_njy[seen], rel=1e-3)


@pytest.mark.parametrize("curve", CURVES)
def test_a_history_holds_the_30_days_before_its_alert(curve):
    for alert, mjd in zip(ztf_alerts(curve), curve.mjd[~curve.is_limit], strict=True):
        window = (curve.mjd < mjd) & (curve.mjd >= mjd - 30)
        history = alert["prv_candidates"] or []
        assert [row["magpsf"] is None for row in history] == curve.is_limit[window].tolist()
        limits_njy = [10 ** (0.4 * (31.4 - row["diffmaglim"])) for row in history if row["candid"] is None]
        assert limits_njy == pytest.approx(curve.flux_err_njy[window & curve.is_limit])


def test_stars_in_one_exposure_have_different_candids():
    alerts = ztf_alerts(CURVES[2]) + ztf_alerts(replace(CURVES[2], object_id="neighbour"))
    assert len({through_avro(alert)["candid"] for alert in alerts}) == len(alerts)


def test_fields_left_out_are_null():
    alert = through_avro({"objectId": "x", "candidate": {"jd": 2460000.5}})
    assert alert["prv_candidates"] is None
    assert {name: value for name, value in alert["candidate"].items() if value is not None} == {"jd": 2460000.5}


def test_every_field_is_one_of_ztfs_in_ztfs_order(data):
    path = min((data / "alerts/files/ztf").glob("*4.02*/*.avro"))
    with path.open("rb") as file:
        real = next(fastavro.reader(file))
    ours = through_avro(ztf_alerts(CURVES[2])[0])
    assert [name for name in real if name in ours] == list(ours)
    assert ours["candidate"].keys() <= real["candidate"].keys()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time_system": "HJD"}, "JD_UTC"),
        ({"ra_deg": None}, "position"),
        ({"band": np.full(len(CURVES[0]), "y")}, "band y"),
    ],
)
def test_a_curve_that_ztf_could_not_have_sent_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        ztf_alerts(replace(CURVES[0], **change))
