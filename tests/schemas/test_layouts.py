"""Simulated rows in each survey's layout must give the right dates and brightness, less the rows that it flags."""

import io
from contextlib import suppress

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from astropy.timeseries import TimeSeries
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.schemas.archives import Member
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.files import read_file
from rochelobe.schemas.inputs import objects_in
from rochelobe.schemas.light_curve import LightCurve, mag_to_njy, njy_to_mag

RNG = np.random.default_rng(0)
MJD = np.sort(RNG.uniform(58500, 59500, 40))
JD = MJD + 2400000.5
MAG = RNG.normal(15, 0.1, 40)
NJY = mag_to_njy(MAG)
IS_BAD = np.arange(40) == 7
ELECTRONS = 10 ** (-0.4 * (MAG - 20.44))


def read(data, name="download"):
    return list(read_file(Member(name, data)))


def text(columns, sep=",", **options):
    return pd.DataFrame(columns).to_csv(sep=sep, index=False, **options).encode()


def fits_table(columns, units=None, primary=(), **keywords):
    table = fits.table_to_hdu(Table(columns, meta=keywords))
    for name, unit in (units or {}).items():
        table.columns[name].unit = unit
    fits.HDUList([fits.PrimaryHDU(header=fits.Header(primary)), table]).writeto(file := io.BytesIO())
    return file.getvalue()


def atlas(flux_ujy):
    columns = {"###MJD": MJD, "m": MAG, "dm": 0.01, "uJy": flux_ujy, "duJy": 30, "F": "o", "err": 0}
    return text(columns | {"mag5sig": np.where(IS_BAD, 12, 19), "Obs": "02a58500o0001o"}, " ")


ZTF_FORCED = {"filter": "ZTF_r", "infobitssci": IS_BAD * 2**25, "zpdiff": 26.4, "jd": JD}
ZTF_FORCED |= {
    "forcediffimflux": (NJY - 10**6.56) / 100,
    "forcediffimfluxunc": 50,
    "nearestrefmag": 15,
    "procstatus": 0,
}
GAIA = {"source_id": 5, "transit_id": range(40), "band": "G", "time": JD - 2455197.5, "mag": MAG, "flux": 1e4}
SPACE = {"SAP_FLUX": 2 * ELECTRONS, "PDCSAP_FLUX": ELECTRONS, "QUALITY": np.where(IS_BAD, 32, 512)}
DOWNLOADS = {
    "ATLAS": (atlas(NJY / 1000), "o", "JD_UTC"),
    "ZTF forced": (
        b"# Order:\n " + ", ".join(ZTF_FORCED).encode() + b"\n#\n" + text(ZTF_FORCED, " ", header=False),
        "r",
        "JD_UTC",
    ),
    "Rubin DP1": (
        text({"band": "r", "psfFlux": NJY, "psfDiffFlux": -5, "expMidptMJD": MJD, "pixelFlags_crCenter": IS_BAD}),
        *("r", "JD_UTC"),
    ),
    "Gaia by band": (text(GAIA | {"flux_error": 30, "rejected_by_variability": IS_BAD}), "G", "BJD_TDB"),
    "Gaia by transit": (
        text(
            {"g_transit_time": GAIA["time"], "g_transit_mag": MAG, "variability_flag_g_reject": IS_BAD, "bp_mag": None}
        ),
        *("G", "BJD_TDB"),
    ),
    "Gaia alerts": (
        b"Gaia16a\n#" + text({"Date": "x", "JD(TCB)": JD, "averagemag": np.where(IS_BAD, "untrusted", MAG)}),
        "",
        "JD_UTC",
    ),
    "AAVSO": (
        text({"JD": JD, "Magnitude": MAG, "Band": "V", "Validation Flag": np.where(IS_BAD, "T", "Z"), "HJD": None}),
        *("V", "JD_UTC"),
    ),
    "AAVSO report": (
        b"#DATE=HJD\n#"
        + text(
            {"NAME": "a", "DATE": JD, "MAG": np.where(IS_BAD, "<17", MAG), "MERR": "na", "FILT": "V", "MTYPE": "STD"}
        ),
        *("V", "HJD"),
    ),
    "ASAS-SN": (
        text({"JD": JD, "Mag": MAG, "Filter": "g", "Quality": np.where(IS_BAD, "B", "G"), "Camera": "bi"}),
        "g",
        "JD_UTC",
    ),
    "OGLE": (text({"t": JD - 2450000, "m": np.where(IS_BAD, 99.999, MAG), "e": 0.005}, " ", header=False), "", "HJD"),
    "TESS": (
        fits_table(
            {"TIME": JD - 2457000} | SPACE, {"TIME": "BJD - 2457000, days"}, BJDREFI=2457000, BJDREFF=0.0, TIMESYS="TDB"
        ),
        *("TESS", "BJD_TDB"),
    ),
    "Kepler": (
        fits_table(
            {"TIME": JD - 2454833, "SAP_FLUX": ELECTRONS * 10**1.864, "SAP_QUALITY": IS_BAD * 2**20},
            {"TIME": "BJD - 2454833"},
        ),
        *("Kepler", "BJD_TDB"),
    ),
    "FITS with a reference date": (
        fits_table(
            {"TIME": MJD - 58000, "MAG": np.where(IS_BAD, np.nan, MAG)}, MJDREF=58000.0, TIMESYS="UTC", TIMEUNIT="d"
        ),
        *("", "JD_UTC"),
    ),
    "FITS with a zero of time": (
        fits_table({"TIME": MJD - 58100, "MAG": np.where(IS_BAD, np.nan, MAG)}, MJDREF=58000, TIMEZERO=100.0),
        *("", "JD_UTC"),
    ),
    "TESS with no corrected flux": (
        fits_table(
            {"TIME": JD - 2457000} | SPACE | {"SAP_FLUX": ELECTRONS, "PDCSAP_FLUX": np.nan * JD}, BJDREFI=2457000
        ),
        *("TESS", "BJD_TDB"),
    ),
    "OGLE under a remark": (
        b"# OGLE-LMC-ECL-1\n" + text({"t": JD - 2450000, "m": np.where(IS_BAD, 99.999, MAG), "e": 0.005}, header=False),
        *("", "HJD"),
    ),
    "an offset in the title": (
        b"# Times are MJD - 50000\n" + text({"MJD": MJD - 50000, "I": np.where(IS_BAD, np.nan, MAG), "err": 0.01}),
        *("I", "JD_UTC"),
    ),
    "a band in the heading": (text({"BJD": JD, "Rmag": np.where(IS_BAD, np.nan, MAG), "e_Rmag": 0.01}), "R", "BJD_TDB"),
}


@pytest.mark.parametrize("layout", DOWNLOADS)
def test_a_surveys_download(layout):
    data, band, system = DOWNLOADS[layout]
    (curve,) = read(data)
    assert (set(curve.band), curve.time_system, curve.n_rows_left_out) == ({band}, system, 1)
    assert curve.mjd == pytest.approx(MJD[~IS_BAD], abs=100 / 86400)
    assert njy_to_mag(curve.flux_njy) == pytest.approx(MAG[~IS_BAD], abs=1e-3)


@settings(max_examples=100, deadline=None)
@given(
    st.sampled_from(list(DOWNLOADS)),
    st.integers(0, 6000),
    st.integers(0, 30),
    st.sampled_from([b"", b"x", b",", b"\n"]),
)
def test_a_garbled_download_is_refused_or_gives_finite_values(layout, at, length, inserted):
    data = DOWNLOADS[layout][0]
    at %= len(data) if data.startswith(b"SIMPLE") else 200
    with suppress(UnreadableError):
        for entry in read(data[:at] + inserted + data[at + length :]):
            assert not isinstance(entry, LightCurve) or np.isfinite(entry.mjd + entry.flux_njy).all()


def test_atlas_differences_are_refused():
    (entry,) = read(atlas((NJY - NJY.mean()) / 1000))
    assert (entry.is_fault, "differences" in entry.reason) == (True, True)


def test_differences_are_refused_though_only_the_eclipses_are_negative():
    (entry,) = read(atlas(np.where(np.arange(40) % 15 == 0, -900, 60)))
    assert "differences" in entry.reason


def test_rubins_differences_are_refused_whatever_their_id_is_called():
    (entry,) = read(text({"objectId": 1, "band": "r", "psfFlux": NJY - NJY.mean(), "midpointMjdTai": MJD}))
    assert "differences" in entry.reason
    with pytest.raises(UnreadableError, match="psfDiffFlux"):
        read(text({"diaObjectId": 1, "band": "r", "psfFlux": NJY, "expMidptMJD": MJD}))


def test_aavsos_observers_may_spell_the_star_in_any_case():
    columns = {"JD": JD, "Magnitude": MAG, "Validation Flag": "V", "Star Name": ["SS Cyg", "SS CYG"] * 20}
    assert [(curve.object_id, len(curve)) for curve in read(text(columns))] == [("SS CYG", 40)]


def test_a_column_for_each_band():
    (curve,) = read(b"mjd,gmag,e_gmag,rmag,e_rmag\n1,15,0.1,14,0.2\n2,,,14,0.2\n3,,,,\n")
    assert (curve.band.tolist(), curve.n_rows_left_out) == (["g", "r", "r"], 1)
    assert 1.0857 * curve.flux_err_njy / curve.flux_njy == pytest.approx([0.1, 0.2, 0.2], rel=1e-3)


@pytest.mark.parametrize(("cadence_s", "zero_jd"), [(120, 2457000), (1800, 2457000), (1765.46, 2454833)])
def test_lightkurves_csv_is_dated_by_its_cadence(cadence_s, zero_jd):
    (curve,) = read(text({"time": 1500 + np.arange(40) * cadence_s / 86400, "flux": ELECTRONS, "flux_err": 1}))
    assert curve.mjd[0] + 2400000.5 == zero_jd + 1500


def test_a_lightkurve_object_gives_its_own_flux_name_and_position():
    columns = {"flux": ELECTRONS * u.electron / u.s, "pdcsap_flux": 2 * ELECTRONS, "quality": SPACE["QUALITY"]}
    meta = {
        "OBJECT": "TIC 1",
        "TELESCOP": "TESS",
        "RA_OBJ": 10.0,
        "DEC_OBJ": 20.0,
        "TIMESYS": "TDB",
        "BJDREFI": 2457000,
    }
    (curve,) = objects_in(TimeSeries(time=Time(MJD, format="mjd", scale="tdb"), data=columns, meta=meta), LightCurve)
    assert (curve.object_id, curve.ra_deg, curve.time_system) == ("TIC 1", 10, "BJD_TDB")
    assert (curve.mjd, curve.flux_njy) == (pytest.approx(MJD[~IS_BAD], abs=1e-8), pytest.approx(NJY[~IS_BAD]))


def test_a_normalized_flux_takes_the_magnitude_in_the_header():
    columns = {"TIME": JD - 2457000, "SAP_FLUX": NJY / np.median(NJY)}
    (curve,) = read(fits_table(columns, primary={"TESSMAG": 9.5}, BJDREFI=2457000))
    assert njy_to_mag(np.median(curve.flux_njy)) == pytest.approx(9.5)


def test_a_fits_table_keeps_astropys_times():
    Table({"time": Time(MJD, format="mjd"), "mag": MAG}).write(file := io.BytesIO(), format="fits")
    assert read(file.getvalue())[0].mjd == pytest.approx(MJD, abs=1e-8)


@pytest.mark.parametrize("title", [b"", b"t m\n", b"# phase flux\n"])
@pytest.mark.parametrize("times", [JD - 2455000, 3400 + np.arange(40) / 720])
def test_a_light_curve_with_no_known_header_is_no_spectrum(title, times):
    with pytest.raises(UnreadableError, match="As a table"):
        read(title + text({"t": times, "m": MAG}, " ", header=False))


def test_one_stars_files_from_the_ztf_archive_are_one_curve(tmp_path):
    def download(oid, ra, rows):
        columns = {"oid": oid, "hjd": JD, "mag": MAG, "catflags": IS_BAD * 4, "filtercode": "zg", "ra": ra, "dec": 5}
        pd.DataFrame(columns)[rows].to_csv(path := tmp_path / f"{oid}_lc.csv")
        return path

    files = [
        download(1587107100081409, 10, slice(20)),
        download(541115300012279, 10.0001, slice(20, 40)),
        download(541115300012280, 10.01, slice(5)),
    ]
    star, neighbour = objects_in(files, LightCurve)
    assert (star.object_id, len(star), star.n_rows_left_out, len(neighbour)) == ("541115300012279", 39, 1, 5)
    assert np.bincount(star.zero_point_group).tolist() == [19, 20]


@pytest.mark.parametrize("heading", ["Observer Code", "camera", "field", "survey", "sector"])
def test_rows_of_different_origin_may_differ_in_zero_point(heading):
    one, other = read(f"object_id,mjd,mag,{heading}\na,1,15,x\nb,1,15,z\na,2,15,y\na,3,15,x\n".encode())
    assert (one.zero_point_group.tolist(), other.zero_point_group) == ([0, 1, 0], None)


@pytest.mark.parametrize(
    ("name", "n_epochs", "first_jd"),
    [
        *(("atlas.txt", 574, 2457303.0), ("ogle.dat", 367, 2452166.8), ("gaia_alerts.csv", 139, 2456865.1)),
        *(("aavso_blank_errors.csv", 285, 2453695.2), ("ztf_forced.txt", 303, 2458216.6)),
        *(("tess_lc.fits", 1296, 2458500), ("lightkurve.csv", 1296, 2458500), ("gaia_epochs.csv", 55, 2456908.3)),
    ],
)
def test_real_photometry(data, name, n_epochs, first_jd):
    (curve,) = read((data.parent / "cases/files" / name).read_bytes(), name)
    assert (len(curve), curve.mjd.min() + 2400000.5) == (n_epochs, pytest.approx(first_jd, abs=0.1))
