import json

import numpy as np
import pytest

from rochelobe.broker.rubin_schemas import schema_source
from rochelobe.filters.triage import Skip, triage
from rochelobe.schemas.alerts.messages import decode
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.astro.times import DAY_S, barycentric_mjd
from rochelobe.schemas.avro.container import split_blocks
from rochelobe.schemas.history import BANDS, EPOCH, FIRST_MJD, History, merge
from rochelobe.schemas.light_curve import njy_to_mag
from tests.support.alerts import RUBIN_ID, read_one, rubin_message, rubin_row


def curve_of(*messages):
    return light_curve(merge([read_one(message).history() for message in messages]))


def test_total_flux_at_barycentric_time_under_an_exact_id():
    curve = curve_of(rubin_message())
    assert (curve.object_id, curve.survey, curve.flux_njy.tolist()) == (str(RUBIN_ID), "Rubin", [9e3])
    assert curve.mjd == pytest.approx(barycentric_mjd(np.array([61000.25 - 37 / DAY_S]), 10, -30), abs=1e-7)


def test_a_visit_counts_once_and_a_missing_flux_not_at_all():
    forced = [rubin_row(0, psfFlux=1.0), rubin_row(-1), rubin_row(-2, psfFlux=None, scienceFlux=float("nan"))]
    assert curve_of(rubin_message(forced=forced)).flux_njy == pytest.approx([9e3, 9e3], rel=1e-3)


@pytest.mark.parametrize("mark", [{"timeWithdrawnMjdTai": 61002.0}, {"pixelFlags_saturatedCenter": True}])
def test_a_withdrawn_or_flagged_visit_stays_out_whichever_alert_comes_first(mark):
    first, second = rubin_message(), rubin_message(rubin_row(1), [rubin_row(0, **mark)], forced=[rubin_row(0)])
    assert len(curve_of(first, second)) == len(curve_of(second, first)) == 1


def test_a_difference_whose_fit_failed_stays_out():
    assert len(curve_of(json.dumps({"diaSource": rubin_row(psfFlux_flag=True)}).encode())) == 0


def test_a_history_of_format_1_joins_new_alerts_on_one_level():
    """It held `scienceFlux`, with the template that this implies."""
    wander = np.random.default_rng(0).uniform(0.9, 1.1, 30)
    rows = [rubin_row(-day, scienceFlux=1e4 * wander[day] - 1e3, psfFluxErr=50.0) for day in range(30)]
    old = np.zeros(20, EPOCH)
    old["time_s"] = [(row["midpointMjdTai"] - FIRST_MJD) * DAY_S for row in rows[:9:-1]]
    old["band_and_kind"], old["error_mmag"] = 16 * BANDS.index("r") + 2, 27153
    old["flux_njy"] = 1e4 * wander[:9:-1] - 1e3
    old["reference_mmag"] = np.rint(1000 * njy_to_mag(1e4 * wander[:9:-1]))
    stored = History.from_bytes("Rubin", str(RUBIN_ID), b"\1" + bytes(24) + old.tobytes())
    curve = light_curve(merge([stored, read_one(rubin_message(rows[0], rows[1:20])).history()]))
    assert len(curve) == 30
    assert curve.flux_njy == pytest.approx([np.median(curve.flux_njy)] * 30, rel=2e-3)


def test_a_saturated_band_is_dropped_but_a_new_template_is_not():
    noise = np.random.default_rng(0).uniform(0.5, 1, 20)
    saturated = [rubin_row(-day - 1, band="i", scienceFlux=9e3 * noise[day]) for day in range(20)]
    rebuilt = [rubin_row(-day - 1, psfFlux=-1e3 if day < 10 else 2e3) for day in range(20)]
    curve = curve_of(rubin_message(forced=saturated + rebuilt))
    assert curve.band.tolist() == ["r"] * 21
    assert curve.flux_njy == pytest.approx([9e3] * 21, rel=1e-3)
    assert curve.zero_point_group.tolist() == [0] * 10 + [1] * 11


def test_a_wandering_centroid_neither_scatters_the_flux_nor_passes_for_saturation():
    templates = 1e4 * np.random.default_rng(0).uniform(0.85, 1.15, 40)
    rows = [rubin_row(-day, templateFlux=t, scienceFlux=t - 1e3) for day, t in enumerate(templates, 1)]
    curve = curve_of(rubin_message(history=rows))
    assert (len(curve), np.ptp(curve.flux_njy)) == (41, 0)


@pytest.mark.parametrize(("detected_njy", "kept"), [(9e3, 60), (2.2e3, 61)])
def test_a_lone_deep_forced_dip_is_dropped_unless_a_detection_is_as_deep(detected_njy, kept):
    fluxes = {-day: 2e3 if day == 30 else 1e4 for day in range(1, 61)}
    forced = [rubin_row(day, scienceFlux=flux, psfFlux=flux - 1e4) for day, flux in fluxes.items()]
    source = rubin_row(scienceFlux=detected_njy, psfFlux=detected_njy - 1e4)
    assert len(curve_of(rubin_message(source, forced=forced))) == kept


def test_the_id_that_survives_a_merger_is_taken():
    alert = {"diaSource": rubin_row(diaObjectId=5), "diaObject": {"diaObjectId": RUBIN_ID}}
    assert read_one(json.dumps(alert).encode()).object_id == str(RUBIN_ID)


def test_real_faint_bands_are_kept_and_steady_and_saturated_ones_are_dropped(data):
    file = (data / "alerts/streams/rubin/real_2026-03-10_v10.0.avro").read_bytes()
    alerts = [alert for part in split_blocks(file) for alert in decode(part, None, None)]
    curves = {alert.object_id: light_curve(merge([alert.history()])) for alert in alerts}
    assert set(curves["314011741898932229"].band) == {"u", "g", "y"}
    for name in ("313875415087710240", "313853533295214686", "313853517735395444"):
        curve = curves[name]
        assert set(curve.band) == set("ugrizy")
        for band in "riz":
            flux = curve.flux_njy[curve.band == band]
            assert flux.min() > 0.6 * np.median(flux)
            assert np.median(np.abs(np.diff(flux))) < 0.015 * np.median(flux)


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
