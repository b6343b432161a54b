"""Each export must give the light curve that the alerts themselves, or the clean table, give."""

import io
import zipfile
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.schemas.alerts.surveys import light_curve
from rochelobe.schemas.archives import Member
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.files import read_file
from rochelobe.schemas.history import merge
from rochelobe.schemas.light_curve import njy_to_mag
from tests.support import exports
from tests.support.alerts import read_one, rubin_message, ztf_message
from tests.support.exports import RUBIN_ID, assert_same_curve, saved

pytestmark = pytest.mark.filterwarnings("ignore:.*Implicitly generating an ID")


def read(table, form):
    return list(read_file(Member("download", saved(table, form))))


def curve_of(message):
    return light_curve(merge([read_one(message).history()]))


@pytest.fixture(scope="module")
def ztf():
    points = exports.ztf_points()
    return points, curve_of(ztf_message(points[-1], list(points[:-1])))


ZTF_EXPORTS = {
    **{f"Fink {form}": (exports.fink, form) for form in ("csv", "json", "parquet", "votable")},
    "Lasair": (exports.lasair_ztf, "json"),
    "Lasair, a list of objects": (lambda points: [exports.lasair_ztf(points)], "json"),
    "ALeRCE": (exports.alerce_ztf, "json"),
    "ALeRCE zip": (exports.alerce_ztf, "zip"),
    "ALeRCE, newer names": (lambda points: exports.alerce_ztf(points, ("mag", "e_mag", "mag_corr")), "json"),
}


@pytest.mark.parametrize("source", ZTF_EXPORTS)
def test_a_ztf_export_gives_the_curve_of_the_alerts(ztf, source):
    (points, expected), (export, form) = ztf, ZTF_EXPORTS[source]
    (curve,) = read(export(points), form)
    assert curve.object_id == "ZTF18test"
    assert 0 < curve.is_limit.sum() < len(curve)
    assert_same_curve(curve, expected)


def test_alerces_forced_photometry_is_a_difference_though_it_is_named_mag():
    row = {"oid": "a", "fid": 1, "mag": 18.0, "e_mag": 0.1, "mag_corr": 16.1873, "isdiffpos": -1, "diffmaglim": 20}
    rows = [row | {"mjd": 59000 + n, "procstatus": status} for n, status in enumerate(["0", "61", "56,57"])]
    (curve,) = read(pd.DataFrame([*rows, row | {"mjd": 59005, "procstatus": "0", "mag_corr": 0}]), "csv")
    assert njy_to_mag(curve.flux_njy) == pytest.approx([16.1873] * 2, abs=1e-4)


def test_lasairs_forced_rows_take_the_reference_of_its_detections():
    seen = {"jd": 2459000.5, "fid": 1, "magpsf": 18.0, "sigmapsf": 0.1, "isdiffpos": "f", "magnr": 16.0}
    forced = {"objectid": "ZTF18test", "jd": 2459001.5, "fid": 1, "forcediffimflux": -1000.0, "magzpsci": 25.5}
    (curve,) = read({"objectId": "ZTF18test", "candidates": [seen], "forcedphot": [forced]}, "json")
    assert njy_to_mag(curve.flux_njy) == pytest.approx([16.1873] * 2, abs=1e-3)


def test_alerces_totals_match_real_references(data):
    stars = pd.read_parquet(data / "alerts/history_objects.parquet").query("corrected_check == 'agrees'")
    rows = pd.read_parquet(data / "alerts/histories.parquet").query("kind == 'detection' and magnr > 0")
    rows = rows[rows.object_id.isin(stars.object_id[:10]) & rows.magpsf_corr.between(0, 50)]
    for curve, expected in zip(read(rows.drop(columns="magnr"), "parquet"), read(rows, "parquet"), strict=True):
        assert njy_to_mag(curve.flux_njy) == pytest.approx(njy_to_mag(expected.flux_njy), abs=0.002)


def alerce_rubin(points):
    frame = pd.DataFrame(points).rename(columns={"diaObjectId": "oid", "midpointMjdTai": "mjd"})
    return frame.assign(band=frame.band.map({"g": 1, "r": 2}), diaObjectId=-1, magpsf=None)


def lasair_rubin(points):
    rows = [{"decl" if k == "dec" else k: v for k, v in point.items() if k != "diaObjectId"} for point in points]
    forced = [row | {"diaForcedSourceId": 5, "scienceFlux": 1.0, "scienceFluxErr": 1.0} for row in rows]
    return {"diaObjectId": RUBIN_ID, "diaSourcesList": rows, "diaForcedSourcesList": forced}


@pytest.mark.parametrize(
    ("export", "form"),
    [
        *((lambda points: pd.DataFrame(points).add_prefix("r:"), form) for form in ("csv", "json", "votable")),
        (lasair_rubin, "json"),
        (alerce_rubin, "csv"),
    ],
)
def test_a_rubin_export_gives_the_curve_of_the_alert(export, form):
    points = exports.rubin_points()[:60]
    points[3]["pixelFlags_saturatedCenter"] = True
    (curve,) = read(export(points), form)
    assert (curve.object_id, len(curve)) == (str(RUBIN_ID), 59)
    assert_same_curve(curve, curve_of(rubin_message(points[-1] | {"diaSourceId": 1}, points[:-1])))


@pytest.mark.parametrize("form", ["csv", "ascii.tab", "ascii.ipac", "ascii.ecsv", "votable"])
def test_the_archives_oids_are_joined_by_position_and_flagged_rows_dropped(form):
    clean = exports.total_magnitudes()[:40]
    star, neighbour = exports.irsa(clean, 359.99995), exports.irsa(clean, 0.001, first_oid=574101100000002)
    cloudy = star[:5].assign(hjd=star.hjd[:5] + 0.1, mag=19.0, catflags=32768)
    curve, other = read(pd.concat([star, cloudy, neighbour]), form)
    assert (curve.object_id, other.object_id, len(other)) == ("574101100000001", "574101100000002", 40)
    assert_same_curve(curve, read(clean.rename(columns={"mjd": "hmjd"}), "csv")[0])


def test_the_archives_bulk_files_have_a_row_for_each_curve():
    lists = {"hmjd": [59000.0, 59001.0], "mag": [15.0, 16.0], "magerr": [0.1, 0.1], "catflags": [0, 4]}
    rows = [{"objectid": 574101100000000 + n, "filterid": n, "objra": 1.0, "objdec": 2.0} | lists for n in (1, 2)]
    (curve,) = read(pd.DataFrame(rows), "parquet")
    assert (curve.band.tolist(), curve.mjd.tolist(), curve.time_system) == (["g", "r"], [59000] * 2, "HJD")


def zipped(*names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, "mjd,mag\n59000,15\n")
    return file.getvalue()


VOTABLE = (
    '<VOTABLE><RESOURCE><TABLE><FIELD name="mjd" datatype="double"/><FIELD name="mag" {}</TABLE></RESOURCE></VOTABLE>'
)
REFUSED = {
    "also needs magnr": b"i:jd,i:fid,i:magpsf,i:isdiffpos\n2459000.5,1,18,t",
    "also needs magpsf, magnr; if mag is": b"mjd,fid,mag,e_mag,isdiffpos\n59000,1,18,0.1,-1",
    "unforced_mag is a difference": b"MJD,filter,unforced_mag,unforced_mag_status\n59000,g,18,positive",
    "export scienceFlux": b'{"diaSourcesList": [{"midpointMjdTai": 61000, "band": "g", "psfFlux": 5, "mag": 20}]}',
    "only limits": b"mjd,fid,diffmaglim\n59000,1,20",
    "without ra and dec": b"oid,mjd,mag,catflags\n574101100000001,1,15,0\n574201100000001,2,15,0",
    "no rows": b"[]",
    "JSON file is truncated": b'[{"i:jd": 2459',
    "its columns are 'error'": b'{"error": "Invalid token"}',
    "save it as CSV": zipped("xl/workbook.xml"),
    "several objects": zipped("a/detections.csv", "b/detections.csv"),
    "zip file is truncated": zipped("detections.csv")[:-30],
    "would inflate": VOTABLE.format('datatype="char" arraysize="999999999"/>').encode(),
    "VOTable file is truncated": VOTABLE[:60].encode(),
}


@pytest.mark.parametrize("complaint", REFUSED)
def test_an_export_that_gives_no_total_flux_says_why(complaint):
    with pytest.raises(UnreadableError, match=complaint):
        list(read_file(Member("download.json", REFUSED[complaint])))


def test_a_votable_cannot_bring_in_another_file(tmp_path):
    (other := tmp_path / "rows").write_bytes(b"\x40\xe0" + bytes(6) + b"\x40\x30" + bytes(6))
    linked = f'datatype="double"/><DATA><BINARY><STREAM href="{other.as_uri()}"/></BINARY></DATA>'
    with pytest.raises(UnreadableError):
        list(read_file(Member("t.vot", VOTABLE.format(linked).encode())))


KEYS = st.sampled_from(["mjd", "mag", "fid", "oid", "ra", "dec", "id", "magpsf", "magnr", "isdiffpos", "detections"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)


@given(st.lists(st.dictionaries(KEYS, VALUES), max_size=3))
def test_any_json_is_read_or_refused(rows):
    with suppress(UnreadableError):
        assert read([{"mjd": 59000, "mag": 15} | row for row in rows], "json")
