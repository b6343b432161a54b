import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models.simulation.spectra import simulate_spectra
from rochelobe.models.simulation.spectral_parts import level_at, sketched_star
from rochelobe.models.simulation.spectral_sources import CVS, IMPOSTORS
from rochelobe.models.simulation.spectrographs import blur, fibre_survey, long_slit, prism
from rochelobe.schemas.astro.spectral_grid import N_PIXELS, PIXEL_KM_S, pixel_of


def test_a_seed_gives_one_sky_whatever_the_count():
    few, many = simulate_spectra(3, seed=4), simulate_spectra(50, seed=4)
    np.testing.assert_array_equal(few[2][1].flux, many[2][1].flux)
    assert [kind for kind, _ in many].count("cv") == 5
    assert len({spectrum.spectrum_id for _, spectrum in many + simulate_spectra(50, seed=5)}) == 100


@given(st.integers(0, 2**32), st.sampled_from([fibre_survey, long_slit, prism]))
def test_every_source_can_be_observed(seed, spectrograph):
    rng = np.random.default_rng(seed)
    for source in (CVS | IMPOSTORS).values():
        flux = source(sketched_star, rng)
        assert np.isfinite(flux).all()
        observed = spectrograph(flux, 10, rng)
        assert observed.shape == (N_PIXELS,)
        assert np.isfinite(observed).mean() > 0.3


@pytest.mark.parametrize(("kind", "low", "high"), [("quiescent_cv", 800, 2000), ("active_m_dwarf", 100, 350)])
def test_h_alpha_is_broad_in_discs_and_narrow_in_chromospheres(kind, low, high):
    rng, centre, widths = np.random.default_rng(0), round(pixel_of(6564.6)), []
    for _ in range(30):
        flux = (CVS | IMPOSTORS)[kind](lambda *_: np.ones(N_PIXELS), rng)
        line = flux[centre - 40 : centre + 40] - level_at(flux, 6564.6)
        widths.append((line > line.max() / 2).sum() * PIXEL_KM_S)
    assert low < np.median(widths) < high


def test_blurring_keeps_the_flux_and_the_mask():
    flux = np.ones(N_PIXELS)
    flux[1000], flux[2000] = 101, np.nan
    blurred = blur(flux, 10)
    assert np.flatnonzero(np.isnan(blurred)).tolist() == [2000]
    assert (np.nansum(blurred), blurred[1000]) == pytest.approx((np.nansum(flux), 10.4), rel=0.01)
