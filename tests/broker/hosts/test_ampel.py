import json
import logging

import pytest

from rochelobe.schemas.errors import RochelobeError
from tests.support.exports import PERIOD_DAYS, POSITION, RUBIN_ID, rubin_points, ztf_points

pytest.importorskip("ampel.abstract")
T2Rochelobe = pytest.importorskip("rochelobe.broker.hosts.T2Rochelobe").T2Rochelobe


class Logger(logging.Logger):
    verbose = 0


def process(points, **config):
    unit = T2Rochelobe(logger=Logger("test"), **config)
    unit.post_init()
    datapoints = ({"id": n, "channel": [], "meta": [], "body": point} for n, point in enumerate(points))
    return unit.process({"stock": RUBIN_ID, "link": 1, "dps": []}, datapoints)


@pytest.mark.parametrize(("points", "survey"), [(ztf_points, "ZTF"), (rubin_points, "Rubin")])
def test_a_binary_is_tagged(points, survey):
    result = process([*points(), {"diaObjectId": RUBIN_ID, **POSITION}])
    assert (result.tag, result.body["survey"], result.body["object_id"]) == (
        "ROCHELOBE_DETACHED",
        survey,
        str(RUBIN_ID),
    )
    assert result.body["period_days"] == pytest.approx(PERIOD_DAYS, rel=1e-4)
    assert json.loads(json.dumps(result.body, allow_nan=False)) == result.body


@pytest.mark.parametrize(("length", "reason"), [(20, "are needed"), (0, "no ZTF or Rubin photometry")])
def test_a_short_history_gets_a_reason_and_no_tag(length, reason):
    result = process(ztf_points()[:length])
    assert (result.tag, result.body["label"]) == (None, "undecided")
    assert reason in result.body["reason"]


def test_ampels_default_fields_are_told_what_they_lack():
    kept = ("band", "dec", "midpointMjdTai", "psfFlux", "psfFluxErr", "ra")
    result = process([{name: point.get(name) for name in kept} for point in rubin_points()])
    assert (result.tag, result.body["label"]) == (None, "undecided")
    assert "LSSTDataPointShaper" in result.body["reason"]


def test_a_wrong_model_folder_stops_the_start(tmp_path):
    with pytest.raises(RochelobeError, match="not a model folder"):
        process([], model=str(tmp_path))
