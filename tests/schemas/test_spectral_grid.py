import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.schemas.astro.spectral_grid import WAVELENGTH_ANGSTROM as GRID
from rochelobe.schemas.astro.spectral_grid import resample
from rochelobe.schemas.spectrum import Spectrum


def resampled(wavelength, flux):
    return resample(Spectrum("s", np.asarray(wavelength, float), np.asarray(flux, np.float32)))


@pytest.mark.parametrize("first", [0, 229])
def test_lamosts_own_pixels_are_kept_and_a_bad_one_does_not_spread(first):
    flux = np.random.default_rng(0).normal(5, 1, GRID.size).astype(np.float32)
    flux[:first] = flux[1000] = flux[3800:] = np.nan
    result, step = resampled(GRID[first:3800], flux[first:3800])
    np.testing.assert_array_equal(result, flux)
    assert step == pytest.approx(1)


@given(st.floats(0.1, 25))
def test_a_smooth_spectrum_survives_any_sampling(step_angstrom):
    wavelength = np.arange(3500, 9500, step_angstrom)
    result, step = resampled(wavelength, wavelength / 5000)
    np.testing.assert_allclose(result, GRID / 5000, rtol=2e-4)
    assert step == pytest.approx(step_angstrom / 1.474, rel=0.02)


def test_a_finer_spectrum_is_averaged_and_not_sampled():
    wavelength = np.arange(4000, 5000, 0.04)
    result, _ = resampled(wavelength, np.random.default_rng(0).normal(5, 1, wavelength.size))
    assert np.nanstd(result) < 0.25


def test_order_and_repeats_do_not_matter():
    wavelength, flux = np.arange(4000, 8000, 3.0), np.random.default_rng(0).normal(5, 1, 1334)
    jumbled = np.random.default_rng(1).permutation(np.tile(np.arange(flux.size), 2))
    np.testing.assert_allclose(resampled(wavelength[jumbled], flux[jumbled])[0], resampled(wavelength, flux)[0])


def test_gaps_infinities_and_runs_of_zeros_are_unknown():
    wavelength = np.r_[4000:5000:2, 6000:8000:2]
    flux = np.select([wavelength == 4500, abs(wavelength - 7000) < 50, wavelength == 7500], [np.inf, 0, 0], 1)
    result, _ = resampled(wavelength, flux)
    at = GRID.searchsorted([3900, 4400, 4500, 5500, 7000, 7500, 8100])
    assert np.isnan(result[at]).tolist() == [True, False, True, True, True, False, True]
