import numpy as np
import pytest

from rochelobe.broker.rubin_schemas import schema_source
from rochelobe.filters.triage import Skip, triage
from rochelobe.schemas.alerts.messages import decode
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.astro.times import DAY_S, barycentric_mjd
from rochelobe.schemas.history import merge
from tests.support.alerts import RUBIN_ID, read_one, rubin_message, rubin_row


def curve_of(*messages):
    return light_curve(merge([read_one(message).history() for message in messages]))


def test_science_flux_at_barycentric_time_under_an_exact_id():
    curve = curve_of(rubin_message())
    assert (curve.object_id, curve.survey, curve.flux_njy.tolist()) == (str(RUBIN_ID), "Rubin", [9e3])
    assert curve.mjd == pytest.approx(barycentric_mjd(np.array([61000.25 - 37 / DAY_S]), 10, -30), abs=1e-7)


def test_a_visit_counts_once_and_a_missing_flux_not_at_all():
    forced = [rubin_row(0, scienceFlux=1.0), rubin_row(-1), rubin_row(-2, scienceFlux=float("nan"))]
    assert curve_of(rubin_message(forced=forced)).flux_njy.tolist() == [9e3, 9e3]


@pytest.mark.parametrize("mark", [{"timeWithdrawnMjdTai": 61002.0}, {"pixelFlags_saturatedCenter": True}])
def test_a_withdrawn_or_flagged_visit_stays_out_whichever_alert_comes_first(mark):
    first, second = rubin_message(), rubin_message(rubin_row(1), [rubin_row(0, **mark)], forced=[rubin_row(0)])
    assert len(curve_of(first, second)) == len(curve_of(second, first)) == 1


def test_a_saturated_band_is_dropped_but_a_new_template_is_not():
    noise = np.random.default_rng(0).uniform(0.5, 1, 20)
    saturated = [rubin_row(-day - 1, band="i", scienceFlux=9e3 * noise[day]) for day in range(20)]
    rebuilt = [rubin_row(-day - 1, psfFlux=-1e3 if day < 10 else 2e3) for day in range(20)]
    assert curve_of(rubin_message(forced=saturated + rebuilt)).band.tolist() == ["r"] * 21


@pytest.mark.parametrize(
    ("change", "skip"),
    [({"diaObjectId": 0, "ssObjectId": 5}, Skip.asteroid), ({"templateFlux": 10.0}, Skip.no_reference_source)],
)
def test_triage_names_what_it_drops(change, skip):
    assert triage([read_one(rubin_message(rubin_row(**change)))]) == [skip]


@pytest.mark.parametrize("layout", ["lsst", "joined"])
def test_every_version_is_read_from_a_schema_folder(data, layout):
    schemas = schema_source(str(data / "alerts/files/schemas" / layout))
    paths = sorted(data.glob("alerts/files/rubin/*/*.bin"))
    for path in paths:
        (alert,) = decode(path.read_bytes(), None, schemas)
        assert alert.alert_id in path.name
        assert (triage([alert]) == [Skip.no_total_flux]) == path.name.startswith("v7")
    assert len(paths) > 20
