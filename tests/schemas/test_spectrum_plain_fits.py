import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models import classify_spectra
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectra.errors import NoSpectrumError
from rochelobe.schemas.spectra.pixels import calibrated, is_wavelength_grid
from rochelobe.schemas.spectrum_files import read_spectra
from tests.support.spectra import LAMOST_KEYWORDS, fits_bytes, lamost_file

FLUX = np.linspace(1, 2, 40)
LINEAR = 4000 + 2.0 * np.arange(40)
LOGARITHMIC = 4000 * np.exp(np.arange(40) / 4000)
WCS = {"CRVAL1": 4000.0, "CDELT1": 2.0, "CRPIX1": 1}
AB_MAG = 15 - 2.5 * np.log10(FLUX * (LINEAR / 4000) ** 2)


def image(keywords, flux=FLUX):
    return fits_bytes(fits.PrimaryHDU(flux, fits.Header(keywords)))


def table(*columns, kind=fits.BinTableHDU):
    made = [fits.Column(name, form, unit=unit, array=values) for name, form, unit, values in columns]
    return fits_bytes(fits.PrimaryHDU(), kind.from_columns(made))


def extension(hdu):
    return fits_bytes(fits.PrimaryHDU(), hdu)


def arm(pixels, name="", **keywords):
    return fits.ImageHDU(FLUX[pixels], fits.Header(WCS | {"CRVAL1": LINEAR[pixels][0]} | keywords), name)


def tabled_arm(pixels):
    return fits.BinTableHDU(Table({"wave": LINEAR[pixels], "flux": FLUX[pixels]}))


BLUE, RED = np.s_[:20], np.s_[20:]
LAYOUTS = {
    "arms": (fits_bytes(fits.PrimaryHDU(), arm(np.s_[:], "ERR"), arm(BLUE), arm(BLUE), arm(RED)), LINEAR),
    "tabled arms": (fits_bytes(fits.PrimaryHDU(), *map(tabled_arm, (BLUE, RED, RED, np.s_[:3]))), LINEAR),
    "linear": (image(WCS), LINEAR),
    "reference pixel": (image({"CRVAL1": 4020.0, "CD1_1": 2.0, "CRPIX1": 11, "CDELT1": 1}), LINEAR),
    "nm": (image({"CRVAL1": 400.0, "CDELT1": 0.2, "CUNIT1": "nm", "CTYPE1": "AWAV"}), LINEAR),
    "IRAF's bands": (image(WCS | {"WAT1_001": "units=angstroms"}, np.array([[FLUX], [0 * FLUX]])), LINEAR),
    "IRAF's log": (image({"CRVAL1": np.log10(4000), "CD1_1": np.log10(np.e) / 4000, "DC-FLAG": 1}), LOGARITHMIC),
    "standard log": (image(WCS | {"CDELT1": 1.0, "CTYPE1": "WAVE-LOG", "CUNIT1": "Angstrom"}), LOGARITHMIC),
    "AB magnitudes": (image(WCS | {"BUNIT": "mag(AB)"}, AB_MAG), LINEAR),
    "cut from a survey's": (image(LAMOST_KEYWORDS | WCS), LINEAR),
    "extension": (extension(fits.ImageHDU(FLUX, fits.Header(WCS))), LINEAR),
    "compressed": (extension(fits.CompImageHDU(FLUX, fits.Header(WCS), "SCI", "GZIP_1", quantize_level=0)), LINEAR),
    "lower case": (image(WCS).replace(b"CRVAL1", b"crval1").replace(b"NAXIS1", b"naxis1"), LINEAR),
    "early equals": (image(WCS).replace(b"NAXIS1  = ", b"NAXIS1=   "), LINEAR),
    "rows": (table(("flux_err", "D", "", 0 * FLUX), ("wave", "D", "", LINEAR), ("flux", "E", "", FLUX)), LINEAR),
    "ESO": (
        table(("WAVE", "40D", "nm", [LINEAR / 10]), ("FLUX", "40E", "erg cm**(-2) s**(-1) angstrom**(-1)", [FLUX])),
        LINEAR,
    ),
    "segments": (table(("WAVE", "20D", "", LINEAR.reshape(2, 20)), ("FLUX", "20E", "", FLUX.reshape(2, 20))), LINEAR),
    "loglam": (table(("loglam", "D", "", np.log10(LINEAR)), ("flux", "D", "mJy", FLUX * LINEAR**2)), LINEAR),
    "ASCII": (table(("WAVE", "F9.2", "nm", LINEAR / 10), ("FLUX", "E16.8", "", FLUX), kind=fits.TableHDU), LINEAR),
    "heap": (table(("WAVE", "PD()", "nm", [LINEAR / 10]), ("FLUX", "PD()", "", [FLUX])), LINEAR),
}


@pytest.mark.parametrize(("content", "wavelength"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_spectrum(content, wavelength):
    (spectrum,) = read_spectra("night/star.fits.gz", content)
    assert spectrum.spectrum_id.startswith("fits:star:")
    np.testing.assert_allclose(spectrum.wavelength_angstrom, wavelength, rtol=1e-7)
    np.testing.assert_allclose(spectrum.flux / spectrum.flux[0], FLUX, rtol=1e-5)


def test_arms_in_different_units_are_refused():
    with pytest.raises(UnreadableError, match="arms differ"):
        read_spectra("", fits_bytes(fits.PrimaryHDU(), arm(BLUE, BUNIT="mJy"), arm(RED, BUNIT="Jy")))


def test_position_and_date_come_from_the_header():
    (spectrum,) = read_spectra("", image(WCS | {"RA": "02:30:00", "DEC": "-00:30:00", "MJD-OBS": 58000.5}))
    assert (spectrum.ra_deg, spectrum.dec_deg, spectrum.mjd) == pytest.approx((37.5, -0.5, 58000.5))


def test_rows_on_one_grid_are_separate_spectra_and_flagged_pixels_are_bad():
    flags = np.array([np.arange(40) == 3, np.arange(40) == 5], int)
    content = table(("WAVE", "40D", "", [LINEAR] * 2), ("FLUX", "40D", "", [FLUX] * 2), ("DQ", "40I", "", flags))
    assert [np.flatnonzero(np.isnan(s.flux)).tolist() for s in read_spectra("", content)] == [[3], [5]]


def test_sdss5_is_named_for_its_field_and_target():
    keywords = {"TELESCOP": "SDSS 2.5-M", "PLATEID": "", "FIELDID": 112360, "MJD": 60000, "RUN2D": "v6_1_3"}
    coadd = Table({"FLUX": FLUX, "LOGLAM": np.log10(LINEAR), "IVAR": FLUX})
    hdus = map(fits.BinTableHDU, (coadd, Table({"CATALOGID": [2**54 + 1]})))
    (spectrum,) = read_spectra("", fits_bytes(fits.PrimaryHDU(header=fits.Header(keywords)), *hdus))
    assert (spectrum.survey, spectrum.spectrum_id) == ("SDSS-V", f"sdss5:v6_1_3:112360-60000-{2**54 + 1}")


def test_a_survey_file_with_irregular_cards_keeps_its_identity():
    (spectrum,) = read_spectra("", lamost_file(FLUX).replace(b"OBSID   = ", b"obsid=    "))
    assert spectrum.spectrum_id == "lamost:dr7:101001"


@pytest.mark.parametrize("name", ["sdss5.fits", "spectrum_image.fits"])
def test_a_real_cv_is_found_in_these_layouts(data, name):
    spectra = read_spectra(name, (data.parent / "cases/files" / name).read_bytes())
    assert [verdict.label for verdict in classify_spectra(spectra)] == ["cv_candidate"]


@pytest.mark.parametrize(
    "content",
    [
        table(("TIME", "D", "d", LINEAR), ("FLUX", "D", "", FLUX)),
        table(("MJD", "D", "", LINEAR), ("WAVELENGTH", "D", "", np.full(40, 4770)), ("MAG", "D", "", FLUX)),
        table(("MJD", "D", "", LINEAR), ("WAVE_EFF", "D", "", 4800 + FLUX), ("FLUX", "D", "", FLUX)),
        image(WCS | {"CTYPE1": "TIME"}),
    ],
    ids=range(4),
)
def test_a_light_curve_is_no_spectrum(content):
    with pytest.raises(NoSpectrumError):
        read_spectra("", content)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        (WCS | {"CUNIT1": "furlong"}, "unit 'furlong' is unknown"),
        (WCS | {"BUNIT": "K km/s"}, "unit 'K km/s' is unknown"),
        (WCS | {"BUNIT": "Vega mag"}, "unit 'Vega mag' is unknown"),
        ({"CTYPE1": "LINEAR"}, "no wavelength scale"),
        ({"CTYPE1": "MULTISPE"}, "dispcor"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(keywords, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_spectra("", image(keywords))


@pytest.mark.parametrize(
    ("units", "flux"),
    [
        ("erg/s/A/cm^2|1E-17 erg/cm^2/s/Ang|ergs/s/cm2/Å|FLAM|W m-2 um-1|ADU|counts/s|e-/s|arbitrary units", FLUX),
        ("10**(-16)erg.cm**(-2).s**(-1).angstrom**(-1)|10^-17 erg s^-1 cm^-2 A^-1|Normalized|a.u.|1e-17", FLUX),
        ("erg s$^{-1}$ cm$^{-2}$ \\AA$^{-1}$|erg/cm2/sec/Angstrom|erg / (Angstrom s cm2)|1e-16 erg/cm2/s/A", FLUX),
        ("mJy|µJy|JANSKY|erg/s/cm2/Hz|nanomaggies|FNU", FLUX * LINEAR**2),
        ("erg/s/cm2|photons/s/cm2/A", FLUX * LINEAR),
        ("AB|ABmag|AB mag|mag|mag AB|m_AB|Magnitude", AB_MAG),
        ("STmag", 15 - 2.5 * np.log10(FLUX)),
    ],
    ids=range(7),
)
def test_fluxes_in_any_unit_become_flux_per_wavelength(units, flux):
    for unit in units.split("|"):
        _, found = calibrated(LINEAR, "", flux, unit)
        np.testing.assert_allclose(found / found[0], FLUX, rtol=1e-5, err_msg=unit)


@pytest.mark.parametrize(
    ("unit", "values"),
    [("Å, vacuum", LINEAR), ("ANGSTROMS", LINEAR), ("Microns", LINEAR / 1e4), ("Hz", 2.99792458e18 / LINEAR)],
)
def test_wavelengths_in_any_unit_become_angstrom(unit, values):
    np.testing.assert_allclose(calibrated(values, unit, FLUX, "")[0], LINEAR)


@given(st.integers(0, 2**32), st.integers(1, 60))
def test_dates_are_no_wavelength_grid(seed, visits_a_night):
    rng = np.random.default_rng(seed)
    nights = 4000 + np.flatnonzero(rng.random(3000) < 0.1)
    dates = nights[:, None] + rng.uniform(0, 0.2, (nights.size, 1)) + 0.002 * np.arange(visits_a_night)
    assert not is_wavelength_grid(dates.ravel())
    assert is_wavelength_grid(np.delete(np.geomspace(3500, 9000, 2000).round(1), np.s_[900 : 900 + 5 * visits_a_night]))
