"""The algorithm to choose for each experiment, and the trade-off between regret and CPU time.

A cell is a row of the grid's summary: one algorithm on one experiment, with one parameter set.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from statistics import fmean
from typing import Any

import pyarrow as pa

from turncraft.online.schemas import COST_COMPARISON, RECOMMENDATIONS

type Row = Mapping[str, Any]


def group_rows(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    """Return `rows` by their value of `column`, in order of first appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


def select_preferred_cells(cells: Sequence[Row]) -> list[Row]:
    """Return one experiment's cells with tuned parameters, or all if none was tuned."""
    return [cell for cell in cells if cell["parameters"] == "tuned"] or list(cells)


def find_best_baseline(cells: Sequence[Row]) -> Row | None:
    """Return the baseline cell with the least regret, or None if there is no baseline."""
    baselines = (cell for cell in cells if cell["family"] == "baseline")
    return min(baselines, key=itemgetter("regret"), default=None)


def build_recommendation_table(summary: pa.Table) -> pa.Table:
    """Return a `RECOMMENDATIONS` table: the learner with the least regret on each experiment."""
    rows = []
    for all_cells in group_rows(summary.to_pylist(), "experiment").values():
        cells = select_preferred_cells(all_cells)
        best = min(cells, key=lambda cell: (not cell["best"], cell["regret"]))
        # With one run, `tied_with_best` is null, and no test separates any two algorithms.
        others = (cell for cell in cells if cell is not best)
        tied = [cell["label"] for cell in others if cell["tied_with_best"] is not False]
        row = {**best, "tied": tied, "baseline_wins": False}
        if best["tied_with_best"] is None:
            row["tied"] = None
        if baseline := find_best_baseline(cells):
            row["baseline"], row["baseline_regret"] = baseline["label"], baseline["regret"]
            has_less_regret = baseline["regret"] < best["regret"]
            row["baseline_wins"] = has_less_regret and baseline["label"] not in tied
        rows.append(row)
    return pa.Table.from_pylist(rows, RECOMMENDATIONS)


def build_cost_comparison_table(
    summary: pa.Table, costs: pa.Table, environments: Mapping[str, str]
) -> pa.Table:
    """Return a `COST_COMPARISON` table from the grid's `summary` and measured `costs`.

    `environments` maps each experiment's name to its kind of environment. Experiments are
    comparable if they share the kind, the learners and the parameter set. The means cover the
    largest comparable group, with tuned parameters if any group has them.
    """
    get_key = itemgetter("experiment", "algorithm", "parameters")
    costs_by_key = {get_key(cost): cost for cost in costs.to_pylist()}
    groups: dict[object, list[Row]] = defaultdict(list)
    for name, cells in group_rows(summary.to_pylist(), "experiment").items():
        learners = [cell for cell in select_preferred_cells(cells) if cell["family"] != "baseline"]
        group_key = environments[name], *map(itemgetter("algorithm", "parameters"), learners)
        for cell in learners:
            groups[group_key].append({**cell, **costs_by_key[get_key(cell)]})
    comparable_cells = max(
        groups.values(),
        key=lambda cells: (cells[0]["parameters"] == "tuned", len(cells)),
        default=[],
    )
    rows = [
        {
            **cells[0],
            "experiments": [cell["experiment"] for cell in cells],
            "regret": fmean(cell["regret"] for cell in cells),
            "microseconds": fmean(
                1e6 * cell["cpu_seconds"] / cell["runs"] / cell["episodes"] for cell in cells
            ),
            "ns_per_step": fmean(cell["ns_per_step"] for cell in cells),
            "kilobytes": max(cell["memory_bytes"] for cell in cells) / 1000,
        }
        for cells in group_rows(comparable_cells, "algorithm").values()
    ]
    return pa.Table.from_pylist(rows, COST_COMPARISON)
