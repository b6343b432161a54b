import pytest

from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from tests.support.exports import PERIOD_DAYS, POSITION, rubin_points, ztf_points

host = pytest.importorskip("antares_devkit.models")
RochelobeFilter = pytest.importorskip("rochelobe.broker.hosts.antares").RochelobeFilter


def alert_of(point):
    is_ztf = "jd" in point
    prefix, survey = ("ztf_", 1 if "magpsf" in point else 2) if is_ztf else ("lsst_diaSource_", 4)
    mjd = point["jd"] - MJD_ZERO_JD if is_ztf else point["midpointMjdTai"]
    properties = {prefix + name: value for name, value in point.items()} | {"ant_survey": survey}
    return host.DevkitAlert(id=str(mjd), mjd=mjd, properties=properties)


def run(points, **stored):
    locus = host.DevKitLocus(id="ANT2024test", alerts=list(map(alert_of, points)), **POSITION, **stored)
    result = RochelobeFilter().run(locus)
    assert result.status == "Succeeded", result.traceback
    return locus


@pytest.mark.parametrize(
    "points", [ztf_points, rubin_points, lambda: [*ztf_points(), *rubin_points()[:3]]], ids=["ZTF", "Rubin", "both"]
)
def test_a_binary_is_tagged_with_what_the_filter_declares(points):
    locus = run(points())
    assert locus.tags == {"rochelobe_detached"} < {tag["name"] for tag in RochelobeFilter.OUTPUT_LOCUS_TAGS}
    assert locus.properties["rochelobe_period_days"] == pytest.approx(PERIOD_DAYS, rel=1e-4)
    declared = {entry["name"]: entry["type"] for entry in RochelobeFilter.OUTPUT_LOCUS_PROPERTIES}
    assert {name: type(value).__name__ for name, value in locus.properties.items()} == declared


def test_a_short_history_gets_a_reason_and_no_tag():
    locus = run(ztf_points()[:20])
    assert (locus.tags, locus.properties["rochelobe_label"]) == (set(), "undecided")
    assert "are needed" in locus.properties["rochelobe_reason"]


def test_doubt_withdraws_nothing():
    locus = run(ztf_points()[:20], user_properties={"rochelobe_label": "detached"})
    assert locus.properties["rochelobe_label"] == "detached"


@pytest.mark.parametrize(("share", "tags"), [(0.9, set()), (0.8, {"rochelobe_detached"})])
def test_a_locus_is_searched_again_only_when_it_has_grown(share, tags):
    searched = {"rochelobe_searched_alerts": int(share * len(ztf_points()))}
    assert run(ztf_points(), user_properties=searched).tags == tags


def test_a_wrong_model_folder_stops_the_start(tmp_path):
    with pytest.raises(RochelobeError, match="not a model folder"):
        type("Mine", (RochelobeFilter,), {"MODEL": str(tmp_path)})()
