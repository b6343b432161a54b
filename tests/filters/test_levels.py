from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.filters.search.folding import fold
from rochelobe.filters.search.levels import with_hidden_sources
from rochelobe.filters.search.periods import search_periods
from rochelobe.filters.search.series import prepare
from tests.support.light_curves import ALGOL, CONTACT, DETACHED, MINIMUM_MJD, dimmed, eclipses, observed

PERIOD_DAYS = 1.7319
shapes = st.sampled_from([DETACHED, ALGOL, CONTACT])
offsets_mag = st.floats(0.05, 0.9) | st.floats(-0.9, -0.05)


def misfit(curve, shape, period_days=PERIOD_DAYS):
    """The scatter of the levelled flux about the true curve. The noise alone gives 0.012."""
    search = search_periods(prepare(curve), period_days)
    mjd = search.series.middle_mjd + search.series.days
    return np.std(fold(search, 1).flux - shape((mjd - MINIMUM_MJD) / period_days % 1))


@given(shapes, offsets_mag, st.floats(0.1, 0.9), st.booleans(), st.integers(0, 1000))
@settings(max_examples=30)
def test_an_unknown_step_in_one_band_or_in_both_is_divided_out(shape, mag, quantile, in_both, seed):
    curve = observed(shape, PERIOD_DAYS, epochs=300, seed=seed)
    later = (curve.mjd > np.quantile(curve.mjd, quantile)) & (in_both | (curve.band == "g"))
    assert misfit(dimmed(curve, mag * later), shape) < 0.02


@pytest.mark.parametrize("shape", [DETACHED, CONTACT])
def test_a_slow_trend_is_divided_out(shape):
    curve = observed(shape, PERIOD_DAYS, epochs=300)
    assert misfit(dimmed(curve, 0.15 * np.sin(curve.mjd / 200)), shape) < 0.016


@given(shapes, offsets_mag, st.integers(2, 6))
@settings(max_examples=15)
def test_each_known_field_has_its_own_level(shape, mag, fields):
    curve = observed(shape, PERIOD_DAYS, epochs=300)
    field = np.arange(len(curve)) % fields
    assert misfit(replace(dimmed(curve, mag * field), zero_point_group=field), shape) < 0.02


def test_strays_are_dropped_unless_every_group_is_one():
    curve, index = observed(DETACHED, PERIOD_DAYS), np.arange(200)
    assert len(prepare(replace(curve, zero_point_group=1 * (index < 2)))) == 198
    assert len(prepare(replace(curve, zero_point_group=index))) == 200


@pytest.mark.parametrize("seed", range(5))
def test_eclipses_that_last_months_are_not_taken_for_steps(seed):
    shape = eclipses(0.5, 0.15, 0.03)
    search = search_periods(prepare(observed(shape, 700.0, epochs=400, span_days=2600, seed=seed)))
    assert np.ptp(search.baseline.log_flux) < 0.04
    assert np.abs(1 / search.candidates["frequency"] - 700).min() < 3


def test_a_band_seen_mostly_in_eclipse_is_aligned_by_the_fit():
    curve = observed(CONTACT, PERIOD_DAYS, epochs=300)
    faint = (curve.band == "g") & (CONTACT((curve.mjd - MINIMUM_MJD) / PERIOD_DAYS % 1) < 0.75)
    assert misfit(replace(curve, band=np.where(faint, "i", curve.band)), CONTACT) < 0.02


def test_two_sources_under_one_name_are_told_apart_and_one_is_not_split():
    curve = observed(DETACHED, PERIOD_DAYS, epochs=300)
    other = np.arange(len(curve)) % 3 == 0
    assert np.mean(with_hidden_sources(dimmed(curve, 0.9 * ~other)).zero_point_group == ~other) > 0.95
    assert with_hidden_sources(curve) is None
