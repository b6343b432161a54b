"""The period search written slowly and obviously, to test the fast one against."""

import numpy as np

from rochelobe.filters.search import dips


def power(days, signal, frequencies):
    return np.abs(np.exp(2j * np.pi * np.outer(frequencies, days)) @ signal) ** 2


def harmonic_sum(days, signal, frequencies, harmonics):
    return sum(power(days, signal, harmonic * frequencies) for harmonic in range(1, harmonics + 1))


def dip_gain(days, signal, weight, frequency):
    """The variance explained by the best pair of boxes, trying every start and width on every epoch."""
    bins = np.floor(days * frequency % 1 * dips.BINS)
    best = 0.0
    for width in dips.WIDTHS_BINS:
        boxes = (bins - np.arange(dips.BINS)[:, None]) % dips.BINS < width
        depths, weights = np.maximum(boxes @ -signal, 0).reshape(2, -1), (boxes @ weight).reshape(2, -1)
        inside = (depths**2 / (weights + dips.EMPTY_WEIGHT)).sum(axis=0)
        outside = depths.sum(axis=0) ** 2 / (weight.sum() - weights.sum(axis=0) + dips.EMPTY_WEIGHT)
        best = max(best, (inside + outside).max())
    return best


def best_frequency(days, flux, frequencies):
    """The fold in which neighbours in phase differ least. It shares no idea with the fast search."""
    folds = flux[np.argsort(np.outer(frequencies, days) % 1, axis=1)]
    return frequencies[np.argmin(((folds - np.roll(folds, 1, axis=1)) ** 2).sum(axis=1))]
