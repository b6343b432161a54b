import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models.card import SHIPPED_MODELS
from rochelobe.models.cv.spectra.classify import BATCH, classify_spectra, load_model
from rochelobe.models.simulation.spectra import simulate_spectra
from rochelobe.models.simulation.spectral_parts import sketched_star
from rochelobe.models.simulation.spectral_sources import CVS
from rochelobe.models.simulation.spectrographs import long_slit, prism
from rochelobe.schemas.archives import walk
from rochelobe.schemas.astro.spectral_grid import BINNED_FLUX_RANGE_ANGSTROM
from rochelobe.schemas.astro.spectral_grid import WAVELENGTH_ANGSTROM as GRID
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.spectrum_files import read_spectra

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SKY = simulate_spectra(200, seed=1)
CV = SKY[0][1]
NOISE = np.random.default_rng(0).normal(0, 1, GRID.size)


def judge(wavelength, flux):
    return classify_spectra([Spectrum("s", np.asarray(wavelength, float), np.asarray(flux, np.float32))])[0]


def judge_folders(data, pattern):
    members = walk(sorted((data / "spectra/files").glob(pattern)))
    return classify_spectra([spectrum for member in members for spectrum in read_spectra(member.name, member.read())])


def test_the_real_cvs_are_tagged_and_explained(data):
    verdicts = judge_folders(data, "sdss_cv")
    assert [(verdict.label, verdict.state) for verdict in verdicts] == [("cv_candidate", "emission")] * 2
    for verdict in verdicts:
        assert verdict.lines[0].name.startswith("H-")
        assert verdict.lines[0].equivalent_width_angstrom < 0 < verdict.lines[0].contribution


def test_real_lamost_stars_are_cleared(data):
    labels = Counter(verdict.label for verdict in judge_folders(data, "lamost_dr7"))
    assert labels == {"not_cv": 40, "undecided": 1}  # fibre 39 is noise
    assert "cv_candidate" not in {verdict.label for verdict in judge_folders(data, "lamost_dr*")}


def test_the_simulated_cvs_and_nothing_else_are_tagged():
    verdicts = classify_spectra([spectrum for _, spectrum in SKY])
    assert [verdict.label == "cv_candidate" for verdict in verdicts] == [kind == "cv" for kind, _ in SKY]


@pytest.mark.parametrize(("spectrograph", "every"), [(long_slit, 1), (prism, 12)])
def test_outbursts_are_found_in_absorption(spectrograph, every):
    rng = np.random.default_rng(0)
    fluxes = [spectrograph(CVS["outburst"](sketched_star, rng), 50, rng) for _ in range(30)]
    tags = [v for flux in fluxes if (v := judge(GRID[::every], flux[::every])).label == "cv_candidate"]
    assert len(tags) >= 24
    assert sum(tag.state == "absorption" for tag in tags) >= 18


def test_only_a_candidate_carries_its_spectrum():
    verdict = judge(GRID, np.where(GRID > 8000, np.nan, np.nan_to_num(CV.flux, nan=1)))
    edges, flux = np.geomspace(*BINNED_FLUX_RANGE_ANGSTROM, len(verdict.binned_flux) + 1), verdict.binned_flux
    assert edges[flux.index(None)] == pytest.approx(8000, abs=15)
    assert flux[-1] is None
    flux = np.array(flux, float)
    assert np.nanmedian(flux) == pytest.approx(1, abs=0.05)
    assert edges[np.nanargmax(np.where(edges[:-1] > 6000, flux, 0))] == pytest.approx(6560, abs=25)
    assert classify_spectra([SKY[1][1]])[0].binned_flux == []


def test_a_verdict_does_not_depend_on_its_batch():
    spectra = [spectrum for _, spectrum in SKY[: BATCH + 2]]
    spectra[3] = replace(CV, wavelength_angstrom=GRID[::10], flux=CV.flux[::10])
    spectra[4] = replace(CV, flux=CV.flux * np.nan)
    assert classify_spectra(spectra) == [classify_spectra([spectrum])[0] for spectrum in spectra]
    assert classify_spectra([]) == []


@given(st.floats(-25, 25), st.booleans())
def test_units_of_flux_and_order_of_pixels_do_not_matter(exponent, descending):
    order = slice(None, None, -1 if descending else 1)
    verdict = judge(GRID[order], CV.flux[order].astype(float) * 10**exponent)
    assert verdict.probabilities == pytest.approx(judge(GRID, CV.flux).probabilities, abs=0.02)


@pytest.mark.parametrize("height", [5, 50, 5000])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_cosmic_rays_on_the_balmer_lines_make_no_cv(height, width):
    flux = (GRID / 5000) ** -2 * (1 + NOISE / 20)
    for start in GRID.searchsorted([4862, 6563]):
        flux[start : start + width] *= height
    assert judge(GRID, flux).label == "not_cv"


@pytest.mark.parametrize(
    ("wavelength", "flux", "reason"),
    [
        ([], [], "no good pixels"),
        (GRID, GRID * np.nan, "no good pixels"),
        (GRID, GRID * np.inf, "no good pixels"),
        (GRID, GRID * 0, "no good pixels"),
        (GRID * np.nan, CV.flux, "no good pixels"),
        (GRID, GRID * 0 + 3, "same in every pixel"),
        (GRID / 10, CV.flux, "must be in Angstrom"),
        (GRID * 0 + 5000, CV.flux, "no run of good pixels"),
        (GRID[::300], GRID[::300] ** -3, "1.4% apart"),
        (GRID[2700:], CV.flux[2700:], "H-alpha or H-beta"),
        (GRID[2300:2700], CV.flux[2300:2700], "too little coverage"),
        (GRID, NOISE + 0.5, "S/N is 0.5"),
    ],
    ids=range(12),
)
def test_a_poor_spectrum_is_undecided_with_its_reason(wavelength, flux, reason):
    verdict = judge(wavelength, flux)
    assert (verdict.label, verdict.probabilities) == ("undecided", {})
    assert reason in verdict.reason


@given(
    st.lists(st.floats(width=32), min_size=1),
    st.just(GRID) | st.lists(st.floats() | st.floats(3000, 10000), min_size=1),
    st.floats(),
)
def test_any_arrays_give_a_verdict_in_valid_json_and_no_tag(flux, wavelength, number):
    flux, wavelength = np.resize(np.float32(flux), GRID.size), np.resize(wavelength, GRID.size)
    (verdict,) = classify_spectra([Spectrum("s", wavelength, flux, None, number, number, np.float64(number))])
    json.dumps(asdict(verdict), allow_nan=False)
    assert verdict.label != "cv_candidate"
    assert (verdict.label == "undecided") == bool(verdict.reason)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED_MODELS / "cv", tmp_path / "model")


def edit_card(folder, **changes):
    (folder / "card.json").write_text(load_model().card.model_copy(update=changes).model_dump_json())


def test_a_model_folder_is_cached_until_its_card_changes(folder):
    assert load_model(folder) is load_model(folder)
    edit_card(folder, version="strict", settings=load_model().card.settings | {"resolved_threshold": 99})
    (verdict,) = classify_spectra([CV], folder)
    assert (verdict.label, verdict.model_version) == ("not_cv", "strict")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "coarse.txt").unlink(), "coarse.txt"),
        (lambda folder: (folder / "resolved.txt").write_text("weights"), "resolved.txt"),
        (lambda folder: (path := folder / "resolved.txt").write_text(path.read_text()[:200_000]), "resolved.txt"),
        (lambda folder: edit_card(folder, recipe="paper"), "other features.*rochelobe retrain cv"),
        (lambda folder: edit_card(folder, recipe="later"), "recipe 'later'"),
        (lambda folder: edit_card(folder, settings={}), "resolved_threshold"),
    ],
)
def test_a_damaged_model_is_named(folder, damage, cause):
    damage(folder)
    with pytest.raises(RochelobeError, match=cause):
        load_model(folder)


def test_spectra_need_neither_tensorflow_nor_the_training_code():
    script = (
        "import sys; from rochelobe.models import classify_spectra;"
        "from rochelobe.models.simulation.spectra import simulate_spectra;"
        "classify_spectra([simulate_spectra(1, 0)[0][1]]);"
        "sys.exit(bool({'tensorflow', 'keras', 'rochelobe.models.retraining'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
