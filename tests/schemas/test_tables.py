import gzip
import io
import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import MaskedColumn, Table
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.light_curve import njy_to_mag
from rochelobe.schemas.spectrum_files import read_spectra
from rochelobe.schemas.tables.lamost_catalogue import read_selection
from rochelobe.schemas.tables.reading import read_table
from rochelobe.schemas.verdicts import Unusable

CLEAN = "object_id,mjd,band,mag,mag_err\n007,59000.25,g,15.5,0.02\nNA,59001.5,r,16.25,0.03\n007,59002.75,r,15.0,0.02\n"
FRAME = pd.read_csv(io.StringIO(CLEAN), na_filter=False)
AS_SAVED = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "thousands": CLEAN.replace(",", "\t").replace("\t59", "\t59,").encode(),
    "spaces and a commented header": b"# " + CLEAN.replace(",", "   ").encode(),
    "pipes and blanks": CLEAN.replace(",", " | ").encode(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte order mark, CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "title and empty rows": ("Étoiles, 2024\n\n" + CLEAN.replace("\n", "\n,,,,\n\n# seen\n")).encode("cp1252"),
    "other names": CLEAN.replace("object_id,mjd,band,mag,mag_err", '"Object ID",MJD (d),Filter,MAG,magerr').encode(),
    "full dates": CLEAN.replace("mjd", "JD")
    .replace("59000.25", "2459000.75")
    .replace("59001.5", "2459002")
    .replace("59002.75", "2459003.25")
    .encode(),
    "trailing separators": CLEAN.replace("2\n", "2,\n").encode(),
    "header repeated": CLEAN.replace("NA,", "object_id,mjd,band,mag,mag_err\nNA,").encode(),
    "a title that names columns": ("The MJD and mag of two stars\n# mjd mag\n% made by hand\n" + CLEAN).encode(),
    "a row of units": CLEAN.replace("mag_err\n", "mag_err\n,d,,mag,mmag\n")
    .replace(",0.0", ",")
    .replace("2\n", "20\n")
    .encode(),
    "markdown": (
        "```\n|" + CLEAN.replace("err\n", "err\n---,---\n").replace(",", "|").replace("\n", "|\n|")[:-1]
    ).encode(),
    "spaces and units": CLEAN.replace(",", "  ").replace("mjd", "mjd (d)").encode(),
    "the clock in brackets": CLEAN.replace("mjd", "Time (MJD)").encode(),
    "JSON, as pandas writes it": FRAME.to_json().encode(),
    "JSON columns": json.dumps(FRAME.to_dict("list")).encode(),
    "JSON rows in utf-16": FRAME.to_json(orient="records", indent=1).encode("utf-16"),
    "a loose name for the ids": CLEAN.replace("object_id", "ID").encode(),
    "limits in the cell": (CLEAN + "007,59005,g,<17.5,\n007,59006,g,>17.5,0.1\n").encode(),
    "limits by their error": (CLEAN + "007,59005,g,17.5,99.99\n007,59007,r,17,-1\n").encode(),
    "zeros for blanks": (CLEAN + "007,59005,g,0,0\n007,59006,r,0.00,0.02\n").encode(),
    "rows commented out": (CLEAN + "#007,59005,g,15,0.1\n# NA,59005,g,15,0.1\n#V1,59005,g,15,0.1\n").encode(),
    "a column of remarks that rows leave out": CLEAN.replace("mag_err", "mag_err,remark").encode(),
    "commas in the header only": CLEAN.replace(",", " ").replace(" ", ", ", 4).encode(),
    "notes after the rows": CLEAN.replace("2\n", "2 # fine\n").encode(),
    "sentinel and blank": (CLEAN + "007,59005,g,99.999,0\n007,59006,g,,\n").encode(),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_as_people_save_it(form):
    first, second = read_table("t.csv", AS_SAVED[form])
    assert (first.object_id, second.object_id, first.time_system) == ("007", "NA", "JD_UTC")
    assert (first.mjd.tolist(), first.band.tolist()) == ([59000.25, 59002.75], ["g", "r"])
    assert njy_to_mag(first.flux_njy) == pytest.approx([15.5, 15.0])
    assert first.flux_err_njy / first.flux_njy == pytest.approx([0.02 / 1.0857] * 2, rel=1e-3)


@pytest.mark.parametrize(
    ("column", "time", "system"),
    [
        ("mjd", 59000, "BJD_TDB"),
        ("jd", 2459000.5, "BJD_TDB"),
        ("hjd", 2459000.5, "HJD"),
        ("hmjd", 59000, "HJD"),
        ("bjd", 2459000.5, "BJD_TDB"),
    ],
)
def test_times_are_corrected_once(column, time, system):
    (curve,) = read_table("dir/V1 Cas.csv", f"{column},mag,ra,dec,period_days\n{time},15,10,20,0.4".encode())
    expected = barycentric_mjd(np.array([59000.0]), 10, 20) if column in ("mjd", "jd") else [59000]
    assert (curve.object_id, curve.time_system, curve.period_days) == ("V1 Cas", system, 0.4)
    assert curve.mjd == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("heading", "time", "system", "late_s"),
    [
        *((heading, 9000.5, "HJD", 0) for heading in ("HJD-2450000", "HJD (2450000+)", "hjd - 2,450,000 [d]")),
        *((heading, 2000.5, "BJD_TDB", 0) for heading in ("Time [BJD - 2457000]", "BTJD", "BJD_TDB-2.457e6")),
        *(("MJD (-50000)", 9000, "JD_UTC", 0), ("J.D.-2400000", 59000.5, "JD_UTC", 0), ("BKJD", 4167.5, "BJD_TDB", 0)),
        *(("MJD (JD-2400000.5)", 59000, "JD_UTC", 0), ("Time - 2457000 [BTJD days]", 2000.5, "BJD_TDB", 0)),
        *(("mjd (TT)", 59000, "JD_UTC", -69.184), ("MJD_TAI", 59000, "JD_UTC", -37)),
        *(("mjd (TDB, geocentric)", 59000, "JD_UTC", -69.184), ("time_bjd", 2459000.5, "BJD_TDB", 0)),
        *(("BJD_UTC", 2459000.5, "BJD_TDB", 69.184), ("BJD (TCB)", 2459000.5, "BJD_TDB", -21.24)),
    ],
)
def test_a_stated_offset_and_time_scale_are_applied(heading, time, system, late_s):
    (curve,) = read_table("t", f"{heading};mag\n{time};15".encode())
    assert (curve.time_system, (curve.mjd[0] - 59000) * 86400) == (system, pytest.approx(late_s, abs=0.01))


def test_an_offset_in_a_header_divided_by_spaces():
    (curve,) = read_table("t", b"# HJD - 2450000  mag (V)  err\n9000.5 15 0.1\n")
    assert curve.mjd.tolist() == [59000]


@pytest.mark.parametrize("remark", ["", "# a remark\n", "# a, b, c\n"])
@pytest.mark.parametrize("heading", ["object_id", "target"])
def test_ids_may_start_with_a_hash(heading, remark):
    curves = read_table("t", f"{heading},mjd,mag\n#1,1,15\n{remark}#2,1,15\n#1,2,15\n".encode())
    assert [(curve.object_id, len(curve)) for curve in curves] == [("#1", 2), ("#2", 1)]


def test_a_row_that_lacks_a_cell_spoils_its_star():
    first, second = read_table("t.csv", CLEAN.replace("r,16.25", "16.25").encode())
    assert (len(first), second.identity, second.reason[:7], "lacks a cell" in second.reason) == (
        2,
        "NA",
        "line 3:",
        True,
    )


def test_every_column_of_flags_counts_and_so_do_the_rows_left_out():
    rows = "1,15,,phot,,0,0\n2,17,0.1,phot,upper limit,0,0\n3,17,0.1,phot,,0,1\n4,15,0.1,phot,,0,0\n5,,,phot,,0,0\n"
    (curve,) = read_table("t", f"mjd,mag,mag_err,type,flag,is_limit,ul\n{rows}".encode())
    assert (curve.mjd.tolist(), curve.n_rows_left_out) == ([1, 4], 3)


def test_magnitudes_and_fluxes_in_one_table():
    rows = "a,1,16.4,0.1,,\na,2,,,1,0.1\na,3,<17,,0.5,0.1\nb,1,,,2,0.1\n"
    a, b = read_table("t", f"object_id,mjd,mag,mag_err,total_flux (mJy),flux_err\n{rows}".encode())
    assert (a.flux_njy, a.zero_point_group.tolist()) == (pytest.approx([1e6, 1e6]), [0, 1])
    assert (b.flux_njy.tolist(), b.flux_err_njy, b.zero_point_group) == (
        [pytest.approx(2e6)],
        pytest.approx([1e5]),
        None,
    )
    (entry,) = read_table("t", ("mjd,mag\n1,15\n" + "".join(f"{n},{3000 + n}\n" for n in range(9))).encode())
    assert entry.reason.startswith("line 3: mag '3000' is no magnitude")


@pytest.mark.parametrize(("heading", "cell"), [("error", 10), ("mag_err", 0.10857), ("flux_err (uJy)", 0.01)])
def test_the_error_of_a_flux(heading, cell):
    (curve,) = read_table("t", f"mjd,total_flux,{heading}\n1,100,{cell}".encode())
    assert curve.flux_err_njy == pytest.approx([10], rel=1e-3)


@pytest.mark.parametrize("unit", ["deg", "arcmin"])
def test_a_sexagesimal_declination_is_not_scaled_by_its_unit(unit):
    assert read_table("t", f"mjd,mag,ra,dec ({unit})\n59000,15,10,-00:30:00".encode())[0].dec_deg == pytest.approx(-0.5)


def test_a_small_table_does_not_wait_for_astropy():
    script = """
import sys
from rochelobe.schemas.tables.reading import read_table
read_table("t", b"MJD (d),mag (V),ra [deg],dec\\n59000,15,10:00:00,-00:30:00")[0].mjd
assert "astropy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_bad_cell_spoils_only_its_object():
    first, second = read_table("t.csv", ("title\n" + CLEAN.replace("16.25", "sixteen")).encode())
    assert len(first) == 2
    assert second == Unusable("NA", "line 4: mag 'sixteen' is not a value that this column can hold")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("object_id,time,mag\na,1,2", "needs mjd"),
        ("mjd,mag\n", "no rows"),
        ("mjd,mag,MAG\n1,2,3", "2 columns named mag"),
        ("mjd,mag\n59000,15\n59001,15,5", "line 3 has more"),
        ("object_id,mjd,mag\n3.13875E+17,59000,15", "rounded as a number"),
        ("mjd,mag,mag_err\n59000,15,0.1\n59001,1", "line 3 has fewer"),
        ("mjd mag_err mag\n59000 0.1 15\n59001 15\n", "line 3 has fewer"),
        ("# columns: mjd mag\n59000 15\n", "line 1 names 3 columns"),
        ("mjd,mag,mag_err\n59000,15,0.1\nmjd,mag_err,mag\n59001,0.1,15", "line 3 starts a table with other columns"),
        ("mjd,mag" + ",x" * 9000 + "\n" * 9000, "nearly empty"),
        ("mjd,flux\n59000,15", "total_flux"),
        ("mjd,mag,ra,dec\n59000,15,10,20\n59001,15,11,20", "arcseconds apart"),
        (
            "kic,mjd,mag\n" + "".join(f"{n % 2},{59000 + n // 2},{15 + n % 2}\n" for n in range(40)),
            "several magnitudes",
        ),
        ("id,mjd,mag\n" + "".join(f"{n % 20},{59000 + n},15\n" for n in range(40)), "id has 20 values in 40 rows"),
        ("id,name,mjd,mag\n1,a,1,15\n1,b,2,15\n2,a,3,15", "divide the rows differently"),
        ("oid,mjd,mag\n3.138754151134004e+17,59000,15", "rounded as a number"),
        ("object_id,mjd,mag (Jy)\na,59000,15\nb,59000,15", "mag cannot be in Jy"),
        ("mjd,band,mag,mag_err,note\n1,g,15,0.1,\n2,g,0.1,\n3,g,15,0.1,", "line 3 has fewer"),
        ("mjd,band,mag,mag_err\n1,15,0.1\n2,15,0.1\n", "line 2 has fewer"),
        ("mjd,mag,period (moons)\n1,15,2", "period_days cannot be in moons"),
        ("mjd,mag,ra (B1950),dec (B1950)\n1,15,2,3", "ra cannot be in B1950"),
        ("mjd,total_flux (furlongs)\n1,15", "total_flux cannot be in furlongs"),
        ("mjd (GPS),mag\n1,15", "time scale of 'mjd .GPS.' is unknown"),
        ("mjd [s],mag\n1,15", "unit or time scale"),
        ("mjd (TDB),mag\n59000,15", "may or may not be barycentric"),
        ("time,flux\n1,15\n2,15", "do not say what they hold"),
        ("PAR1 cut", "Parquet file is truncated"),
    ],
    ids=lambda text: text[:30],
)
def test_a_table_that_cannot_be_read_says_why(text, complaint):
    with pytest.raises(UnreadableError, match=complaint):
        read_table("t.csv", text.encode())


@pytest.mark.parametrize(("heading", "cell"), [("id", "{}"), ("Name", "frame-{}.fits"), ("source_id", "9{}")])
def test_a_column_that_numbers_the_rows_does_not_split_the_star(heading, cell):
    rows = "".join(f"{cell.format(n)},{59000 + n},15\n" for n in range(30))
    (curve,) = read_table("V1 Cas.csv.gz", f"{heading},mjd,mag\n{rows}".encode())
    assert (curve.object_id, len(curve)) == ("V1 Cas", 30)


@pytest.mark.parametrize(
    ("heading", "detection", "limit"),
    [
        *(("is_limit", "False", "True"), ("upperlimit", "0", "1"), ("l_mag", "", "<"), ("Limit", "19.5", "17.5")),
        *(("limiting_mag", "19", "17.5"), ("detected", "yes", "no"), ("d:tag", "valid", "upperlim")),
        *(("type", "detection", "non-detection"), ("status", "preliminary", "upper limit"), ("catflags", "0", "32768")),
    ],
)
def test_a_limit_or_a_flagged_row_is_no_detection(heading, detection, limit):
    (curve,) = read_table("t", f"mjd,mag,mag_err,{heading}\n1,15,0.1,{detection}\n2,17.5,0.1,{limit}\n".encode())
    assert curve.mjd.tolist() == [1]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("RA;Dec;Period", "10:00:30;-00:30:00;0,5"),
        ("RA (J2000);Dec (J2000);Period (h)", "10 00 30.000;\N{MINUS SIGN}00 30 00.0;12"),
        ("ra;dec;period [min]", "10h00m30s;-0d30m00s;720"),
        ("ra;dec;period (in hours)", "150.125;-0.5;12"),
        ("ra (degrees);dec (Deg);period (mins)", "150.125;-0.5;720"),
        ("ra (J2000) [deg];dec [arcmin];period (secs)", "150.125;-30;43200"),
        ("ra;dec;period (hrs.)", "150.125;-0.5;12"),
        ("ra;dec;period", "150°07'30;-0°30';0.5"),
        ("RA (h);Dec (deg);period_days", "10.00833333333;-0.5;0.5"),
        ("RA (h);Dec;period", "10:00.5;-0.5;0.5"),
    ],
)
def test_positions_and_periods_in_other_forms(headings, cells):
    (curve,) = read_table("t", f"hjd;mag;{headings}\n2459000.5;15;{cells}\n".encode())
    assert (curve.ra_deg, curve.dec_deg, curve.period_days) == pytest.approx((150.125, -0.5, 0.5))


@pytest.mark.parametrize(("heading", "system"), [("JD (heliocentric)", "HJD"), ("JD [BJD_TDB]", "BJD_TDB")])
def test_a_heading_may_say_that_times_are_corrected(heading, system):
    (curve,) = read_table("t", f"{heading},mag,ra,dec\n2459000.5,15,10,20".encode())
    assert (curve.time_system, curve.mjd.tolist()) == (system, [59000])


@pytest.mark.parametrize(("first", "second"), [("59,000", "59,001.5"), ("59.000", "59.001,5"), ("59000,0", "59001,5")])
def test_the_column_decides_whether_a_mark_groups_thousands(first, second):
    (curve,) = read_table("t", f"mjd;mag\n{first};15\n{second};15\n".encode())
    assert curve.mjd.tolist() == [59000, 59001.5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Étoile", "µ¹ Sco", "Müller\u2019s ½", "ÿØ±°", "ñ", "J1234\N{EN DASH}05"])
@pytest.mark.parametrize("rows_before", [0, 1, 3000])
def test_an_id_survives_its_encoding(encoding, name, rows_before):
    text = "object_id,mjd,mag\n" + "a,59000.5,15.25\n" * rows_before + f"{name},59001,15\n"
    assert read_table("t.csv", text.encode(encoding))[-1].object_id == name


def test_one_long_cell_spoils_only_its_object():
    rows = "a,59000,g,15\n" * 20_000 + f"b,59000,{'g' * 500_000},15\n{'c' * 500_000},59000,g,15\n"
    curve, long_band, long_id = read_table("t.csv", ("object_id,mjd,band,mag\n" + rows).encode())
    assert curve.band.nbytes == 4 * 20_000
    assert ("too long" in long_band.reason, "1 to 200" in long_id.reason, len(long_id.identity)) == (True, True, 200)


@pytest.mark.parametrize("bomb", ["many rows", "one long text in every row"])
def test_a_parquet_file_that_inflates_absurdly_is_refused(bomb):
    rows, text, groups = (100_000, "g", 130) if bomb == "many rows" else (10_000, "g" * 100_000, 1)
    band = pa.DictionaryArray.from_arrays(np.zeros(rows, "i4"), [text])
    table, file = pa.table({"mjd": np.ones(rows), "mag": np.ones(rows), "band": band}), io.BytesIO()
    with pq.ParquetWriter(file, table.schema, store_schema=False) as writer:
        for _ in range(groups):
            writer.write_table(table)
    with pytest.raises(UnreadableError, match="would inflate"):
        read_table("t.parquet", file.getvalue())


def test_zero_is_a_magnitude_in_differential_photometry():
    assert len(read_table("t.csv", b"mjd,mag\n1,0\n2,0.3\n3,-0.01\n")[0]) == 3


def test_a_shortened_julian_date_is_not_guessed_at():
    (entry,) = read_table("t.csv", b"hjd,mag\n9000.5,15")
    assert "shortened Julian date" in entry.reason


def test_a_star_takes_the_best_kind_of_time_that_all_its_measurements_have():
    rows = {
        "stacked": [",2459000.5,,15", ",,59001,15", ",,,15"],
        "some corrected": ["2459000.501,2459000.5,,15", ",2459001.5,,15"],
        "all but a limit": ["2459002.5,9002.5,,15", ",,59003,99.99"],
        "mixed": ["2459000.5,,,15", ",,59001,15"],
    }
    text = "object_id,hjd,jd,mjd,mag\n" + "".join(f"{star},{row}\n" for star in rows for row in rows[star])
    *curves, mixed = read_table("t.csv", text.encode())
    assert [(curve.mjd.tolist(), curve.time_system) for curve in curves] == [
        *[([59000, 59001], "JD_UTC")] * 2,
        ([59002], "HJD"),
    ]
    assert mixed.reason.startswith("line 10: hjd '' is blank, but other rows")


def test_a_note_may_run_over_lines_but_a_stray_quotation_mark_may_not_take_in_rows():
    text = 'mjd,mag,mag_err,note\n1,15,0.1,"thin,\ncloud"\n2,15,0.1,"{}\n3,15,0.1,\n4,15,0.1,seeing 2"\n5,15,0.1,\n'
    assert read_table("t.csv", text.format('"').encode())[0].mjd.tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(UnreadableError, match="line 4 opens a quotation mark"):
        read_table("t.csv", text.format("").encode())


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#NAME?"])
def test_a_spreadsheets_error_is_no_comment(error):
    (entry,) = read_table("t.csv", f"mjd,mag\n59000,15\n{error},15\n".encode())
    assert entry.reason.startswith(f"line 3: mjd '{error}'")


def test_parquet_from_astropy_keeps_its_masks_and_units(tmp_path):
    columns = {"mjd": [1.0, 2.0], "mag": MaskedColumn([15.0, 12.0], mask=[0, 1]), "period": [12.0, 12.0]}
    Table(columns, units={"period": "h", "mag": "mag"}).write(path := tmp_path / "t.parquet")
    (curve,) = read_table(path.name, path.read_bytes())
    assert (curve.mjd.tolist(), curve.period_days) == ([1], 0.5)


@pytest.mark.parametrize("scale", [1, 1e-35, 1e50])
def test_a_spectrum_is_the_same_with_and_without_an_id(scale):
    rows = [f"{400 + n},{scale * (400 + n) ** 2},{n}" for n in range(12)]
    lines = ["wavelength (nm),flux [erg/s/cm2/Hz],ivar", *rows]
    (named,) = read_table("t", ("spectrum_id," + "\ns,".join(lines)).encode())
    (nameless,) = read_spectra("t", "\n".join(lines).encode())
    for spectrum in (named, nameless):
        assert spectrum.wavelength_angstrom == pytest.approx(range(4000, 4120, 10))
        np.testing.assert_allclose(spectrum.flux / spectrum.flux[1], [np.nan, *[1] * 11], rtol=1e-6)


def test_a_bad_position_in_an_archive_table_spoils_only_its_star():
    rows = [(1, 10), (2, 10), (3, 50), (3, "far")]
    text = "oid,hjd,mag,catflags,ra,dec\n" + "".join(f"{10**15 + n},2459000.5,15,0,{ra},5\n" for n, ra in rows)
    curve, spoilt = read_table("t.csv", text.encode())
    assert (len(curve), spoilt.reason[:16]) == (2, "line 5: ra 'far'")


def test_long_ids_survive_a_column_with_a_null():
    frame = pd.DataFrame({"object_id": pd.array([2**58 + 1, None], "Int64"), "mjd": 59000.0, "mag": 15.0})
    curve, nameless = read_table("t.parquet", frame.to_parquet())
    assert curve.object_id == str(2**58 + 1)
    assert nameless.reason.startswith("row 2: object_id must be")


@pytest.mark.parametrize("negative", ["f", "F", "0", "-1", "-1.0", "FALSE"])
def test_a_ztf_history(negative):
    header = "object_id,jd,fid,magpsf,sigmapsf,isdiffpos,magnr,distnr,diffmaglim\n"
    rows = f"a,2459000.5,1,18,0.1,{negative},16,,20\na,2459001.5,1,,,,,,20\nfar,2459000.5,2,18,0.1,t,16,9,20"
    curve, far = read_table("t.csv", (header + rows).encode())
    assert (curve.is_limit.tolist(), curve.time_system) == ([False, True], "JD_UTC")
    assert njy_to_mag(curve.flux_njy) == pytest.approx([16.1873, 16], abs=1e-4)
    assert far.is_difference


def test_spectra_as_lists_or_as_a_row_for_each_pixel():
    frame = pd.DataFrame(
        {"spectrum_id": ["s"], "wavelength": [[4000.0, 4001.0]], "flux": [[1.0, 2.0]], "ivar": [[0, 1]]}
    )
    pixels = frame.explode(["wavelength", "flux", "ivar"])
    for data in (frame.to_parquet(), frame.to_csv().encode(), pixels.to_csv().encode()):
        (spectrum,) = read_table("t", data)
        assert (spectrum.spectrum_id, spectrum.wavelength_angstrom.tolist()) == ("s", [4000, 4001])
        np.testing.assert_array_equal(spectrum.flux, [np.nan, 2])


@settings(max_examples=150)
@given(st.integers(0, len(CLEAN)), st.binary(max_size=5) | st.sampled_from([b'"', b"\0", b"inf", b"1e999", b"\n"]))
def test_a_garbled_table_is_refused_or_gives_finite_values(at, inserted):
    with suppress(UnreadableError):
        for entry in read_table("t.csv", CLEAN.encode()[:at] + inserted + CLEAN.encode()[at:]):
            assert isinstance(entry, Unusable) or np.isfinite(entry.mjd + entry.flux_njy).all()


def test_lamosts_catalogue_chooses_spectra_and_urls(tmp_path, monkeypatch):
    monkeypatch.setattr("rochelobe.schemas.tables.lamost_catalogue._PART_BYTES", 40)
    path = tmp_path / "dr7.csv.gz"
    path.write_bytes(
        gzip.compress(b"obsid|snrg|snrr|class\n1|20|1|STAR\n2|1|2|STAR\n3|20|20|QSO\n4|-9999|30|Unknown\n")
    )
    assert read_selection(path).obsids.tolist() == [1, 2, 3, 4]
    selection = read_selection(path, ["star", "unknown"], min_snr=5)
    assert [selection.holds(f"lamost:dr7:{obsid}") for obsid in range(1, 6)] == [True, False, False, True, False]
    assert [selection.may_hold(f"http://localhost/{last}") for last in ("1", "2", "a.tar.gz")] == [True, False, True]


@settings(max_examples=25)
@given(st.data())
def test_a_regular_file_reads_as_one_with_a_comment_does(data):
    """Only the first has its numbers parsed as they are split."""
    choices = (
        ["a", "b", '"b"', " a", ""],
        ["59000.5", "59001", "6e4", ""],
        ["g", "r", ""],
        ["15", " 16.5", "nan", "99"],
    )
    rows = data.draw(st.lists(st.tuples(*map(st.sampled_from, (*choices, ["10", "11.5", ""]))), min_size=1))
    text = "object_id,mjd,band,mag,ra,dec\n" + "".join(",".join((*row, "5\n")) for row in rows)
    regular, commented = (repr(read_table("t", (text + end).encode())) for end in ("", "# the end\n"))
    assert regular == commented


def test_each_star_is_corrected_for_its_own_latest_position():
    rows = "a,59002,15,10,5\nb,59000,15,,\nc,59001,15,200,-5\na,59001,15,10.001,5\nc,59003,15,,\n"
    a, b, c = read_table("t", f"object_id,mjd,mag,ra,dec\n{rows}".encode())
    assert [(s.ra_deg, s.time_system) for s in (a, b, c)] == [(10, "BJD_TDB"), (None, "JD_UTC"), (200, "BJD_TDB")]
    np.testing.assert_allclose(a.mjd, barycentric_mjd(np.array([59002.0, 59001]), 10, 5), rtol=0, atol=1e-10)
    np.testing.assert_allclose(c.mjd, barycentric_mjd(np.array([59001.0, 59003]), 200, -5), rtol=0, atol=1e-10)
    assert b.mjd.tolist() == [59000]


def test_an_id_that_looks_like_a_comment_is_read_if_quoted_and_else_reported():
    rows = "object_id,mjd,mag\n" + "#A1,59000,15\nB2,59000,15\n#B2,59001,15\n#note,mjd,mag\n" * 2
    star, hidden = read_table("t", rows.encode())
    assert (star.object_id, len(star), hidden.identity, hidden.is_fault) == ("B2", 2, "#A1", False)
    assert "put the id in quotes" in hidden.reason
    quoted = read_table("t", rows.replace("#A1", '"#A1"').encode())
    assert [(star.object_id, len(star)) for star in quoted] == [("#A1", 2), ("B2", 2)]


@pytest.mark.parametrize(
    ("heading", "times", "position", "is_refused"),
    [
        ("mjd", (3695.2, 9000), ",", True),
        ("bmjd", (1325.3, 1350), ",", True),
        ("mjd", (-1200, 50), ",", True),
        ("mjd", (0, 900), "10,5", True),
        ("mjd", (0, 900), ",", False),
        ("mjd", (11000, 30000), "10,5", False),
        ("mjd-50000", (3695.2, 9000), "10,5", False),
    ],
)
def test_a_shortened_date_is_no_mjd(heading, times, position, is_refused):
    rows = "".join(f"a,{time},15,{position}\n" for time in times)
    star, other = read_table("t", f"object_id,{heading},mag,ra,dec\n{rows}b,19000,15,,\n".encode())
    assert ("is before 1900" in getattr(star, "reason", "")) == is_refused
    assert len(other) == 1


def test_a_votables_integers_may_be_spelt_in_any_way_that_its_standard_allows():
    Table({"object_id": [16] * 3, "mjd": [59000.0] * 3, "mag": [12.0] * 3}).write(
        saved := io.BytesIO(), format="votable"
    )
    (star,) = read_table("t", saved.getvalue().replace(b">16<", b">0x10<", 1).replace(b">16<", b">+16<", 1))
    assert (star.object_id, len(star)) == ("16", 3)


def test_a_votable_reads_alike_whether_or_not_its_rows_are_plain():
    table = Table.from_pandas(FRAME.replace("007", "<Ā&7>"))
    table["mag_err"] = MaskedColumn([20, 30, 20], mask=[0, 0, 1], unit="mmag")
    table["is_limit"], table["other"] = MaskedColumn([False] * 3, mask=[0, 1, 0]), [[1, 2]] * 3
    table.write(saved := io.BytesIO(), format="votable")
    plain = saved.getvalue().replace(b'"bit"', b'"boolean"')
    stars = read_table("t", plain)
    assert [star.object_id for star in stars] == ["<Ā&7>", "NA"]
    for old, new in ((b"<TR>", b"<TR><!-- <TD>1</TD> -->"), (b"<TD>g", b"<TD >g"), (b"<TD/>", b"<TD></TD>")):
        assert repr(read_table("t", plain.replace(old, new))) == repr(stars)
    with pytest.raises(UnreadableError, match="damaged"):
        read_table("t", plain.replace(b"<TD>g</TD>", b"<TD>g</TD><TD>g</TD>"))
