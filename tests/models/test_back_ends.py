import os
import subprocess
import sys

import numpy as np

from rochelobe.models.morphology_model import import_keras


def test_the_shipped_networks_answer_alike_on_tensorflow_and_jax(tmp_path):
    assert import_keras().backend.backend() == "tensorflow"
    from tests.benchmarks import inference

    command = [sys.executable, inference.__file__, "--save", tmp_path / "jax.npz"]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
    with np.load(tmp_path / "jax.npz") as on_jax:
        assert {"ranker", "classifier"} <= set(on_jax)
        for name, answers in on_jax.items():
            assert np.ptp(answers) > 0.01
            np.testing.assert_allclose(
                inference.probabilities(inference.SHIPPED / f"{name}.keras")[1], answers, atol=1e-4
            )
