"""The statistics of a corpus that only the report shows. They name no session or student."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from turncraft.tabular.storage import read_table
from turncraft.turn_taking.artifacts import CorpusArtifacts
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.runtime.replay import replay_session
from turncraft.turn_taking.selection.schemas import METRICS
from turncraft.turn_taking.selection.summary import build_dialogue_table, build_held_out_table
from turncraft.turn_taking.states.reference_solutions import ReferenceSolutions

type Row = dict[str, Any]

COUNT_MEASURES = (
    *("sessions in the logs", "excluded sessions", "sessions"),
    *("skipped by the timing tests", "sessions in the timing tests"),
    *("students", "tutor messages", "student messages"),
    *("edits", "decisions", "steps", "features"),
)


def build_table3(corpus: CorpusArtifacts) -> pa.Table:
    """Return the paper's Table 3, or the held-out values for a `decisions` corpus."""
    if corpus.has_timeline:
        proxy_holds = corpus.read_json("overview")["proxy"]["holds"]
        return build_dialogue_table(corpus.read_table("evaluation"), proxy_holds)
    return build_held_out_table(corpus.read_table("selection"), corpus.read_table("fold_selection"))


def build_report_data(corpus: CorpusArtifacts) -> Row:
    """Return the content of the corpus's work/report_data.json."""
    summary = {row["measure"]: row["value"] for row in corpus.read_rows("summary")}
    exclusions = corpus.read_rows("exclusions")
    data: Row = {
        "counts": _select_counts(summary),
        "exclusions": _sum_exclusions(exclusions),
        "skipped_columns": [row["detail"] for row in exclusions if row["excluded"] == "column"],
        "stability": list(_count_agreeing_folds(corpus)),
    }
    if corpus.has_timeline:
        columns = ["session", "duration", "edits", "edits_with_distance", "tutor_messages"]
        sessions = [
            row | {"events_path": events_path}
            for path, events_path in zip(
                corpus.paths["session_counts"], corpus.paths["events"], strict=True
            )
            for row in read_table(path, columns).to_pylist()
        ]
        data["has_logged_distances"] = any(row["edits_with_distance"] for row in sessions)
        data["example_session"] = _replay_example(corpus, _select_median_session(sessions))
        data["speak_probabilities"] = _compute_marginal_probabilities(corpus.policy)
        candidate = Policy.load(corpus.paths["candidate"])
        data["candidate_probabilities"] = _compute_marginal_probabilities(candidate)
        data["covariates"] = _list_varying_covariates(corpus)
    return data


def _select_counts(summary: dict[str, str]) -> dict[str, int]:
    """Return the non-zero counts, with those totals of sessions that differ from `sessions`."""
    counts = {name: int(summary[name]) for name in COUNT_MEASURES if name in summary}
    return {
        name: count
        for name, count in counts.items()
        if count != (counts["sessions"] if name.startswith("sessions in ") else 0)
    }


def _list_varying_covariates(corpus: CorpusArtifacts) -> list[str]:
    """Return the covariates and strata of the outcome's regression that have several values."""
    sessions = corpus.read_table("sessions")
    names = [
        name
        for name in ("pretest", "tutor", "task", *corpus.settings.covariates)
        if len(sessions[name].unique()) > 1
    ]
    policy_ids = {
        policy_id
        for path in corpus.paths["conversations"]
        for policy_id in read_table(path, ["policy_id"])["policy_id"].unique().to_pylist()
    }
    return names + ["deployed policy"] * (len(policy_ids) > 1)


def _sum_exclusions(exclusions: list[Row]) -> list[Row]:
    """Return counts by kind and reason. `detail` is dropped: it may hold a student's text."""
    counts: Counter[tuple[str, str]] = Counter()
    for row in exclusions:
        noun, *qualifier = row["excluded"].split()
        counts[" ".join([noun.removesuffix("s") + "s", *qualifier]), row["reason"]] += row["count"]
    return [
        {"excluded": excluded, "reason": reason, "count": count}
        for (excluded, reason), count in sorted(counts.items())
    ]


def _count_agreeing_folds(corpus: CorpusArtifacts) -> Iterator[Row]:
    """Yield, per metric, how many folds select the same feature set as the whole corpus."""
    selection, fold_selection = corpus.read_rows("selection"), corpus.read_rows("fold_selection")
    for metric in METRICS:
        expected = {
            row["feature"] for row in selection if row["metric"] == metric and row["selected"]
        }
        by_fold: dict[int, set[str]] = {row["fold"]: set() for row in fold_selection}
        for row in fold_selection:
            if row["metric"] == metric and row["selected"]:
                by_fold[row["fold"]].add(row["feature"])
        count = sum(features == expected for features in by_fold.values())
        yield {"metric": metric, "agreeing_fold_count": count, "fold_count": len(by_fold)}


def _select_median_session(sessions: list[Row]) -> Row:
    """Return the session of median duration, preferring those with edits and tutor messages."""
    scores = [bool(row["edits"]) + bool(row["tutor_messages"]) for row in sessions]
    best_score = max(scores)
    candidates = [row for row, score in zip(sessions, scores, strict=True) if score == best_score]
    candidates.sort(key=lambda row: (row["duration"], row["session"]))
    return candidates[len(candidates) // 2]


def _replay_example(corpus: CorpusArtifacts, session: Row) -> Row:
    events = list(_read_session_rows(session["events_path"], session["session"]))
    [metadata] = _read_session_rows(corpus.paths["sessions"], session["session"])
    solutions = ReferenceSolutions.from_json(Path(corpus.paths["bank"]).read_text("utf-8"))
    reference = solutions.get_reference(metadata["task"], metadata["student"])
    ticks = replay_session(corpus.policy, events, reference, corpus.seed)
    return {
        "events": [{key: row[key] for key in ("time", "actor", "event")} for row in events],
        "ticks": [{key: row[key] for key in ("time", "speak", "distance")} for row in ticks],
    }


def _read_session_rows(path: str, session: str) -> Iterator[Row]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(2000):
            yield from batch.filter(pc.equal(batch["session"], session)).to_pylist()


def _compute_marginal_probabilities(policy: Policy) -> list[Row]:
    """Return the mean probability of speaking over the logged ticks in each student feature bin."""
    bin_indices, tick_counts = np.array(policy.states).T, np.array(policy.occupancy)
    return [
        {
            "feature": feature.name,
            "value": label,
            "logged": float(np.average(policy.logged_probabilities, weights=weights)),
            "policy": float(np.average(policy.probabilities, weights=weights)),
        }
        for feature, indices in zip(policy.features, bin_indices, strict=True)
        for index, label in enumerate(feature.labels)
        if feature.of_student and (weights := tick_counts * (indices == index)).any()
    ]
