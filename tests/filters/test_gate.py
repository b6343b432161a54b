from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.filters.gate import why_not_covered, why_not_searchable
from rochelobe.filters.search.periods import search_periods
from rochelobe.filters.search.series import MAX_SPAN_DAYS, prepare
from rochelobe.schemas.astro.times import barycentric_mjd
from tests.support.light_curves import ALGOL, CONTACT, observed, watched

CURVE = observed(CONTACT, 0.37, epochs=100)
INDEX = np.arange(100)


@pytest.mark.parametrize(
    ("curve", "words"),
    [
        (observed(CONTACT, 0.37, epochs=0), "only 0 usable detections"),
        (observed(CONTACT, 0.37, epochs=20), "only 20 usable epochs"),
        (replace(CURVE, is_limit=INDEX >= 0), "only 0 usable detections among 100"),
        (replace(CURVE, is_limit=INDEX >= 7), "only 7 usable detections"),
        (replace(CURVE, flux_njy=np.where(INDEX < 90, np.nan, CURVE.flux_njy)), "usable detections among 100"),
        (replace(CURVE, flux_njy=-CURVE.flux_njy), "total flux"),
        (replace(CURVE, mjd=CURVE.mjd.round()), "quarters of a day"),
        (replace(CURVE, mjd=barycentric_mjd((CURVE.mjd + 24e5).astype("f4").astype(float) - 24e5, 0, 0)), "quarters"),
        (replace(CURVE, flux_njy=np.full(100, 5e4)), "same at every epoch"),
        (replace(CURVE, mjd=60000 + INDEX / 300), "only 1 night"),
        (replace(CURVE, mjd=60000 + INDEX % 17 + INDEX / 1000), "span only 16.1 days"),
        (replace(CURVE, is_difference=True), "no star here"),
        (replace(CURVE, period_days=-1.0), "given period"),
        (replace(CURVE, period_days=float("nan")), "given period"),
        (replace(CURVE, period_days=5000.0), "less than the given period"),
    ],
)
def test_a_waiting_curve_is_told_why(curve, words):
    assert words in why_not_searchable(curve)


def test_limits_count_as_epochs_and_errors_may_be_unknown():
    assert why_not_searchable(replace(CURVE, is_limit=INDEX % 7 > 0)) is None
    assert why_not_searchable(replace(CURVE, flux_err_njy=np.full(100, np.nan))) is None


def test_one_night_will_do_if_the_period_is_given():
    assert why_not_searchable(replace(CURVE, mjd=60000 + INDEX / 250, period_days=0.37)) is None


def test_two_days_without_a_gap_will_do():
    assert why_not_searchable(watched(CONTACT, 0.37, span_days=2)) is None


@given(st.lists(st.integers(0, 99), max_size=200))
def test_repeated_rows_count_once(repeats):
    columns = ("mjd", "band", "flux_njy", "flux_err_njy", "is_limit")
    series = prepare(replace(CURVE, **{name: getattr(CURVE, name)[[*repeats, *INDEX]] for name in columns}))
    np.testing.assert_array_equal([series.flux, series.weight], [prepare(CURVE).flux, prepare(CURVE).weight])


def test_stray_epochs_from_another_century_are_left_out():
    series = prepare(replace(CURVE, mjd=np.where(INDEX < 5, CURVE.mjd - 10 * MAX_SPAN_DAYS, CURVE.mjd)))
    assert len(series) == 95


@pytest.mark.parametrize(("period_days", "words"), [(1.00001, "of the phase"), (333.0, "orbits of"), (1.37, None)])
def test_a_fold_needs_its_phase_covered_and_several_orbits(period_days, words):
    series = prepare(observed(ALGOL, period_days))
    candidate = search_periods(series, period_days).candidates[1]
    reason = why_not_covered(series, candidate, period_given=False)
    assert words in reason if words else reason is None
