"""Optimal and fixed-policy values of a finite MDP (Puterman 1994, sections 4.5, 6.4 and 7.2).

    Q(s, a) = Σ P(s′ | s, a) · (r(s, a, s′) + γ · V(s′)),    V(s) = max Q(s, ·) over available a

An infinite horizon is solved by policy iteration, and a finite one by backward induction. With
γ = 1 and an infinite horizon, the optimum is over proper policies: those that terminate with
probability 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from turncraft.caching.kernels import compile_kernel
from turncraft.errors import InputError
from turncraft.mdp.model import MDP, BoolArray, FloatArray, IntArray
from turncraft.mdp.policy_evaluation import build_policy_chain, solve_policy_values

# Action values that differ by less than this fraction of the largest |V| are tied.
TIE_TOLERANCE = 1e-10
# Early policies are soon replaced, so their evaluation only reduces the residual by this factor.
INEXACT_ITERATIONS, INEXACT_REDUCTION = 30, 0.01


class MDPSolution(NamedTuple):
    """The optimal values and policy. With a finite horizon, they are those of the first step."""

    start_value: float  # the mean of V under the initial distribution
    values: FloatArray  # V by state
    action_values: FloatArray  # Q by state and action; −inf where the action is unavailable
    policy: IntArray  # an action by state; −1 where no action is available


def solve_mdp(
    mdp: MDP, discount: float = 1.0, horizon: int | None = None, final_values: ArrayLike = 0.0
) -> MDPSolution:
    """Return the optimal solution over `horizon` steps, or over an infinite horizon if None.

    `final_values` is the value of each non-terminal state, or of all, once `horizon` is reached.
    Ties go to the lowest action index, except where an undiscounted policy must stay proper.
    Raise `InputError` if the optimal value is not finite.
    """
    discount = float(discount)
    q, values = np.empty(mdp.available.shape), np.zeros(len(mdp.available))
    if horizon is None:
        policy = _run_policy_iteration(mdp, discount, values, q)
    else:
        values[:] = final_values
        _run_backward_induction(mdp, discount, horizon, np.empty((0, 0)), values, q)
        policy = _compute_greedy_policy(q)
    return MDPSolution(float(mdp.initial_distribution @ values), values, q, policy)


def evaluate_policy(
    mdp: MDP,
    policy: ArrayLike,
    discount: float = 1.0,
    horizon: int | None = None,
    final_values: ArrayLike = 0.0,
) -> FloatArray:
    """Return V by state under `policy`, over `horizon` steps or an infinite horizon if None.

    `policy` holds an action by state, or probabilities by state and action. The expected return
    of an episode is `mdp.initial_distribution @ V`. `final_values` is as in `solve_mdp`.
    """
    policy = np.asarray(policy)
    matrix = _encode_one_hot(mdp, policy) if policy.ndim == 1 else policy
    matrix = np.ascontiguousarray(matrix * mdp.available, np.float64)
    if not np.allclose(matrix.sum(axis=1), mdp.available.any(axis=1)):
        raise ValueError("policy must give the available actions probability 1 in every state.")
    values = np.zeros(len(matrix))
    if horizon is not None:
        q, values[:] = np.empty(matrix.shape), final_values
        # Only the policy's own actions need a backup.
        restricted = mdp._replace(available=matrix > 0)
        _run_backward_induction(restricted, float(discount), horizon, matrix, values, q)
        return values
    if discount == 1:
        _find_proper_policy(mdp, matrix > 0)
    solve_policy_values(build_policy_chain(mdp, matrix, float(discount)), values, 0.0)
    return values


def _run_policy_iteration(mdp: MDP, discount: float, values: FloatArray, q: FloatArray) -> IntArray:
    """Return the optimal policy, and write its V to `values` and its Q to `q`."""
    _compute_action_values(mdp, discount, values, q)
    policy = _find_proper_policy(mdp, mdp.available) if discount == 1 else _compute_greedy_policy(q)
    matrix, iteration = _encode_one_hot(mdp, policy), 0
    visited_policies: set[bytes] = set()
    while True:
        is_inexact = discount < 1 and iteration < INEXACT_ITERATIONS
        chain = build_policy_chain(mdp, matrix, discount)
        converged = solve_policy_values(chain, values, INEXACT_REDUCTION if is_inexact else 0.0)
        _compute_action_values(mdp, discount, values, q)
        changed = _improve_policy(q, values, policy, matrix)
        # With a discount very near 1, rounding error can make tied policies cycle.
        if converged and (not changed or policy.tobytes() in visited_policies):
            return policy if discount == 1 else _compute_greedy_policy(q)
        if discount == 1:
            # Raises if the improved policy is improper, which implies a cycle of positive reward.
            _find_proper_policy(mdp, matrix > 0)
        if not is_inexact:
            visited_policies.add(policy.tobytes())
        iteration = iteration + 1 if changed else INEXACT_ITERATIONS


def _encode_one_hot(mdp: MDP, policy: IntArray) -> FloatArray:
    return np.equal.outer(policy, np.arange(mdp.available.shape[1])).astype(np.float64)


@compile_kernel
def _compute_greedy_policy(q: FloatArray) -> IntArray:
    """Return each state's first action within `TIE_TOLERANCE` of the maximum of `q`."""
    state_count, action_count = q.shape
    policy, maxima, tolerance = np.empty(state_count, np.int64), np.empty(state_count), 0.0
    for state in range(state_count):
        policy[state], maxima[state] = -1, -np.inf
        for action in range(action_count):
            maxima[state] = max(maxima[state], q[state, action])
        if maxima[state] > -np.inf:
            tolerance = max(tolerance, TIE_TOLERANCE * abs(maxima[state]))
    for state in range(state_count):
        for action in range(action_count):
            if q[state, action] > -np.inf and q[state, action] >= maxima[state] - tolerance:
                policy[state] = action
                break
    return policy


def _find_proper_policy(mdp: MDP, allowed: BoolArray) -> IntArray:
    """Return a proper policy of `allowed` actions, by backward search from the terminal states."""
    state_count = len(allowed)
    rows = np.repeat(np.arange(allowed.size), np.diff(mdp.offsets))
    successors, jump = np.minimum(mdp.successors, state_count), mdp.jump_probabilities.ravel()[rows]
    policy, terminates = np.full(state_count, -1), np.append(~allowed.any(axis=1), True)
    while not terminates.all():
        by_jump = (terminates[:-1].sum() > terminates[successors]) & (jump > 0)
        by_entry = terminates[successors] & ((jump < 1) | (successors == state_count))
        is_proper = np.bincount(rows, by_entry | by_jump, allowed.size) > 0
        is_proper = is_proper.reshape(allowed.shape) & allowed & ~terminates[:-1, None]
        frontier = np.flatnonzero(is_proper.any(axis=1))
        if not len(frontier):
            raise InputError(
                "With discount=1 this model has no finite value, because an episode can cycle "
                "without terminating. Set discount below 1."
            )
        policy[frontier], terminates[frontier] = is_proper[frontier].argmax(axis=1), True
    return policy


@compile_kernel(error_model="numpy")
def _compute_action_values(mdp: MDP, discount: float, values: FloatArray, q: FloatArray) -> None:
    """Write the Bellman backup of `values` to `q`."""
    state_count, action_count = q.shape
    total, jump, jump_per_state = values.sum(), 0.0, 0.0
    for state in range(state_count):
        for action in range(action_count):
            if not mdp.available[state, action]:
                q[state, action] = -np.inf
                continue
            if mdp.jump_probabilities[state, action] != jump:  # saves most divisions
                jump = mdp.jump_probabilities[state, action]
                jump_per_state = jump / max(state_count - 1, 1)
            # Unsigned indices need no check for negative values.
            row, expectation = np.uint32(state * action_count + action), 0.0
            entry, stop = np.uint64(mdp.offsets[row]), np.uint64(mdp.offsets[np.uint32(row + 1)])
            while entry < stop:
                target, successor = mdp.rewards[entry], np.uint32(mdp.successors[entry])
                if successor < state_count:
                    value = values[successor]
                    target += discount * ((1 - jump) * value + jump_per_state * (total - value))
                expectation += mdp.probabilities[entry] * target
                entry += np.uint64(1)
            q[state, action] = expectation


@compile_kernel
def _improve_policy(
    q: FloatArray, values: FloatArray, policy: IntArray, matrix: FloatArray
) -> bool:
    """Make `policy` and its one-hot `matrix` greedy in `q`. Return whether they changed."""
    tolerance, changed = 0.0, False
    for value in values:
        tolerance = max(tolerance, TIE_TOLERANCE * abs(value))
    for state in range(len(q)):
        for action in range(q.shape[1]):
            if q[state, action] > q[state, policy[state]] + tolerance:
                matrix[state, policy[state]], matrix[state, action] = 0.0, 1.0
                policy[state], changed = action, True
    return changed


@compile_kernel(nogil=True)
def _run_backward_induction(
    mdp: MDP, discount: float, horizon: int, policy: FloatArray, values: FloatArray, q: FloatArray
) -> None:
    """Write V and Q under the probabilities `policy`, or the optimal ones if it is empty."""
    for _ in range(horizon):
        _compute_action_values(mdp, discount, values, q)
        norm, max_change = 0.0, 0.0
        for state in range(len(q)):
            maximum, mean = -np.inf, 0.0
            for action in range(q.shape[1]):
                maximum = max(maximum, q[state, action])
                if len(policy) and policy[state, action] > 0:
                    mean += policy[state, action] * q[state, action]
            value = mean if len(policy) or maximum == -np.inf else maximum
            norm, max_change = max(norm, abs(value)), max(max_change, abs(value - values[state]))
            values[state] = value
        if max_change <= 1e-15 * norm:
            return
