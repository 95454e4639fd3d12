"""The power of the outcome test, for effects that depend on two features.

Each alternative is the sum of two student features' terms. A term makes moves worth more in one
category, or above one edge of a numeric feature. An alternative's gain is that of the tilt which
knows the true effects, in SDs of the outcome. Power is the mean over the alternatives, by Monte
Carlo on the normal limit of the scores. An effect on one feature is easier.
"""

from itertools import combinations, product
from typing import NamedTuple
lazy from collections.abc import Callable

import numpy as np

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.instruments import predict_exposures
from turncraft.turn_taking.inference.policies import shift_policy_log_odds
from turncraft.turn_taking.inference.rollout import ROLLOUT_COUNT, RolloutSimulator
from turncraft.turn_taking.inference.scores import MIN_STUDENTS, EffectScores, center_contrasts
from turncraft.turn_taking.inference.sequential import (
    PRIMARY_SHARE,
    SequentialRule,
    compute_tail_probability,
)
from turncraft.turn_taking.inference.sign_flips import to_normal_score
from turncraft.turn_taking.inference.state_space import FloatArray, StateSpace, build_bin_contrasts
from turncraft.turn_taking.runtime.compiled import draw_explorations
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.timeline.features import NO_ACTION, Feature

POWER = 0.8
TARGET_GAIN = 0.5
_MAX_ALTERNATIVES = 64
_DRAWS_PER_ALTERNATIVE = 200
# No alternative concerns a bin with a smaller fraction of the moves, or of the other moves.
_MIN_BIN_FRACTION = 0.02


class PowerAnalysis(NamedTuple):
    """What the outcome test detects with probability `POWER`. The names are keys of the verdict.

    Attributes:
        smallest_detectable_gain: With the corpus's own size and rule, in SDs of the outcome. It is
            None if no gain would be detected.
        sessions_needed: Ordinary sessions for a gain of `TARGET_GAIN`, to two significant digits.
        sessions_needed_exploring: The same for a planned trial, with one session a student.
    """

    smallest_detectable_gain: float | None
    sessions_needed: int | None
    sessions_needed_exploring: int | None


class ExposureDesign(NamedTuple):
    """Covariances of one observation's exposures: the part that the test uses, and all."""

    information: FloatArray
    covariance: FloatArray


class PowerModel:
    """The alternatives for `baseline`, and the power against them under any design.

    Attributes:
        effects: Shape (alternative, main contrast), scaled to a gain of one SD. It may be empty.
        exploring: The design of sessions that explore with `baseline`.
        ordinary: The design of sessions whose timing varies by chance alone.
    """

    def __init__(
        self,
        space: StateSpace,
        baseline: Policy,
        simulator: RolloutSimulator,
        settings: TurnTakingConfig,
        rng: np.random.Generator,
    ) -> None:
        self._alpha = settings.alpha
        probabilities = np.array(baseline.logged_probabilities)
        moves = probabilities * baseline.occupancy
        contrasts = center_contrasts(space.contrasts[:, : space.main_column_count], moves)
        self._models = [model.columns for model in space.list_models(interactions=False)]

        draws = draw_explorations(baseline, 4 * ROLLOUT_COUNT, rng)
        exposures = simulator.simulate_moves(baseline, draws) @ contrasts
        ratios, policies = draws.rates / baseline.move_rate, np.zeros(len(exposures), np.int64)
        instruments = predict_exposures(draws.styles, ratios, policies, moves, space)
        instruments -= instruments.mean(axis=0)
        fitted = instruments @ np.linalg.lstsq(instruments, exposures)[0]
        self.exploring = ExposureDesign(*(np.atleast_2d(np.cov(x.T)) for x in (fitted, exposures)))
        weights = moves / moves.sum() * baseline.move_rate * simulator.mean_tick_count
        information = contrasts.T @ ((weights * (1 - probabilities))[:, None] * contrasts)
        self.ordinary = ExposureDesign(information, information)

        untilted, effects = simulator.simulate_moves(baseline).mean(axis=0), []
        for effect in rng.permutation(_list_alternatives(space, moves))[:_MAX_ALTERNATIVES]:
            policy = shift_policy_log_odds(baseline, contrasts @ effect, settings.max_tilt)
            change = simulator.simulate_moves(policy).mean(axis=0) - untilted
            if (gain := change @ contrasts @ effect) > 0:
                effects.append(effect / gain)
        self.effects = np.reshape(effects, (-1, space.main_column_count))
        shape = max(len(effects), 1), _DRAWS_PER_ALTERNATIVE, space.main_column_count
        self._noise = rng.standard_normal(shape)

    def create_power_function(
        self, design: ExposureDesign, noise_variance: float
    ) -> Callable[[float, float, SequentialRule | None], float]:
        """Return the power as a function of the gain, the observation count and the rule.

        `noise_variance` is the residual variance of the outcome without any effect, in squared
        SDs. The rule None is the single test on ordinary logs.
        """
        variances, axes = np.linalg.eigh(design.information)
        noise = self._noise @ (axes * np.sqrt(np.maximum(variances, 0))).T
        signals = self.effects @ design.information
        effect_variances = np.einsum("ai,ij,aj->a", self.effects, design.covariance, self.effects)
        terms, model_ranks = [], []
        for columns in self._models:
            variances, axes = np.linalg.eigh(design.information[np.ix_(columns, columns)])
            if (varies := variances > 1e-6 * np.diag(design.information).max()).any():
                whitening = axes[:, varies] / np.sqrt(variances[varies])
                null, mean = noise[..., columns] @ whitening, signals[:, None, columns] @ whitening
                terms.append(
                    np.broadcast_arrays(
                        *((a * b).sum(-1) for a, b in ((null, null), (null, mean), (mean, mean)))
                    )
                )
                model_ranks.append(varies.sum())
        (null_square, product_term, mean_square), ranks = (
            np.stack(terms, -1),
            np.array(model_ranks, float),
        )
        null_statistics = to_normal_score(null_square, ranks).max(axis=-1).ravel()

        def compute_power(gain: float, count: float, rule: SequentialRule | None) -> float:
            scale = (
                gain * np.sqrt(count / (noise_variance + gain**2 * effect_variances))[:, None, None]
            )
            chi_squares = null_square + 2 * scale * product_term + scale**2 * mean_square
            if rule is None:
                scores = to_normal_score(chi_squares, ranks).max(axis=-1)
                return float(
                    np.mean(compute_tail_probability(null_statistics, scores) <= self._alpha)
                )
            return float(
                np.mean(
                    rule.adjust_p_value(chi_squares, ranks, null_statistics, count)
                    <= 2 * self._alpha
                )
            )

        return compute_power


def compute_power_analysis(
    model: PowerModel, scores: EffectScores, rule: SequentialRule | None
) -> PowerAnalysis | None:
    """Return the power analysis of the outcome `scores`, or None if no tilt can gain."""
    if not len(model.effects):
        return None
    main, count = slice(model.effects.shape[1]), scores.observation_count
    information = scores.information[main, main] / count
    measured = ExposureDesign(information, information)
    own, ordinary = (
        model.create_power_function(design, scores.dispersion)
        for design in (measured, model.ordinary if scores.randomised else measured)
    )
    # New draws are independent of the residuals, which the logged exposures need not be.
    exploring = model.create_power_function(model.exploring, scores.residual_variance)
    counts = (
        find_minimum(lambda n: ordinary(TARGET_GAIN, n, None), MIN_STUDENTS, 1e8),
        find_minimum(lambda n: exploring(TARGET_GAIN, n, plan_rule(n)), MIN_STUDENTS, 1e8),
    )
    gain = find_minimum(lambda gain: own(gain, count, rule), 1e-3, 100)
    return PowerAnalysis(gain, *(int(float(f"{size:.2g}")) if size else None for size in counts))


def plan_rule(student_count: float) -> SequentialRule:
    """Return the rule of the primary test in a trial that is planned for `student_count`."""
    return SequentialRule(PRIMARY_SHARE, round(student_count))


def find_minimum(
    compute_power: Callable[[float], float], low: float, high: float, power: float = POWER
) -> float | None:
    """Return the least value in [`low`, `high`] with that `power`, to 1%, or None if none has."""
    if compute_power(high) < power:
        return None
    while high > 1.01 * low:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if compute_power(middle) < power else (low, middle)
    return high


def list_effect_terms(feature: Feature) -> FloatArray:
    """Return the sets of bins in which a move may be worth more, as indicators (term, bin)."""
    size = len(feature.labels)
    if feature.numeric:
        return 1 - np.tri(size)[:-1]
    # Exploring seldom interrupts, so a trial is not sized for a benefit of interrupting.
    return np.eye(size)[[NO_ACTION] if feature.name == "current_action" else slice(None)]


def _list_alternatives(space: StateSpace, moves: FloatArray) -> FloatArray:
    """Return the alternatives' contrasts. Both features' effects have equal variance over moves."""
    singles = []
    for feature in space.student_features:
        size = len(feature.labels)
        terms = list_effect_terms(feature)
        fractions = terms @ np.bincount(space.bins[feature.name], moves, size) / moves.sum()
        rows = np.flatnonzero(np.minimum(fractions, 1 - fractions) > _MIN_BIN_FRACTION)
        if len(rows):
            effects = np.zeros((len(rows), space.main_column_count))
            scales = np.sqrt(fractions * (1 - fractions))[rows, None]
            contrasts = terms[rows] @ build_bin_contrasts(feature)
            effects[:, space.columns[feature.name,]] = contrasts / scales
            singles.append(effects)
    pairs = [a + b for both in combinations(singles, 2) for a, b in product(*both)]
    return np.reshape(pairs or singles, (-1, space.main_column_count))
