"""The sensitivity of a corpus's results to `discount`, `tick` and `burst_gap`."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.report.blocks import Block, Column, Heading, Picture, Row, Table, Text
from turncraft.report.formatting import format_name, join_names
from turncraft.report.palette import BLACK, BLUE, GREEN, GREY, PALE, PURPLE, VERMILION
from turncraft.report.plotting import add_legend, create_subplots
from turncraft.turn_taking.artifacts import CorpusArtifacts

SETTING_LABELS = {"discount": "Discount", "tick": "Tick (s)", "burst_gap": "Burst gap (s)"}
SETTING_COLUMNS = (Column("setting", "Setting"), Column("value", "Value", "g"))

# (metric of the rows, column, legend label, colour)
type Line = tuple[str, str, str, str]


def _list_policy_lines(column: str, logged_column: str) -> list[Line]:
    return [
        ("ecr", column, "Policy by ECR", BLUE),
        ("sr", column, "Policy by SR", VERMILION),
        ("ecr", logged_column, "Logged tutors", BLACK),
    ]


# By y-axis label. A row of subplots is drawn if one of its first two lines has a value.
LINES = {
    "p-value": [
        ("ecr", "outcome_p_value", "Outcome test", GREEN),
        ("ecr", "progress_p_value", "Progress test", PURPLE),
    ],
    "ECR, or\nreal return": _list_policy_lines("ecr", "logged_return"),
    "Cross-validated value,\nor real return": _list_policy_lines("held_out_value", "logged_return"),
    "Non-zero\ntask actions": _list_policy_lines("learned", "logged"),
}


def build_sweep_section(corpus: CorpusArtifacts) -> Iterator[Block]:
    """Yield the tests and selections at each swept value, or nothing without a sweep."""
    points = [row for table in corpus.read_shards("sweep") for row in table.to_pylist()]
    if not points:
        return
    yield Heading("How the results move with the settings")
    # The timing tests depend on neither the metric nor `discount`.
    if tests := [row for row in points if row["metric"] == "ecr" and row["setting"] != "discount"]:
        yield from _build_tests(tests, corpus.read_json("verdict"))
    lines_by_label = {
        label: lines
        for label, lines in LINES.items()
        if any(point[line[1]] is not None for point in points for line in lines[:2])
    }
    if lines_by_label:
        yield Picture(
            "sweep",
            "The analysis run again with one setting changed at a time. Grey marks the value in "
            "force. A missing point could not be computed, as when a policy's dialogues stalled.",
            _draw_sweep(points, lines_by_label, corpus.settings),
        )
    if corpus.read_json("overview")["missing"]:
        return
    columns = [
        *SETTING_COLUMNS,
        Column("metric", "By"),
        Column("features", "Features kept"),
        Column("ecr", "ECR", "value"),
        Column("logged_return", "Logged tutors' real return", "value"),
    ]
    if corpus.has_timeline:
        for policy in ("learned", "anti", "logged"):
            columns.append(Column(policy, f"Task actions, {policy}", ".1f"))
    else:
        columns.append(Column("held_out_value", "Cross-validated value", "value"))
    for point in points:
        point["metric"] = point["metric"].upper()
        point["features"] = ", ".join(map(format_name, point["features"] or []))
    caption = "The paper's procedure with one setting changed at a time."
    yield Table("sweep", caption, columns, points)


def _build_tests(points: Sequence[Row], verdict: Row) -> Iterator[Block]:
    columns, rows = list(SETTING_COLUMNS), list(map(dict, points))
    for name in ("outcome", "progress"):
        key, finding = f"{name}_finding", format_name(verdict[name]["finding"])
        for row in rows:
            row[key] = format_name(row[key])
        changes = [f"{r['setting']} {r['value']:g} ({r[key]})" for r in rows if r[key] != finding]
        ending = f"changes at {join_names(changes)}" if changes else "is the same at every value"
        yield Text(f"The finding on {name}, “{finding}”, {ending}.")
        columns += [Column(key, name.capitalize()), Column(f"{name}_p_value", "p", "p")]
        if any(row[f"{name}_adjusted_p_value"] is not None for row in rows):
            columns.append(Column(f"{name}_adjusted_p_value", "Adjusted p", "p"))
    columns.append(Column("placebo_p_value", "Placebo p", "p"))
    caption = (
        "The tests of timing with one setting changed at a time. Choosing a setting by its "
        "p-value voids the test."
    )
    yield Table("sweep_tests", caption, columns, rows)


def _draw_sweep(
    points: Sequence[Row], lines_by_label: dict[str, list[Line]], settings: TurnTakingConfig
) -> Figure:
    names = list(dict.fromkeys(point["setting"] for point in points))
    shape = len(lines_by_label), len(names)
    figure, grid = create_subplots(1 + 1.3 * shape[0], *shape, sharex="col", sharey="row")
    for (y_label, lines), axes_row in zip(lines_by_label.items(), grid, strict=True):
        for name, axes in zip(names, axes_row, strict=True):
            axes.axvline(getattr(settings, name), color=PALE, linewidth=7, zorder=0)
            for metric, column, label, colour in lines:
                rows = [row for row in points if (row["setting"], row["metric"]) == (name, metric)]
                x, y = [row["value"] for row in rows], [row[column] for row in rows]
                axes.plot(x, y, "o-", color=colour, label=label)
            if y_label == "p-value":
                label = "Level on ordinary sessions"
                axes.axhline(settings.alpha, color=GREY, linestyle=":", label=label)
                axes.set_yscale("log")
                axes.set_yticks([0.001, 0.01, 0.1, 1], ["0.001", "0.01", "0.1", "1"])
                axes.minorticks_off()
        axes_row[0].set_ylabel(y_label)
    for name, axes in zip(names, grid[-1], strict=True):
        axes.set_xlabel(SETTING_LABELS[name])
    add_legend(figure, *grid[:, 0])
    return figure
