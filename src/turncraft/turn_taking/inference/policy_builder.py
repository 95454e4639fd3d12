"""The evidence of one corpus, and the policies that are exported from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import StoredShards, read_table
from turncraft.turn_taking.inference.evidence import TimingEvidence
from turncraft.turn_taking.inference.policies import convert_paper_policy
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.states.binning import fit_features
from turncraft.turn_taking.states.reference_solutions import ReferenceSolutions
from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.features import Feature


@dataclass
class PolicyBuilder:
    """Builds a corpus's policies, and aggregates its `ticks` once for each set of bins."""

    ticks: Iterable[pa.Table]
    conversations: Iterable[pa.Table]
    sessions: pa.Table
    references: Mapping[str, TaskReference]
    settings: TurnTakingConfig
    seed: int
    _cache: dict[tuple[Feature, ...], TimingEvidence] = field(default_factory=dict)

    @classmethod
    def from_files(cls, paths: Mapping[str, Any], settings: TurnTakingConfig, seed: int) -> Self:
        """Return the builder for the stored `ticks`, `conversations`, `sessions` and `bank`."""
        shards = StoredShards(paths["ticks"]), StoredShards(paths["conversations"])
        solutions = ReferenceSolutions.from_json(Path(paths["bank"]).read_text())
        return cls(*shards, read_table(paths["sessions"]), solutions.references, settings, seed)

    @cached_property
    def evidence(self) -> TimingEvidence:
        """The evidence with the bins that `settings` gives, or that are fitted to the ticks."""
        return self._get_evidence(self._features)

    def build_supported_policy(self) -> Policy:
        """Return the policy that the evidence supports for `settings.objective`."""
        return self.evidence.balance_exploration(
            self.evidence.build_policy(self.settings.objective)
        )

    def build_candidate_policy(self) -> Policy:
        """Return the policy that an association suggests for `settings.objective`."""
        policy = self.evidence.build_candidate_policy(self.settings.objective)
        return self.evidence.balance_exploration(policy)

    def build_paper_policy(
        self, metric: str, selected: Sequence[Feature], table: pa.Table
    ) -> Policy:
        """Return the paper's policy for `metric`, from its learned `table` of actions.

        The `selected` features keep the bins of the steps, which may differ from the ticks' bins.
        """
        by_name = {feature.name: feature for feature in selected}
        features = tuple(by_name.get(feature.name, feature) for feature in self._features)
        evidence, min_support = self._get_evidence(features), self.settings.min_support
        logged, stats = evidence.baseline_policy, evidence.statistics
        return convert_paper_policy(logged, stats, metric, selected, table, min_support)

    @cached_property
    def _features(self) -> tuple[Feature, ...]:
        return fit_features(self.ticks, self.settings)

    def _get_evidence(self, features: tuple[Feature, ...]) -> TimingEvidence:
        if features not in self._cache:
            self._cache[features] = TimingEvidence(
                self.ticks,
                self.conversations,
                self.sessions,
                features,
                self.references,
                self.settings,
                self.seed,
            )
        return self._cache[features]
