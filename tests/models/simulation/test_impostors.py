import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models.simulation.impostors import IMPOSTOR_KINDS, draw_impostor
from rochelobe.schemas.light_curve import njy_to_mag


def magnitudes(star, mjd, band="r"):
    return njy_to_mag(star.flux_njy(mjd, np.full(mjd.size, band)))


@given(st.sampled_from(IMPOSTOR_KINDS), st.integers(0, 10**6), st.sampled_from([*"ugrizy", "unfiltered"]))
def test_a_star_has_one_finite_brightness_at_any_time(kind, seed, band):
    star = draw_impostor(np.random.default_rng(seed), kind, 17)
    mjd = np.linspace(45000, 70000, 300)
    mag = magnitudes(star, mjd, band)
    assert np.isfinite(mag).all()
    assert magnitudes(pickle.loads(pickle.dumps(star)), mjd[::-7], band) == pytest.approx(mag[::-7])
    assert (np.ptp(mag) == 0) == (kind == "constant")


@pytest.mark.parametrize("seed", range(10))
def test_an_rrab_star_rises_fast_and_varies_most_in_the_blue(seed):
    star = draw_impostor(np.random.default_rng(seed), "rrab", 17)
    mjd = 60000 + np.arange(200) / 200 * star.period_days
    mag = magnitudes(star, mjd)
    assert -np.diff(mag).min() > 2 * np.diff(mag).max()
    assert np.ptp(magnitudes(star, mjd, "g")) > 1.3 * np.ptp(magnitudes(star, mjd, "i"))


def test_a_supernova_peaks_near_the_epoch_asked_for():
    mjd = np.arange(50000.0, 60000)
    star = draw_impostor(np.random.default_rng(0), "supernova", 18, epoch_mjd=55000)
    assert abs(mjd[magnitudes(star, mjd).argmin()] - 55000) < 50


def test_an_unknown_kind_is_named():
    with pytest.raises(ValueError, match=r"'mira'.*rrab"):
        draw_impostor(np.random.default_rng(0), "mira", 17)
