import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.filters.gate import MIN_DETECTIONS
from rochelobe.models.retraining.morphology import views
from rochelobe.models.retraining.papers.network_comparison import folded_trial
from tests.support.light_curves import CONTACT, DETACHED, MINIMUM_MJD, observed

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(generators, st.floats(10, 2000), st.integers(1, 300))
def test_thinning_keeps_a_window_of_real_epochs(rng, span_days, epochs):
    curve = observed(DETACHED, 2.2)
    thinned = views.thin(rng, curve, span_days, epochs)
    assert 0 < len(thinned) <= epochs
    assert np.ptp(thinned.mjd) <= span_days
    assert set(zip(thinned.mjd, thinned.flux_njy, strict=True)) <= set(zip(curve.mjd, curve.flux_njy, strict=True))


@given(generators)
def test_another_cadence_keeps_every_phase(rng):
    cadence = observed(DETACHED, 1, epochs=400, seed=1).mjd + 3000
    moved, period_days = views.on_other_cadence(rng, observed(CONTACT, 0.41, noise=0), 0.41, cadence)
    expected = CONTACT((moved.mjd / period_days - MINIMUM_MJD / 0.41) % 1)
    assert np.ptp(moved.flux_njy / expected / moved.flux_njy.max()) < 1e-6
    assert np.abs(moved.mjd[:, None] - cadence).min(axis=1).max() < 0.4 * period_days


@given(generators)
def test_a_censored_view_keeps_enough_detections_and_one_reference_a_band(rng):
    alerts = views.maybe_censored(rng, observed(CONTACT, 0.41))
    assert np.count_nonzero(~alerts.is_limit) >= MIN_DETECTIONS
    for band in "gr":
        assert len(set(alerts.flux_njy[alerts.is_limit & (alerts.band == band)])) <= 1


def test_published_folds_unroll_onto_their_own_phases(data):
    curve, label = folded_trial(data / "lightcurves/folded.parquet")[0]
    assert label == "over_contact"
    assert curve.mjd / curve.period_days - np.linspace(0, 1, 400, endpoint=False) == pytest.approx(
        np.random.default_rng(0).permutation(400), abs=1e-4
    )
