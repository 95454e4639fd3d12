"""The selection procedure for a `decisions` table, which has precomputed features and rewards."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.mdp.model import BoolArray, FloatArray
from turncraft.turn_taking.ingest.schemas import DECISIONS
from turncraft.turn_taking.selection.episodes import EpisodeTable
from turncraft.turn_taking.selection.schemas import TableRow
from turncraft.turn_taking.selection.study import FoldSplit, SelectionStudy
from turncraft.turn_taking.selection.transitions import REWARD, CodeArray
from turncraft.turn_taking.states.binning import compute_tertile_edges
from turncraft.turn_taking.states.session_offsets import SessionOffsets
from turncraft.turn_taking.timeline.features import (
    Feature,
    create_categorical_feature,
    create_numeric_feature,
)

MISSING_LABEL = "missing"


class DecisionStudy(SelectionStudy):
    """The selection procedure on `decisions` and its `build_decision_episode_table` result.

    Every column outside the `DECISIONS` schema is a feature. Raises `InputError` if
    `settings.bins` names a column that is not a numeric feature.
    """

    def __init__(
        self, decisions: pa.Table, episode_table: EpisodeTable, settings: TurnTakingConfig
    ) -> None:
        names = [name for name in decisions.column_names if name not in DECISIONS.names]
        self._bins = settings.bins if isinstance(settings.bins, dict) else {}
        numeric_names = [name for name in names if pa.types.is_floating(decisions[name].type)]
        if unknown := sorted(set(self._bins) - set(numeric_names)):
            raise InputError(f'bins: "{unknown[0]}" is not a numeric feature of the decisions.')
        # None marks a numeric feature, whose bins are fitted to each training set.
        self._features: dict[str, Feature | None] = dict.fromkeys(names)
        columns = {name: decisions[name] for name in ("session", "reward", *names)}
        columns["action"], self.actions = _encode_categories(decisions["action"])
        for name in names:
            if (
                name not in numeric_names
                or settings.bins == "none"
                or (name not in self._bins and len(decisions[name].drop_null().unique()) <= 3)
            ):
                columns[name], labels = _encode_categories(decisions[name])
                self._features[name] = create_categorical_feature(name, labels)
        self._table, self.summed_columns = pa.table(columns), {REWARD: "reward"}
        super().__init__([self._table], episode_table, settings, until_sparse=False)

    def _fit_features(self, shards: Iterable[pa.Table]) -> tuple[Feature, ...]:
        binned_names = [name for name, feature in self._features.items() if feature is None]
        edges = {name: edges for name, edges in self._bins.items() if edges != "tertiles"}
        edges |= compute_tertile_edges(shards, [name for name in binned_names if name not in edges])
        return tuple(
            feature or self._create_binned_feature(name, edges[name])
            for name, feature in self._features.items()
        )

    def _create_binned_feature(self, name: str, edges: Sequence[float]) -> Feature:
        feature = create_numeric_feature(name, edges)
        if not self._table[name].null_count:
            return feature
        # A null becomes NaN, which reaches no edge, so an extra lowest bin holds only the nulls.
        labels = (MISSING_LABEL, *feature.labels)
        return replace(feature, labels=labels, edges=(-sys.float_info.max, *edges))

    def _bin_steps(self, shard: pa.Table, features: Sequence[Feature]) -> CodeArray:
        bin_indices = np.empty((len(features), shard.num_rows), np.int32)
        for row, feature in zip(bin_indices, features, strict=True):
            values = shard[feature.name].to_numpy()
            row[:] = sum(values >= edge for edge in feature.edges) if feature.numeric else values
        return bin_indices

    def _compute_final_rewards(self, is_training: BoolArray) -> FloatArray:
        return np.zeros(len(is_training))

    def _compute_returns(self, is_training: BoolArray, discount: float) -> FloatArray:
        # The episode table lists a decisions table's sessions in their original order.
        bounds = SessionOffsets.from_table(self._table).bounds
        step_indices = np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))
        discounted_rewards: FloatArray = discount**step_indices * self._table["reward"].to_numpy()
        return np.add.reduceat(discounted_rewards, bounds[:-1])

    def _evaluate_on_fold(self, split: FoldSplit, subset: list[int]) -> Iterator[TableRow]:
        row = self._compute_held_out_values(split, subset)
        returns = self._compute_returns(split.is_training, self.settings.discount)
        row["real_return"] = float(returns[~split.is_training].mean())
        yield row | {"policy": "learned"}
        yield row | {"policy": "logged", "value": row["logged_value"], "unseen_share": 0.0}


def _encode_categories(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, list[str]]:
    """Return each value's index among the sorted distinct values, and the labels of those."""
    values = column.unique().sort()
    return pc.index_in(column, values), _format_labels(values.to_pylist())


def _format_labels(values: Sequence[object]) -> list[str]:
    """Return a distinct label for each of the distinct `values`."""
    null_label = MISSING_LABEL
    while null_label in values:
        null_label = f"({null_label})"
    exact_labels = [null_label if value is None else str(value) for value in values]
    rounded_labels = [
        f"{value:.12g}" if isinstance(value, float) else label
        for value, label in zip(values, exact_labels, strict=True)
    ]
    return rounded_labels if len(set(rounded_labels)) == len(values) else exact_labels
