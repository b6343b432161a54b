"""Small weighted least-squares problems, solved inside compiled loops."""

import numpy as np

from rochelobe.filters.search.kernel import kernel, part
from rochelobe.schemas.arrays import Floats, Floats32

SOLUTION, STIFFNESS, PULL = -3, -2, -1  # the rows of a system after its normal matrix


@kernel
def new_system(size: int) -> Floats:
    return np.zeros((size + 3, size))


@part
def solve(design: Floats32, target: Floats32, weight: Floats32, system: Floats) -> None:
    """Find the x that minimises sum(weight * (target - x @ design)^2) + sum(stiffness * (x - pull)^2).

    The stiffness must be positive. `system` is left with the factors that `inverse_diagonal` takes.
    """
    size = len(design)
    for row in range(size):
        _weighted_products(design[row], weight, design, row + 1, system[row])
    _weighted_products(target, weight, design, size, system[size])
    for row in range(size):
        # The relative term keeps the matrix positive in spite of single-precision sums.
        system[row, row] += system[STIFFNESS, row] + 1e-5 * system[row, row]
        system[size, row] += system[STIFFNESS, row] * system[PULL, row]
    eliminate(system)


@part
def eliminate(system: Floats) -> None:
    """Solve in place normal equations that fill the lower triangle, with their right side in the next row."""
    size = system.shape[1]
    for pivot in range(size):  # L D L', with L' above the diagonal and 1 / D on it
        inverse = system[pivot, pivot] = 1 / system[pivot, pivot]
        for column in range(pivot + 1, size):
            factor = system[pivot, column] = inverse * system[column, pivot]
            for row in range(column, size + 1):
                system[row, column] -= factor * system[row, pivot]
    for row in range(size - 1, -1, -1):
        value = system[size, row] * system[row, row]
        for column in range(row + 1, size):
            value -= system[row, column] * system[size, column]
        system[size, row] = value


@part
def inverse_diagonal(system: Floats, index: int) -> float:
    """The variance of one element of x, for weights of one over the variance. It works in the spent lower triangle."""
    total = system[index, index]
    for row in range(index + 1, system.shape[1]):
        value = -system[index, row]
        for pivot in range(index + 1, row):
            value -= system[pivot, row] * system[pivot, index]
        system[row, index] = value
        total += value * value * system[row, row]
    return float(total)


@part
def _weighted_products(values: Floats32, weight: Floats32, design: Floats32, count: int, products: Floats) -> None:
    """With the first `count` rows, four at a time, so that each value is loaded and weighted once for them."""
    last = count - 1
    for first in range(0, count, 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a = b = c = d = np.float32(0)
        for i in range(len(weight)):
            weighted = values[i] * weight[i]
            a, b = a + weighted * design[first, i], b + weighted * design[second, i]
            c, d = c + weighted * design[third, i], d + weighted * design[fourth, i]
        products[first], products[second], products[third], products[fourth] = a, b, c, d


@part
def dot(first: Floats32, second: Floats32, weight: Floats32) -> float:
    total = np.float32(0)
    for i in range(len(weight)):
        total += first[i] * second[i] * weight[i]
    return float(total)


@kernel
def mean_of(values: Floats32, weight: Floats32) -> float:
    """The weights average 1."""
    total = 0.0
    for i in range(len(weight)):
        total += values[i] * weight[i]
    return total / len(weight)


@kernel
def variance_of(values: Floats32, weight: Floats32) -> float:
    mean, total = mean_of(values, weight), 0.0
    for i in range(len(weight)):
        total += (values[i] - mean) ** 2 * weight[i]
    return total / len(weight)
