import subprocess
import sys

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time
from astropy.timeseries import TimeSeries
from astropy.utils.masked import Masked

from rochelobe.models import classify_light_curves, classify_spectra
from rochelobe.models.card import SHIPPED_MODELS
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.inputs import objects_in
from rochelobe.schemas.light_curve import LightCurve, mag_to_njy
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tables.reading import read_table
from tests.support.alerts import simulated_spectrum
from tests.support.exports import PERIOD_DAYS, assert_same_curve, total_magnitudes
from tests.support.light_curves import DETACHED, observed

FRAME = total_magnitudes()[:30]
COLUMNS = {name: FRAME[name].to_numpy(str if name == "band" else float) for name in FRAME}
UNTIMED = {name: column for name, column in COLUMNS.items() if name != "mjd"}
TIMES = Time(COLUMNS["mjd"], format="mjd")


def with_a_masked_row(mask):
    table = QTable(pd.concat([FRAME, FRAME[:1]]).to_dict("list"))
    table["mag"] = mask(table["mag"], np.arange(len(table)) == len(FRAME))
    return table


def in_janskys():
    flux = mag_to_njy(COLUMNS["mag"]) * u.nJy
    columns = {"total_flux": flux.to("mJy"), "flux_err": (flux * COLUMNS["mag_err"] / 1.0857).to("uJy")}
    return QTable({name: COLUMNS[name] for name in ("mjd", "band", "ra", "dec")} | columns)


TABLES = {
    "frame": lambda: FRAME,
    "frame indexed by time": lambda: FRAME.set_index("mjd"),
    "frame of dates": lambda: TimeSeries(time=TIMES, data=UNTIMED).to_pandas().tz_localize("UTC").tz_convert("CET"),
    "nullable frame": lambda: FRAME.convert_dtypes(),
    "arrays and single values": lambda: COLUMNS | {"ra": 150, "dec": "+20:00:00", "object_id": "star"},
    "lists": lambda: FRAME.to_dict("list"),
    "rows": lambda: FRAME.to_dict("records"),
    "big-endian records with bytes": lambda: np.rec.fromarrays(
        [column.astype("S1" if name == "band" else ">f8") for name, column in COLUMNS.items()], names=list(COLUMNS)
    ),
    "table with units": lambda: Table(
        COLUMNS | {"mag_err": 1000 * FRAME.mag_err.to_numpy()}, units={"mag_err": "mmag"}
    ),
    "quantities": lambda: QTable(COLUMNS | {"mag": COLUMNS["mag"] * u.ABmag, "ra": COLUMNS["ra"] / 15 * u.hourangle}),
    "fluxes": in_janskys,
    "masked column": lambda: with_a_masked_row(lambda column, mask: MaskedColumn(column, mask=mask)),
    "masked quantity": lambda: with_a_masked_row(lambda column, mask: Masked(column.value * u.mag, mask=mask)),
    "time series in TAI": lambda: TimeSeries(
        time=Time(COLUMNS["mjd"] + 37 / 86400, format="mjd", scale="tai"), data=UNTIMED
    ),
    "Time named jd": lambda: QTable({"jd": TIMES} | UNTIMED),
    "SkyCoord": lambda: {n: COLUMNS[n] for n in list(COLUMNS)[:4]} | {"at": SkyCoord(150, 20, unit="deg").galactic},
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_gives_the_curve_that_its_file_gives(form):
    (curve,) = objects_in(TABLES[form](), LightCurve)
    assert curve.object_id == "star"
    assert_same_curve(curve, read_table("star.csv", FRAME.to_csv().encode())[0])


@pytest.mark.parametrize(("name", "scale", "system"), [("time", "tdb", "BJD_TDB"), ("hjd", "utc", "HJD")])
def test_corrected_times_are_not_corrected_again(name, scale, system):
    (curve,) = objects_in(QTable({name: Time(COLUMNS["mjd"], format="mjd", scale=scale)} | UNTIMED), LightCurve)
    assert (curve.time_system, curve.mjd) == (system, pytest.approx(COLUMNS["mjd"], abs=1e-8))


def test_a_masked_time_is_left_out():
    times = TIMES.copy()
    times[0] = np.ma.masked
    assert len(objects_in(QTable({"time": times} | UNTIMED), LightCurve)[0]) == len(FRAME) - 1


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        (np.ones((5, 3)), "no named columns"),
        (None, "no named columns"),
        ({"mjd": [1, 2], "mag": [15]}, "differ in length"),
        ({"mjd": [], "mag": []}, "no rows"),
        ({"time": [1], "mag": [15]}, "does not say what times"),
        ({"wavelength": [1], "flux": [15]}, "needs mjd"),
        ([Spectrum("s", np.ones(1), np.ones(1, "f4"))], "spectra to classify_spectra"),
        ("missing.csv", "missing.csv: No such file"),
    ],
)
def test_what_cannot_be_read_says_why(given, complaint):
    with pytest.raises(RochelobeError, match=complaint):
        objects_in(given, LightCurve)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [({"mag": [1] * u.Jy}, "mag cannot be in Jy"), ({"jd": np.array([2459000.5], "f4")}, "32-bit")],
)
def test_values_that_would_be_misread_are_not_read(changes, reason):
    with pytest.raises(RochelobeError, match=reason):
        objects_in({"mjd": [59000], "mag": [15]} | changes, LightCurve)


def test_verdicts_keep_their_order_around_a_star_that_cannot_be_read(tmp_path):
    total_magnitudes().to_csv(path := tmp_path / "mine.csv")
    given = [{"mjd": [1], "mag": ["bright"]}, total_magnitudes(), path, FRAME[:5]]
    broken, binary, from_file, short = classify_light_curves(given, model=str(SHIPPED_MODELS / "morphology"))
    assert (broken.object_id, broken.label, "'bright'" in broken.reason) == ("star 1", "undecided", True)
    assert (binary.label, binary.period_days) == ("detached", pytest.approx(PERIOD_DAYS, rel=1e-4))
    assert (from_file.object_id, from_file.probabilities) == ("mine", binary.probabilities)
    assert (short.object_id, short.label) == ("star 4", "undecided")


def test_spectra_in_other_units_and_shapes_get_the_same_verdict():
    spectrum = simulated_spectrum("cv")
    wavelength, flux = spectrum.wavelength_angstrom, spectrum.flux
    per_hertz = (flux * 1e-17 * u.Unit("erg/(s cm2 AA)")).to("mJy", u.spectral_density(wavelength * u.AA))
    given = [
        spectrum,
        pd.DataFrame({"wavelength": wavelength, "flux": flux}),
        QTable({"wavelength": wavelength / 10 * u.nm, "flux": per_hertz}),
        {"wavelength": wavelength, "flux": np.ma.masked_invalid([flux, flux])},
        {"spectrum_id": ["a"], "wavelength": [wavelength / 1e4 * u.um], "flux": [flux]},
    ]
    verdicts = classify_spectra(given, model=str(SHIPPED_MODELS / "cv"))
    assert [v.spectrum_id for v in verdicts[1:]] == ["spectrum 2", "spectrum 3", "spectrum 4 1", "spectrum 4 2", "a"]
    for verdict in verdicts:
        assert verdict.label == "cv_candidate"
        assert verdict.probabilities == pytest.approx(verdicts[0].probabilities, abs=0.01)


def test_libraries_are_imported_only_when_needed():
    script = """
import sys, numpy as np
from rochelobe.models import classify_spectra, objects_in, Spectrum
objects_in([Spectrum("s", np.ones(1), np.ones(1))], Spectrum)
assert "pandas" not in sys.modules
classify_spectra({"wavelength": np.arange(4000.0, 9000), "flux": np.ones(5000)})
assert not {"tensorflow", "keras"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_sparing_the_undecided_their_measurements_changes_no_other_verdict():
    curves = [observed(DETACHED, 2.113), *(observed(DETACHED, 2.113, epochs=30, seed=seed) for seed in range(4))]
    full, spared = classify_light_curves(curves), classify_light_curves(curves, measure_undecided=False)
    assert {(one.label == "undecided", bool(one.fold)) for one in full} == {(True, True), (False, True)}
    for one, other in zip(full, spared, strict=True):
        assert (other.label, other.reason, other.probabilities) == (one.label, one.reason, one.probabilities)
        assert not other.fold if one.label == "undecided" else other == one
