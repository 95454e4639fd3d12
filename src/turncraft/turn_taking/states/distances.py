"""Each task action's distance from the solution, and its trajectory."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from turncraft.turn_taking.states.reference_solutions import ReferenceSolutions
from turncraft.turn_taking.states.schemas import INITIAL_DISTANCES, TASK_ACTIONS
from turncraft.turn_taking.states.session_offsets import SessionOffsets
from turncraft.turn_taking.timeline.edit_distance import EditDistanceCalculator
from turncraft.turn_taking.timeline.features import TRAJECTORIES
from turncraft.turn_taking.timeline.state_machine import classify_trajectory
from turncraft.turn_taking.timeline.tokenizer import Tokenizer


class DistanceTables(NamedTuple):
    """Tables with the schemas `TASK_ACTIONS` and `INITIAL_DISTANCES`."""

    task_actions: pa.Table
    initial_distances: pa.Table


def measure_distances(
    bursts: pa.Table,
    sessions: pa.Table,
    solutions: ReferenceSolutions,
    language: str | None,
    starter_code: Mapping[str, str],
) -> DistanceTables:
    """Return the paper's distance and the live distance, in tokens, of each of `bursts`.

    `sessions` has `session`, `student` and `task` for each session of the shard, including those
    without edits. `starter_code` is by task. A session that logs distances keeps them as both.
    """
    offsets = SessionOffsets.from_table(bursts)
    row_ranges = dict(zip(offsets.names.to_pylist(), pairwise(offsets.bounds), strict=True))
    create_tokenizer = partial(Tokenizer, language, scanned_lines={})
    class_tokenizer = create_tokenizer(by_class=True)
    own_series, live_series, initial_rows = {}, {}, []
    for row in sessions.select(["session", "student", "task"]).to_pylist():
        session, task = row["session"], row["task"]
        start, stop = row_ranges.get(session, (0, 0))
        texts = bursts["text"][start:stop].to_pylist()
        logged = bursts["distance"][start:stop].to_pylist()
        final_text = next((text for text in reversed(texts) if text is not None), None)
        has_logged_distances = any(distance is not None for distance in logged)

        calculator = None
        if final_text is not None and not has_logged_distances:
            calculator = EditDistanceCalculator.from_final_snapshot(
                create_tokenizer(), final_text, starter_code.get(task, "")
            )
        own = live = _measure_series(calculator, texts, logged)
        live_initial: float | None = own[0]
        if not (solutions.own or has_logged_distances):
            if reference := solutions.get_reference(task, row["student"]):
                calculator = EditDistanceCalculator.from_reference(class_tokenizer, reference)
            live = _measure_series(calculator if reference else None, texts, logged)
            live_initial = live[0] if reference else None
        own_series[session], live_series[session] = own, live
        initial_rows.append({"session": session, "distance": own[0], "live_distance": live_initial})

    columns = {name: bursts[name] for name in ("session", "start", "end")}
    own_columns = _build_columns(own_series[session] for session in row_ranges)
    live_columns = own_columns
    if not solutions.own:
        live_columns = _build_columns(live_series[session] for session in row_ranges)
    columns |= own_columns | {f"live_{name}": column for name, column in live_columns.items()}
    initial_distances = pa.Table.from_pylist(initial_rows, INITIAL_DISTANCES)
    return DistanceTables(pa.table(columns, TASK_ACTIONS), initial_distances)


def _build_columns(series_by_session: Iterable[list[float]]) -> dict[str, pa.Array]:
    """Return the distance and the trajectory of each burst, from results of `_measure_series`."""
    distances: list[float] = []
    trajectories: list[int] = []
    for series in series_by_session:
        distances += series[1:]
        trajectories += starmap(classify_trajectory, pairwise(series))
    return {
        "distance": pa.array(distances, pa.float64(), mask=np.isinf(distances)),
        "trajectory": pa.array(TRAJECTORIES).take(np.array(trajectories, np.int8)),
    }


def _measure_series(
    calculator: EditDistanceCalculator | None,
    texts: Sequence[str | None],
    logged_distances: Sequence[float | None],
) -> list[float]:
    """Return the initial distance, then the distance after each burst; infinite while unknown."""
    series = [float(calculator.initial_distance) if calculator else math.inf]
    for text, distance in zip(texts, logged_distances, strict=True):
        if calculator and text is not None:
            distance = calculator.measure_distance(text)
        series.append(series[-1] if distance is None or math.isnan(distance) else distance)
    return series
