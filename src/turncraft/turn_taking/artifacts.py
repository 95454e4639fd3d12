"""Read access to the stored results of one corpus."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pyarrow as pa

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import StoredShards, read_json, read_table
lazy from turncraft.turn_taking.runtime.policy import Policy
lazy from turncraft.turn_taking.selection.study import read_policy_features
lazy from turncraft.turn_taking.timeline.features import Feature


class CorpusArtifacts:
    """A corpus's artifacts by name, with the config that produced them.

    `paths` are a job's named inputs, each a path or a list of shard paths, so a job cannot read a
    file that its rule does not declare. `config` has the keys `format`, `has_timeline`,
    `settings` and `seed`.
    """

    def __init__(self, paths: Mapping[str, Any], config: Mapping[str, Any]) -> None:
        self.paths = paths
        self.format: str = config["format"]
        self.has_timeline: bool = config["has_timeline"]
        self.settings = TurnTakingConfig.parse_values(config["settings"])
        self.seed: int = config["seed"]

    @cached_property
    def policy(self) -> Policy:
        return Policy.load(self.paths["policy"])

    def read_json(self, name: str) -> Any:
        return read_json(self.paths[name])

    def read_table(self, name: str) -> pa.Table:
        return read_table(self.paths[name])

    def read_rows(self, name: str) -> list[Any]:
        return list(self.read_table(name).to_pylist())

    def read_shards(self, name: str) -> StoredShards:
        return StoredShards(self.paths[name])

    def read_features(self, name: str) -> tuple[Feature, ...]:
        """Return the features, with their bins, of the learned policy table `name`."""
        return read_policy_features(self.read_table(name))
