"""The six networks of "Automatic classification of eclipsing binary stars using deep learning methods".

Each takes 100 fluxes on phases -0.6 to 0.6, with the primary minimum in the centre, and is returned uncompiled.
The paper trains with Adam at a rate of 0.001 on batches of 32, for 5 epochs.
"""

from collections.abc import Callable

import keras
from keras import layers

INPUT_SHAPE = (100, 1)


def _chain(tensor: keras.KerasTensor, *steps: keras.Layer) -> keras.KerasTensor:
    for step in steps:
        tensor = step(tensor)
    return tensor


def _classifier(name: str, n_classes: int, branches: list[list[keras.Layer]], head: list[keras.Layer]) -> keras.Model:
    """Parallel branches on the fold, flattened and joined, then the head and a softmax."""
    fold = keras.Input(INPUT_SHAPE)
    features = [_chain(fold, *branch, layers.Flatten()) for branch in branches]
    joined = layers.Concatenate()(features) if len(features) > 1 else features[0]
    return keras.Model(fold, _chain(joined, *head, layers.Dense(n_classes, activation="softmax")), name=name)


def _dense(*units: int) -> list[keras.Layer]:
    return [layers.Dense(count, activation="relu") for count in units]


def _convolution(filters: int, kernel: int) -> keras.Layer:
    return layers.Conv1D(filters, kernel, activation="relu")


def model1(n_classes: int) -> keras.Model:
    # Assumed: the second block has no pooling (none is named), and the dropout follows the dense layer.
    branch = [_convolution(64, 20), layers.MaxPooling1D(2), _convolution(32, 10)]
    return _classifier("model1", n_classes, [branch], [*_dense(64), layers.Dropout(0.25)])


def model2(n_classes: int) -> keras.Model:
    # Assumed, here and in Models 3 and 5: the recurrent layer hands on all its steps, as it does in Models 4 and 6.
    return _classifier("model2", n_classes, [[layers.LSTM(64, return_sequences=True)]], _dense(64, 64, 32))


def model3(n_classes: int) -> keras.Model:
    return _classifier("model3", n_classes, [[layers.GRU(64, return_sequences=True)]], _dense(64, 64, 32))


def model4(n_classes: int) -> keras.Model:
    branch = [_convolution(32, 3), layers.MaxPooling1D(2), layers.Dropout(0.2), layers.LSTM(64, return_sequences=True)]
    return _classifier("model4", n_classes, [branch], _dense(32))


def model5(n_classes: int) -> keras.Model:
    # Assumed: no pooling (none is named), and the dropout follows the join, as in Model 6.
    branches = [[layers.LSTM(64, return_sequences=True)], [_convolution(64, 3)]]
    return _classifier("model5", n_classes, branches, [layers.Dropout(0.2), *_dense(64)])


def model6(n_classes: int) -> keras.Model:
    # As its authors built it: these convolutions have no activation, although the paper names ReLU throughout.
    recurrent = [layers.Bidirectional(layers.LSTM(64, return_sequences=True)), layers.Dropout(0.1)]
    convolutional = [layers.Conv1D(32, 3), layers.MaxPooling1D(2), layers.Conv1D(32, 3), layers.MaxPooling1D(2)]
    return _classifier("model6", n_classes, [recurrent, convolutional], [layers.Dropout(0.2), *_dense(32)])


PAPER_NETWORKS: dict[str, Callable[[int], keras.Model]] = {
    build.__name__: build for build in (model1, model2, model3, model4, model5, model6)
}
