import pyarrow as pa
import pytest

from turncraft.online.recommendations import (
    build_cost_comparison_table,
    build_recommendation_table,
)
from turncraft.report.grid_part import build_grid_part


def build_recommendation(*cells):
    """Return the verdict block and the table row for one experiment's cells."""
    keys = ("label", "family", "parameters", "regret", "best", "tied_with_best")
    rows = [{"experiment": "e", **dict(zip(keys, cell, strict=True))} for cell in cells]
    names = ("summary", "curves", "cost_comparison", "left_out", "questions", "paper_tables")
    names += ("exports",)
    tables = dict.fromkeys(names, pa.table({}))
    tables["recommendations"] = build_recommendation_table(pa.Table.from_pylist(rows))
    verdict, table = build_grid_part(tables, []).blocks
    return verdict, table.rows[0]


def test_best_tuned_learner_is_recommended_with_its_ties():
    verdict, row = build_recommendation(
        ("a", "paper", "paper", 5, True, True),
        ("a", "paper", "tuned", 2.1, False, True),
        ("b", "new", "tuned", 2, True, True),
        ("c", "paper", "tuned", 4, False, False),
        ("fixed", "baseline", "tuned", 1, False, False),
    )
    assert (row["label"], row["tied"], row["baseline"]) == ("b", "a", "fixed")
    assert "On e, a fixed baseline" in verdict.text


def test_baseline_does_not_win_when_tied_with_the_best_learner():
    verdict, row = build_recommendation(
        ("a", "paper", "paper", 2, True, True), ("fixed", "baseline", "paper", 1.9, False, True)
    )
    assert row["tied"] == "fixed"
    assert "baseline" not in verdict.text


def test_baseline_is_recommended_when_no_learner_ran():
    _, row = build_recommendation(("fixed", "baseline", "paper", 1, False, False))
    assert row["label"] == "fixed"


def test_costs_are_averaged_over_experiments_of_one_environment():
    environments = {"small": "slot_filling", "other": "database", "large": "slot_filling"}
    shared = {"algorithm": "a", "parameters": "paper", "family": "paper", "runs": 2, "episodes": 5}
    measures = ("regret", "cpu_seconds", "ns_per_step", "memory_bytes")
    table = pa.Table.from_pylist(
        [
            shared | {"experiment": name} | dict.fromkeys(measures, value)
            for name, value in zip(environments, (1, 100, 3), strict=True)
        ]
    )
    [row] = build_cost_comparison_table(table, table, environments).to_pylist()
    assert row["experiments"] == ["small", "large"]
    assert (row["regret"], row["ns_per_step"], row["kilobytes"]) == (2, 2, 0.003)
    assert row["microseconds"] == pytest.approx(200_000)
