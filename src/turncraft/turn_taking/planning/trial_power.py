"""The power of a planned trial's two tests of the outcome: timing, and rate."""

from dataclasses import replace
from random import Random

import numpy as np
from scipy.special import ndtri

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.inference.power import PowerModel, plan_rule
from turncraft.turn_taking.inference.rollout import RolloutSimulator
from turncraft.turn_taking.inference.sequential import SECONDARY_SHARE, SequentialRule
from turncraft.turn_taking.inference.sign_flips import FLIP_COUNT, to_normal_score
from turncraft.turn_taking.inference.state_space import StateSpace
from turncraft.turn_taking.planning.assumptions import Assumptions, generate_trajectories
from turncraft.turn_taking.runtime.exploration import RATE_LEVELS, RATE_PROBABILITIES
from turncraft.turn_taking.runtime.policy import Policy

# A plan depends on its arguments alone.
_SEED = 0
# The fraction of the students that the timing test's normal limit is credited with. Without it,
# simulated trials fell about 13 points short of the promised power.
_TIMING_EFFICIENCY = 0.8
_NORMAL_QUANTILES = ndtri(np.arange(1, FLIP_COUNT + 1) / (FLIP_COUNT + 1))


class TrialPower:
    """Each test's power at the planned size, when only its own effect is present."""

    def __init__(self, policy: Policy, assumptions: Assumptions, alpha: float) -> None:
        self._alpha, self._noise_variance = alpha, 1 - assumptions.explained_variance
        doses = np.array(RATE_LEVELS) * policy.max_move_rate / policy.baseline_rate
        self._doses = doses - doses @ RATE_PROBABILITIES

        space = StateSpace(policy.features)
        trajectories = generate_trajectories(policy, assumptions, Random(_SEED))
        occupancy = np.bincount(trajectories.states, ~trajectories.asked, space.size)
        baseline = replace(
            policy,
            probabilities=policy.logged_probabilities,
            move_rate=policy.baseline_rate,
            occupancy=occupancy.tolist(),
        )
        simulator = RolloutSimulator(trajectories, space, baseline, _SEED)
        rng = np.random.default_rng(_SEED)
        model = PowerModel(space, baseline, simulator, TurnTakingConfig(alpha=alpha), rng)
        if not len(model.effects):
            raise InputError(
                "the timing cannot vary with so few moves or student actions. Raise "
                "session_minutes, moves_per_minute, messages_per_minute or edits_per_minute."
            )
        self._compute_power = model.create_power_function(model.exploring, self._noise_variance)

    def compute_timing_power(self, gain: float, student_count: float) -> float:
        """Return the power if the best tilt of the timing is worth `gain` SDs of the outcome."""
        count = _TIMING_EFFICIENCY * student_count
        return self._compute_power(gain, count, plan_rule(count))

    def compute_rate_power(self, gain: float, student_count: float) -> float:
        """Return the power if doubling the rate is worth `gain` SDs, and the effect is linear."""
        second, fourth = (self._doses**order @ RATE_PROBABILITIES for order in (2, 4))
        # Sign flips scale a score by its root mean square, which the effect itself increases.
        mean_square = self._noise_variance * second + gain**2 * fourth
        mean = gain * second / np.sqrt(mean_square)
        scores = mean * np.sqrt(student_count) + _NORMAL_QUANTILES * np.sqrt(1 - mean**2)
        p_values = SequentialRule(SECONDARY_SHARE, round(student_count)).adjust_p_value(
            scores[:, None] ** 2,
            np.ones(1),
            to_normal_score(_NORMAL_QUANTILES**2, 1),
            student_count,
        )
        return float(np.mean(p_values <= 2 * self._alpha))
