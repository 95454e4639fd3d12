"""A simulated world: it generates corpora, and gives the true values that they estimate."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from turncraft.turn_taking.inference.policies import shift_policy_log_odds
from turncraft.turn_taking.inference.state_space import FloatArray
from turncraft.turn_taking.pipeline import CorpusPipeline
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.runtime.policy_data import PolicyData
from turncraft.turn_taking.simulation.batch import SessionBatch
from turncraft.turn_taking.simulation.calibration.logs import (
    SETTINGS,
    Phase,
    draw_by_student,
    simulate_pipeline,
    simulate_sessions,
)
from turncraft.turn_taking.simulation.cohort import Cohort
from turncraft.turn_taking.simulation.worlds import WORLDS

# The sessions that are simulated to estimate a property of the world.
_POPULATION_SIZE = 4000
# The ordinary sessions from which the exploring policy is exported.
_PILOT_SIZE = 300
_GAIN_STREAM, _POPULATION_STREAM, _PILOT_STREAM, _EXPLORATION_STREAM = range(4)


class PolicyValue(NamedTuple):
    """A policy's true gains over the logged tutors, and its rate of unprompted moves.

    `outcome` is in SDs of the outcome. `progress` is the extra distance removed in the duration of
    a logged session.
    """

    outcome: float
    progress: float
    moves_per_tick: float


class Scenario:
    """One of `WORLDS`, with its effects times `strength`. With `randomised`, corpora explore."""

    def __init__(
        self, world: str, randomised: bool, seed: Sequence[int], strength: float = 1.0
    ) -> None:
        self.world = WORLDS[world].scale_effects(strength)
        self.randomised, self._seed = randomised, seed

    @property
    def affects_learning(self) -> bool:
        """Whether policies can differ in their true gain."""
        return self.world.has_effect or bool(self.world.benefit_per_move)

    @cached_property
    def policy(self) -> Policy:
        """The default export from an ordinary corpus, with which the trials explore."""
        return self._pilot.policy_builder.build_supported_policy()

    def simulate_corpus(self, session_count: int, rng: np.random.Generator) -> CorpusPipeline:
        """Return the pipeline, with seed 0, on a new corpus."""
        policy = self.policy if self.randomised else None
        return self.simulate_phases([Phase(session_count, policy, self.randomised)], rng)

    def simulate_phases(
        self, phases: Sequence[Phase], rng: np.random.Generator, has_steps: bool = True
    ) -> CorpusPipeline:
        """Return the pipeline, with seed 0, on a new corpus that consists of `phases`."""
        cohort = Cohort.draw_sample(self.world, sum(phase.session_count for phase in phases), rng)
        return simulate_pipeline(cohort, phases, rng, has_steps)

    def build_tilted_policy(self, effects: FloatArray) -> Policy:
        """Return the baseline of an ordinary corpus, tilted by the `effects` of each state."""
        baseline = self._pilot.policy_builder.evidence.baseline_policy
        return shift_policy_log_odds(baseline, effects, SETTINGS.max_tilt)

    def evaluate_policies(
        self, policies: Sequence[PolicyData], session_count: int, rng: np.random.Generator
    ) -> list[PolicyValue]:
        """Run each policy with its guards, and the logged tutors, on the same new students."""
        cohort = Cohort.draw_sample(self.world, session_count, rng)
        logged = simulate_sessions(cohort, None, rng)
        return [self._compare_with_logs(policy, cohort, logged, rng) for policy in policies]

    @cached_property
    def best_gain(self) -> float:
        """The gain, in SDs of the outcome, of a tilt by the true effects or of the best rate."""
        if self.world.benefit_per_move:
            return abs(self.doubling_effect)
        policy = self.build_tilted_policy(self.world.benefit + self.world.relief)
        rng = self._create_rng(_GAIN_STREAM)
        return self._compare_with_logs(policy, *self._population, rng).outcome

    @cached_property
    def doubling_effect(self) -> float:
        """The linear effect of the drawn rate under `policy`, per baseline rate."""
        if not (self.affects_learning and self.policy.move_rate):
            return 0.0
        rng = self._create_rng(_EXPLORATION_STREAM)
        fixed, explored, rates = _compare_exploration(self.policy, self._population[0], rng)
        # A trial states the effect of the rate in SDs of its own outcomes.
        slope = np.polyfit(rates / self.policy.move_rate, explored - fixed, 1)[0]
        return float(slope / explored.std())

    def measure_exploration_cost(self, session_count: int, rng: np.random.Generator) -> float:
        """Return the mean loss from exploring, in SDs of the outcome, for a newly exported policy.

        The same `session_count` sessions are run with the policy, with and without exploring.
        """
        policy = self._simulate_pilot(rng).policy_builder.build_supported_policy()
        cohort = Cohort.draw_sample(self.world, session_count, rng)
        fixed, explored, _ = _compare_exploration(policy, cohort, rng)
        return float(np.mean(fixed - explored) / self._outcome_sd)

    def _compare_with_logs(
        self, policy: PolicyData, cohort: Cohort, logged: SessionBatch, rng: np.random.Generator
    ) -> PolicyValue:
        batch = simulate_sessions(cohort, policy, rng)
        changes = _compute_outcomes(cohort, batch) - _compute_outcomes(cohort, logged)
        tick_count = batch.tick_counts.sum()
        progress = cohort.task_tokens.mean() * (logged.tick_counts.sum() / tick_count - 1)
        rate = batch.move_counts.sum() / tick_count
        return PolicyValue(np.nanmean(changes) / self._outcome_sd, progress, rate)

    @cached_property
    def _pilot(self) -> CorpusPipeline:
        return self._simulate_pilot(self._create_rng(_PILOT_STREAM))

    def _simulate_pilot(self, rng: np.random.Generator) -> CorpusPipeline:
        # An exact clock, since a coarse one gives no timing to tilt or to explore around.
        world = self.world._replace(has_coarse_clock=False)
        cohort = Cohort.draw_sample(world, _PILOT_SIZE, rng)
        return simulate_pipeline(cohort, [Phase(_PILOT_SIZE)], rng, has_steps=False)

    @cached_property
    def _population(self) -> tuple[Cohort, SessionBatch]:
        rng = self._create_rng(_POPULATION_STREAM)
        cohort = Cohort.draw_sample(self.world, _POPULATION_SIZE, rng)
        return cohort, simulate_sessions(cohort, None, rng)

    @cached_property
    def _outcome_sd(self) -> float:
        return float(np.nanstd(_compute_outcomes(*self._population)))

    def _create_rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([*self._seed, stream])


def _compare_exploration(
    policy: PolicyData, cohort: Cohort, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each student's outcome without exploring and with it, and their drawn rate."""
    draws = draw_by_student(policy, cohort, rng)
    fixed, explored = (
        _compute_outcomes(cohort, simulate_sessions(cohort, policy, rng, each))
        for each in (None, draws)
    )
    # One session stands for each student who has an outcome.
    rows = np.unique(cohort.student, return_index=True)[1]
    rows = rows[~np.isnan(fixed[rows])]
    return fixed[rows], explored[rows], draws.rates[rows]


def _compute_outcomes(cohort: Cohort, batch: SessionBatch) -> FloatArray:
    """Return the normalised gains, including those of the students who skip the posttest."""
    return cohort.compute_gain(cohort.compute_posttest(batch.totals))
