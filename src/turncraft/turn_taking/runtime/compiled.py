"""The rate controller compiled with numba, for simulations. The live tutor never imports this."""

# mypy: disable-error-code="arg-type"

from itertools import chain
from random import Random
from typing import NamedTuple, Self

import numpy as np
from numba.experimental import jitclass
from numba.extending import register_jitable
from numpy.typing import NDArray

from turncraft.caching.kernels import compile_kernel
from turncraft.turn_taking.runtime.exploration import compute_target_rate, draw_rate, draw_style
from turncraft.turn_taking.runtime.policy_data import PolicyData
from turncraft.turn_taking.runtime.rate_controller import RateController
from turncraft.turn_taking.runtime.session_odds import (
    apply_odds_scale,
    compute_relative_rates,
    find_odds_scale,
    scale_probability,
    shift_reply_probability,
)

CompiledRateController: type[RateController] = jitclass(RateController)
register_jitable(scale_probability)
register_jitable(find_odds_scale)
register_jitable(apply_odds_scale)
register_jitable(shift_reply_probability)
register_jitable(compute_relative_rates)

type FloatArray = NDArray[np.float64]


class PolicyArrays(NamedTuple):
    """A policy in a form that numba accepts. Each array has one entry per state."""

    odds: FloatArray
    logged_probabilities: FloatArray
    occupancy: FloatArray
    fallback: NDArray[np.bool_]
    slow_groups: NDArray[np.int64]
    reply_probabilities: FloatArray
    move_rate: float
    baseline_rate: float
    controller_arguments: tuple[int, int, int, float, bool]

    @classmethod
    def from_policy(cls, policy: PolicyData) -> Self:
        """Return the arrays of `policy`, with the default `reply_within`."""
        return cls(
            np.array(policy.odds, float),
            np.array(policy.logged_probabilities, float),
            np.array(policy.occupancy, float),
            np.array(policy.fallback, bool),
            np.array(policy.group_states(policy.slow_features)),
            np.array(policy.reply_probabilities or [0] * len(policy.odds), float),
            float(policy.move_rate),
            float(policy.baseline_rate),
            policy.get_controller_arguments(policy.reply_within),
        )


class ExplorationDraws(NamedTuple):
    """For each session, its flattened style, and its drawn and its target moves per tick."""

    styles: FloatArray
    rates: FloatArray
    target_rates: FloatArray


def draw_explorations(policy: PolicyData, count: int, rng: np.random.Generator) -> ExplorationDraws:
    """Return `count` draws from the exploration design of `policy`, as a live tutor makes them."""
    random = Random(rng.bytes(16))
    styles = [[*chain(*draw_style(policy, policy.features, random).values())] for _ in range(count)]
    rates = [draw_rate(policy, random) for _ in styles]
    targets = [compute_target_rate(policy, rate) for rate in rates]
    return ExplorationDraws(*(np.array(values, float) for values in (styles, rates, targets)))


def create_fixed_draws(move_rate: float, bin_count: int) -> ExplorationDraws:
    """Return the single draw that leaves a policy's timing as it is."""
    return ExplorationDraws(np.zeros((1, bin_count)), *np.full((2, 1), float(move_rate)))


@compile_kernel
def create_rate_controller(policy: PolicyArrays, move_rate: float) -> RateController:
    """Return the controller for a new session under `policy`, at `move_rate` per tick."""
    return CompiledRateController(move_rate, *policy.controller_arguments)


@compile_kernel
def compute_session_arrays(
    policy: PolicyArrays, style_indices: NDArray[np.int64], style: FloatArray, move_rate: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return a session's odds of speaking, relative rates and reply probabilities, by state.

    `style` holds log-odds shifts, and `style_indices[state]` lists those that apply to a state.
    """
    odds, factors = policy.odds.copy(), np.exp(style)
    for state in range(len(odds)):
        for feature in range(style_indices.shape[1]):
            odds[state] *= factors[style_indices[state, feature]]
    logged, occupancy, fallback = policy.logged_probabilities, policy.occupancy, policy.fallback
    ratio = move_rate / policy.baseline_rate if policy.baseline_rate else 1.0
    reply_scale = find_odds_scale(odds, logged, occupancy, fallback, 1.0)
    timing_odds = apply_odds_scale(odds, reply_scale, logged, fallback, 1.0)
    replies = [
        shift_reply_probability(reply, timing_odds[state], logged[state])
        for state, reply in enumerate(policy.reply_probabilities)
    ]
    scale = find_odds_scale(odds, logged, occupancy, fallback, ratio)
    odds = np.array(apply_odds_scale(odds, scale, logged, fallback, ratio))
    return (
        odds,
        np.array(compute_relative_rates(odds, occupancy, policy.slow_groups)),
        np.array(replies),
    )
