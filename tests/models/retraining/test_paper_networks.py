import keras
import numpy as np
import pytest

from rochelobe.models.retraining.papers.networks import PAPER_NETWORKS


@pytest.mark.parametrize(("name", "published"), [("model4", 125_410), ("model6", 470_274)])
def test_parameter_counts_are_the_published_ones(name, published):
    assert PAPER_NETWORKS[name](2).count_params() == published


@pytest.mark.parametrize("name", [f"model{number}" for number in range(1, 7)])
def test_a_network_turns_folds_into_probabilities(name):
    keras.utils.set_random_seed(0)
    folds = np.random.default_rng(0).random((2, 100, 1), dtype=np.float32)
    probabilities = np.asarray(PAPER_NETWORKS[name](3)(folds))
    assert probabilities.shape == (2, 3)
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert not np.array_equal(*probabilities)
