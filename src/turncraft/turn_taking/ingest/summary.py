"""The summary table of a corpus. The report prints it whole, so it holds no id or student text."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.tabular.raw_batch import Floats
from turncraft.turn_taking.ingest.schemas import SUMMARY

_COUNT_COLUMNS = (
    *("tutor_messages", "student_messages", "typing_events"),
    *("edits", "decisions", "status_events"),
)

type Measures = dict[str, str | int]


def build_summary(
    format_name: str, sessions: pa.Table, measures: Measures, exclusions: pa.Table
) -> pa.Table:
    """Return a `SUMMARY` table: the corpus's size, then `measures`, then the exclusion totals."""
    rows: Measures = {"data": "simulated" if format_name == "simulated" else "logged"}
    is_session = pc.equal(exclusions["excluded"], "session")
    excluded_count = len(exclusions["session"].filter(is_session).unique())
    rows |= {"format": format_name, "sessions in the logs": len(sessions) + excluded_count}
    rows |= {"excluded sessions": excluded_count, "sessions": len(sessions)}
    rows |= {"students": _count_labels(sessions["student"]), **measures}
    for excluded in ("rows", "outcome", "grade"):
        counts = exclusions["count"].filter(pc.equal(exclusions["excluded"], excluded))
        rows[f"excluded {excluded.removesuffix('s')}s"] = pc.sum(counts).as_py() or 0
    return _convert_to_table(rows)


def add_timing_counts(summary: pa.Table, session_count: int, skipped_count: int) -> pa.Table:
    """Return `summary` with the numbers of sessions that the timing tests skip and use."""
    counts: Measures = {"skipped by the timing tests": skipped_count}
    counts["sessions in the timing tests"] = session_count - skipped_count
    index = summary["measure"].to_pylist().index("sessions") + 1
    return pa.concat_tables([summary[:index], _convert_to_table(counts), summary[index:]])


def describe_events(sessions: pa.Table, statistics: pa.Table, outcome_description: str) -> Measures:
    """Return the measures of a corpus with a timeline. `statistics` is `SESSION_STATISTICS`."""
    measures: Measures = {"tutors": _count_labels(sessions["tutor"]) or "not named"}
    measures["tasks"] = _count_labels(sessions["task"]) or 1
    counts = {name.replace("_", " "): pc.sum(statistics[name]).as_py() for name in _COUNT_COLUMNS}
    measures |= counts
    for name in ("tutor messages", "student messages", "edits"):
        measures[f"{name} per session"] = f"{counts[name] / len(sessions):.1f}"
    minutes = statistics["duration"].to_numpy() / 60
    measures["median session, minutes"] = f"{np.median(minutes):.1f}"
    measures["longest session, minutes"] = f"{minutes.max():.1f}"
    for kind in ("message", "edit"):
        if len(seconds := statistics[f"{kind}_resolution"].drop_null().to_numpy()):
            measures[f"clock resolution of {kind}s"] = _describe_resolutions(seconds)
    if statistics["start"].null_count < len(statistics):
        first, last = pc.min_max(statistics["start"]).as_py().values()
        measures |= {"first session": f"{first:%Y-%m-%d}", "last session": f"{last:%Y-%m-%d}"}
    outcomes = sessions["outcome"].drop_null().to_numpy()
    measures |= {"outcome": outcome_description, "sessions with an outcome": len(outcomes)}
    return measures | (describe_distribution("outcome", outcomes) if len(outcomes) else {})


def describe_group_columns(names: list[str]) -> Measures:
    """Return the measure that points out the unused group columns `names`, if there are any."""
    remedy = (
        "groups may differ in both timing and outcome. If known before the session, add to "
        f"covariates: {json.dumps(names, ensure_ascii=False)}"
    )
    return {"unused group columns": f"{', '.join(names)}: {remedy}"} if names else {}


def describe_distribution(name: str, values: Floats) -> Measures:
    """Return the mean, median, minimum and maximum of `values`, labelled with `name`."""
    statistics = {"mean": values.mean(), "median": np.median(values)}
    statistics |= {"lowest": values.min(), "highest": values.max()}
    # Adding 0 turns -0.0 into 0.0.
    return {f"{label} {name}": f"{value + 0:.4g}" for label, value in statistics.items()}


def _describe_resolutions(seconds: Floats) -> str:
    """Return the finest of the sessions' resolutions, and any coarser one above a second."""
    description = f"{np.format_float_positional(seconds.min(), trim='-')} s"
    if coarser_count := np.count_nonzero(seconds > max(seconds.min(), 1)):
        description += f", but up to {seconds.max():g} s in {coarser_count:,} of the sessions"
    return description


def _convert_to_table(measures: Measures) -> pa.Table:
    return pa.table([list(measures), list(map(str, measures.values()))], schema=SUMMARY)


def _count_labels(labels: pa.ChunkedArray) -> int:
    return len(set(labels.unique().to_pylist()) - {""})
