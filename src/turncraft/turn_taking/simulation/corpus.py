"""Simulated corpora, as in-memory tables or as files in the `events` input format."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from turncraft.config.simulation import Simulation
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.progress import log_progress
from turncraft.turn_taking.ingest.schemas import EVENTS
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.runtime.policy_data import BALANCED_DESIGN
from turncraft.turn_taking.runtime.tutor import Tutor
from turncraft.turn_taking.simulation.cohort import MEDIAN_TASK_TOKENS, Cohort, SessionTotals
from turncraft.turn_taking.simulation.program import JavaProgram
from turncraft.turn_taking.simulation.session import TutorProtocol, simulate_session
from turncraft.turn_taking.simulation.simulator import TICK
from turncraft.turn_taking.simulation.worlds import LOGGED_LOG_ODDS, WORLDS
from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.events import SECOND
from turncraft.turn_taking.timeline.features import STATE_FEATURES
from turncraft.turn_taking.timeline.tokenizer import TOKEN_RULES, Tokenizer

_LOG_SCHEMA = EVENTS.append(pa.field("order", pa.int64()))
_SESSIONS_PER_FILE = 50
_PILOT_SESSION_COUNT = 20

type TutorFactory = Callable[[str], TutorProtocol]


class SimulatedCorpus(NamedTuple):
    """The two input tables of an analysis."""

    events: pa.Table
    sessions: pa.Table


class _CorpusGenerator:
    """Seeds each session separately, so its student is the same under every tutor."""

    def __init__(self, simulation: Simulation, seed: int, tutors: TutorFactory | None) -> None:
        self._snapshots, self._seed, self._tutors = simulation.snapshots, seed, tutors
        world = WORLDS[simulation.world].scale_effects(simulation.strength)
        rng = np.random.default_rng([seed, 0])
        self._cohort = Cohort.draw_sample(world, simulation.sessions, rng)
        self._totals = np.zeros((simulation.sessions, len(SessionTotals._fields)))
        if simulation.randomised and not tutors:
            policy = build_logged_policy(simulation.world, simulation.snapshots != "distance")
            students = {}
            if world.sessions_per_student > 1:
                policy, cohort = replace(policy, randomisation_seed=seed), self._cohort
                names = cohort.list_session_names(), cohort.list_student_names()
                students = dict(zip(*names, strict=True))
            self._tutors = lambda name: policy.start(
                seed=seed, explore=True, session=name, student=students.get(name)
            )

    def iter_event_tables(self) -> Iterator[pa.Table]:
        """Simulate the sessions, and yield the events of `_SESSIONS_PER_FILE` at a time."""
        names = self._cohort.list_session_names()
        for batch in batched(enumerate(names), _SESSIONS_PER_FILE, strict=False):
            rows = [row for index, name in batch for row in self._simulate_rows(index, name)]
            yield pa.Table.from_pylist(rows, _LOG_SCHEMA)

    def build_session_table(self) -> pa.Table:
        """Return the sessions table. `iter_event_tables` must have been exhausted."""
        posttest = self._cohort.observe_posttest(SessionTotals(*self._totals.T))
        return self._cohort.build_session_table(posttest)

    def _simulate_rows(self, index: int, name: str) -> list[dict[str, Any]]:
        tutor = self._tutors(name) if self._tutors else None
        rng = np.random.default_rng([self._seed, 1, index])
        session, events, *_ = simulate_session(self._cohort, index, rng, self._snapshots, tutor)
        self._totals[index] = session.get_totals()
        if self._cohort.world.has_coarse_clock and not tutor:
            events = _truncate_chat_times(events)
        rows = tutor.log() if isinstance(tutor, Tutor) else events
        return [{**row, "session": name, "order": order} for order, row in enumerate(rows)]


def simulate(
    seed: int = 0, tutors: TutorFactory | None = None, **simulation: Any
) -> SimulatedCorpus:
    """Simulate a tutoring corpus, and return its `events` and `sessions` as Arrow tables.

    Args:
        seed: Determines the students and every random draw of the simulator.
        tutors: Takes a session's name and returns its tutor: an object with `observe` and `decide`,
            such as the result of `Policy.start`. The default is the world's logged tutors.
        **simulation: The keys of `simulation` in the config: `sessions`, `world`, `strength`,
            `randomised` and `snapshots`.
    """
    generator = _CorpusGenerator(Simulation.parse_values(simulation), seed, tutors)
    events = pa.concat_tables(generator.iter_event_tables())
    return SimulatedCorpus(events, generator.build_session_table())


def write_corpus(simulation: Simulation, seed: int, output_directory: str | Path) -> None:
    """Simulate a corpus, and write events/*.parquet and sessions.csv to `output_directory`."""
    generator = _CorpusGenerator(simulation, seed, None)
    Path(output_directory, "events").mkdir(parents=True, exist_ok=True)
    file_count = -(-simulation.sessions // _SESSIONS_PER_FILE)
    tables = log_progress(generator.iter_event_tables(), "files of simulated sessions", file_count)
    for index, events in enumerate(tables):
        path = Path(output_directory, "events", f"simulated-{index:05}.parquet")
        pyarrow.parquet.write_table(events, path, compression="zstd")
    pyarrow.csv.write_csv(generator.build_session_table(), Path(output_directory, "sessions.csv"))


@cache
def build_logged_policy(world: str, has_references: bool = False) -> Policy:
    """Return the state-dependent part of the logged tutors' timing in `world` as a policy.

    Its rate and guards are estimated from pilot sessions. With `has_references` it measures code
    snapshots against reference solutions. Otherwise each edit must come with its distance.
    """
    rng = np.random.default_rng(0)
    cohort = Cohort.draw_sample(
        WORLDS[world]._replace(only_replies=False), _PILOT_SESSION_COUNT, rng
    )
    pilot = [simulate_session(cohort, i, rng, "distance") for i in range(_PILOT_SESSION_COUNT)]
    states = [state for session in pilot for state in session.available_states]
    tick_counts = [session.tick_count for session in pilot]
    gaps = [gap for session in pilot for gap in _iter_unprompted_gaps(session.events)]
    move_rate = len(gaps) / sum(tick_counts)
    probabilities = (1 / (1 + np.exp(-LOGGED_LOG_ODDS))).tolist()
    return Policy(
        basis="logged_tutors",
        note="The timing of the simulator's tutors.",
        features=STATE_FEATURES,
        initial={},
        tick=TICK / SECOND,
        **TurnTakingConfig().model_dump(include={"burst_gap", "away_after", "typing_timeout"}),
        language="java",
        token_rules=TOKEN_RULES,
        references={"": _generate_reference(rng)} if has_references else {},
        probabilities=probabilities,
        logged_probabilities=probabilities,
        support=[_PILOT_SESSION_COUNT] * len(probabilities),
        fallback=[False] * len(probabilities),
        occupancy=np.bincount(states, minlength=len(probabilities)).astype(float).tolist(),
        move_rate=move_rate,
        min_gap=round(float(np.quantile(gaps, 0.1)), 3),
        session_ticks=float(np.quantile(tick_counts, 0.25)),
        slow_features=["edit_distance"],
        simulated=True,
        reply_probabilities=probabilities,
        exploration_design=BALANCED_DESIGN,
        max_move_rate=2 * move_rate,
    )


def _truncate_chat_times(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return `events` in time order, with the chat's times floored to the minute."""
    rows = (
        row | {"time": row["time"] // 60 * 60} if row["event"] in ("typing", "message") else row
        for row in events
    )
    return sorted(rows, key=lambda row: row["time"])


def _iter_unprompted_gaps(events: list[dict[str, Any]]) -> Iterator[float]:
    """Yield the seconds since the previous move for each move that is not a reply."""
    last_move_time, is_reply_due = 0.0, False
    for row in events:
        is_reply_due |= (row["actor"], row["event"]) == ("student", "message")
        if (row["actor"], row["event"]) == ("tutor", "typing"):
            if not is_reply_due:
                yield row["time"] - last_move_time
            last_move_time, is_reply_due = row["time"], False


def _generate_reference(rng: np.random.Generator) -> TaskReference:
    tokenizer = Tokenizer("java", by_class=True)
    sources = ("".join(JavaProgram(MEDIAN_TASK_TOKENS, rng).tokens) for _ in range(6))
    return TaskReference([tokenizer.tokenize_text(source) for source in sources])
