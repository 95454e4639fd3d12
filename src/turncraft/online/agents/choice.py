"""Action selection. Each function takes one state's float64 row, indexed by action."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from turncraft.caching.kernels import compile_kernel
from turncraft.mdp.model import FloatArray
from turncraft.online.agents.simd import compute_masked_max, count_bits, mask_below_max
from turncraft.online.interface import Context
from turncraft.online.jit import compiled
from turncraft.online.randomness import below, uniform

# Entry [byte, n] is the position of the byte's nth set bit, which replaces a loop by a lookup.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype("u1")


@compile_kernel
def best_value(values: FloatArray, state: int, context: Context) -> float:
    """Return the maximum of `values` over the actions available in `state`."""
    maximum: float = compute_masked_max(values, context.available_bits[state])
    return maximum


@compile_kernel
def epsilon_greedy(values: FloatArray, state: int, context: Context) -> int:
    """Return a random available action with probability ε, and otherwise one that maximises
    `values`. Ties are broken uniformly."""
    explores = uniform(context.stream) < context.epsilon
    mask = context.available_bits[state]
    # Removing the lower values keeps NaN eligible, so an agent that has diverged still acts.
    eligible = int(np.int64(mask)) & ~(0 if explores else mask_below_max(values, mask))
    if eligible & eligible - 1:
        return _find_set_bit(eligible, below(context.stream, count_bits(eligible)))
    return int(trailing_zeros(eligible))


@compiled
def _find_set_bit(mask: int, rank: int) -> int:
    """Return the position of the set bit of `mask` that has `rank` set bits below it."""
    offset = 0
    while rank >= count_bits(mask & 255):
        rank, mask, offset = rank - count_bits(mask & 255), mask >> 8, offset + 8
    return offset + int(_SET_BITS[mask & 255, rank & 7])


@compiled
def softmax(values: FloatArray, state: int, context: Context) -> None:
    """Replace `values` in place by their softmax over the actions available in `state`."""
    maximum, total = best_value(values, state, context), 0.0
    for action in range(len(values)):
        # A probability below e⁻³⁰ is negligible, and an exact zero lets later updates be skipped.
        logit = values[action] - maximum
        is_negligible = not context.available[state, action] or logit < -30
        values[action] = 0.0 if is_negligible else math.exp(logit) if logit < 0 else 1.0
        total += values[action]
    for action in range(len(values)):
        values[action] /= total


@compiled
def sample(probabilities: FloatArray, state: int, context: Context) -> int:
    """Return an action drawn from `probabilities`, or their mode if not `context.exploring`."""
    if not context.exploring:
        return epsilon_greedy(probabilities, state, context)
    draw, selected = uniform(context.stream), 0
    for action in range(len(probabilities)):
        if probabilities[action] > 0 and draw >= 0:
            selected, draw = action, draw - probabilities[action]
    return selected
