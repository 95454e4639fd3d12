"""Linear functions of binary features, and the vector arithmetic of the linear learners.

A loop that adds a multiple of one row to another vectorises without reordering any sum, so results
are identical on every processor.
"""

import numpy as np

from turncraft.caching.kernels import compile_kernel
from turncraft.mdp.model import FloatArray, IntArray
from turncraft.online.interface import Features, NotApplicable, Task
from turncraft.online.jit import compiled

MAX_UNKNOWNS = 300


# Inlined, because a loop without reference counting cannot call a function that returns an array.
@compile_kernel(inline="always")
def get_active_features(features: Features, state: int) -> IntArray:
    """Return the indices of the features that equal 1 in `state`."""
    return features.indexes[features.offsets[state] : features.offsets[state + 1]]


@compiled
def compute_state_value(weights: FloatArray, active: IntArray) -> float:
    """Return the sum of `weights` over the `active` feature indices."""
    total = 0.0
    for feature in active:
        total += weights[feature]
    return total


@compiled
def compute_action_values(weights: FloatArray, active: IntArray, out: FloatArray) -> None:
    """Set `out[action]` to the sum of `weights[feature, action]` over the `active` features."""
    for action in range(len(out)):
        total = 0.0
        for feature in active:
            total += weights[feature, action]
        out[action] = total


@compiled
def add_scaled(target: FloatArray, factor: float, source: FloatArray) -> None:
    """Set `target` += `factor` · `source`, ignoring any extra entries of `source`."""
    for index in range(len(target)):
        target[index] += factor * source[index]


@compiled
def scale_vector(target: FloatArray, factor: float) -> None:
    """Set `target` ×= `factor`. Entries below 1e-30 become 0, because subnormals are slow."""
    for index in range(len(target)):
        value = target[index] * factor
        target[index] = value if abs(value) > 1e-30 else 0.0


@compiled
def solve_linear_system(system: FloatArray, solution: FloatArray) -> None:
    """Write the `solution` of the augmented matrix `system`, which is overwritten.

    This is Gaussian elimination with partial pivoting. LAPACK would allocate, and its rounding
    differs between processors.
    """
    size = len(solution)
    for column in range(size):
        pivot = column
        for row in range(column + 1, size):
            if abs(system[row, column]) > abs(system[pivot, column]):
                pivot = row
        if pivot != column:
            for index in range(column, size + 1):
                swapped = system[column, index]
                system[column, index], system[pivot, index] = system[pivot, index], swapped
        for row in range(column + 1, size):
            if system[row, column] != 0:
                factor = -system[row, column] / system[column, column]
                add_scaled(system[row, column + 1 :], factor, system[column, column + 1 :])
    for row in range(size - 1, -1, -1):
        total = system[row, size]
        for column in range(row + 1, size):
            total -= system[row, column] * solution[column]
        solution[row] = total / system[row, row]


def check_system_size(size: int) -> None:
    """Raise `NotApplicable` if a least-squares system of `size` unknowns is too large."""
    if size > MAX_UNKNOWNS:
        raise NotApplicable(
            f"least squares would solve for {size:,} weights, and the limit is {MAX_UNKNOWNS}"
        )


def initialize_weights(task: Task, initial: float) -> FloatArray:
    """Return weights by feature under which every state has the value `initial`.

    This requires that the states' first active features partition the states.
    """
    weights = np.zeros(task.features.size)
    weights[task.features.indexes[task.features.offsets[: task.states]]] = initial
    return weights
