"""Check the shipped networks on this machine's best device against its CPU, and time them by batch size.

    KERAS_BACKEND=tensorflow|jax python tests/benchmarks/inference.py [MODEL_FOLDER] [--save ANSWERS.npz]

It needs only Keras, numpy and the back end, so that it can be carried to a machine with a GPU.
"""

import argparse
import time
from pathlib import Path

import keras
import numpy as np

SHIPPED = Path(__file__).resolve().parent / "../../models/weights/morphology"
BATCH_SIZES = (1, 16, 128, 1024, 8192)
TOLERANCE = 0.1  # in logits, which span tens here; a GPU multiplies with fewer digits by default


def random_inputs(network, count):
    rng = np.random.default_rng(0)
    return keras.tree.map_structure(lambda tensor: rng.random((count, *tensor.shape[1:]), np.float32), network.input)


def rows_a_second(network, batch_size):
    inputs = random_inputs(network, batch_size)
    network.predict_on_batch(inputs)
    batches, start = 0, time.perf_counter()
    while time.perf_counter() - start < 1:
        network.predict_on_batch(inputs)
        batches += 1
    return batches * batch_size / (time.perf_counter() - start)


def device_of(network):
    return str(network.weights[0].value.device)


def logits(path):
    """Not probabilities: on random inputs those are all 0 or 1, and would agree whatever the device did."""
    network = keras.saving.load_model(path, compile=False)
    answers = network.predict_on_batch(random_inputs(network, 128))
    assert np.ptp(answers, axis=0).min() > 5 * TOLERANCE, "the answers hardly depend on the inputs"
    return network, answers


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=SHIPPED)
    parser.add_argument("--save", type=Path, help="write the answers here, and time nothing")
    options = parser.parse_args()
    answers = {}
    if not (paths := sorted(options.folder.glob("*.keras"))):
        parser.error(f"{options.folder} holds no .keras file")
    for path in paths:
        network, answers[path.stem] = logits(path)
        if options.save:
            continue
        device = device_of(network)
        print(f"{path.stem}: {network.count_params():,} parameters, {keras.backend.backend()} on {device}")
        if "cpu" in device.lower():
            print("  no GPU, so there is nothing to compare with the CPU")
        else:
            with keras.device("cpu:0"):
                on_cpu, expected = logits(path)
            assert "cpu" in device_of(on_cpu).lower()
            worst = np.abs(expected - answers[path.stem]).max()
            print(f"  differs from the CPU by at most {worst:.1e} in a logit")
            assert worst < TOLERANCE
        for size in BATCH_SIZES:
            print(f"  batches of {size:5}: {rows_a_second(network, size):11,.0f} curves a second")
    if options.save:
        np.savez(options.save, **answers)


if __name__ == "__main__":
    main()
