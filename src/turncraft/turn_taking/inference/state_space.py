"""The discrete states, and the contrasts between them in which a move's effect is expressed."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from turncraft.turn_taking.timeline.features import Feature, count_states

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]

# This feature counts the tutor's own actions, so no model of those actions may condition on it.
MOVE_COUNT_FEATURE = "tutor_moves"


class CandidateModel(NamedTuple):
    """The hypothesis that a move's effect depends on `features`, through contrast `columns`."""

    features: tuple[str, ...]
    columns: IntArray


def build_bin_contrasts(feature: Feature) -> FloatArray:
    """Return orthonormal contrasts, shape (bin, contrast). If numeric, the first is the trend."""
    contrasts = helmert(len(feature.labels)).T
    if feature.numeric and contrasts.size:
        trend = np.arange(len(contrasts)) @ contrasts
        contrasts = contrasts @ np.linalg.qr(trend[:, None], "complete").Q
    return np.asarray(contrasts)


class StateSpace:
    """All combinations of the features' bins. The last feature's bin changes fastest.

    Attributes:
        shape: The number of bins of each feature.
        bins: For each feature name, the bin index in every state.
        student_features: The features on which a move's effect may depend.
        predictor_names: The features from which the tutor's actions are predicted.
    """

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = tuple(features)
        self.shape = [len(feature.labels) for feature in features]
        self.size = count_states(features)
        names = [feature.name for feature in features]
        self.bins = dict(zip(names, np.indices(self.shape).reshape(len(names), -1), strict=True))
        self.student_features = [feature for feature in features if feature.of_student]
        self.predictor_names = [name for name in names if name != MOVE_COUNT_FEATURE]

    def group_states(self, names: Sequence[str]) -> IntArray:
        """Return each state's index among the combinations of the named features' bins."""
        groups = np.zeros(self.size, np.int64)
        for feature in self.features:
            if feature.name in names:
                groups = groups * len(feature.labels) + self.bins[feature.name]
        return groups

    def list_models(self, interactions: bool) -> list[CandidateModel]:
        """Return an additive model for each student feature and for each pair of them.

        With `interactions`, each pair also gets a model that includes its interaction. Without,
        as for styles, a model is repeated with only the trend of each of its numeric features.
        """
        models, numeric_names = [], {feature.name for feature in self.features if feature.numeric}
        for names, term_columns in self.columns.items():
            main_columns = np.concatenate([self.columns[(name,)] for name in names])
            models.append(CandidateModel(names, main_columns))
            if len(names) == 2 and interactions:
                models.append(CandidateModel(names, np.concatenate([main_columns, term_columns])))
            trends = [self.columns[name,][: 1 if name in numeric_names else None] for name in names]
            if not interactions and sum(map(len, trends)) < len(main_columns):
                models.append(CandidateModel(names, np.concatenate(trends)))
        return models

    @cached_property
    def style_indices(self) -> IntArray:
        """For each state and student feature, the index of its bin in a flattened style."""
        offsets = np.cumsum([0, *(len(feature.labels) for feature in self.student_features)])
        bins = [self.bins[feature.name] for feature in self.student_features]
        return np.asarray(np.column_stack(bins) + offsets[:-1])

    @cached_property
    def contrasts(self) -> FloatArray:
        """The contrasts, shape (state, column): main effects, then pair interactions."""
        return np.hstack(list(self._terms.values()))

    @cached_property
    def columns(self) -> dict[tuple[str, ...], IntArray]:
        """The columns of `contrasts` that belong to each main effect and interaction."""
        ends = np.cumsum([term.shape[1] for term in self._terms.values()])
        return dict(zip(self._terms, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))

    @cached_property
    def main_column_count(self) -> int:
        """The number of leading columns of `contrasts` that are main effects."""
        return sum(len(columns) for names, columns in self.columns.items() if len(names) == 1)

    @cached_property
    def _terms(self) -> dict[tuple[str, ...], FloatArray]:
        terms: dict[tuple[str, ...], FloatArray] = {
            (feature.name,): build_bin_contrasts(feature)[self.bins[feature.name]]
            for feature in self.student_features
            if len(feature.labels) > 1
        }
        for first, second in combinations(list(terms), 2):
            interaction = terms[first][:, :, None] * terms[second][:, None, :]
            terms[first + second] = interaction.reshape(self.size, -1)
        return terms
