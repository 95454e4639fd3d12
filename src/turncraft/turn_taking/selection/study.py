"""Feature selection, learned policies and cross-validation, for any steps with rewards."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.mdp.model import BoolArray, FloatArray, IntArray
from turncraft.mdp.solver import evaluate_policy
from turncraft.turn_taking.selection import schemas, transitions
from turncraft.turn_taking.selection.episodes import EpisodeTable
from turncraft.turn_taking.selection.greedy import GreedySelector, compute_separation_ratios
from turncraft.turn_taking.selection.model import EstimatedModel, estimate_model
from turncraft.turn_taking.selection.schemas import FEATURES_KEY, METRICS, TableRow
from turncraft.turn_taking.selection.transitions import CodeArray, TransitionCounts, rank_rows
from turncraft.turn_taking.states.session_offsets import SessionOffsets
from turncraft.turn_taking.timeline.features import Feature

# Folds are numbered from 1, so holding out this number trains on every episode.
_NO_FOLD = 0


class FoldSplit(NamedTuple):
    """A training/held-out split. Its bins and rewards are fitted to the training episodes only."""

    number: int
    is_training: BoolArray  # one element per episode
    selector: GreedySelector
    held_out: TransitionCounts


class SelectionStudy(ABC):
    """The selection procedure on one corpus. Intermediate results are computed lazily and cached.

    `steps` are shards of complete sessions, and must be iterable repeatedly. With `until_sparse`,
    orderings end at the sparse-state stop, which changes no policy. If `skip_reason` is set, every
    result is an empty table. A `metric` is "ecr" or "sr".
    """

    actions: Sequence[str]
    # The step column that is added to each row of `TransitionCounts.sums`.
    summed_columns: dict[int, str]

    def __init__(
        self,
        steps: Iterable[pa.Table],
        episode_table: EpisodeTable,
        settings: TurnTakingConfig,
        until_sparse: bool,
    ) -> None:
        self.steps, self.settings, self.until_sparse = steps, settings, until_sparse
        self.episodes, self.skip_reason = episode_table
        sessions = self.episodes["session"].to_pylist()
        self._episode_rows = {session: row for row, session in enumerate(sessions)}
        self._episode_folds = self.episodes["fold"].to_numpy().astype(np.int64)
        self._counts_cache: dict[tuple[Feature, ...], TransitionCounts] = {}
        self._split_cache: dict[int, FoldSplit] = {}

    @abstractmethod
    def _fit_features(self, shards: Iterable[pa.Table]) -> tuple[Feature, ...]:
        """Return the candidate features, with bins fitted to `shards`."""

    @abstractmethod
    def _bin_steps(self, shard: pa.Table, features: Sequence[Feature]) -> CodeArray:
        """Return bin indices of shape (feature_count, step_count)."""

    @abstractmethod
    def _compute_final_rewards(self, is_training: BoolArray) -> FloatArray:
        """Return each episode's reward for entering its final state."""

    @abstractmethod
    def _compute_returns(self, is_training: BoolArray, discount: float) -> FloatArray:
        """Return each episode's observed discounted return."""

    @abstractmethod
    def _evaluate_on_fold(self, split: FoldSplit, subset: list[int]) -> Iterable[TableRow]:
        """Return `EVALUATION` rows for the policy of `subset` and for its baselines."""

    def select_features(self, metrics: Sequence[str] = METRICS) -> pa.Table:
        """Return the greedy ordering of the whole corpus by each metric, as `SELECTION`."""
        rows = []
        for metric in () if self.skip_reason else metrics:
            split = self._get_split(_NO_FOLD)
            order = split.selector.order_features(metric, self.until_sparse)
            rows += [{"metric": metric, **row} for row in self._describe_order(split, order)]
        return pa.Table.from_pylist(rows, schemas.SELECTION)

    def select_features_by_fold(self, metrics: Sequence[str] = METRICS) -> pa.Table:
        """Return each training set's orderings with their held-out values, as `FOLD_SELECTION`."""
        rows = []
        for metric, split in self._list_splits(metrics):
            order = split.selector.order_features(metric, self.until_sparse)
            for row in self._describe_order(split, order):
                values = self._compute_held_out_values(split, order[: row["iteration"]])
                rows.append({"metric": metric, "fold": split.number, **row, **values})
        return pa.Table.from_pylist(rows, schemas.FOLD_SELECTION)

    def evaluate_policies(self, metrics: Sequence[str] = METRICS) -> pa.Table:
        """Return the held-out results of each selected policy and its baselines (`EVALUATION`)."""
        rows = []
        for metric, split in self._list_splits(metrics):
            subset = split.selector.order_features(metric, until_sparse=True)
            for row in self._evaluate_on_fold(split, subset):
                rows.append({"metric": metric, "fold": split.number, **row})
        return pa.Table.from_pylist(rows, schemas.EVALUATION)

    def learn_policy(self, metric: str) -> pa.Table:
        """Return the selected features' optimal policy, as `LEARNED_POLICY`: a row per state."""
        if self.skip_reason:
            return schemas.LEARNED_POLICY.with_metadata({FEATURES_KEY: "[]"}).empty_table()
        selector = self._get_split(_NO_FOLD).selector
        subset = selector.order_features(metric, until_sparse=True)
        features = [selector.features[index] for index in subset]
        model, solution = selector.solve_subset(subset)
        states = selector.counts.cells[subset][:, model.state_cells]
        order = np.lexsort(states[::-1])
        states, action_values = states[:, order], solution.action_values[order]
        visits = model.visits[order].astype(np.int64)
        ratios = compute_separation_ratios(action_values)
        columns = [
            [_format_state(features, state) for state in states.T.tolist()],
            states.T.tolist(),
            [self.actions[action] for action in solution.policy[order]],
            pa.array(ratios, mask=np.isnan(ratios)),
            self._count_sessions(states, features),
            visits.sum(axis=1),
        ]
        metadata = {FEATURES_KEY: json.dumps([asdict(feature) for feature in features])}
        table = pa.table(columns, schema=schemas.LEARNED_POLICY.with_metadata(metadata))
        for prefix, matrix in (("q", action_values), ("visits", visits)):
            for action, values in zip(self.actions, matrix.T, strict=True):
                column = pa.array(values, mask=np.isinf(values))
                table = table.append_column(f"{prefix}_{action}", column)
        return table

    def _describe_order(self, split: FoldSplit, order: Sequence[int]) -> list[TableRow]:
        mask, returns = split.is_training, {}
        for name, discount in (("logged_return", self.settings.discount), ("logged_total", 1.0)):
            returns[name] = float(self._compute_returns(mask, discount)[mask].mean())
        return [row | returns for row in split.selector.describe_order(order)]

    def _fit_split(self, split: FoldSplit, subset: list[int]) -> tuple[IntArray, EstimatedModel]:
        """Return the policy learned from the training episodes, and the held-out model."""
        _, solution = split.selector.solve_subset(subset)
        return solution.policy, estimate_model(split.held_out, subset, len(self.actions))

    def _compute_held_out_values(self, split: FoldSplit, subset: list[int]) -> TableRow:
        """Evaluate the learned and the logged policy exactly in the held-out model."""
        policy, model = self._fit_split(split, subset)
        mdp, logged, discount = model.mdp, model.compute_logged_policy(), self.settings.discount
        learned = np.equal.outer(policy, np.arange(len(self.actions))) & mdp.available
        is_seen = np.asarray(learned.any(axis=1))
        try:
            values = evaluate_policy(mdp, np.where(is_seen[:, None], learned, logged), discount)
            value = float(mdp.initial_distribution @ values)
        except InputError:
            # At discount=1, a policy that never terminates in this model has no value.
            value = None
        logged_value = float(mdp.initial_distribution @ evaluate_policy(mdp, logged, discount))
        unseen_share = float(model.visits[~is_seen].sum() / model.visits.sum())
        return {"value": value, "logged_value": logged_value, "unseen_share": unseen_share}

    def _list_splits(self, metrics: Sequence[str]) -> list[tuple[str, FoldSplit]]:
        numbers = [] if self.skip_reason else np.unique(self._episode_folds).tolist()
        return [(metric, self._get_split(number)) for metric in metrics for number in numbers]

    def _get_split(self, number: int) -> FoldSplit:
        if number not in self._split_cache:
            folds = self._episode_folds
            is_training = folds != number
            shards = (shard for shard, _, _ in self._iter_shards(is_training))
            # As in steps.parquet, the whole corpus's bins also count sessions without an outcome.
            features = self._fit_features(self.steps if number == _NO_FOLD else shards)
            if (counts := self._counts_cache.get(features)) is None:
                counts = transitions.count_transitions(self._iter_binned_steps(features), folds)
                self._counts_cache[features] = counts
            rewards = self._compute_final_rewards(is_training)
            training = transitions.select_transition_counts(counts, is_training, folds, rewards)
            held_out = transitions.select_transition_counts(counts, ~is_training, folds, rewards)
            selector = GreedySelector(training, features, len(self.actions), self.settings)
            self._split_cache[number] = FoldSplit(number, is_training, selector, held_out)
        return self._split_cache[number]

    def _iter_shards(self, included: BoolArray) -> Iterator[tuple[pa.Table, IntArray, IntArray]]:
        """Yield the steps, episode-table rows and lengths of each shard's `included` episodes."""
        for shard in self.steps:
            offsets = SessionOffsets.from_table(shard)
            names, lengths = offsets.names.to_pylist(), np.diff(offsets.bounds)
            rows = np.array([self._episode_rows.get(name, -1) for name in names], np.int64)
            if (mask := (rows >= 0) & included[rows]).any():
                steps = shard if mask.all() else shard.filter(np.repeat(mask, lengths))
                yield steps, rows[mask], lengths[mask]

    def _iter_binned_steps(self, features: Sequence[Feature]) -> Iterator[transitions.BinnedSteps]:
        for shard, rows, lengths in self._iter_shards(self._episode_folds != _NO_FOLD):
            increments = {row: shard[name].to_numpy() for row, name in self.summed_columns.items()}
            bin_indices, action = self._bin_steps(shard, features), shard["action"].to_numpy()
            yield transitions.BinnedSteps(rows, lengths, bin_indices, action, increments)

    def _count_sessions(self, states: CodeArray, features: Sequence[Feature]) -> IntArray:
        """Count the sessions that visit each of `states`, which must be sorted and exhaustive."""
        session_counts = np.zeros(states.shape[1], np.int64)
        for steps in self._iter_binned_steps(features):
            state = rank_rows(np.hstack([states, steps.bin_indices]))[0][len(session_counts) :]
            _, rows = rank_rows((np.repeat(np.arange(len(steps.lengths)), steps.lengths), state))
            session_counts += np.bincount(state[rows], minlength=len(session_counts))
        return session_counts


def read_policy_features(policy: pa.Table) -> tuple[Feature, ...]:
    """Return the binned features that the `levels` of a `LEARNED_POLICY` table refer to."""
    return tuple(map(Feature.from_json, json.loads(policy.schema.metadata[FEATURES_KEY])))


def _format_state(features: Sequence[Feature], bin_indices: Sequence[int]) -> str:
    pairs = zip(features, bin_indices, strict=True)
    return ", ".join(f"{feature.name}={feature.labels[index]}" for feature, index in pairs)
