import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rochelobe.models.cv.spectra.features import feature_table, line_features
from rochelobe.models.cv.spectra.windows import BLOCK, FIRST_PIXEL, median, prepare
from rochelobe.schemas.astro.spectral_grid import WAVELENGTH_ANGSTROM as GRID


def prepared(*fluxes):
    return prepare(np.array(fluxes), np.zeros(len(fluxes), bool))


def noise(sigma, seed=0):
    return np.random.default_rng(seed).normal(0, sigma, GRID.size)


def h_alpha(width_angstrom, fwhm_km_s, velocity_km_s=0):
    sigma, centre = 6564.6 * fwhm_km_s / 3e5 / 2.355, 6564.6 * (1 + velocity_km_s / 3e5)
    return width_angstrom / (sigma * np.sqrt(2 * np.pi)) * np.exp(-0.5 * ((GRID - centre) / sigma) ** 2)


@pytest.mark.filterwarnings("ignore:All-NaN")
@given(arrays(float, (3, 2, 6), elements=st.floats(-9, 9) | st.just(np.nan)))
def test_median_agrees_with_numpy(values):
    np.testing.assert_allclose(median(values), np.nanmedian(values, axis=-1))


@given(st.integers(0, 3400), st.integers(30, 180))
def test_window_means_agree_with_numpy(start, width):
    flux = 1 + noise(0.3)
    flux[::9] = np.nan
    spectra = prepared(flux)
    mean = spectra.mean(np.array([start]), np.array([start + width]))
    assert mean[0, 0] == pytest.approx(np.nanmean(spectra.flux[0, start : start + width]), rel=1e-5)


@pytest.mark.parametrize("signal_to_noise", [3, 10, 50])
def test_noise_is_measured_from_the_flux(signal_to_noise):
    assert prepared(1 + noise(1 / signal_to_noise)).signal_to_noise[0] == pytest.approx(signal_to_noise, rel=0.12)


def test_interpolation_does_not_pass_for_signal():
    samples = np.arange(3700, 9200, 25)
    flux = np.interp(GRID, samples, np.random.default_rng(0).normal(1, 0.1, samples.size))
    equivalent = 10 / np.sqrt(17)  # S/N 10 a sample, of 17 pixels each
    assert equivalent < prepare(flux[None], np.array([True])).signal_to_noise[0] < 2 * equivalent


def test_sigmas_of_pure_noise_are_standard_normal():
    features = line_features(prepared(*(1 + noise(0.1, seed) for seed in range(200))))
    assert features["H-beta: sigmas 9"].std() == pytest.approx(1, abs=0.15)


def test_a_fast_stars_lines_are_not_taken_for_emission_cores():
    star = 1 + sum(np.interp(GRID * 6564.6 / line, GRID, h_alpha(-8, 900)) for line in (6564.6, 4862.7, 4341.7, 4102.9))
    features = line_features(prepared(star + noise(0.01), np.roll(star, 8) + noise(0.01)))
    at_rest, moving = features["troughs: sharpest core"]
    assert moving == pytest.approx(at_rest, rel=0.3)
    assert features["troughs: velocity"][1] > 5 * features["troughs: velocity"][0]


def test_a_narrow_line_in_motion_is_not_broad():
    lines = h_alpha(30, 200), h_alpha(30, 200, velocity_km_s=350), h_alpha(30, 1400)
    at_rest, moving, broad = line_features(prepared(*(1 + line + noise(0.02) for line in lines)))[
        "H-alpha: growth 3 15"
    ]
    assert moving == pytest.approx(at_rest, rel=0.1)
    assert broad > 3 * moving


def test_the_papers_input_is_3473_standardised_fluxes_from_4000_to_8900():
    names, table = feature_table(prepared(7 + noise(2)), "paper")
    assert (len(names), names[0], names[-1]) == (3473, "flux: 4000.4", "flux: 8898.2")
    assert (table.mean(), table.std()) == pytest.approx((0, 1), abs=1e-4)


@pytest.mark.filterwarnings("ignore:Mean of empty")
@given(st.integers(0, 3583), st.integers(1, 70), st.integers(-150, 150), st.integers(0, 150))
def test_a_windows_excess_is_as_plain_numpy_has_it(centre, half, gap_offset, gap_pixels):
    flux = 1 + noise(0.1)
    flux[max(FIRST_PIXEL + centre + gap_offset, 0) :][:gap_pixels] = np.nan
    spectra = prepared(flux)
    padded, edges = np.pad(spectra.flux[0].astype(float), 150, constant_values=np.nan), [-2 * half - 4, -half, half + 1]
    parts = np.split(padded[: 150 + centre + 2 * half + 5], 150 + centre + np.array(edges))[1:]
    counts = np.array([n if (n := np.isfinite(part).sum()) >= 0.4 * len(part) else np.nan for part in parts])
    left, middle, right = np.array([*map(np.nansum, parts)]) / counts
    excess = middle - np.nanmean([left, right])
    error = spectra.sigma[0, centre // BLOCK] * np.sqrt(1 / counts[1] + 0.5 / np.fmin(counts[0], counts[2]))
    found = np.ravel(spectra.excess(np.array([centre]), np.array([half])))
    np.testing.assert_allclose(found, [excess / spectra.level[0, centre // BLOCK], excess / error], atol=1e-9)
