from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.filters.search import periodogram
from rochelobe.filters.search.dips import find_dips
from rochelobe.filters.search.eclipse_fit import HUMP, PRIMARY, sine
from rochelobe.filters.search.least_squares import PULL, SOLUTION, STIFFNESS, inverse_diagonal, new_system, solve
from rochelobe.filters.search.periods import search_periods
from rochelobe.filters.search.polish import polish
from rochelobe.filters.search.series import prepare
from tests.filters import oracle
from tests.support.light_curves import (
    ALGOL,
    CONTACT,
    DETACHED,
    ECCENTRIC,
    REFLECTING,
    as_alerts,
    coloured,
    drift_turns,
    eclipses,
    observed,
)

seeds = st.integers(0, 2**32 - 1)


def random_signal(seed, epochs=60, span_days=200.0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=epochs)
    return np.sort(rng.uniform(-span_days / 2, span_days / 2, epochs)), (signal - signal.mean()).astype("f4")


def best_drift(curve, period_days):
    return drift_turns(1 / search_periods(prepare(curve)).candidates["frequency"], period_days, curve).min()


@given(seeds, st.floats(20, 4000))
@settings(max_examples=15)
def test_the_spectrum_is_the_direct_sum(seed, span_days):
    days, signal = random_signal(seed, span_days=span_days)
    power, step = periodogram.power_spectrum(days, signal, 3)
    rows = np.linspace(0, len(power) - 1, 400).astype(int)
    error = np.abs(np.sqrt(power[rows]) - np.sqrt(oracle.power(days, signal, rows * step))) / np.linalg.norm(signal)
    assert len(power) * step == pytest.approx(periodogram.MAX_FREQUENCY, rel=0.02)
    assert error[rows * step < periodogram.TOP_FREQUENCIES[1]].max() < 0.06
    assert error.mean() < 0.02


@pytest.mark.parametrize("doubling", range(len(periodogram.TOP_FREQUENCIES)))
def test_each_harmonic_sum_peaks_where_the_direct_one_does(doubling):
    series = prepare(observed(eclipses(0.5, 0, 0.02), 1.7, epochs=120, span_days=60))
    signal = series.flux - series.flux.mean()
    power, step = periodogram.power_spectrum(series.days, signal, 3)
    top = periodogram.TOP_FREQUENCIES[doubling] / 2**doubling
    grid = np.arange(0.03, top, step / 2**doubling)
    expected = grid[oracle.harmonic_sum(series.days, signal, grid, 2**doubling).argmax()]
    peaks = periodogram.harmonic_peaks(power, step, 0.03, doubling + 1, 3)[doubling]
    assert np.abs(peaks - expected).min() < 2 * step / 2**doubling


@given(seeds, st.floats(0.01, 10))
@settings(max_examples=20)
def test_dips_gain_what_a_search_of_every_box_gains(seed, frequency):
    days, signal = random_signal(seed)
    weight = np.random.default_rng(seed).uniform(0.2, 1, len(days))
    weight = (weight / weight.mean()).astype("f4")
    [dip] = find_dips(days, signal, weight, np.array([frequency]), twinned=False)
    assert dip["gain"] == pytest.approx(oracle.dip_gain(days, signal, weight, frequency), rel=1e-3)


@given(seeds, st.floats(-0.015, 0.015), st.sampled_from([0.0, 0.25]))
@settings(max_examples=20)
def test_polish_finds_the_frequency_and_explains_what_a_box_cannot(seed, off_turns, secondary):
    series = prepare(observed(eclipses(0.4, secondary, 0.05), 1.7, epochs=300, seed=seed % 1000))
    flux = series.flux - np.average(series.flux, weights=series.weight).astype("f4")
    near = np.array([1 / 1.7 + off_turns / series.span_days])
    dips = find_dips(series.days, series.weight * flux, series.weight, near, twinned=True)
    left_by_box = 1 - dips["gain"][0] / np.dot(series.weight, flux**2)
    [left] = polish(series.days, series.flux, series.weight, dips)
    assert left < left_by_box / 2
    assert abs(dips["frequency"][0] * (1 if secondary else 2) - 1 / 1.7) * series.span_days < 0.008


@given(seeds, st.integers(1, 13))
def test_least_squares_agrees_with_numpy(seed, size):
    rng = np.random.default_rng(seed)
    design, target, weight = rng.normal(size=(size, 40)), rng.normal(size=40), rng.uniform(0.1, 2, 40)
    stiffness, pull = rng.uniform(0.1, 5, size), rng.normal(size=size)
    inverse = np.linalg.inv(design * weight @ design.T + np.diag(stiffness))
    system = new_system(size)
    system[STIFFNESS], system[PULL] = stiffness, pull
    solve(design.astype("f4"), target.astype("f4"), weight.astype("f4"), system)
    np.testing.assert_allclose(system[SOLUTION], inverse @ (design * weight @ target + stiffness * pull), atol=1e-4)
    np.testing.assert_allclose([inverse_diagonal(system, n) for n in range(size)], inverse.diagonal(), atol=1e-4)


@given(st.floats(-8, 8, width=32))
def test_the_quick_sine(turns):
    assert sine(np.float32(turns)) == pytest.approx(np.sin(2 * np.pi * turns), abs=0.0012)


@pytest.mark.parametrize(
    ("shape", "period_days"), [(ALGOL, 2.31), (ECCENTRIC, 3.77), (eclipses(0.4, 0.15, 0.05), 0.61)]
)
def test_the_best_fit_is_the_period_that_brute_force_finds(shape, period_days):
    series = prepare(observed(shape, period_days, epochs=250, span_days=60))
    expected = oracle.best_frequency(series.days, series.flux, np.arange(0.5, 3, 2e-4) / period_days + 1e-5)
    candidates = search_periods(series).candidates
    found = candidates["frequency"][candidates["variance"] < 1.15 * candidates["variance"].min()]
    assert np.abs(found - expected).min() * series.span_days < 0.05


@pytest.mark.parametrize(
    ("shape", "period_days"),
    [
        (CONTACT, 0.0407),
        (ALGOL, 0.0433),
        (DETACHED, 0.0781),
        (CONTACT, 0.1013),
        (CONTACT, 0.3341),
        (CONTACT, 0.5011),  # beside a daily alias
        (ALGOL, 1.0103),
        (DETACHED, 4.123),
        (ECCENTRIC, 11.37),
        (eclipses(0.5, 0.1, 0.008), 7.91),
        (ALGOL, 98.2),
        (DETACHED, 231.0),
    ],
)
def test_the_orbit_is_among_the_candidates(shape, period_days):
    assert best_drift(observed(shape, period_days, epochs=300), period_days) < 0.03


@pytest.mark.parametrize(("shape", "period_days", "reference"), [(DETACHED, 2.87, 0.98), (CONTACT, 0.3712, 0.85)])
def test_limits_count_as_measurements(shape, period_days, reference):
    alerts = as_alerts(observed(shape, period_days), reference)
    assert alerts.is_limit.mean() > 0.15
    assert best_drift(alerts, period_days) < 0.05


def test_outliers_in_both_directions_do_not_hide_the_orbit():
    curve = observed(DETACHED, 1.913)
    curve.flux_njy[[5, 60, 111]] *= 0.2
    curve.flux_njy[[20, 90, 170]] *= 8
    assert best_drift(curve, 1.913) < 0.05


def test_a_rounded_period_is_refined():
    curve = observed(DETACHED, 2.87342)
    search = search_periods(prepare(replace(curve, period_days=2.87)), 2.87)
    assert len(search.candidates) == 2
    assert drift_turns(1 / search.candidates["frequency"][1], 2.87342, curve) < 0.01


def test_an_orbit_of_years_is_found():
    assert best_drift(observed(ALGOL, 955.0, epochs=500, span_days=5000), 955.0) < 0.03


def test_an_eclipse_in_the_trough_of_a_hump_is_fitted_as_a_narrow_one():
    candidates = search_periods(prepare(observed(REFLECTING, 0.0917, epochs=400))).candidates
    best = candidates[candidates["variance"].argmin()]
    assert 1 / best["frequency"] == pytest.approx(0.0917, rel=1e-5)
    assert best["model"][[PRIMARY, HUMP]] == pytest.approx([0.15, 0.12], abs=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_a_given_period_stays_as_it_is_where_the_data_cannot_improve_it(seed):
    for curve in (observed(np.ones_like, 1, seed=seed), observed(CONTACT, 0.8, epochs=60, span_days=3, seed=seed)):
        assert 1 / search_periods(prepare(curve), 0.8).candidates["frequency"][1] == pytest.approx(0.8, rel=1e-12)


@pytest.mark.parametrize("growth", [0.0, 0.5])
def test_colour_is_measured_only_between_bands_that_are_known_by_name(growth):
    curve = coloured(observed(CONTACT, 0.37), growth)
    named, unnamed = (
        search_periods(prepare(replace(curve, band=band)), 0.37).candidates[1]
        for band in (np.char.add("ztf", curve.band), np.char.add("camera ", curve.band))
    )
    assert named["colour"] == pytest.approx(growth, abs=0.08)
    assert (unnamed["colour"], unnamed["colour_precision"]) == (0, 0)
