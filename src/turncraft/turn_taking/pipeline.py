"""The one composition of the turn-taking stages.

The workflow runs each step as a job. `CorpusPipeline` runs the same steps in one process, for the
API, the sweep and the calibration. The imports are lazy, so that a job loads only the modules of
its own step, and its code fingerprint covers only those.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
lazy import pyarrow.compute as pc

from turncraft.tabular.storage import StoredShards, write_table
lazy from turncraft.config.turn_taking import TurnTakingConfig
lazy from turncraft.turn_taking.inference.policy_builder import PolicyBuilder
lazy from turncraft.turn_taking.inference.verdict import build_verdict
lazy from turncraft.turn_taking.runtime.policy import Policy
lazy from turncraft.turn_taking.selection.episodes import build_episode_table
lazy from turncraft.turn_taking.selection.study import read_policy_features
lazy from turncraft.turn_taking.selection.turn_study import TurnStudy
lazy from turncraft.turn_taking.states.bursts import segment_edits
lazy from turncraft.turn_taking.states.conversations import build_conversations
lazy from turncraft.turn_taking.states.distances import DistanceTables, measure_distances
lazy from turncraft.turn_taking.states.reference_solutions import (
    ReferenceSolutions,
    build_reference_solutions,
    select_reference_sessions,
)
lazy from turncraft.turn_taking.states.steps import build_steps
lazy from turncraft.turn_taking.states.ticks import build_ticks
lazy from turncraft.turn_taking.timeline.task_files import read_starter_code


def build_references(
    read_bursts: Callable[[list[str]], Iterable[pa.Table]],
    sessions: pa.Table,
    settings: TurnTakingConfig,
) -> tuple[ReferenceSolutions, dict[str, str]]:
    """Return the reference solutions and the starter code by task.

    `read_bursts` returns shards of bursts that contain at least the sessions that it is passed.
    """
    tasks = sessions["task"].unique().to_pylist()
    selected = select_reference_sessions(sessions, settings.target, settings.bank_size)
    bursts = read_bursts(selected["session"].to_pylist())
    solutions = build_reference_solutions(
        bursts, selected, tasks, settings.target, settings.language, settings.starter
    )
    return solutions, read_starter_code(settings.starter, tasks)


def build_paper_policy(builder: PolicyBuilder, metric: str, policy_table: pa.Table) -> Policy:
    """Return the live policy for `policy_table`, which the selection by `metric` learned."""
    return builder.build_paper_policy(metric, read_policy_features(policy_table), policy_table)


@dataclass
class CorpusPipeline:
    """The stages on a whole corpus, each computed on first use.

    `steps`, `ticks`, `conversations` and `task_actions` are re-iterable shards of whole sessions.
    `study_options` are further keyword arguments of `TurnStudy`.
    """

    sessions: pa.Table
    settings: TurnTakingConfig
    seed: int
    steps: Iterable[pa.Table]
    ticks: Iterable[pa.Table]
    conversations: Iterable[pa.Table]
    task_actions: Iterable[pa.Table] = ()
    solutions: ReferenceSolutions | None = None
    study_options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_events(
        cls,
        events: Iterable[pa.Table],
        sessions: pa.Table,
        settings: TurnTakingConfig,
        seed: int,
        spill_directory: Path | None = None,
    ) -> Self:
        """Compose the stages on re-iterable shards of `events`.

        With `spill_directory`, intermediate shards are stored there, which bounds the memory.
        """

        def map_shards(
            name: str, step: Callable[..., pa.Table], *inputs: Iterable[Any]
        ) -> Iterable[pa.Table]:
            directory = spill_directory and spill_directory / name
            return _CachedShards(lambda: map(step, *inputs, strict=True), directory)

        def measure_shard(shard: pa.Table, edits: pa.Table) -> pa.Table:
            own = sessions.filter(pc.is_in(sessions["session"], shard["session"].unique()))
            distances = measure_distances(edits, own, solutions, settings.language, starters)
            initial_distances.append(distances.initial_distances)
            return distances.task_actions

        def replay_shards(
            name: str, get_step: Callable[[], Callable[..., pa.Table]]
        ) -> Iterable[pa.Table]:
            # `get_step` defers the step's import, and with it numba's, until a shard is needed.
            def replay_shard(shard: pa.Table, *tables: pa.Table) -> pa.Table:
                return get_step()(shard, DistanceTables(*tables), settings)

            return map_shards(name, replay_shard, events, task_actions, initial_distances)

        bursts = map_shards("bursts", lambda one: segment_edits(one, settings.burst_gap), events)
        solutions, starters = build_references(lambda _: bursts, sessions, settings)
        initial_distances: list[pa.Table] = []
        task_actions = map_shards("task_actions", measure_shard, events, bursts)
        iter(task_actions)  # Fills `initial_distances`.
        steps = replay_shards("steps", lambda: build_steps)
        ticks = replay_shards("ticks", lambda: build_ticks)
        chats = replay_shards("conversations", lambda: build_conversations)
        return cls(sessions, settings, seed, steps, ticks, chats, task_actions, solutions)

    @cached_property
    def policy_builder(self) -> PolicyBuilder:
        references = self.solutions.references if self.solutions else {}
        return PolicyBuilder(
            self.ticks, self.conversations, self.sessions, references, self.settings, self.seed
        )

    @cached_property
    def verdict(self) -> dict[str, Any]:
        return build_verdict(self.policy_builder.evidence, self.task_actions)

    @cached_property
    def study(self) -> TurnStudy:
        episodes = build_episode_table(self.steps, self.sessions, self.settings.folds, self.seed)
        return TurnStudy(self.steps, episodes, self.settings, self.seed, **self.study_options)

    def build_paper_policy(self, metric: str) -> Policy:
        """Return the policy that the paper's selection by `metric` (`ecr` or `sr`) learns."""
        return build_paper_policy(self.policy_builder, metric, self.study.learn_policy(metric))


@dataclass
class _CachedShards:
    """Shards that are computed on the first iteration, and kept in memory or in `directory`."""

    # A function and not an iterator, so that an interrupted computation starts again in full.
    compute_shards: Callable[[], Iterable[pa.Table]]
    directory: Path | None

    def __iter__(self) -> Iterator[pa.Table]:
        return iter(self._shards)

    @cached_property
    def _shards(self) -> Iterable[pa.Table]:
        if self.directory is None:
            return list(self.compute_shards())
        paths: list[Path] = []
        for shard in self.compute_shards():
            paths.append(self.directory / f"{len(paths)}.parquet")
            write_table(shard, paths[-1])
        return StoredShards(paths)
