"""Figures of the algorithm grid: recovery after a change, and regret against CPU time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from matplotlib.transforms import Bbox

from turncraft.report.blocks import Row
from turncraft.report.formatting import format_label, format_value
from turncraft.report.palette import FAMILIES
from turncraft.report.plotting import add_legend, create_subplots, label_rows


def draw_recovery(cells: Sequence[Row], change_at: int) -> Figure:
    """Draw each summary row's recovery measures, counting episodes from `change_at`."""
    figure, grid = create_subplots(1.1 + 0.22 * len(cells), 1, 4, sharey=True)
    titles = {
        "disturbed_share": "Runs that the\nchange disturbed",
        "recovered_share": "Of those, runs\nthat recovered",
        "recovered_episode": "Episodes they\ntook to recover",
        "reconverged_share": "Runs that became\noptimal again",
    }
    colours = [FAMILIES[cell["family"]][1] for cell in cells]
    for (key, title), axes in zip(titles.items(), grid[0], strict=True):
        offset, spec = (change_at, ".1f") if key == "recovered_episode" else (0, ".0%")
        values = np.array([cell[key] for cell in cells], np.float64) - offset
        bars = axes.barh(range(len(cells)), np.nan_to_num(values), 0.6, color=colours)
        labels = [format_value(value, spec) for value in values.tolist()]
        axes.bar_label(bars, labels, padding=3, size=8, in_layout=False)
        axes.set(title=title, xticks=[], xlim=(0, 1.4 * np.nanmax([1, *values])))
        axes.spines["bottom"].set_visible(False)
        label_rows(axes, [format_label(cell["label"]) for cell in cells])
    return figure


def draw_costs(rows: Sequence[Row]) -> Figure:
    """Draw regret against CPU time per episode, from the rows of the cost comparison."""
    figure, ((axes,),) = create_subplots(4.2)
    for row in rows:
        label, colour = FAMILIES[row["family"]]
        axes.plot(row["microseconds"], row["regret"], "o", color=colour, label=label)
    use_log_y = all(row["regret"] > 0 for row in rows)
    axes.set(xscale="log", yscale="log" if use_log_y else "linear")
    axes.margins(0.12, 0.15)
    axes.set_xlabel("CPU time an episode (µs, log scale)")
    axes.set_ylabel("Regret an episode" + " (log scale)" * use_log_y)
    for axis in (axes.xaxis, axes.yaxis) if use_log_y else (axes.xaxis,):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    add_legend(figure, axes)
    figure.draw_without_rendering()
    _label_points(axes, rows)
    return figure


def _label_points(axes: Axes, rows: Sequence[Row]) -> None:
    """Give each label the smallest offset at which it overlaps no point and no other label."""
    points = [(row["microseconds"], row["regret"]) for row in rows]
    occupied = [Bbox([pixel - 4, pixel + 4]) for pixel in axes.transData.transform(points)]
    offsets = [(dx, dy) for dy in (0, 11, -11, 22, -22, 33, -33) for dx in (6, -6)]
    for row, point in zip(rows, points, strict=True):
        colour = FAMILIES[row["family"]][1]
        style: dict[str, Any] = {"textcoords": "offset points", "color": colour, "in_layout": False}
        label = axes.annotate(format_label(row["label"]), point, (0, 0), va="center", **style)
        for offset in offsets:
            label.set(position=offset, ha="left" if offset[0] > 0 else "right")
            if not label.get_window_extent().count_overlaps(occupied):
                break
        occupied.append(label.get_window_extent())
        if offset[1]:
            leader_line = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "shrinkA": 0}
            axes.annotate("", point, offset, arrowprops=leader_line, **style)
