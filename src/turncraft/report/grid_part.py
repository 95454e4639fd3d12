"""The report's part for the algorithm grid: the recommendations, then the comparisons."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from turncraft.online.recommendations import group_rows
from turncraft.report import grid_sections as sections
from turncraft.report.blocks import (
    Block,
    CollapsibleSection,
    Column,
    Heading,
    Part,
    Row,
    Table,
    Text,
)
from turncraft.report.formatting import format_value, join_names
from turncraft.report.grid_dialogue import build_dialogue_sections, format_export_verdict
from turncraft.report.grid_tables import PARAMETER_LABELS, REGRET, build_paper_tables


def build_grid_part(tables: Mapping[str, pa.Table], experiments: Sequence[Row]) -> Part:
    """Return the part for the grid's `tables`, by name, and the config of its `experiments`."""
    rows = {name: table.to_pylist() for name, table in tables.items() if name != "curves"}
    cells = group_rows(rows["summary"], "experiment")
    with_cells = [
        {**one, "cells": cells[one["name"]]} for one in experiments if one["name"] in cells
    ]
    dialogues = [one for one in with_cells if one["environment"] == "dialogue"]
    with_cells = [one for one in with_cells if one not in dialogues]
    recommendations, exports = rows["recommendations"], rows["exports"]
    headline = _format_headline(recommendations, exports)
    blocks = [
        *(_build_recommendations(headline, recommendations) if with_cells or not exports else ()),
        *build_dialogue_sections(dialogues, exports, tables["curves"]),
        *_build_left_out(rows["left_out"]),
        *sections.build_learning_curves(with_cells, tables["curves"]),
        *sections.build_noise_section(with_cells),
        *sections.build_recovery_section(with_cells),
        *sections.build_scaling_section(with_cells),
        *sections.build_cost_section(rows["cost_comparison"]),
        *_build_questions(rows["questions"]),
        *build_paper_tables(rows["paper_tables"], rows["summary"]),
    ]
    return Part("Online learners", headline, blocks)


def _format_headline(rows: Sequence[Row], exports: Sequence[Row]) -> str:
    if exports and not rows:
        return " ".join(map(format_export_verdict, exports[:3]))
    if not rows:
        return "No algorithm applies to the experiments."
    wins = max(group_rows(rows, "label").values(), key=len)
    scope = f"{len(wins)} of {len(rows)} experiments" if len(rows) > 1 else rows[0]["experiment"]
    among = " of the learners" if wins[0]["best"] else ""
    return f"{wins[0]['label']} has the least regret{among} on {scope}."


def _build_recommendations(headline: str, recommendations: Sequence[Row]) -> Iterator[Block]:
    text = (
        "Regret is how far an episode's return falls short of the exact optimum, on average over "
        "a run."
    )
    if names := [row["experiment"] for row in recommendations if row["baseline_wins"]]:
        scope = f"{len(names)} experiments" if len(names) > 3 else join_names(names)
        text += f" On {scope}, a fixed baseline that learns nothing does better than every learner."
    yield Text(text, headline, "verdict")
    columns = [
        Column("experiment", "Experiment"),
        Column("label", "Choose"),
        REGRET,
        Column("tied", "Cannot be told from it"),
        Column("parameters", "Parameters"),
        Column("baseline", "Best baseline"),
        Column("baseline_regret", "Its regret", ".2f"),
    ]
    rows = [
        {**row, "parameters": PARAMETER_LABELS[row["parameters"]]}
        | {
            "tied": "not tested: one run"
            if row["tied"] is None
            else ", ".join(row["tied"]) or "none"
        }
        for row in recommendations
    ]
    caption = (
        "The learner with the least regret on each experiment, and those that a paired test, "
        "corrected for multiple comparisons, cannot tell from it. Untuned parameters are those of "
        "the paper's Table 2, or an algorithm's defaults."
    )
    yield Table("choices", caption, columns, rows)


def _build_left_out(excluded: Sequence[Row]) -> Iterator[Block]:
    if excluded:
        columns = [Column(key, key.capitalize()) for key in ("experiment", "algorithm", "reason")]
        caption = "Algorithms that were left out of an experiment."
        yield Table("left_out", caption, columns, excluded)


def _build_questions(rows: Sequence[Row]) -> Iterator[Block]:
    if rows:
        yield Heading("What to ask")
    for row in rows:
        yield Text(
            f"The exported policy, which the solver computed, earns "
            f"{format_value(row['policy_return'], '.2f')}, against "
            f"an optimum of {format_value(row['optimal_return'], '.2f')}. It makes "
            f"{row['requests']:.1f} requests and {row['confirmations']:.1f} confirmations a "
            "dialogue.",
            f"{row['experiment']}.",
        )
        yield CollapsibleSection("Its question tree", [Text(row["tree"], style="verbatim")])
