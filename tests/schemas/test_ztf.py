import fastavro
import numpy as np
import pandas as pd
import pytest

from rochelobe.filters.triage import Skip, triage
from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.astro.times import DAY_S, barycentric_mjd
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.history import EpochKind, merge
from rochelobe.schemas.light_curve import MJD_ZERO_JD, mag_to_njy, njy_to_mag
from rochelobe.schemas.tables.reading import read_table
from tests.support.alerts import JD, read_one, ztf_limit, ztf_message, ztf_row


def curve_of(candidate=None, history=None):
    return light_curve(merge([read_one(ztf_message(candidate, history)).history()]))


@pytest.mark.parametrize(("isdiffpos", "mag"), [("t", 15.8403), ("1", 15.8403), ("f", 16.1873), ("0", 16.1873)])
def test_the_difference_is_added_to_the_reference_or_taken_from_it(isdiffpos, mag):
    curve = curve_of(ztf_row(isdiffpos=isdiffpos))
    assert njy_to_mag(curve.flux_njy) == pytest.approx([mag], abs=1e-4)
    assert curve.flux_err_njy == pytest.approx([mag_to_njy(18.0) * 0.05 / 1.0857], rel=1e-3)


@pytest.mark.parametrize(("exptime", "half_s"), [(None, 15), (30, 15), (240, 120)])
def test_time_is_barycentric_and_at_mid_exposure(exptime, half_s):
    expected = barycentric_mjd(np.array([JD - MJD_ZERO_JD + half_s / DAY_S]), 150, 20)
    curve = curve_of(ztf_row(exptime=exptime))
    assert (curve.time_system, curve.mjd) == ("BJD_TDB", pytest.approx(expected, abs=1e-7))


@pytest.mark.parametrize(
    "spoilt",
    [
        {"distnr": -999.0},
        {"distnr": 5.0},
        {"magnr": -999.0},
        {"isdiffpos": None},
        {"isdiffpos": "f", "magpsf": 15.0},
        {"magpsf": -999.0},
        {"magpsf": float("inf")},
        {"ssdistnr": 2.0},
        {"fid": 9},
        {"jd": float("nan")},
        {"jd": 2472000.0},
        {"jd": 2500000.0},
        {"magpsf": None, "diffmaglim": 0.0},
        {"magpsf": None, "diffmaglim": -999.0},
    ],
)
def test_a_history_row_without_a_total_flux_is_left_out_alone(spoilt):
    assert len(curve_of(history=[ztf_row(-2), ztf_row(-1) | spoilt])) == 2


def test_a_limit_borrows_the_reference_of_its_band_and_field():
    detections = [ztf_row(-20, field=501, magnr=16.3), ztf_row(-19, fid=2, magnr=15.0)]
    limits = [ztf_limit(-4, field=501), ztf_limit(-3), ztf_limit(-2, fid=2, field=None), ztf_limit(-1, fid=3)]
    curve = curve_of(history=detections + limits)
    assert njy_to_mag(curve.flux_njy[curve.is_limit]) == pytest.approx([16.3, 16.0, 15.0])
    assert njy_to_mag(curve.flux_err_njy[curve.is_limit]) == pytest.approx([20.5] * 3)


def test_each_field_and_reference_image_is_a_zero_point_group():
    rows = [ztf_row(-9), ztf_limit(-8), ztf_row(-7, magnr=16.001), ztf_row(-6, magnr=None), ztf_row(-4, field=501)]
    curve = curve_of(ztf_row(magnr=16.2), [*rows, ztf_limit(-3, field=501), ztf_row(-2, fid=2), ztf_limit(-1)])
    assert curve.zero_point_group.tolist() == [1, 1, 1, 1, 3, 3, 2, 0, 0]
    assert curve.flux_njy[3] == pytest.approx(curve.flux_njy[2], rel=1e-4)


def test_an_impossibly_small_error_does_not_make_a_wrong_flux_stand():
    assert curve_of(history=[ztf_row(magpsf=5.0, sigmapsf=1e-9)], candidate=ztf_row()).flux_njy == curve_of().flux_njy


def test_a_detection_beats_a_limit_on_the_same_exposure():
    assert curve_of(history=[ztf_limit(0)]).is_limit.tolist() == [False]


@pytest.mark.parametrize(
    ("change", "skip"),
    [
        ({"ssdistnr": 0.0}, Skip.asteroid),
        ({"distnr": 3.0, "isdiffpos": "f"}, Skip.no_reference_source),
        ({"distnr": -999.0, "isdiffpos": "f"}, Skip.no_reference_source),
        ({"magpsf": float("nan"), "diffmaglim": None}, Skip.no_usable_epochs),
    ],
)
def test_triage_names_what_it_drops(change, skip):
    assert triage([read_one(ztf_message(ztf_row(**change)))]) == [skip]


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (ztf_message(ztf_row(jd=2472000.0)), "in the future"),
        (ztf_message(ztf_row(dec=float("nan"))), "not on the sky"),
        (ztf_message(object_id=""), "objectId must be"),
        (ztf_message(object_id="x" * 5000), "objectId must be"),
        (ztf_message(object_id="ZTF\x1b[2J\n"), "objectId must be"),
    ],
    ids=["future", "position", "empty", "long", "escape"],
)
def test_an_impossible_alert_is_refused(message, complaint):
    with pytest.raises(UnreadableError, match=complaint):
        read_one(message)


def test_total_magnitudes_match_alerce(data):
    stars = pd.read_parquet(data / "alerts/history_objects.parquet").query("corrected_check == 'agrees'")
    rows = pd.read_parquet(data / "alerts/histories.parquet").query("kind == 'detection'")
    rows = rows[rows.object_id.isin(stars.object_id) & rows.magpsf_corr.between(0, 50) & rows.magnr.notna()]
    rows = rows[rows.distnr.isna() | (rows.distnr < 1.4)]
    # An object for each row, so that two detections on one exposure are both checked.
    curves = read_table("rows", rows.assign(object_id=rows.index.astype(str)).to_parquet())
    mags = np.array([njy_to_mag(curve.flux_njy).item() for curve in curves])
    assert len(mags) > 2500
    assert np.abs(mags - rows.magpsf_corr.to_numpy(float)).max() < 0.002


@pytest.mark.parametrize("version", ["3.5", "4.01", "4.02"])
def test_real_forced_photometry(data, version):
    checked = 0
    for path in (data / "alerts/files/ztf" / version).iterdir():
        with path.open("rb") as file:
            record = next(fastavro.reader(file))
        rows = record["prv_candidates" if version == "3.5" else "fp_hists"] or []
        expected = [
            mag_to_njy(row["magnr"]) + row["forcediffimflux"] * mag_to_njy(row["magzpsci"])
            for row in rows
            if row["procstatus"] == "0" and 0 <= row["distnr"] <= 1.4
        ]
        epochs = read_one(path.read_bytes()).history().epochs
        forced = epochs[epochs["band_and_kind"] % 16 == EpochKind.FORCED]
        assert forced["flux_njy"] == pytest.approx([flux for flux in expected if flux > 0], rel=1e-6)
        checked += len(rows)
    assert checked
