"""Simulation of a policy, with its guards, on a Markov model of the logged ticks.

The slow features follow a logged session. The other features form a Markov chain, whose transitions
are sampled from logged ticks with the same state and the same action.
"""

from typing import NamedTuple

import numpy as np

from turncraft.caching.kernels import compile_kernel
from turncraft.turn_taking.inference.state_space import (
    MOVE_COUNT_FEATURE,
    FloatArray,
    IntArray,
    StateSpace,
)
from turncraft.turn_taking.inference.tick_statistics import SampledTrajectories
from turncraft.turn_taking.runtime.compiled import (
    ExplorationDraws,
    PolicyArrays,
    compute_session_arrays,
    create_fixed_draws,
    create_rate_controller,
)
from turncraft.turn_taking.runtime.policy_data import PolicyData
from turncraft.turn_taking.runtime.rate_controller import MOVE_RATE, REPLY

# Simulated sessions for each evaluation of a policy.
ROLLOUT_COUNT = 300
# The damping of the Newton step, in moves. It stops a rare bin from being corrected on noise.
_DAMPING = 10


class _TransitionIndex(NamedTuple):
    """The logged transitions, by key = 4 × fast state + 2 × tutor typing + action.

    A tick's state index is `slow_states[tick] + fast_states[tick]`. The ticks that followed key `k`
    are `successors[bounds[k] : bounds[k + 1]]`.
    """

    slow_states: IntArray
    fast_states: IntArray
    bounds: IntArray
    successors: IntArray


class RolloutSimulator:
    """Runs policies on `trajectories` in `space`. `logged` names the slow features."""

    def __init__(
        self, trajectories: SampledTrajectories, space: StateSpace, logged: PolicyData, seed: int
    ) -> None:
        self._trajectories, self._seed = trajectories, seed
        self._style_indices = space.style_indices
        bounds, states, typing, _, moved = trajectories
        slow = np.array(logged.group_states([*logged.slow_features, MOVE_COUNT_FEATURE]))[states]
        fast = states - slow
        non_final = np.setdiff1d(np.arange(len(states)), bounds[1:] - 1, assume_unique=True)
        keys = (4 * fast + 2 * typing + (moved & ~typing))[non_final]
        key_bounds = np.append(0, np.cumsum(np.bincount(keys, minlength=4 * space.size)))
        successors = non_final[np.argsort(keys, kind="stable")] + 1
        self._transitions = _TransitionIndex(slow, fast, key_bounds, successors)
        self.mean_tick_count = len(states) / (len(bounds) - 1)

    def simulate_moves(
        self, policy: PolicyData, draws: ExplorationDraws | None = None, session_count: int = 0
    ) -> FloatArray:
        """Return the number of moves, shape (session, state).

        There is one session for each of `draws`, or else `ROLLOUT_COUNT` that do not explore. With
        `session_count`, the last draw is repeated up to that number.
        """
        return self._simulate_policy(policy, draws, session_count)[0]

    def simulate_excess_moves(self, policy: PolicyData) -> FloatArray:
        """Return `simulate_moves`, less the baseline's probability at each tick with a choice."""
        moves, _, expected = self._simulate_policy(policy, None)
        return moves - expected / len(moves)

    def compute_correction(self, policy: PolicyData) -> FloatArray:
        """Return a Newton step on each state's log-odds, towards the logged rate in each bin.

        Rates are relative to the overall rate, which the guards hold regardless of the odds.
        """
        states, moved = self._trajectories.states, self._trajectories.moved
        indicators = np.eye(self._style_indices.max() + 1)[self._style_indices].sum(axis=1)
        ticks = np.bincount(states, None, len(indicators)) @ indicators
        moves = np.bincount(states, moved, len(indicators)) @ indicators
        session_moves, state_ticks, _ = self._simulate_policy(policy, None)
        simulated_ticks, simulated_moves = (
            np.array([state_ticks, session_moves.sum(0)]) @ indicators
        )
        if not (simulated_moves.any() and moves.any()):
            return np.zeros(len(indicators))
        predicted = ticks * simulated_moves / np.maximum(simulated_ticks, 1)
        deficit = moves - predicted * moves.sum() / max(predicted.sum(), 1e-9)

        probabilities = np.array(policy.probabilities)
        weights = np.array(policy.occupancy) * probabilities
        slopes = weights / weights.sum() * moved.sum() * (1 - probabilities)
        # One joint solve stops correlated features from each applying the same correction.
        curvature = indicators.T @ (slopes[:, None] * indicators) + _DAMPING * np.eye(len(deficit))
        return np.asarray(indicators @ np.linalg.solve(curvature, deficit * (simulated_ticks > 0)))

    def _simulate_policy(
        self, policy: PolicyData, draws: ExplorationDraws | None, session_count: int = 0
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        session_count = session_count or (len(draws.rates) if draws else ROLLOUT_COUNT)
        draws = draws or create_fixed_draws(policy.move_rate, int(self._style_indices.max()) + 1)
        # Common random numbers: every policy gets the same draws.
        rng = np.random.default_rng(self._seed)
        model = self._style_indices, self._trajectories, self._transitions
        arrays = PolicyArrays.from_policy(policy)
        return _simulate_sessions(arrays, draws, model, session_count, rng)


@compile_kernel
def _simulate_sessions(
    policy: PolicyArrays,
    draws: ExplorationDraws,
    model: tuple[IntArray, SampledTrajectories, _TransitionIndex],
    session_count: int,
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the moves, shape (session, state), and the ticks and the baseline's moves by state."""
    style_indices, (bounds, _, typing, asked, _), (slow, fast, key_bounds, successors) = model
    state_count = len(policy.odds)
    moves, ticks = np.zeros((session_count, state_count)), np.zeros(state_count)
    expected = np.zeros(state_count)
    odds, rates, replies = compute_session_arrays(
        policy, style_indices, draws.styles[0], draws.target_rates[0]
    )
    for session in range(session_count):
        index = min(session, len(draws.rates) - 1)
        if 0 < session == index:
            odds, rates, replies = compute_session_arrays(
                policy, style_indices, draws.styles[index], draws.target_rates[index]
            )
        controller = create_rate_controller(policy, draws.target_rates[index])
        trajectory = session % (len(bounds) - 1)
        # `sampled` is the logged tick that supplies the fast features and the flags.
        sampled = start = bounds[trajectory]
        for tick in range(start, bounds[trajectory + 1]):
            time, state = (tick - start) * controller.tick, slow[tick] + fast[sampled]
            if asked[sampled]:
                controller.record_student_message(time - controller.tick // 2)
            probability, reason = controller.compute_probability(
                time,
                odds[state],
                rates[state],
                replies[state],
                typing[sampled],
                False,
            )
            speak = rng.random() < probability
            ticks[state] += 1
            if reason <= MOVE_RATE:
                ratio = controller.move_rate / max(policy.baseline_rate, 1e-12)
                expected[state] += min(ratio * policy.logged_probabilities[state], 1.0)
            elif reason == REPLY:
                expected[state] += policy.reply_probabilities[state]
            if speak:
                moves[session, state] += 1
                controller.record_decided_move(time)
            key = 4 * fast[sampled] + 2 * typing[sampled] + speak
            if key_bounds[key] == key_bounds[key + 1]:
                key ^= 1  # This action was never logged here, so use the other action's successors.
            count, draw = key_bounds[key + 1] - key_bounds[key], rng.random()
            sampled = successors[key_bounds[key] + int(draw * count)] if count else tick
    return moves, ticks, expected
