from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectra import text_layouts
from rochelobe.schemas.spectra.errors import NoSpectrumError
from rochelobe.schemas.spectrum_files import read_spectra

ROWS = [(f"{4000.5 + 50 * n}", f"{n + 1}.25e-16") for n in range(12)]


def text(template="{w} {f}", header="", newline="\n"):
    return header + "".join(template.format(w=w, f=f, n=n) + newline for n, (w, f) in enumerate(ROWS))


def read(content, encoding="utf-8"):
    (spectrum,) = read_spectra("folder/sn.ascii", content.encode(encoding))
    return spectrum


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (text(newline="\r\n"), "utf-8-sig"),
        (text("{w}\t{f}", newline="\r"), "utf-16"),
        (text("  {w}  {f}  1e-33 # note", "# observer: Muñoz\n\n"), "cp1252"),
        (text("{w},{f}", "wavelength,flux\n") + ",\n", "utf-8"),
        (text('"{w}", "{f}"', "A title\n"), "utf-8"),
        (text("{w};{f}").replace(".", ","), "utf-8"),
        (text().replace(".", ","), "utf-8"),
        (text('"{w}",{f}').replace('"4', '"4,'), "utf-8"),
        (text("| {w} | {f} |"), "utf-8"),
        (text().replace("e-", "D-"), "utf-8"),
        (text("{n},{w},{f}", ",wavelength,flux\n"), "utf-8"),
        (text("1e-18 {f} {w}", "# flux_err Flux [erg / s] Wavelength (A)\n"), "utf-8"),
    ],
    ids=range(12),
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(content, encoding):
    spectrum = read(content, encoding)
    assert spectrum.spectrum_id == read(text()).spectrum_id
    assert spectrum.wavelength_angstrom.tolist() == [float(w) for w, _ in ROWS]
    np.testing.assert_allclose(spectrum.flux, [float(f) for _, f in ROWS], rtol=1e-6)


@pytest.mark.parametrize(
    "header",
    ["wave(nm) flux(ABmag)\n", "wave_nm AB\n", "# lambda [nm] mag\n", "# CUNIT1: nm\n# BUNIT = 'AB mag' / unit\n"],
)
def test_magnitudes_and_nanometres_are_converted(header):
    spectrum = read(header + "".join(f"{400 + 10 * n} {15 - n / 4}\n" for n in range(12)))
    assert spectrum.wavelength_angstrom[-1] == pytest.approx(5100)
    assert spectrum.flux[10] / spectrum.flux[0] == pytest.approx(10 * (4000 / 5000) ** 2)


def test_a_unit_as_astropy_writes_it():
    flux = read(text("{w},{f}", "wavelength [Angstrom],flux [erg / (s cm2 Hz)]\n")).flux
    assert flux[1] / flux[0] == pytest.approx(2.25 / 1.25 * (4000.5 / 4050.5) ** 2)


@pytest.mark.parametrize(
    ("like", "headers"),
    [
        ("wave flux(mJy)", "wave flux_density_mJy|wave fnu_cgs|wave fluxuJy|wave f_nu_obs|wave fnu(arbitrary)"),
        ("wave flux(mJy)", "# Units: Angstrom, mJy\nwave flux|# flux in erg/s/cm2/Hz|# Column 2: Jy|Angstrom mJy"),
        ("wave flux(ABmag)", "# Wavelength (A)   AB magnitude|wave mag_AB_obs|wave magAB|# wavelength AB mag"),
        ("wave flux(STmag)", "wave mag_ST_obs|wave obs_ST_mag|wave STmag|# Wavelength (A) ST magnitude"),
        ("wave(nm) flux", "wave_obs_nm flux|wave_nm_air flux|# units: nm, W/m2/um"),
        ("wave flux", "wave signal|wave flux_combined|# Vmag = 17|# scaled to r mag 17|# COLLIMAT= 'mag 2'"),
        (
            "wave flux",
            "# flux in erg/s/cm2/A, scaled to mag 17|# units: W m-2 nm-1|# date of the log is lost\n#\n# x y",
        ),
        ("wave flux", "# Flux (scaled to r mag)|# flux calibrated in IRAF on AB mags|# wave in air, as in the log"),
        ("wave flux", "# T Tauri star|# Time series spectroscopy, flux calibrated\n# x y"),
    ],
    ids=range(9),
)
def test_a_unit_is_found_wherever_it_is_named(like, headers):
    expected = read(text("{w} 1{n}.5", like + "\n"))
    for header in headers.split("|"):
        spectrum = read(text("{w} 1{n}.5", header + "\n"))
        np.testing.assert_allclose(spectrum.flux, expected.flux, err_msg=header)
        np.testing.assert_allclose(spectrum.wavelength_angstrom, expected.wavelength_angstrom, err_msg=header)


@pytest.mark.parametrize("title", ["mag_vega", "log_flux", "log10(flux)", "logF [erg/s/cm2/A]", "nuFnu"])
def test_a_flux_that_is_not_converted_is_refused(title):
    with pytest.raises(UnreadableError, match="not converted"):
        read(text("{w},{f}", f"wave,{title}\n"))


@pytest.mark.parametrize("title", ["sigma", "e_flux", "noise", "sky", "ivar", "wave_air"])
def test_another_column_is_not_taken_for_the_flux(title):
    with pytest.raises(UnreadableError, match="no column is titled flux"):
        read(text("{w},1,{f},0", f"wave,{title},value,x\n"))
    assert read(text("{w},1,{f}", f"wave,{title},flux\n")).spectrum_id == read(text()).spectrum_id


def test_a_short_piece_of_a_spectrum_is_read_if_it_is_titled():
    assert read(text("65{n:02} {f}", "wavelength flux\n")).flux.size == len(ROWS)


def test_logarithms_of_wavelengths_are_converted():
    spectrum = read("loglam,flux\n" + "".join(f"{3.6 + n / 100},1\n" for n in range(12)))
    assert spectrum.wavelength_angstrom[10] == pytest.approx(10**3.7)


@pytest.mark.parametrize(
    "content",
    [
        *(text(header=header) for header in ("BJD-2450000 Vmag\n", "# time flux\n", "t mag\n", "# HJD mag\n# star\n")),
        text("5900{n} {w} {f}", "mjd wave_nm flux\n"),
        "".join(f"{4000 + n / 50} 15.0 0.01\n" for n in range(2500)),
    ],
    ids=range(6),
)
def test_an_evenly_sampled_light_curve_is_no_spectrum(content):
    with pytest.raises(NoSpectrumError):
        read(content)


def test_files_of_one_name_differ_in_identity():
    assert read(text()).spectrum_id.startswith("text:sn:")
    assert read(text()).spectrum_id != read(text().replace(".25", ".5")).spectrum_id


def test_missing_fluxes_are_bad_pixels():
    spectrum = read(text("{w},{f}").replace(",4.25e-16", ",").replace(",2.25e-16", ",NaN").replace(",3.25e-16", ",inf"))
    assert np.flatnonzero(np.isnan(spectrum.flux)).tolist() == [1, 2, 3]


def test_luminosities_do_not_overflow():
    assert read(text().replace("e-16", "e42")).flux[0] == pytest.approx(1.25 / 12.25)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (
            "# RA: 01:00:00\n# DEC: +5:00:00\n# OBJRA: 02:30:00\n# OBJDEC: -00:30:00\n# JD: 2458000.5\n",
            (37.5, -0.5, 58000),
        ),
        ("# RA = '01:00:00' / hours\n# DEC = '+05:15:00'\n# DATE-OBS = '2017-09-04T12:00:00'\n", (15, 5.25, 58000.5)),
        ("# RA: 200.5\n# DEC: -3.5\n# OBJRA: \n# MJD_OBS: 58000.25\n", (200.5, -3.5, 58000.25)),
        ("# RA: 200.5\n# DEC: -3.5\n# EQUINOX: B1950.0\n# MJD-OBS: 2458000.5\n", (None, None, 58000)),
        ("# RA: 200.5\n# DEC: -3.5\n# EQUINOX: 2000.0\n# MJD: 3\n", (200.5, -3.5, None)),
        ("# RA: unknown\n# DEC: 3\n", (None, None, None)),
    ],
)
def test_position_and_date_in_each_dialect(header, expected):
    spectrum = read(text(header=header))
    assert (spectrum.ra_deg, spectrum.dec_deg, spectrum.mjd) == pytest.approx(expected)


def test_a_real_sedm_file_gives_the_objects_position_and_not_the_telescopes(data):
    path = data / "spectra/files/ascii/AT2018hrg_20181103_P60_v1.ascii"
    (spectrum,) = read_spectra(path.name, path.read_bytes())
    assert (spectrum.ra_deg, spectrum.dec_deg, spectrum.mjd) == pytest.approx((17.3597, 35.711, 58425.0984), abs=1e-4)
    assert np.isfinite(spectrum.flux).sum() == 214


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text() + "4030", "line 13"),
        (text() + "4030 1.2e", "line 13"),
        (text("{w} {f} 1e-18") + "4030 1.2", "line 13"),
        (text("{n} {w} {f}"), "column 1 does not hold wavelengths"),
        ("1," * 200_000, "columns"),
        (text(header="wavelength(furlong) flux\n"), "unit 'furlong' is unknown"),
        ("4000 1\n4001 2\n", "only 2 rows"),
        ("<html><body>502 Bad Gateway</body></html>", "neither FITS nor a text spectrum"),
    ],
    ids=range(8),
)
def test_a_refusal_names_its_cause(content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(content)


def test_a_huge_file_is_refused_unread(monkeypatch):
    monkeypatch.setattr(text_layouts, "MAX_TEXT_BYTES", 100)
    with pytest.raises(UnreadableError, match="limit"):
        read(text())


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(st.text(), st.integers(0, 400), st.text('0123456789.,;|eDnaif-+ \n#:"\0', max_size=12) | st.text(max_size=5))
def test_garbled_text_is_refused_or_read(name, start, junk):
    clean = text(header="# RA: 01:00:00\n# DEC: +05:00:00\n# DATE-OBS: 2017-09-04T12:00:00\nwave flux\n")
    with suppress(UnreadableError):
        (spectrum,) = read_spectra(name, (clean[:start] + junk + clean[start:]).encode())
        assert spectrum.spectrum_id.isprintable()
        assert not np.isinf(spectrum.flux).any()


def test_what_may_be_magnitudes_needs_a_title():
    rows = "".join(f"{4000 + 50 * n} {17 + n % 3 / 2}\n" for n in range(20)) + "5000 99\n"
    for header in ("", "# OBJECT: V1\n", "wavelength value\n"):
        with pytest.raises(UnreadableError, match="may hold magnitudes"):
            read(header + rows)
    assert read("wavelength flux\n" + rows).flux[:2].tolist() == [17, 17.5]
    assert np.divide(*read("wavelength ABmag\n" + rows).flux[:2]) == pytest.approx(10**0.2 * (4050 / 4000) ** 2)
    assert read(text("{w} 1{n}")).flux[1] == 11
