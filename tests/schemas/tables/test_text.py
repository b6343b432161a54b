"""Separators, titles, comments and encodings, and what is said of a table that cannot be read."""

import io
import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.light_curve import njy_to_mag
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


def test_a_note_may_run_over_lines_but_a_stray_quotation_mark_may_not_take_in_rows():
    text = 'mjd,mag,mag_err,note\n1,15,0.1,"thin,\ncloud"\n2,15,0.1,"{}\n3,15,0.1,\n4,15,0.1,seeing 2"\n5,15,0.1,\n'
    assert read_table("t.csv", text.format('"').encode())[0].mjd.tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(UnreadableError, match="line 4 opens a quotation mark"):
        read_table("t.csv", text.format("").encode())


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#NAME?"])
def test_a_spreadsheets_error_is_no_comment(error):
    (entry,) = read_table("t.csv", f"mjd,mag\n59000,15\n{error},15\n".encode())
    assert entry.reason.startswith(f"line 3: mjd '{error}'")


@settings(max_examples=150)
@given(st.integers(0, len(CLEAN)), st.binary(max_size=5) | st.sampled_from([b'"', b"\0", b"inf", b"1e999", b"\n"]))
def test_a_garbled_table_is_refused_or_gives_finite_values(at, inserted):
    with suppress(UnreadableError):
        for entry in read_table("t.csv", CLEAN.encode()[:at] + inserted + CLEAN.encode()[at:]):
            assert isinstance(entry, Unusable) or np.isfinite(entry.mjd + entry.flux_njy).all()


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


def test_an_id_that_looks_like_a_comment_is_read_if_quoted_and_else_reported():
    rows = "object_id,mjd,mag\n" + "#A1,59000,15\nB2,59000,15\n#B2,59001,15\n#note,mjd,mag\n" * 2
    star, hidden = read_table("t", rows.encode())
    assert (star.object_id, len(star), hidden.identity, hidden.is_fault) == ("B2", 2, "#A1", False)
    assert "put the id in quotes" in hidden.reason
    quoted = read_table("t", rows.replace("#A1", '"#A1"').encode())
    assert [(star.object_id, len(star)) for star in quoted] == [("#A1", 2), ("B2", 2)]
