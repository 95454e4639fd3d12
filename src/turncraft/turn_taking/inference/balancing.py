"""Offsets with which exploring keeps a policy's timing on average, as far as they can.

Random shifts favour every bin equally often, which on average moves the tutor towards rare bins.
They also cost moves, because delayed replies merge and a rare bin cannot supply the whole rate.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.linalg import block_diag

from turncraft.turn_taking.inference.rollout import ROLLOUT_COUNT, RolloutSimulator
from turncraft.turn_taking.inference.state_space import FloatArray, StateSpace
from turncraft.turn_taking.runtime.compiled import (
    ExplorationDraws,
    create_fixed_draws,
    draw_explorations,
)
from turncraft.turn_taking.runtime.exploration import (
    RATE_LEVELS,
    RATE_PROBABILITIES,
    compute_target_rate,
)
from turncraft.turn_taking.runtime.policy import Policy

# The sessions of each Newton step. The last step alone determines the precision.
_DRAW_COUNTS = tuple(ROLLOUT_COUNT * multiple for multiple in (1, 1, 1, 2, 8))
# The guards put some moves where no offset can remove them. A feature's largest offset is zero.
_MIN_OFFSET = -6.0
_MAX_RATE_FACTOR = 1.5
# The damping of a Newton step, relative to the largest slope. It spares the bins without moves.
_DAMPING = 0.02


def balance_exploration(
    policy: Policy, space: StateSpace, simulator: RolloutSimulator, rng: np.random.Generator
) -> Policy:
    """Return `policy` with the offsets and the rate factor that keep each bin's mean moves.

    The comparison is with the same policy at the mean of the drawn rates, without a style.
    """
    policy = replace(policy, style_offsets=None, exploration_rate_factor=1)
    styles, rates, _ = draw_explorations(policy, _DRAW_COUNTS[-1], rng)
    sizes = [len(feature.labels) for feature in space.student_features]
    indicators = np.eye(sum(sizes))[space.style_indices].sum(axis=1)
    same_feature = block_diag(*(np.ones((size, size), bool) for size in sizes))
    mean_rate = policy.max_move_rate * float(np.dot(RATE_LEVELS, RATE_PROBABILITIES))
    unstyled = create_fixed_draws(mean_rate, sum(sizes))
    target = simulator.simulate_moves(policy, unstyled, _DRAW_COUNTS[-1]).mean(axis=0) @ indicators
    # The unprompted moves that the factor scales, counted once for each feature as in `target`.
    scaled_rates = rates * (rates < policy.max_move_rate)
    scaled_moves = scaled_rates.mean() * simulator.mean_tick_count * len(sizes)
    regressors = np.column_stack([np.ones(len(rates)), rates / mean_rate - 1, styles])
    offsets = np.zeros(sum(sizes))
    for count in _DRAW_COUNTS:
        target_rates = np.array([compute_target_rate(policy, rate) for rate in rates[:count]])
        draws = ExplorationDraws(styles[:count] + offsets, rates[:count], target_rates)
        moves = simulator.simulate_moves(policy, draws) @ indicators
        # The intercept is the mean, free of the draws' own sampling error.
        mean_moves, _, *slopes = np.linalg.lstsq(regressors[:count], moves, 1e-2)[0]
        offsets = _update_offsets(offsets, mean_moves, np.array(slopes), target, same_feature)
        factor = policy.exploration_rate_factor + (target - mean_moves).sum() / scaled_moves
        factor = round(float(np.clip(factor, 1, _MAX_RATE_FACTOR)), 3)
        policy = replace(policy, exploration_rate_factor=factor)
    values = iter(offsets.round(2).tolist())
    by_feature = {
        each.name: list(islice(values, len(each.labels))) for each in space.student_features
    }
    return replace(policy, style_offsets=by_feature)


def _update_offsets(
    offsets: FloatArray,
    moves: FloatArray,
    slopes: FloatArray,
    target: FloatArray,
    same_feature: FloatArray,
) -> FloatArray:
    """Return `offsets` after a Newton step that takes each bin's `moves` towards `target`.

    `slopes` has shape (offset, bin). Offsets only redistribute a feature's moves, so the step
    matches the fractions of the moves among the bins that are above `_MIN_OFFSET`.
    """
    is_free = offsets > _MIN_OFFSET
    fractions = target / np.maximum((target * is_free) @ same_feature, 1e-9)
    to_excess = (np.eye(len(offsets)) - same_feature * fractions) * np.outer(is_free, is_free)
    jacobian = (slopes @ to_excess).T * is_free
    damping = (_DAMPING * np.abs(jacobian).max()) ** 2 + 1e-12
    curvature = jacobian.T @ jacobian + damping * np.eye(len(offsets))
    offsets = offsets - np.linalg.solve(curvature, jacobian.T @ (moves @ to_excess))
    offsets -= np.where(same_feature, offsets, -np.inf).max(axis=1)
    return np.where(is_free, np.maximum(offsets, _MIN_OFFSET), _MIN_OFFSET)
