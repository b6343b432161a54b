import os
import subprocess
import sys

import numpy as np
import pytest

from rochelobe.models.morphology.model import BATCH_SIZE, import_keras, load_model, predict


def test_the_shipped_networks_answer_alike_on_tensorflow_and_jax(tmp_path):
    assert import_keras().backend.backend() == "tensorflow"
    from tests.benchmarks import inference

    command = [sys.executable, inference.__file__, "--save", tmp_path / "jax.npz"]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
    with np.load(tmp_path / "jax.npz") as on_jax:
        assert {"ranker", "classifier"} <= set(on_jax)
        for name, answers in on_jax.items():
            np.testing.assert_allclose(inference.logits(inference.SHIPPED / f"{name}.keras")[1], answers, atol=1e-3)


@pytest.mark.parametrize("name", ["ranker", "classifier"])
def test_no_number_of_curves_makes_a_loaded_network_trace_again(name, monkeypatch):
    from tests.benchmarks.inference import random_inputs

    network = getattr(load_model(), name)
    monkeypatch.setattr(network, "predict_step", lambda _: pytest.fail("traced again"))  # only a trace calls it
    for count in (1, BATCH_SIZE, 2 * BATCH_SIZE + 3):
        assert len(predict(network, random_inputs(network, count))) == count


def test_the_model_names_its_device():
    assert load_model().device in {"CPU:0 (tensorflow)", "GPU:0 (tensorflow)"}
