"""Figures of the turn-taking paper's procedure: orderings, stability, policies and Table 3."""

from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.typing import ColorType

from turncraft.report.blocks import Row
from turncraft.report.formatting import format_label
from turncraft.report.palette import BLACK, BLUE, GREY, OKABE_ITO, PALE, VERMILION
from turncraft.report.plotting import add_legend, create_subplots, label_rows
from turncraft.turn_taking.selection.schemas import METRICS
from turncraft.turn_taking.timeline.features import ACTIONS, Feature

POLICY_LABELS = {
    "learned": "Learned policy",
    "anti": "Anti-policy",
    "logged": "Logged tutors",
    "never": "Never speak",
    "always": "Always speak",
}
MAX_ROWS, MAX_COLUMNS = 27, 9


def draw_orderings(selection: Sequence[Row], max_sparse_share: float) -> Figure:
    """Draw ECR, SR and the sparse fraction by iteration, and any held-out `value` of the rows."""
    figure, grid = create_subplots(1.5 + 0.23 * len(selection), 2, 3, sharex="col", sharey="row")
    for metric, (ecr, sr, sparse) in zip(METRICS, grid, strict=True):
        rows = [row for row in selection if row["metric"] == metric]
        selected_count = sum(row["selected"] for row in rows)
        for axes, key in ((ecr, "ecr"), (sr, "sr"), (sparse, "sparse_share")):
            axes.axhspan(-0.5, selected_count - 0.5, color=PALE, label="Kept by the stop")
            values = [row[key] for row in rows]
            axes.plot(values, range(len(rows)), "o-", color=BLUE, clip_on=False, label="In sample")
            axes.tick_params(axis="y", length=0)
        logged_return = rows[0]["logged_return"]
        ecr.axvline(logged_return, color=BLACK, linestyle="--", label="Logged tutors' real return")
        _draw_intervals(ecr, rows, "value", VERMILION, "Cross-validated value")
        sparse.axvline(max_sparse_share, color=GREY, linestyle=":", label="Limit on sparse states")
        label_rows(ecr, [f"{row['iteration']}. {format_label(row['feature'])}" for row in rows])
        ecr.set_title(f"Ordered by {metric.upper()}", loc="left", weight="bold")
    ecr.set_xlabel("ECR (reward)")
    sr.set(xlabel="Separation ratio (0 to 2)", xlim=(0, None))
    sparse.set(xlabel="Sparse states", xlim=(0, 1))
    sparse.set_xticks([0, 0.5, 1], ["0%", "50%", "100%"])
    add_legend(figure, ecr, sparse)
    return figure


def draw_dialogue_lengths(table3: Sequence[Row]) -> Figure:
    """Draw each policy's mean task actions and cutoff share, from the rows of Table 3."""
    figure, grid = create_subplots(2.4, 1, 2, sharex=True, sharey=True)
    for metric, axes in zip(METRICS, grid[0], strict=True):
        rows = [row for row in table3 if row["metric"] == metric]
        ranked_rows = [{} if row["stalled_folds"] else row for row in rows]
        stalled_rows = [row if row["stalled_folds"] else {} for row in rows]
        _draw_intervals(axes, ranked_rows, "task_actions", BLUE, "Simulated students")
        _draw_intervals(axes, stalled_rows, "task_actions", GREY, "Not ranked")
        axes.axvline(rows[0]["real_task_actions"], color=BLACK, ls="--", label="Real sessions")
        transform = axes.get_yaxis_transform()
        for y, row in enumerate(rows):
            if row["task_actions"] is None:
                note = f"{row['unfinished_share']:.0%} unfinished"
            elif row["cutoff_share"] >= 0.005:
                note = f"{row['cutoff_share']:.0%} cut off"
            else:
                continue
            axes.text(1.02, y, note, transform=transform, c=GREY, va="center")
        label_rows(axes, [POLICY_LABELS[row["policy"]] for row in rows])
        axes.set(title=f"Features by {metric.upper()}", xlabel="Non-zero task actions a dialogue")
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", nbins=5)
    add_legend(figure, *grid[0])
    return figure


def draw_stability(selection: Sequence[Row], fold_selection: Sequence[Row]) -> Figure:
    """Draw the iteration that added each feature, on the whole corpus and without each fold."""
    orderings = [*({**row, "fold": 0} for row in selection), *fold_selection]
    folds = sorted({row["fold"] for row in orderings})[: MAX_COLUMNS + 2]
    # With over ten candidates, only features that some ordering selected get a row.
    show_all = len({row["feature"] for row in orderings}) <= 10
    features_by_metric: dict[str, list[str]] = {metric: [] for metric in METRICS}
    for row in orderings:
        features = features_by_metric[row["metric"]]
        if (show_all or row["selected"]) and row["feature"] not in features:
            features.append(row["feature"])
    row_count = min(MAX_ROWS, max(map(len, features_by_metric.values())))
    figure, grid = create_subplots(1.1 + 0.24 * row_count, 1, 2)
    for metric, axes in zip(METRICS, grid[0], strict=True):
        features = features_by_metric[metric][:row_count]
        for row in orderings:
            if row["metric"] == metric and row["feature"] in features and row["fold"] in folds:
                x, y = folds.index(row["fold"]), features.index(row["feature"])
                colours = (BLUE, "white") if row["selected"] else (PALE, GREY)
                _draw_cell(axes, x, y, str(row["iteration"]), *colours)
        fold_labels = [str(fold or "None") for fold in folds]
        _label_cells(axes, fold_labels, list(map(format_label, features)))
        axes.set(title=f"Ordered by {metric.upper()}", xlabel="Fold held out")
    return figure


def draw_learned_policy(states: Sequence[Row], features: Sequence[Feature], title: str) -> Figure:
    """Draw one cell per state of a learned policy, limited to the most visited rows and columns."""
    split = 2 if len(features) > 2 else 1
    x_slice, y_slice = slice(split), slice(split, None)
    columns = _find_most_visited(states, x_slice, MAX_COLUMNS)
    rows = _find_most_visited(states, y_slice, MAX_ROWS)
    actions = [key.removeprefix("visits_") for key in states[0] if key.startswith("visits_")]
    colours = (GREY, VERMILION) if tuple(actions) == ACTIONS else OKABE_ITO
    figure, ((axes,),) = create_subplots(1.2 + 0.42 * len(rows))
    axes.set_title(title)
    for state in states:
        column, row = tuple(state["levels"][x_slice]), tuple(state["levels"][y_slice])
        if column in columns and row in rows:
            fill = to_rgba(colours[actions.index(state["action"]) % len(colours)], 0.3)
            # The separation ratio is null if only one action was observed in the state.
            star = "*" if state["separation_ratio"] is None else ""
            text = f"{format_label(state['action'])}{star}\n{state['sessions']:,}"
            _draw_cell(axes, columns.index(column), rows.index(row), text, fill, BLACK)

    column_labels = [",\n".join(_label_levels(features[x_slice], levels)) for levels in columns]
    if split > 1:
        column_labels = [label.replace(" ", "\n") for label in column_labels]
    row_labels = [", ".join(_label_levels(features[y_slice], levels)) for levels in rows]
    _label_cells(axes, column_labels, row_labels)
    names = [format_label(feature.name) for feature in features]
    axes.set_xlabel(", ".join(names[x_slice]), weight="bold")
    y_label = ",\n".join(names[y_slice])
    axes.set_ylabel(y_label, rotation=0, labelpad=12, ha="right", va="center", weight="bold")
    return figure


def _label_levels(features: Sequence[Feature], levels: Sequence[int]) -> list[str]:
    return [format_label(f.labels[level]) for f, level in zip(features, levels, strict=True)]


def _find_most_visited(states: Sequence[Row], subset: slice, limit: int) -> list[tuple[int, ...]]:
    visits: Counter[tuple[int, ...]] = Counter()
    for state in states:
        visits[tuple(state["levels"][subset])] += state["visits"]
    return sorted(levels for levels, _ in visits.most_common(limit))


def _draw_intervals(axes: Axes, rows: Sequence[Row], key: str, colour: str, label: str) -> None:
    for y, row in enumerate(rows):
        if row.get(key) is not None:
            axes.plot([row[f"{key}_low"], row[f"{key}_high"]], [y, y], color=colour)
            axes.plot(row[key], y, "D", color=colour, label=label, markersize=4)


def _draw_cell(axes: Axes, x: int, y: int, text: str, fill: ColorType, text_colour: str) -> None:
    axes.add_artist(Rectangle((x - 0.48, y - 0.46), 0.96, 0.92, facecolor=fill, in_layout=False))
    axes.text(x, y, text, color=text_colour, ha="center", va="center", size=8.5, in_layout=False)


def _label_cells(axes: Axes, column_labels: list[str], row_labels: list[str]) -> None:
    label_rows(axes, row_labels)
    axes.set_xticks(range(len(column_labels)), column_labels)
    axes.set_xlim(-0.5, len(column_labels) - 0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
