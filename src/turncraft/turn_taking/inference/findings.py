"""The tests of one corpus: timing for the outcome and for progress, the rate, and attrition."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.effects import ShrinkageEstimate, shrink_effects
from turncraft.turn_taking.inference.outcome import compute_timing_scores
from turncraft.turn_taking.inference.progress import compute_progress_scores
from turncraft.turn_taking.inference.propensity import Propensity, fit_propensity
from turncraft.turn_taking.inference.rate import RateScores, compute_rate_scores
from turncraft.turn_taking.inference.regression import AdjustedResponse
from turncraft.turn_taking.inference.scores import EffectScores, UntestableError
from turncraft.turn_taking.inference.sequential import (
    PRIMARY_SHARE,
    SECONDARY_SHARE,
    SequentialRule,
)
from turncraft.turn_taking.inference.sign_flips import SignFlipResult, run_sign_flip_test
from turncraft.turn_taking.inference.state_space import BoolArray, FloatArray, IntArray
from turncraft.turn_taking.inference.tick_statistics import MOVES, TickStatistics

OBJECTIVES = ("outcome", "progress")
# The level of the placebo and attrition checks, which can only withhold a finding.
CHECK_ALPHA = 0.05
_MIN_MISSING_SESSIONS = 5
_STREAMS = {"outcome": 0, "progress": 1, "placebo": 2, "rate": 4, "attrition": 5}


@dataclass(frozen=True)
class Finding:
    """The result of one test. `finding` is `untested`, `no_evidence`, `association` or `effect`.

    `reason` says why nothing was tested, or why a check overruled the test. On randomised sessions
    `adjusted_p_value` decides, by `rule`. `ordinary` is the same test on the other sessions.
    """

    finding: str
    reason: str | None = None
    scores: EffectScores | None = None
    test_result: SignFlipResult | None = None
    adjusted_p_value: float | None = None
    rule: SequentialRule | None = None
    placebo_p_value: float | None = None
    is_posttest: bool = False
    rate_scores: RateScores | None = None
    ordinary: Finding | None = None

    @property
    def passed(self) -> bool:
        return self.finding in ("association", "effect")

    @cached_property
    def estimate(self) -> ShrinkageEstimate | None:
        """The shrunk effects, if the test passed."""
        return shrink_effects(self.scores) if self.scores and self.passed else None

    @property
    def features(self) -> tuple[str, ...]:
        """The features on which a move's effect depends, if the test passed."""
        return self.estimate.features if self.estimate else ()


class CorpusTests:
    """The tests on `stats`. Each runs on first access."""

    def __init__(self, stats: TickStatistics, settings: TurnTakingConfig, seed: int) -> None:
        self._stats, self._settings, self._seed = stats, settings, seed
        self._outcomes = stats.sessions["outcome"].to_numpy()
        profiles = stats.profiles
        self.is_analysed = (stats.tick_counts > 0) & ~profiles.is_coarse & ~profiles.only_replies
        self._is_explored = self.is_analysed & profiles.is_explored
        # The rate may affect the outcome, so timing is compared at equal rates.
        self._rate_strata = [pa.chunked_array([profiles.rates.astype(str)])]

    @cached_property
    def outcome(self) -> Finding:
        """Whether timing matters for the outcome."""
        return self._run_tests(self._test_outcome, self._is_explored)

    @cached_property
    def progress(self) -> Finding:
        """Whether timing matters for the distance removed in the next ticks."""
        return self._run_tests(self._test_progress, self.is_analysed & self._stats.randomised)

    @cached_property
    def rate(self) -> Finding:
        """Whether the rate of unprompted moves matters for the outcome."""
        rates = self._stats.profiles.rates
        mask = self._is_explored & ~np.isnan(rates)
        try:
            if not mask.any():
                raise UntestableError("no session had a randomly drawn rate")
            scores = compute_rate_scores(
                rates[(response := self._adjust_outcome(mask, True, [])).session_mask], response
            )
        except UntestableError as error:
            return Finding("untested", str(error))
        test = self._flip_signs("rate", scores.contributions, scores.inflation, [np.array([0])])
        result = self._apply_sequential_rule(
            "rate", test, len(scores.inflation), response.observation_count
        )
        return self._check_attrition(
            replace(result, rate_scores=scores, is_posttest=response.is_posttest), True
        )

    @property
    def attrition_p_value(self) -> float | None:
        """The p-value for whether timing or rate predicts a missing outcome, if any is missing."""
        return self._explored_attrition if self._is_explored.any() else self._ordinary_attrition

    def get_finding(self, objective: str) -> Finding:
        """Return the finding for one of `OBJECTIVES`."""
        return self.outcome if objective == "outcome" else self.progress

    def _run_tests(
        self, run_test: Callable[[BoolArray, bool], Finding], randomised: BoolArray
    ) -> Finding:
        """Let the `randomised` sessions decide if there are any, and test the others apart."""
        if reason := self._explain_missing_decisions():
            return Finding("untested", reason)

        def test_sessions(mask: BoolArray, is_randomised: bool) -> Finding:
            try:
                return self._check_attrition(run_test(mask, is_randomised), is_randomised)
            except UntestableError as error:
                return Finding("untested", str(error))

        ordinary = self.is_analysed & ~randomised
        if not randomised.any():
            return test_sessions(ordinary, False)
        result = test_sessions(randomised, True)
        if not ordinary.any():
            return result
        if result.finding == "untested":
            result = replace(result, reason=f"among the randomised sessions, {result.reason}")
        return replace(result, ordinary=test_sessions(ordinary, False))

    def _explain_missing_decisions(self) -> str | None:
        stats, profiles = self._stats, self._stats.profiles
        if stats.sums[MOVES][self.is_analysed[stats.row_sessions]].any():
            return None
        if profiles.only_replies.any():
            return "the tutor only replies, so it has made no timing decision"
        if profiles.is_coarse.any():
            resolutions = profiles.conversations["clock_resolution"].to_numpy()
            resolution = np.median(resolutions[resolutions > stats.tick])
            return f"the log's clock counts in {resolution:g} s, but the tick is {stats.tick:g} s"
        has_moves = profiles.conversations["moves"].to_numpy().any()
        return f"{'no move was a choice' if has_moves else 'the tutor never speaks'} in these logs"

    def _adjust_outcome(
        self, mask: BoolArray, randomised: bool, strata: list[pa.ChunkedArray]
    ) -> AdjustedResponse:
        if np.isnan(self._outcomes).all():
            raise UntestableError("the logs come with no outcomes")
        mask = mask & ~np.isnan(self._outcomes)
        return AdjustedResponse(
            self._stats, self._outcomes, mask, self._settings, randomised, strata
        )

    def _test_outcome(self, mask: BoolArray, randomised: bool) -> Finding:
        response = self._adjust_outcome(mask, randomised, self._rate_strata)
        scores = compute_timing_scores(self._stats, self._propensity, response, randomised)
        return replace(self._test_scores("outcome", scores), is_posttest=response.is_posttest)

    def _test_progress(self, mask: BoolArray, randomised: bool) -> Finding:
        scores, placebo = compute_progress_scores(self._stats, self._propensity, mask, randomised)
        models = [model.columns for model in scores.models] + [np.array([placebo.shape[1] - 1])]
        p_value = self._flip_signs("placebo", placebo, scores.inflation, models).p_value
        result = replace(self._test_scores("progress", scores), placebo_p_value=p_value)
        # Randomised actions are independent of past progress, so there `placebo_p_value` is
        # reported but does not change the finding.
        if result.passed and p_value <= CHECK_ALPHA and not randomised:
            reason = "moves also “predict” the progress made before them, so the tutors were "
            reason += "reacting to something that the state does not hold"
            return replace(result, finding="no_evidence", reason=reason)
        return result

    def _test_scores(self, name: str, scores: EffectScores) -> Finding:
        models = [model.columns for model in scores.models]
        test = self._flip_signs(name, scores.test_contributions, scores.inflation, models)
        if scores.randomised:
            result = self._apply_sequential_rule(
                name, test, len(scores.inflation), scores.observation_count
            )
            return replace(result, scores=scores)
        finding = "association" if test.p_value <= self._settings.alpha else "no_evidence"
        return Finding(finding, None, scores, test)

    def _apply_sequential_rule(
        self, name: str, test: SignFlipResult, student_count: int, observation_count: int
    ) -> Finding:
        settings = self._settings
        share = PRIMARY_SHARE if name == settings.objective else SECONDARY_SHARE
        rule = SequentialRule(share, settings.planned_student_count)
        rule = rule.restrict_to_design(student_count, observation_count)
        count = student_count if rule.planned_count else observation_count
        p_value = float(
            rule.adjust_p_value(test.chi_squares, test.ranks, test.null_statistics, count)
        )
        p_value = max(p_value, test.p_value)
        finding = "effect" if p_value <= 2 * settings.alpha else "no_evidence"
        return Finding(finding, test_result=test, adjusted_p_value=p_value, rule=rule)

    def _check_attrition(self, result: Finding, randomised: bool) -> Finding:
        """Withhold a finding if the same sessions' timing or rate predicts a missing outcome."""
        if not result.passed:
            return result
        is_trial = randomised and self._is_explored.any()
        p_value = self._explored_attrition if is_trial else self._ordinary_attrition
        if p_value is None or p_value > CHECK_ALPHA:
            return result
        reason = "the tutor's moves also predict who lacks an outcome, so the students who have "
        return replace(result, finding="no_evidence", reason=reason + "one are not comparable")

    @cached_property
    def _explored_attrition(self) -> float | None:
        return self._test_attrition(self._is_explored, True)

    @cached_property
    def _ordinary_attrition(self) -> float | None:
        return self._test_attrition(self.is_analysed & ~self._is_explored, False)

    def _test_attrition(self, mask: BoolArray, randomised: bool) -> float | None:
        """Run the tests of the outcome on the indicator that it is missing."""
        stats, is_missing = self._stats, np.isnan(self._outcomes)
        if min(is_missing[mask].sum(), (~is_missing[mask]).sum()) < _MIN_MISSING_SESSIONS:
            return None
        with suppress(UntestableError):
            response = AdjustedResponse(
                stats, is_missing.astype(float), mask, self._settings, randomised
            )
            scores = compute_timing_scores(stats, self._propensity, response, randomised)
            columns, models = scores.test_contributions, [model.columns for model in scores.models]
            # The policy's stratum absorbs the zero of a session without a drawn rate.
            dose = response.adjust_regressors(np.nan_to_num(stats.profiles.rates[mask, None]))
            if randomised and np.abs(dose).max() > 1e-9:
                models.append(np.array([columns.shape[1]]))
                columns = np.hstack(
                    [columns, response.sum_scores(dose / dose.std()) * columns.std()]
                )
            return self._flip_signs("attrition", columns, scores.inflation, models).p_value
        return None

    def _flip_signs(
        self, name: str, contributions: FloatArray, inflation: FloatArray, models: list[IntArray]
    ) -> SignFlipResult:
        rng = np.random.default_rng([self._seed, _STREAMS[name]])
        return run_sign_flip_test(contributions, inflation, models, rng)

    @cached_property
    def _propensity(self) -> Propensity:
        return fit_propensity(self._stats)
