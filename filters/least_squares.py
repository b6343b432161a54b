"""Small weighted least-squares problems, solved inside compiled loops."""

import numpy as np

from rochelobe.filters.kernel import kernel
from rochelobe.schemas.arrays import Floats, Floats32


@kernel
def solve(design: Floats32, target: Floats32, weight: Floats32, stiffness: Floats, pull: Floats) -> Floats:
    """Minimise sum(weight * (target - x @ design)^2) + sum(stiffness * (x - pull)^2). `stiffness` must be positive.

    Returns the inverse of the normal matrix, with x as a last column.
    """
    size = len(design)
    system = np.zeros((size, size + 1))
    for row in range(size):
        for column in range(row + 1):
            system[row, column] = system[column, row] = dot(design[row], design[column], weight)
        # The relative term keeps the matrix positive in spite of single-precision sums.
        system[row, row] += stiffness[row] + 1e-5 * system[row, row]
        system[row, size] = dot(design[row], target, weight) + stiffness[row] * pull[row]
    for pivot in range(size):  # Gauss-Jordan, in place
        inverse = 1 / system[pivot, pivot]
        system[pivot, pivot] = 1
        for column in range(size + 1):
            system[pivot, column] *= inverse
        for row in range(size):
            if row != pivot:
                factor = system[row, pivot]
                system[row, pivot] = 0
                for column in range(size + 1):
                    system[row, column] -= factor * system[pivot, column]
    return system


@kernel
def dot(first: Floats32, second: Floats32, weight: Floats32) -> float:
    total = np.float32(0)
    for i in range(len(weight)):
        total += first[i] * second[i] * weight[i]
    return float(total)
