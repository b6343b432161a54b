"""What the rows mean: brightness, limits, positions, periods and spectra."""

import numpy as np
import pandas as pd
import pytest

from rochelobe.schemas.light_curve import njy_to_mag
from rochelobe.schemas.spectrum_files import read_spectra
from rochelobe.schemas.tables.reading import read_table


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


def test_zero_is_a_magnitude_in_differential_photometry():
    assert len(read_table("t.csv", b"mjd,mag\n1,0\n2,0.3\n3,-0.01\n")[0]) == 3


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
