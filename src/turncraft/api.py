"""The turn-taking analysis in one process, for notebooks and programs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import pyarrow as pa
lazy from pandas import DataFrame

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.progress import log_elapsed_time
from turncraft.turn_taking.ingest.corpus import CorpusTables, read_events
from turncraft.turn_taking.ingest.sessions import SessionTables, add_skipped_sessions
from turncraft.turn_taking.ingest.settings import EventSource
from turncraft.turn_taking.pipeline import CorpusPipeline
lazy from turncraft.turn_taking.inference.skipped_sessions import find_skipped_sessions
lazy from turncraft.turn_taking.runtime.policy import Policy
lazy from turncraft.turn_taking.states.binning import fit_features, label_steps


def analyse(events: Any, sessions: Any = None, *, seed: int = 0, **settings: Any) -> Analysis:
    """Read a corpus into memory and return its `Analysis`.

    `events` and `sessions` are data frames, Arrow tables, lists of rows, paths, or table sources as
    in the config. `seed` determines every random draw. `settings` are the keys of `turn_taking` in
    the config. Invalid input raises `InputError`.
    """
    if table_keys := settings.keys() & EventSource.model_fields.keys():
        key = min(table_keys)
        raise InputError(f'{key} belongs to a table. Give it as {{"path": table, "{key}": ...}}.')
    config = TurnTakingConfig.parse_values(settings)
    with log_elapsed_time("reading the logs"):
        return Analysis(read_events(events, sessions, config), config, seed)


def _create_cached_property[Result](
    method: Callable[[Analysis], Result],
) -> cached_property[Result]:
    """Return a cached property that reports its progress while `method` computes it."""
    return cached_property(log_elapsed_time(f"computing {method.__name__}")(method))


class Analysis:
    """The results for one corpus. Each is computed on first access, and tables are data frames."""

    def __init__(self, corpus: CorpusTables, settings: TurnTakingConfig, seed: int = 0) -> None:
        self.settings, self.seed, self._corpus = settings, seed, corpus
        self._pipeline = CorpusPipeline.from_events(
            [corpus.events], corpus.sessions, settings, seed
        )
        self.bank = self._pipeline.solutions

    def __repr__(self) -> str:
        session_count, event_count = len(self._corpus.sessions), len(self._corpus.events)
        return f"<Analysis of {session_count:,} sessions and {event_count:,} events>"

    def __str__(self) -> str:
        return str(self.verdict["summary"])

    @_create_cached_property
    def verdict(self) -> dict[str, Any]:
        """The content of `verdict.json`: the summary and the finding of each test."""
        return self._pipeline.verdict

    @_create_cached_property
    def policy(self) -> Policy:
        """The policy to deploy. It departs from the baseline only on a randomised `effect`."""
        return self._pipeline.policy_builder.build_supported_policy()

    @_create_cached_property
    def policy_candidate(self) -> Policy:
        """The policy that an association suggests, as a hypothesis to test; else the baseline."""
        return self._pipeline.policy_builder.build_candidate_policy()

    @_create_cached_property
    def policy_ecr(self) -> Policy:
        """The paper's policy on the features selected by expected cumulative reward."""
        return self._pipeline.build_paper_policy("ecr")

    @_create_cached_property
    def policy_sr(self) -> Policy:
        """The paper's policy on the features selected by separation ratio."""
        return self._pipeline.build_paper_policy("sr")

    @_create_cached_property
    def effects(self) -> DataFrame:
        """The estimated effect of a move, with its interval, for each objective and state."""
        return _to_frame(self._pipeline.policy_builder.evidence.build_effects_table())

    @_create_cached_property
    def selection(self) -> DataFrame:
        """The greedy feature ordering, with one row for each metric and iteration."""
        return _to_frame(self._pipeline.study.select_features())

    @_create_cached_property
    def evaluation(self) -> DataFrame:
        """The simulated task actions for each metric, fold and policy."""
        return _to_frame(self._pipeline.study.evaluate_policies())

    @_create_cached_property
    def events(self) -> DataFrame:
        """The events as read, with `time` in seconds from the first event of the session."""
        return _to_frame(self._corpus.events)

    @_create_cached_property
    def sessions(self) -> DataFrame:
        """The student, tutor, task and outcome of each session."""
        return _to_frame(self._corpus.sessions)

    @_create_cached_property
    def exclusions(self) -> DataFrame:
        """Everything that was excluded from the analysis, with the reason."""
        tables = SessionTables(*self._corpus[1:])
        shards = self._pipeline.ticks, self._pipeline.conversations
        reasons = find_skipped_sessions(*shards, tables.sessions, self.settings)
        return _to_frame(add_skipped_sessions(tables, reasons).exclusions)

    @_create_cached_property
    def task_actions(self) -> DataFrame:
        """One row for each burst of edits, with its edit distance in tokens."""
        return _to_frame(*self._pipeline.task_actions)

    @_create_cached_property
    def steps(self) -> DataFrame:
        """The steps of the paper's MDP, with the action and the bin of each feature."""
        (steps,) = self._pipeline.steps
        return _to_frame(label_steps(steps, fit_features([steps], self.settings)))

    @_create_cached_property
    def ticks(self) -> DataFrame:
        """The decisions that the verdict uses, with the states that a live tutor would observe."""
        (ticks,) = self._pipeline.ticks
        ticks = ticks.append_column("action", [(ticks["moves"].to_numpy() > 0).view("i1")])
        return _to_frame(label_steps(ticks, fit_features([ticks], self.settings)))


def _to_frame(table: pa.Table) -> DataFrame:
    frame: DataFrame = table.to_pandas()
    return frame
