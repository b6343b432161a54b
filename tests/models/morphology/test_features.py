from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.filters.search.folding import Folded
from rochelobe.models.morphology.classify import gate_and_search
from rochelobe.models.morphology.features import (
    FEATURES_VERSION,
    FOLD_BINS,
    candidate_features,
    fold_features,
    summary_features,
)
from tests.support.light_curves import ALGOL, CONTACT, as_alerts, observed


def test_stored_models_get_the_numbers_that_they_were_trained_on():
    search = gate_and_search(replace(as_alerts(observed(ALGOL, 2.113), 0.95), period_days=2.113))
    (features,), _ = candidate_features([search])
    _, numbers = Path(__file__).with_name(f"features_v{FEATURES_VERSION}.txt").read_text().split("\n", 1)
    released = np.array(numbers.split(), float)
    np.testing.assert_allclose(summary_features(features, 1), released, atol=0.01)


@given(st.lists(st.tuples(st.integers(40, 900), st.sampled_from([None, 0.36])), min_size=2, max_size=4))
@settings(max_examples=10)
def test_a_batch_gives_what_each_search_gives_alone(stars):
    searches = [gate_and_search(replace(observed(CONTACT, 0.36, epochs=n), period_days=days)) for n, days in stars]
    features, present = candidate_features(searches)
    assert present.sum(axis=1).tolist() == [len(search.candidates) for search in searches]
    for together, search in zip(features, searches, strict=True):
        np.testing.assert_array_equal(together, candidate_features([search])[0][0])


@given(st.lists(st.integers(0, FOLD_BINS - 1), min_size=1, unique=True))
def test_gaps_in_a_fold_are_bridged_round_the_turn(bins):
    flux = np.random.default_rng(0).uniform(0.5, 1, len(bins))
    (channels,) = fold_features([Folded((np.array(bins) + 0.5) / FOLD_BINS, flux, np.ones(len(bins)))])
    centred = np.arange(FOLD_BINS) - FOLD_BINS // 2
    np.testing.assert_allclose(channels[:, 0], np.interp(centred, bins, flux, period=FOLD_BINS), rtol=1e-6)
    np.testing.assert_array_equal(channels[:, 1], np.isin(centred % FOLD_BINS, bins) / 2)
