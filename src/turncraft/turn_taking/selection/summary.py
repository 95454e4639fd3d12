"""The paper's Tables 2 and 3, and their counterparts for a `decisions` table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import stdtrit

from turncraft.turn_taking.selection.episodes import EpisodeTable, split_at_median
from turncraft.turn_taking.selection.proxy import run_proxy_test
from turncraft.turn_taking.selection.schemas import METRICS, TableRow


def build_overview(episode_table: EpisodeTable) -> TableRow:
    """Return the content of paper.json: skip reason, counts, median split and proxy test."""
    episodes = episode_table.episodes
    return {
        "missing": episode_table.skip_reason,
        "sessions": episodes.num_rows,
        "students": len(episodes["student"].unique()),
        "steps": sum(episodes["steps"].to_pylist()),
        "split": describe_split(episodes),
        "proxy": run_proxy_test(episodes),
    }


def describe_split(episodes: pa.Table) -> TableRow:
    """Return the median outcome and the group and tie counts, or {} if there is no outcome."""
    if not len(outcomes := episodes["outcome"].drop_null().to_numpy()):
        return {}
    median, is_high, is_tied = split_at_median(outcomes)
    return {
        "median": median,
        "high": int(is_high.sum()),
        "low": int((~is_high).sum()),
        "ties": int(is_tied.sum()),
        "ties_side": "high" if is_high[is_tied].any() else "low",
    }


def build_paper_tables(
    results: Mapping[str, pa.Table],
    policies: Sequence[pa.Table],
    overview: TableRow,
    decisions: bool,
) -> dict[str, pa.Table]:
    """Return the CSV tables by file stem. A table that cannot be computed holds the reason.

    `results` has the keys "selection", "fold_selection" and "evaluation". `policies` are in
    `METRICS` order. If `decisions` is true, Table 3 holds the held-out values.
    """
    tables = {"table2": build_ordering_table(results["selection"])}
    if decisions:
        tables["table3"] = build_held_out_table(results["selection"], results["fold_selection"])
    else:
        tables["table3"] = build_dialogue_table(results["evaluation"], overview["proxy"]["holds"])
    proxy_rows = [overview["split"] | overview["proxy"]] if overview["split"] else []
    tables["proxy_test"] = pa.Table.from_pylist(proxy_rows)
    for metric, policy in zip(METRICS, policies, strict=True):
        tables[f"policy_{metric}"] = policy.drop_columns("levels")
    note = pa.table({"not_computed": [overview["missing"] or "Decisions have no task actions."]})
    return {name: table if table.num_rows else note for name, table in tables.items()}


def build_ordering_table(selection: pa.Table) -> pa.Table:
    """Return Table 2: one row per iteration of `selection`, with columns for each metric."""
    groups = _group_rows(selection, "metric")
    first_rows = groups.get((METRICS[0],), [])
    columns = {"iteration": [row["iteration"] for row in first_rows]}
    for metric in METRICS:
        for name in ("feature", "ecr", "sr", "sparse_share", "selected", "ecr_rising"):
            columns[f"by_{metric}_{name}"] = [row[name] for row in groups.get((metric,), [])]
    return pa.table({**columns, "logged_return": [row["logged_return"] for row in first_rows]})


def build_dialogue_table(evaluation: pa.Table, proxy_holds: bool) -> pa.Table:
    """Return Table 3: each policy's mean non-zero task actions over the folds of `evaluation`.

    A policy that is `stalled` in any fold has no rank, because its mean is partly the logged
    policy's. `proxy_holds` is copied to each row.
    """
    averaged = ("cutoff_share", "unfinished_share", "unseen_share", "real_task_actions")
    rows = [
        {"metric": metric, "policy": policy, "proxy_holds": proxy_holds}
        | _compute_interval("task_actions", [fold["task_actions"] for fold in folds])
        | {name: float(np.mean([fold[name] for fold in folds])) for name in averaged}
        | {"stalled_folds": sum(fold["stalled"] for fold in folds)}
        for (metric, policy), folds in _group_rows(evaluation, "metric", "policy").items()
    ]
    for row in rows:
        if row["task_actions"] is not None:
            row["task_actions_low"] = max(row["task_actions_low"], 0.0)
    ranked = [row for row in rows if not row["stalled_folds"]]
    for row in ranked:
        means = [other["task_actions"] for other in ranked if other["metric"] == row["metric"]]
        row["rank"] = 1 + sum(mean < row["task_actions"] for mean in means)
    columns = ("metric", "policy", "task_actions", "task_actions_low", "task_actions_high", "rank")
    return _build_table(rows, (*columns, "stalled_folds", *averaged, "proxy_holds"))


def build_held_out_table(selection: pa.Table, fold_selection: pa.Table) -> pa.Table:
    """Return each iteration of `selection` with its cross-validated value and 95% interval.

    `gain` is the held-out value minus the logged policy's value in the same held-out model.
    """
    groups, rows = _group_rows(fold_selection, "metric", "iteration"), selection.to_pylist()
    for row in rows:
        folds = groups[row["metric"], row["iteration"]]
        gains = [None if f["value"] is None else f["value"] - f["logged_value"] for f in folds]
        row |= _compute_interval("value", [fold["value"] for fold in folds])
        row |= _compute_interval("gain", gains)
        row["unseen_share"] = float(np.mean([fold["unseen_share"] for fold in folds]))
    in_sample = ("metric", "iteration", "feature", "selected", "states", "ecr", "logged_return")
    held_out = ("value", "value_low", "value_high", "gain", "gain_low", "gain_high")
    return _build_table(rows, (*in_sample, "logged_total", *held_out, "unseen_share"))


def _compute_interval(name: str, fold_values: Sequence[float | None]) -> TableRow:
    """Return the mean and its 95% t interval, or three Nones if any fold has no value."""
    if None in fold_values:
        return dict.fromkeys((name, f"{name}_low", f"{name}_high"))
    values = np.array(fold_values)
    mean = float(values.mean())
    margin = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
    return {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}


def _group_rows(table: pa.Table, *keys: str) -> dict[tuple[Any, ...], list[TableRow]]:
    groups: dict[tuple[Any, ...], list[TableRow]] = {}
    for row in table.to_pylist():
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def _build_table(rows: Sequence[TableRow], columns: Sequence[str]) -> pa.Table:
    return pa.table({name: [row.get(name) for row in rows] for name in columns})
