"""The policies, gain and power that follow from the tests of one corpus."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.config.simulation import SIMULATED_PREFIX
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.balancing import balance_exploration
from turncraft.turn_taking.inference.baseline import calibrate_guarded_policy, fit_baseline_policy
from turncraft.turn_taking.inference.effects import iter_effect_rows
from turncraft.turn_taking.inference.findings import OBJECTIVES, CorpusTests, Finding
from turncraft.turn_taking.inference.gain import cross_fit_gain
from turncraft.turn_taking.inference.policies import shift_policy_log_odds
from turncraft.turn_taking.inference.power import PowerAnalysis, PowerModel, compute_power_analysis
from turncraft.turn_taking.inference.rollout import RolloutSimulator
from turncraft.turn_taking.inference.schemas import EFFECTS
from turncraft.turn_taking.inference.scores import IntervalEstimate
from turncraft.turn_taking.inference.state_space import StateSpace
from turncraft.turn_taking.inference.tick_statistics import aggregate_ticks
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.features import Feature

_POWER_STREAM, _BALANCING_STREAM = 3, 6


class TimingEvidence:
    """The inference on one corpus, with the bins of `features`.

    `ticks` are tables of whole sessions, and are iterated twice. `references` go into the policies.
    """

    def __init__(
        self,
        ticks: Iterable[pa.Table],
        conversations: Iterable[pa.Table],
        sessions: pa.Table,
        features: Sequence[Feature],
        references: Mapping[str, TaskReference],
        settings: TurnTakingConfig,
        seed: int,
    ) -> None:
        self.settings, self.sessions, self._seed = settings, sessions, seed
        self.statistics = aggregate_ticks(
            ticks, pa.concat_tables(conversations), sessions, StateSpace(features), settings
        )
        self._balanced_policies: dict[str, Policy] = {}
        self.tests = CorpusTests(self.statistics, settings, seed)
        # The session names identify simulated logs, in whichever format they were read.
        self.simulated = bool(pc.any(pc.starts_with(sessions["session"], SIMULATED_PREFIX)).as_py())
        policy = fit_baseline_policy(self.statistics, references, settings, seed)
        self._uncalibrated_policy = replace(policy, simulated=self.simulated)

    @cached_property
    def baseline_policy(self) -> Policy:
        """The policy that reproduces the baseline's timing."""
        policy = self._uncalibrated_policy
        # A deployed baseline's probabilities already allow for the guards.
        if not policy.move_rate or self.statistics.profiles.baseline_design:
            return policy
        return calibrate_guarded_policy(policy, self._simulator)

    def build_policy(self, objective: str) -> Policy:
        """Return the baseline, with the rate and the tilt for which there is an `effect`."""
        result = self.tests.get_finding(objective)
        if result.finding != "effect":
            return self._untilted_policy
        note = f"The baseline's timing, tilted by a randomised effect ({objective})."
        return self._tilt_policy(self._untilted_policy, result, objective, note)

    def build_candidate_policy(self, objective: str) -> Policy:
        """Return the baseline tilted by an `association`, or else unchanged, with a note."""
        result, baseline = self.tests.get_finding(objective), self.baseline_policy
        result = result.ordinary or result
        note = (
            f"A hypothesis to test: the baseline's timing, tilted by an association ({objective}). "
            "The association may be confounded, and this policy may be worse than the baseline."
        )
        baseline = replace(baseline, note=f"No association suggests a candidate. {baseline.note}")
        return (
            self._tilt_policy(baseline, result, "candidate", note)
            if result.finding == "association"
            else baseline
        )

    def balance_exploration(self, policy: Policy) -> Policy:
        """Return `policy` with the style offsets that make exploring neutral on average."""
        if not policy.max_move_rate:
            return policy
        key = replace(policy, note="").id
        if key not in self._balanced_policies:
            rng = np.random.default_rng([self._seed, _BALANCING_STREAM])
            self._balanced_policies[key] = balance_exploration(
                policy, self.statistics.space, self._simulator, rng
            )
        return replace(self._balanced_policies[key], note=policy.note)

    def estimate_gain(self, objective: str) -> IntervalEstimate | None:
        """Return the gain per session from the tilt of `build_policy`, or None if it has none."""
        result, untilted = self.tests.get_finding(objective), self._untilted_policy
        if not (result.scores and result.test_result) or self.build_policy(objective) is untilted:
            return None
        # An effect on progress is that of one move in place of the baseline's decision, so a state
        # that the tilt makes rarer does not lose its moves.
        simulator = self._simulator
        simulate = (
            simulator.simulate_moves if objective == "outcome" else simulator.simulate_excess_moves
        )
        gain = cross_fit_gain(result.scores, untilted, simulate, self.settings)
        # The interval is conditional on a passed test. A false positive has p uniform on
        # (0, alpha), so only p ≤ alpha / 20 excludes a gain of zero with 95% confidence.
        if result.test_result.p_value > 0.05 * self.settings.alpha:
            return gain._replace(ci_low=min(gain.ci_low, 0.0))
        return gain

    def estimate_power(self) -> PowerAnalysis | None:
        """Return the power analysis of the outcome test, or None if that test was not run."""
        result, baseline = self.tests.outcome, self.baseline_policy
        if not (result.scores and baseline.move_rate):
            return None
        rng = np.random.default_rng([self._seed, _POWER_STREAM])
        model = PowerModel(
            self.statistics.space,
            self.balance_exploration(baseline),
            self._simulator,
            self.settings,
            rng,
        )
        return compute_power_analysis(model, result.scores, result.rule)

    def build_effects_table(self) -> pa.Table:
        """Return the unshrunk effects of each tested objective, with the schema `EFFECTS`."""
        rows = [
            {"objective": objective, **row}
            for objective in OBJECTIVES
            if (result := self.tests.get_finding(objective)).scores
            for row in iter_effect_rows(result.scores, self.statistics, result.features)
        ]
        return pa.Table.from_pylist(rows, EFFECTS)

    def _tilt_policy(self, policy: Policy, result: Finding, basis: str, note: str) -> Policy:
        if not (result.estimate and policy.baseline_rate):
            return policy
        tilted = shift_policy_log_odds(policy, result.estimate.effects, self.settings.max_tilt)
        return policy if tilted is policy else replace(tilted, basis=basis, note=note)

    @cached_property
    def _untilted_policy(self) -> Policy:
        baseline, result = self.baseline_policy, self.tests.rate
        if result.finding != "effect" or not (result.rate_scores and baseline.move_rate):
            return baseline
        note = "The baseline's timing, at the rate that did best in a randomised trial."
        changed = replace(baseline, basis="rate", note=note, baseline_move_rate=baseline.move_rate)
        rates = (level.moves_per_minute * baseline.tick / 60 for level in result.rate_scores.levels)
        policies = [replace(changed, move_rate=round(rate, 8)) for rate in rates]
        values, timing = result.rate_scores.fitted_means, self.tests.outcome
        if timing.finding == "effect" and timing.estimate and self.settings.objective == "outcome":
            # Well-timed moves can be worth having even if the baseline's moves are not.
            tilted = [self._tilt_policy(policy, timing, "", "") for policy in policies]
            moves = np.array(
                [self._simulator.simulate_moves(each).mean(0) for each in tilted + policies]
            )
            values = values + np.subtract(*np.split(moves @ timing.estimate.effects, 2))
        best = policies[np.argmax(values)]
        return baseline if np.isclose(best.move_rate, baseline.move_rate, 1e-4, 0) else best

    @cached_property
    def _simulator(self) -> RolloutSimulator:
        stats = self.statistics
        return RolloutSimulator(
            stats.trajectories, stats.space, self._uncalibrated_policy, self._seed
        )
