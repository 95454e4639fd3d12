"""Greedy feature selection (Mitchell, Boyer and Lester 2013, section 4).

    ECR = Σ P(initial state is s) · V(s)
    SR  = the mean over states of |Q₁ − Q₂| / mean(|Q₁|, |Q₂|), for the best two actions

The absolute values keep a state's ratio in [0, 2] when its Q values are negative.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from turncraft.caching.kernels import compile_kernel
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.mdp.model import FloatArray
from turncraft.mdp.solver import MDPSolution, solve_mdp
from turncraft.turn_taking.selection.model import EstimatedModel, estimate_model
from turncraft.turn_taking.selection.schemas import TableRow
from turncraft.turn_taking.selection.transitions import TransitionCounts
from turncraft.turn_taking.timeline.features import Feature

# Smaller relative differences are rounding errors of the solver.
TIE_TOLERANCE = 1e-9


class SubsetScores(NamedTuple):
    """The metrics of one feature subset, named as the columns of `SELECTION`."""

    ecr: float
    sr: float | None  # None if no state has two observed actions
    states: int
    sparse_share: float


@compile_kernel
def compute_separation_ratios(action_values: FloatArray) -> FloatArray:
    """Return each state's separation ratio, or NaN if it has fewer than two available actions.

    `action_values` has shape (state_count, action_count), with -inf for unavailable actions.
    """
    gaps, scales, max_scale = np.empty(len(action_values)), np.empty(len(action_values)), 0.0
    for state in range(len(action_values)):
        first = second = -np.inf
        for value in action_values[state]:
            first, second = max(first, value), max(second, min(first, value))
        gaps[state], scales[state] = first - second, (abs(first) + abs(second)) / 2
        if second > -np.inf:
            max_scale = max(max_scale, scales[state])
    for state, scale in enumerate(scales):
        if scale == np.inf:
            gaps[state] = np.nan
        else:
            gaps[state] = gaps[state] / scale if gaps[state] > TIE_TOLERANCE * max_scale else 0.0
    return gaps


@dataclass
class GreedySelector:
    """Orders the features of one set of episodes. Subsets are lists of indices into `features`."""

    counts: TransitionCounts
    features: Sequence[Feature]
    action_count: int
    settings: TurnTakingConfig
    _score_cache: dict[frozenset[int], SubsetScores] = field(default_factory=dict)

    def solve_subset(self, subset: Sequence[int]) -> tuple[EstimatedModel, MDPSolution]:
        """Return the model of `subset` and its optimal solution."""
        model = estimate_model(self.counts, subset, self.action_count)
        return model, solve_mdp(model.mdp, self.settings.discount)

    def score_subset(self, subset: Sequence[int]) -> SubsetScores:
        """Return the scores of `subset`, which are cached and shared by both metrics."""
        if (key := frozenset(subset)) not in self._score_cache:
            model, solution = self.solve_subset(subset)
            ratios = compute_separation_ratios(solution.action_values)
            ratios = ratios[~np.isnan(ratios)]
            visits = model.visits @ np.ones(self.action_count)
            min_visits = self.settings.sparse_visits * len(self.counts.episodes)
            state_count = math.prod(len(self.features[index].labels) for index in subset)
            sparse_count = state_count - int(np.count_nonzero(visits >= min_visits))
            self._score_cache[key] = SubsetScores(
                ecr=solution.start_value,
                sr=float(ratios.sum() / len(ratios)) if len(ratios) else None,
                states=int(np.count_nonzero(visits)),
                sparse_share=sparse_count / state_count,
            )
        return self._score_cache[key]

    def order_features(self, metric: str, until_sparse: bool) -> list[int]:
        """Return up to `max_features` indices, each the addition that maximises `metric`.

        Ties go to the lower index. With `until_sparse`, the order ends at the sparse-state stop,
        so it is the selected subset.
        """
        order: list[int] = []
        candidates = list(range(len(self.features)))
        while candidates and len(order) < self.settings.max_features:
            values = [getattr(self.score_subset([*order, index]), metric) for index in candidates]
            scores = np.array([-1.0 if value is None else value for value in values])
            is_best = scores >= scores.max() - TIE_TOLERANCE * abs(scores.max())
            order.append(candidates.pop(int(is_best.argmax())))
            if until_sparse and not self._is_selected(order):
                return order[:-1]
        return order

    def describe_order(self, order: Sequence[int]) -> Iterator[TableRow]:
        """Yield the `SELECTION` columns that depend on the features, for each prefix of `order`."""
        previous_ecr, is_rising = None, True
        for iteration, index in enumerate(order, 1):
            scores = self.score_subset(order[:iteration])
            if previous_ecr is not None:
                is_rising &= scores.ecr > previous_ecr + TIE_TOLERANCE * abs(previous_ecr)
            previous_ecr = scores.ecr
            row = {"iteration": iteration, "feature": self.features[index].name, **scores._asdict()}
            yield row | {"selected": self._is_selected(order[:iteration]), "ecr_rising": is_rising}

    def _is_selected(self, prefix: Sequence[int]) -> bool:
        """Apply the sparse-state stop. Adding a feature never lowers the sparse share."""
        sparse_share = self.score_subset(prefix).sparse_share
        return len(prefix) == 1 or sparse_share <= self.settings.max_sparse_share
