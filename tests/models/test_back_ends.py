import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from rochelobe.models.card import SHIPPED_MODELS
from rochelobe.models.morphology.model import load_model
from rochelobe.models.networks import BATCH_SIZE, Export, export_path, import_keras, load_keras, predict


def test_the_shipped_networks_answer_alike_on_tensorflow_and_jax(tmp_path):
    assert import_keras().backend.backend() == "tensorflow"
    from tests.benchmarks import inference

    command = [sys.executable, inference.__file__, "--save", tmp_path / "jax.npz"]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
    with np.load(tmp_path / "jax.npz") as on_jax:
        assert {"ranker", "classifier"} <= set(on_jax)
        for name, answers in on_jax.items():
            np.testing.assert_allclose(inference.logits(inference.SHIPPED / f"{name}.keras")[1], answers, atol=1e-3)


@pytest.mark.parametrize("path", sorted(SHIPPED_MODELS.glob("*/*.keras")), ids=lambda path: path.stem)
def test_an_export_answers_as_its_keras_file_does_and_nothing_is_traced_again(path, monkeypatch):
    network, export = load_keras(path), Export(export_path(path))
    monkeypatch.setattr(network, "predict_step", lambda _: pytest.fail("traced again"))  # only a trace calls it
    rng = np.random.default_rng(0)
    for count in (1, BATCH_SIZE, 2 * BATCH_SIZE + 3):
        inputs = [rng.random((count, *tensor.shape[1:]), np.float32) for tensor in network.inputs]
        np.testing.assert_allclose(predict(export, inputs), predict(network, inputs), atol=1e-3)


def test_a_folder_without_exports_is_run_by_keras(tmp_path):
    folder = shutil.copytree(
        SHIPPED_MODELS / "morphology", tmp_path / "model", ignore=shutil.ignore_patterns("*.tflite")
    )
    assert load_model(folder).device in {"CPU:0 (tensorflow)", "GPU:0 (tensorflow)"}


def test_a_cpu_gives_a_verdict_without_tensorflow():
    script = (
        "import sys; from rochelobe.models import classify_light_curves as classify;"
        "from tests.support.light_curves import *;"
        "print(classify([observed(CONTACT, 0.3577)])[0].label, {'keras', 'tensorflow'} & set(sys.modules))"
    )
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env=no_gpu) == "over_contact set()\n"


def test_a_network_loads_where_standard_error_is_closed():
    code = (
        "import os; from rochelobe.models.morphology.model import load_model; os.close(2); print(load_model().device)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == load_model().device
