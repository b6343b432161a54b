import io
import math
from contextlib import suppress

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.schemas.archives import walk
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectrum_files import read_spectra
from tests.support.spectra import LAMOST_KEYWORDS, fits_bytes, lamost_file

FLUX = np.linspace(1, 2, 40)
WAVELENGTH = 4000 + np.arange(40.0)


def table(name, **columns):
    return fits.BinTableHDU(Table(columns), name=name)


def lamost_table():
    and_mask = np.arange(40.0) == 3
    columns = {"FLUX": FLUX, "IVAR": np.ones(40), "WAVELENGTH": WAVELENGTH, "ANDMASK": 64.0 * and_mask}
    primary = fits.PrimaryHDU(header=fits.Header(LAMOST_KEYWORDS))
    return fits_bytes(primary, table("COADD", **{name: [values] for name, values in columns.items()}))


def sdss_table():
    keywords = {"TELESCOP": "SDSS 2.5-M", "PLATEID": 266, "MJD": 51602, "FIBERID": 3, "RA": 10, "DEC": 10}
    primary = fits.PrimaryHDU(header=fits.Header(keywords | {"PLUG_RA": 11.0, "PLUG_DEC": 9.5, "RUN2D": "26"}))
    columns = {"flux": FLUX, "loglam": np.log10(WAVELENGTH), "ivar": np.arange(40.0), "and_mask": np.full(40, 4)}
    return fits_bytes(primary, table("COADD", **columns))


def desi_coadd():
    """Two targets. Arms B and R share ten pixels, where R has three times the weight."""
    hdus = [
        fits.PrimaryHDU(header=fits.Header({"SURVEY": "main", "PROGRAM": "dark", "SPGRPVAL": 77})),
        table("FIBERMAP", OBJTYPE=["TGT", "TGT"], TARGETID=[2**60 + 1, 5], TARGET_RA=[1.0, 2], TARGET_DEC=[3.0, 4]),
        table("EXP_FIBERMAP", TARGETID=[5, 2**60 + 1, 5], MJD=[59000.0, 59100, 59002]),
    ]
    for arm, start, level, ivar in (("B", 0, 1, 1), ("R", 30, 5, 3), ("Z", 70, 9, 1)):
        mask = np.zeros((2, 40), np.uint32)
        mask[1, 0] = 2**31
        planes = {"WAVELENGTH": WAVELENGTH + start, "FLUX": np.full((2, 40), level) * [[1.0], [10]], "MASK": mask}
        planes["IVAR"] = np.full((2, 40), float(ivar))
        hdus += [fits.ImageHDU(values, name=f"{arm}_{part}") for part, values in planes.items()]
    return fits_bytes(*hdus)


FITS_FILES = [lamost_file(FLUX), lamost_table(), sdss_table(), desi_coadd()]


@pytest.fixture(scope="module")
def real_files(data):
    return {member.name.split("spectra/files/")[1]: member.read() for member in walk([data / "spectra/files"])}


def test_every_real_file_is_read_under_its_own_identity_or_refused_truly(real_files):
    ids, refusals = [], {}
    for name, content in real_files.items():
        try:
            ids += [spectrum.spectrum_id for spectrum in read_spectra(name, content)]
        except UnreadableError as error:
            refusals[name.split("/")[0]] = str(error)
    assert len(set(ids)) == len(ids) == len(real_files) - 2
    assert "medium-resolution" in refusals["lamost_mrs"]
    assert "neither FITS nor a text spectrum" in refusals["tables"]


@pytest.mark.parametrize(
    ("folder", "spectrum_id", "ra_deg", "dec_deg", "mjd"),
    [
        ("lamost_dr1", "lamost:v2.6.4:55862-B6212_sp06-003", 99.31626, 27.23237, 55861.835),
        ("lamost_dr2", "lamost:2.7.5:56309-GAC088N20V1_sp08-126", 89.63932, 19.43981, 56308.596),
        ("lamost_dr7", "lamost:dr7:740103002", 158.20945, 35.69341, 58574.585),
        ("lamost_dr9", "lamost:dr9:101013", 332.32152, -2.12202, 55858.505),
        ("sdss_cv", "sdss:v5_3_12:0377-52145-0540", 339.68266, 1.13907, 52145.287),
        ("boss_lite", "boss:v5_13_0:3655-55240-0002", 112.0552, 39.73266, 55240),
        ("sdss_spspec", "sdss:spspec:0601-52316-0226", 190.60579, 64.4886, 52316.52),
        ("desi", "desi:iron:cumulative-80613-20210324:39633345008634465", 105.48977, 56.6693, 59220.921),
    ],
)
def test_identity_position_and_date_come_from_the_content(real_files, folder, spectrum_id, ra_deg, dec_deg, mjd):
    content = real_files[min(name for name in real_files if name.startswith(f"{folder}/"))]
    (spectrum,) = read_spectra("renamed.txt", content)
    assert spectrum.spectrum_id == spectrum_id
    assert (spectrum.ra_deg, spectrum.dec_deg) == pytest.approx((ra_deg, dec_deg), abs=1e-5)
    assert spectrum.mjd == pytest.approx(mjd, abs=1e-3)


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
def test_real_arrays_agree_with_astropy(real_files):
    for name, content in real_files.items():
        if not name.startswith(("lamost_dr", "sdss", "boss")):
            continue
        (spectrum,), hdus = read_spectra(name, content), fits.open(io.BytesIO(content))
        if hdus[0].header["NAXIS"] == 0:
            flux, weight = hdus[1].data["flux"].ravel(), hdus[1].data["ivar"].ravel()
            wavelength = hdus[1].data["wavelength"][0] if "lamost" in name else 10 ** hdus[1].data["loglam"]
        else:
            flux, weight = hdus[0].data[0], hdus[0].data[2 if "spspec" in name else 1]
            wavelength = 10 ** (hdus[0].header["COEFF0"] + 1e-4 * np.arange(flux.size))
        np.testing.assert_allclose(spectrum.flux, np.where(weight > 0, flux, np.nan), rtol=1e-6, err_msg=name)
        np.testing.assert_allclose(spectrum.wavelength_angstrom, wavelength, atol=0.01, err_msg=name)


def test_a_lamost_and_mask_hides_its_pixel():
    (spectrum,) = read_spectra("", lamost_table())
    assert np.flatnonzero(np.isnan(spectrum.flux)).tolist() == [3]


def test_sdss_gives_the_fibres_position_and_ignores_whole_fibre_flags():
    (spectrum,) = read_spectra("", sdss_table())
    assert (spectrum.spectrum_id, spectrum.ra_deg, spectrum.dec_deg) == ("sdss:26:0266-51602-0003", 11, 9.5)
    assert np.flatnonzero(np.isnan(spectrum.flux)).tolist() == [0]


def test_desi_joins_the_arms_of_each_target_by_weight():
    first, second = read_spectra("", desi_coadd())
    assert (first.spectrum_id, first.mjd) == (f"desi:unknown:main-dark-77:{2**60 + 1}", 59100)
    assert (second.ra_deg, second.dec_deg, second.mjd) == (2, 4, 59001)
    assert first.flux[[0, 35, 50, 109]].tolist() == [1, 4, 5, 9]
    np.testing.assert_array_equal(second.flux[[0, 30, 31]], [np.nan, 10, 40])


def test_two_releases_of_one_observation_differ_in_identity():
    ids = [read_spectra("", lamost_file(FLUX, DATA_V=f"LAMOST DR{n}"))[0].spectrum_id for n in (7, 8)]
    assert ids == ["lamost:dr7:101001", "lamost:dr8:101001"]


def test_a_sentinel_position_is_unknown():
    (spectrum,) = read_spectra("", lamost_file(FLUX, RA=-9999.0))
    assert (spectrum.ra_deg, spectrum.dec_deg) == (None, None)


def test_a_keyword_quoted_inside_another_card_is_not_taken_for_it():
    header = fits.Header({"AUTHOR": "OBSID   = 9 END     "} | LAMOST_KEYWORDS)
    (spectrum,) = read_spectra("", fits_bytes(fits.PrimaryHDU(np.ones((5, 40), "f4"), header)))
    assert spectrum.spectrum_id == "lamost:dr7:101001"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (fits_bytes(fits.PrimaryHDU(np.ones((5, 40)), fits.Header({"TELESCOP": "HST"}))), r"image of shape \(5, 40\)"),
        (fits_bytes(fits.PrimaryHDU(np.ones((9, 9)), fits.Header(LAMOST_KEYWORDS))), r"image of shape \(9, 9\)"),
        (lamost_file(FLUX, COEFF0="none"), "COEFF0"),
        (lamost_file(FLUX, COEFF1=5.0), "COEFF1"),
        (lamost_file(FLUX, OBSID="x1"), "OBSID is 'x1'"),
        (bytes(range(256)) * 9, "neither FITS nor a text spectrum"),
    ],
    ids=range(7),
)
def test_a_refusal_names_its_cause(content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_spectra("", content)


@pytest.mark.parametrize("content", FITS_FILES, ids=range(4))
def test_a_file_cut_anywhere_before_its_last_value_is_called_truncated(content):
    for size in [*range(1, len(content.rstrip(b"\0")), 97), *range(2880, len(content), 2880)]:
        with pytest.raises(UnreadableError, match="truncated"):
            read_spectra("", content[:size])


GARBAGE = st.sampled_from([b"-1", b"0", b"3", b"1E308", b"9" * 18, b"NAN", b"''", b"'\x07'", b"'9999999999E'", b"'0E'"])


@pytest.mark.filterwarnings("error")
@settings(max_examples=300)
@given(st.sampled_from(FITS_FILES), st.data())
def test_a_garbled_file_is_refused_or_gives_usable_spectra(content, data):
    garbled = bytearray(content)
    cards = [start for start in range(0, len(content), 80) if content[start + 8] == ord("=")]
    for start, value in data.draw(st.lists(st.tuples(st.sampled_from(cards), GARBAGE), max_size=2)):
        garbled[start + 10 : start + 80] = value.ljust(70)
    for start, junk in data.draw(st.lists(st.tuples(st.integers(0, len(content)), st.binary(max_size=9)), max_size=2)):
        garbled[start : start + len(junk)] = junk
    with suppress(UnreadableError):
        for spectrum in read_spectra("", bytes(garbled)):
            assert spectrum.spectrum_id.isprintable()
            assert spectrum.flux.dtype == np.float32
            assert not np.isinf(spectrum.flux).any()
            assert all(math.isfinite(value or 0) for value in (spectrum.ra_deg, spectrum.dec_deg, spectrum.mjd))
