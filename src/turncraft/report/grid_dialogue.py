"""The report's section for each `dialogue` experiment: the export, the ranking and the curves."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from turncraft.report.blocks import (
    Block,
    CollapsibleSection,
    Column,
    Heading,
    Picture,
    Row,
    Table,
    Text,
)
from turncraft.report.grid_sections import build_panels, build_row_series
from turncraft.report.grid_tables import PARAMETER_LABELS
from turncraft.report.small_multiples import Series, draw_small_multiples

RETURN = Column("mean_return", "Return", ".2f", ("ci_low", "ci_high"))
SUCCESS = Column("success_rate", "Success rate", ".1%", ("success_low", "success_high"))
TURNS = Column("turns", "Turns", ".2f", ("turns_low", "turns_high"))
# The file name, axis label and columns of each learning curve.
CURVES = (
    ("curves", "Return", ("mean", "low", "high")),
    ("success", "Success rate", (SUCCESS.key, *SUCCESS.interval)),
    ("turns", "Turns", (TURNS.key, *TURNS.interval)),
)


def format_export_verdict(export: Row) -> str:
    """Return one sentence that names the exported policy of a row of exports.parquet."""
    return f"The manager exported for {export['experiment']} follows {export['label']}."


def build_dialogue_sections(
    experiments: Sequence[Row], exports: Sequence[Row], curves: pa.Table
) -> Iterator[Block]:
    """Yield the section of each experiment, which has its summary rows under `cells`."""
    exports_by_name = {export["experiment"]: export for export in exports}
    for experiment in experiments:
        name, export = experiment["name"], exports_by_name[experiment["name"]]
        choice = (
            "The config's export names it."
            if experiment["export"]
            else "It was chosen on other dialogues, where a policy replaces the look-ahead planner "
            "only if it is significantly better."
        )
        yield Heading(f"Dialogues on {name}")
        yield Text(
            f"On held-out dialogues with simulated users, its success rate is "
            f"{SUCCESS.format_cell(export)}, it takes {TURNS.format_cell(export)} turns, and its "
            f"return is {RETURN.format_cell(export)}. {choice} Load policies/{name}.json with "
            "DialogueManager.load.",
            format_export_verdict(export),
            "verdict",
        )
        yield _build_ranking(experiment)
        points = curves.filter(pc.field("experiment") == name).to_pylist()
        pictures = list(_draw_curves(experiment, points))
        yield from pictures[:1]
        if pictures:
            yield CollapsibleSection(f"{name}: success rate and turns", pictures[1:])


def _build_ranking(experiment: Row) -> Table:
    # A baseline has the same figures under each parameter set.
    cells = {
        (cell["algorithm"], "" if cell["family"] == "baseline" else cell["parameters"]): cell
        for cell in experiment["cells"]
    }
    rows = [{**cell, "parameters": PARAMETER_LABELS.get(key[1])} for key, cell in cells.items()]
    rows.sort(key=lambda row: -row["mean_return"])
    columns = [
        Column("label", "Policy"),
        Column("parameters", "Parameters"),
        RETURN,
        SUCCESS,
        TURNS,
    ]
    columns.append(Column("training_return", "Return in training", ".2f"))
    caption = (
        f"Policies on {experiment['name']}, on held-out simulated dialogues with exploration off, "
        f"with 95% intervals. A learner's figures are means over {experiment['runs']:,} runs of "
        f"{experiment['episodes']:,} training dialogues. A turn is a request or a confirmation."
    )
    return Table(f"ranking_{experiment['name']}", caption, columns, rows)


def _draw_curves(experiment: Row, points: Sequence[Row]) -> Iterator[Picture]:
    name, cells = experiment["name"], experiment["cells"]
    baselines = [cell for cell in cells if cell["family"] == "baseline"]
    if len(baselines) == len(cells):
        return
    best = max(baselines, key=lambda cell: cell["mean_return"])

    def build_curve(group: Sequence[Row], *columns: str) -> Series:
        key = group[0]["algorithm"], group[0]["parameters"]
        rows = [point for point in points if (point["algorithm"], point["parameters"]) == key]
        return build_row_series(rows, "episode", *columns)

    for stem, label, columns in CURVES:
        has_bands = all(point[columns[1]] is not None for point in points)
        figure = draw_small_multiples(
            build_panels(cells, build_curve, *(columns if has_bands else columns[:1])),
            ("Training dialogues", label),
            baseline=(best["label"], build_curve([best], columns[0])),
        )
        caption = f"{label} on held-out dialogues of {name} as training goes on, with 95% bands."
        yield Picture(f"{stem}_{name}", caption, figure)
