from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.filters.search.folding import fold, measure_orbit
from rochelobe.filters.search.periods import search_periods
from rochelobe.filters.search.series import prepare
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from tests.support.light_curves import CONTACT, DETACHED, ECCENTRIC, MINIMUM_MJD, eclipses, observed

PERIOD_DAYS = 1.7319


def measured(curve):
    search = search_periods(prepare(curve), PERIOD_DAYS)
    folded = fold(search, 1)
    return measure_orbit(search, 1, folded), folded


def days_from_true_minimum(orbit):
    turns = (orbit.primary_minimum_jd - MJD_ZERO_JD - MINIMUM_MJD) / PERIOD_DAYS
    return (turns - round(turns)) * PERIOD_DAYS


@pytest.mark.parametrize(("shape", "separation"), [(DETACHED, 0.5), (ECCENTRIC, 0.36), (CONTACT, 0.5)])
@pytest.mark.parametrize("seed", range(3))
def test_depths_and_the_primary_minimum(shape, separation, seed):
    orbit, folded = measured(observed(shape, PERIOD_DAYS, epochs=500, seed=seed))
    assert orbit.primary_depth_mag == pytest.approx(-2.5 * np.log10(shape(0.0)), abs=0.04)
    assert orbit.secondary_depth_mag == pytest.approx(-2.5 * np.log10(shape(separation)), abs=0.04)
    assert abs(days_from_true_minimum(orbit)) < 0.004
    assert orbit.phase_coverage == 1
    assert np.std(folded.flux - shape(folded.phase)) < 0.015


def test_quoted_errors_cover_the_scatter_of_repeats_with_room_for_spots():
    orbits = [measured(observed(CONTACT, PERIOD_DAYS, epochs=120, seed=seed))[0] for seed in range(60)]
    period_sigmas = [(orbit.period_days - PERIOD_DAYS) / orbit.period_err_days for orbit in orbits]
    minimum_sigmas = [days_from_true_minimum(orbit) / orbit.primary_minimum_err_days for orbit in orbits]
    assert 0.4 < np.std(period_sigmas) < 1.1
    assert 0.3 < np.std(minimum_sigmas) < 1.1


@pytest.mark.parametrize("spot", [-0.025, 0.0, 0.025])
def test_a_spot_makes_the_maxima_differ(spot):
    shape = eclipses(0.25, 0.12, 0.05, wave=0.1, spot=spot)
    orbit, _ = measured(observed(shape, PERIOD_DAYS, epochs=500))
    assert orbit.maxima_difference_mag == pytest.approx(2.5 * np.log10(shape(0.25) / shape(0.75)), abs=0.015)


def test_a_band_seen_mostly_in_eclipse_is_aligned_by_the_fit():
    curve = observed(CONTACT, PERIOD_DAYS, epochs=300)
    faint = (curve.band == "g") & (CONTACT((curve.mjd - MINIMUM_MJD) / PERIOD_DAYS % 1) < 0.75)
    _, folded = measured(replace(curve, band=np.where(faint, "i", curve.band)))
    assert np.std(folded.flux - CONTACT(folded.phase)) < 0.02


@given(st.floats(0.25, 0.43), st.floats(0.01, 0.022), st.floats(0.12, 0.33), st.integers(0, 1000))
def test_an_eccentric_secondary_is_found_whichever_eclipse_was_met_first(separation, width, depth, seed):
    orbit, _ = measured(observed(eclipses(0.4, depth, width, separation), PERIOD_DAYS, epochs=400, seed=seed))
    assert orbit.secondary_depth_mag == pytest.approx(-2.5 * np.log10(1 - depth), abs=0.06)
