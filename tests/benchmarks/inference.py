"""Check the shipped networks on this machine's best device against its CPU, and time them by batch size.

    KERAS_BACKEND=tensorflow|jax python tests/benchmarks/inference.py [MODEL_FOLDER] [--save ANSWERS.npz]

It needs only Keras, numpy and the back end, so that it can be carried to a machine with a GPU.
"""

import argparse
import time
from pathlib import Path

import keras
import numpy as np

SHIPPED = Path(__file__).parents[2] / "models/weights/morphology"
BATCH_SIZES = (1, 16, 64, 256, 1024, 8192)
TOLERANCE = 0.01  # in probability; a GPU multiplies with fewer digits by default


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


def probabilities(path):
    network = keras.saving.load_model(path, compile=False)
    logits = network.predict_on_batch(random_inputs(network, 128))
    return network, keras.ops.convert_to_numpy(keras.ops.softmax(logits.reshape(len(logits), -1)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=SHIPPED)
    parser.add_argument("--save", type=Path, help="write the answers here, and time nothing")
    options = parser.parse_args()
    answers = {}
    for path in sorted(options.folder.glob("*.keras")):
        network, answers[path.stem] = probabilities(path)
        if options.save:
            continue
        device = device_of(network)
        print(f"{path.stem}: {network.count_params():,} parameters, {keras.backend.backend()} on {device}")
        if "cpu" in device.lower():
            print("  no GPU, so there is nothing to compare with the CPU")
        else:
            with keras.device("cpu:0"):
                on_cpu, expected = probabilities(path)
            assert "cpu" in device_of(on_cpu).lower()
            worst = np.abs(expected - answers[path.stem]).max()
            print(f"  differs from the CPU by at most {worst:.1e} in probability")
            assert worst < TOLERANCE
        for size in BATCH_SIZES:
            print(f"  batches of {size:5}: {rows_a_second(network, size):11,.0f} curves a second")
    if options.save:
        np.savez(options.save, **answers)


if __name__ == "__main__":
    main()
