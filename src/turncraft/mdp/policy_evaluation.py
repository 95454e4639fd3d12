"""Infinite-horizon policy evaluation: the solution v of (I − γP)v = r.

The method is BiCGSTAB (van der Vorst 1992) with a Gauss–Seidel preconditioner. An iteration is
linear in the number of stored transitions, and policy iteration supplies a warm start.
"""

from typing import NamedTuple

import numpy as np

from turncraft.caching.kernels import compile_kernel
from turncraft.errors import InputError
from turncraft.mdp.model import MDP, FloatArray, IntArray

# Below this residual norm, relative to the norm of the values and rewards, rounding dominates.
RELATIVE_PRECISION = 1e-14
ITERATIONS_PER_RESTART = 100
MAX_RESTARTS = 1000


class PolicyChain(NamedTuple):
    """The Markov reward process that a policy induces. All weights include the discount.

    v(s) = rewards(s) + diagonal(s)·v(s) + Σ weights·v(successors) + jump_weights(s)·Σ v
    """

    offsets: IntArray
    successors: IntArray
    weights: FloatArray
    diagonal: FloatArray
    jump_weights: FloatArray
    rewards: FloatArray


@compile_kernel
def build_policy_chain(mdp: MDP, policy: FloatArray, discount: float) -> PolicyChain:
    """Return γP and r under `policy`, which holds probabilities by state and action."""
    state_count, action_count = mdp.available.shape
    offsets = np.zeros(state_count + 1, np.int64)
    successors, weights = np.empty(len(mdp.successors), np.int64), np.empty(len(mdp.successors))
    diagonal, jump_weights = np.zeros(state_count), np.zeros(state_count)
    rewards, entry_count = np.zeros(state_count), 0
    for state in range(state_count):
        for action in range(action_count):
            if policy[state, action] == 0:
                continue
            row, jump = state * action_count + action, mdp.jump_probabilities[state, action]
            jump_per_state = jump / max(state_count - 1, 1)
            for entry in range(mdp.offsets[row], mdp.offsets[row + 1]):
                probability = policy[state, action] * mdp.probabilities[entry]
                rewards[state] += probability * mdp.rewards[entry]
                successor = mdp.successors[entry]
                if successor >= state_count:
                    continue
                jump_weights[state] += discount * probability * jump_per_state
                weight = discount * probability * (1 - jump - jump_per_state)
                if successor == state:
                    diagonal[state] += weight
                else:
                    successors[entry_count], weights[entry_count] = successor, weight
                    entry_count += 1
        offsets[state + 1] = entry_count
    return PolicyChain(offsets, successors, weights, diagonal, jump_weights, rewards)


@compile_kernel
def solve_policy_values(chain: PolicyChain, values: FloatArray, reduction: float) -> bool:
    """Refine `values` in place until the residual norm is `reduction` times its initial value.

    Stop earlier, and return True, if the residual falls to the level of rounding error.
    """
    size = len(values)
    residual, correction, candidate = np.empty(size), np.empty(size), np.empty(size)
    error = _compute_residual(chain, values, residual)
    tolerance = reduction * error
    for _ in range(MAX_RESTARTS):
        norm = np.sqrt(_compute_dot(values, values) + _compute_dot(chain.rewards, chain.rewards))
        rounding_error = RELATIVE_PRECISION * norm
        if error <= max(tolerance, rounding_error):
            return bool(error <= rounding_error)
        _run_bicgstab(chain, residual, max(tolerance, rounding_error) / 2, correction)
        for state in range(size):
            candidate[state] = values[state] + correction[state]
        if _compute_residual(chain, candidate, residual) < error / 2:
            _add_scaled(values, 1.0, correction)
        else:
            # BiCGSTAB can break down, as on a long deterministic path. Gauss–Seidel cannot.
            for _ in range(ITERATIONS_PER_RESTART):
                _compute_residual(chain, values, residual)
                _apply_preconditioner(chain, residual, correction)
                _add_scaled(values, 1.0, correction)
        error = _compute_residual(chain, values, residual)
    raise InputError("Policy evaluation does not converge in this model. Set a lower discount.")


@compile_kernel(error_model="numpy")
def _run_bicgstab(chain: PolicyChain, residual: FloatArray, atol: float, out: FloatArray) -> None:
    """Solve (I − γP)·out = residual to within `atol`, overwriting `residual`. May write NaN."""
    size = len(residual)
    shadow, direction, image = np.empty(size), np.zeros(size), np.zeros(size)
    preconditioned, residual_image = np.empty(size), np.empty(size)
    for state in range(size):
        # The usual shadow residual, a copy of `residual`, breaks down on sparse rewards.
        shadow[state], out[state] = 1 + state * 0.6180339887 % 1, 0.0
    rho = alpha = omega = 1.0
    for _ in range(ITERATIONS_PER_RESTART):
        rho, previous_rho = _compute_dot(shadow, residual), rho
        beta = rho / previous_rho * alpha / omega
        for state in range(size):
            direction[state] = residual[state] + beta * (direction[state] - omega * image[state])
        _apply_preconditioner(chain, direction, preconditioned)
        _apply_matrix(chain, preconditioned, image)
        alpha = rho / _compute_dot(shadow, image)
        _add_scaled(out, alpha, preconditioned)
        _add_scaled(residual, -alpha, image)
        if not _compute_dot(residual, residual) > atol * atol:
            return
        _apply_preconditioner(chain, residual, preconditioned)
        _apply_matrix(chain, preconditioned, residual_image)
        omega = _compute_dot(residual_image, residual)
        omega /= _compute_dot(residual_image, residual_image)
        _add_scaled(out, omega, preconditioned)
        _add_scaled(residual, -omega, residual_image)


@compile_kernel
def _apply_matrix(chain: PolicyChain, vector: FloatArray, out: FloatArray) -> None:
    """Set out = (I − γP)·vector."""
    total = vector.sum()
    for state in range(len(vector)):
        value = (1 - chain.diagonal[state]) * vector[state] - chain.jump_weights[state] * total
        for entry in range(chain.offsets[state], chain.offsets[state + 1]):
            value -= chain.weights[entry] * vector[chain.successors[entry]]
        out[state] = value


@compile_kernel(error_model="numpy")
def _apply_preconditioner(chain: PolicyChain, vector: FloatArray, out: FloatArray) -> None:
    """Solve with the upper triangle of I − γP, since successors tend to have higher indices."""
    out.fill(0.0)
    for state in range(len(vector) - 1, -1, -1):
        value = vector[state]
        for entry in range(chain.offsets[state], chain.offsets[state + 1]):
            value += chain.weights[entry] * out[chain.successors[entry]]
        out[state] = value / (1 - chain.diagonal[state])


@compile_kernel
def _compute_residual(chain: PolicyChain, values: FloatArray, out: FloatArray) -> float:
    """Set out = r − (I − γP)·values, and return its Euclidean norm."""
    _apply_matrix(chain, values, out)
    for state in range(len(values)):
        out[state] = chain.rewards[state] - out[state]
    return float(np.sqrt(_compute_dot(out, out)))


@compile_kernel
def _compute_dot(left: FloatArray, right: FloatArray) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@compile_kernel
def _add_scaled(target: FloatArray, factor: float, source: FloatArray) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]
