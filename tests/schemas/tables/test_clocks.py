"""Offsets, time scales and the barycentric correction."""

import numpy as np
import pytest

from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.tables.reading import read_table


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


@pytest.mark.parametrize(("heading", "system"), [("JD (heliocentric)", "HJD"), ("JD [BJD_TDB]", "BJD_TDB")])
def test_a_heading_may_say_that_times_are_corrected(heading, system):
    (curve,) = read_table("t", f"{heading},mag,ra,dec\n2459000.5,15,10,20".encode())
    assert (curve.time_system, curve.mjd.tolist()) == (system, [59000])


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


def test_each_star_is_corrected_for_its_own_latest_position():
    rows = "a,59002,15,10,5\nb,59000,15,,\nc,59001,15,200,-5\na,59001,15,10.001,5\nc,59003,15,,\n"
    a, b, c = read_table("t", f"object_id,mjd,mag,ra,dec\n{rows}".encode())
    assert [(s.ra_deg, s.time_system) for s in (a, b, c)] == [(10, "BJD_TDB"), (None, "JD_UTC"), (200, "BJD_TDB")]
    np.testing.assert_allclose(a.mjd, barycentric_mjd(np.array([59002.0, 59001]), 10, 5), rtol=0, atol=1e-10)
    np.testing.assert_allclose(c.mjd, barycentric_mjd(np.array([59001.0, 59003]), 200, -5), rtol=0, atol=1e-10)
    assert b.mjd.tolist() == [59000]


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
