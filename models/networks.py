"""Running a Keras network: by TensorFlow where there is a GPU, and elsewhere by LiteRT, from the same file's export.

TensorFlow takes seconds and most of a gigabyte to import, which a CPU never earns back on networks this small.
"""

import contextlib
import ctypes
import itertools
import os
import threading
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, partial
from operator import itemgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.errors import RochelobeError

BATCH_SIZE = 128  # smaller ones are mostly the cost of the call, and larger ones mostly padding for a worker
EXPORT_BATCH_SIZE = 16  # a call to LiteRT costs next to nothing

_exports_made = itertools.count()


def import_keras() -> ModuleType:
    """The back ends read these once, on import: be quiet, and take a GPU's memory only as it is needed."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import keras

    return keras  # type: ignore[no-any-return]


class Export:
    """A network's export, which answers as the Keras model does."""

    def __init__(self, path: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
        # The first announces its XNNPACK kernels, which are five times as fast as the plain ones. No option stops that.
        with contextlib.nullcontext() if next(_exports_made) else _without_standard_error():
            self._interpreter.allocate_tensors()
        # The converter may list the inputs in another order, but it numbers their names.
        self._inputs = [one["index"] for one in sorted(self._interpreter.get_input_details(), key=itemgetter("name"))]
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._lock = threading.Lock()

    def predict_on_batch(self, inputs: Sequence[Floats32]) -> Any:
        with self._lock:
            for index, array in zip(self._inputs, inputs, strict=True):
                self._interpreter.set_tensor(index, array)
            self._interpreter.invoke()
            return self._interpreter.get_tensor(self._output)


@contextlib.contextmanager
def _without_standard_error() -> Iterator[None]:
    """For every thread, so a program loads a network before it starts others that log."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a daemon may have closed it
            kept = stack.enter_context(os.fdopen(os.dup(2), "wb"))
            stack.callback(os.dup2, kept.fileno(), 2)
            os.dup2(stack.enter_context(Path(os.devnull).open("wb")).fileno(), 2)
        yield


def predict(network: Any, inputs: Sequence[Floats32]) -> Floats:
    """The output of a Keras model or an `Export`. Every batch is padded to one shape, so nothing is traced twice."""
    size = EXPORT_BATCH_SIZE if isinstance(network, Export) else BATCH_SIZE
    outputs = []
    for start in range(0, len(inputs[0]), size):
        parts = [array[start : start + size] for array in inputs]
        missing = size - len(parts[0])
        padded = [np.concatenate([part, np.zeros((missing, *part.shape[1:]))], dtype=np.float32) for part in parts]
        outputs.append(network.predict_on_batch(padded)[: len(parts[0])])
    return np.concatenate(outputs).astype(float)


def load_network(path: Path) -> Any:
    """The network in a .keras file, ready for `predict`."""
    try:
        export = export_path(path)
        return Export(export) if export.exists() and not _has_gpu() else load_keras(path)
    except (OSError, ValueError, RuntimeError) as error:
        raise RochelobeError(f"cannot load the network {path.stem} from {path.parent}: {error}") from error


def export_path(path: Path) -> Path:
    """Named for the content of the .keras file, so that a replaced network never runs as its old export."""
    return path.with_suffix(f".{zlib.crc32(path.read_bytes()):08x}.tflite")


def load_keras(path: Path) -> Any:
    network = import_keras().saving.load_model(path, compile=False)
    predict(network, [np.zeros((1, *tensor.shape[1:]), np.float32) for tensor in network.inputs])
    return network


def device_of(network: Any) -> str:
    if isinstance(network, Export):
        return "CPU (litert)"
    return f"{str(network.weights[0].value.device).rpartition('device:')[2]} ({import_keras().backend.backend()})"


def save_network(network: Any, path: Path) -> None:
    """A Keras model as a .keras file, and its export beside it."""
    network.save(path)
    export_network(path)


def export_network(path: Path) -> None:
    network = load_keras(path)
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    shapes = [tf.TensorSpec((EXPORT_BATCH_SIZE, *tensor.shape[1:])) for tensor in network.inputs]
    pack = partial(import_keras().tree.pack_sequence_as, network.input)
    call = tf.function(lambda *inputs: network(pack(inputs)), autograph=False)
    frozen = convert_variables_to_constants_v2(call.get_concrete_function(*shapes))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen], tf.Module())
    export_path(path).write_bytes(converter.convert())


@cache
def _has_gpu() -> bool:
    """Asks NVIDIA's driver, which heeds CUDA_VISIBLE_DEVICES, since asking TensorFlow means importing it."""
    count = ctypes.c_int(0)
    with contextlib.suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        if driver.cuInit(0) == 0:
            driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value > 0
