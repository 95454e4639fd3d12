"""Small multiples: one panel per algorithm, all on the same scales.

The panels are artists of the figure itself. A run has hundreds of panels, and a matplotlib `Axes`
for each takes several times as long to draw.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, BboxTransform, TransformedBbox

from turncraft.mdp.model import FloatArray
from turncraft.report.formatting import format_label, format_value
from turncraft.report.palette import BLACK, FAMILIES, GREEN, GREY, PALE
from turncraft.report.plotting import WIDTH_INCHES

MAX_COLUMNS = 5
UNTUNED_ALPHA = 0.4


class Series(NamedTuple):
    """A line, with an optional band from `low` to `high`, and a mask of `hollow` markers."""

    x: Sequence[float]
    y: Sequence[float | None]
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    hollow: Sequence[bool] = ()


class PanelData(NamedTuple):
    """One algorithm's label, family, and series by parameter set."""

    label: str
    family: str
    series: Mapping[str, Series]


def draw_small_multiples(
    panels: Sequence[PanelData],
    axis_labels: tuple[str, str],
    optimum: Series | None = None,
    baseline: tuple[str, Series] | None = None,
    change_at: int | None = None,
) -> Figure:
    """Draw `panels` in a grid, with the (x, y) `axis_labels`.

    Every panel also shows `optimum`, the labelled `baseline`, and a vertical line after episode
    `change_at`.
    """
    column_count = min(MAX_COLUMNS, len(panels))
    row_count = math.ceil(len(panels) / column_count)
    height = 1 + row_count * (1.25 if row_count > 1 else 2)
    figure = Figure((WIDTH_INCHES, height))
    margins = {"left": 0.09, "right": 0.985, "bottom": 0.58 / height, "top": 1 - 0.58 / height}
    grid = figure.add_gridspec(row_count, column_count, wspace=0.14, hspace=0.36, **margins)
    references: list[tuple[Series, dict[str, Any]]] = []
    if optimum:
        references.append((optimum, {"label": "Optimum", "ls": "--", "color": BLACK}))
    if baseline:
        label, series = baseline
        references.append((series, {"label": format_label(label), "ls": ":", "color": GREEN}))
    all_series = [series for data in panels for series in data.series.values()]
    scale = _Scale([*all_series, *(series for series, _ in references)])
    fade_untuned = len(all_series) > len(panels)

    for index, data in enumerate(panels):
        panel = _Panel(figure, grid[index].get_position(figure), scale)
        is_left, is_bottom = index % column_count == 0, index + column_count >= len(panels)
        panel.draw_frame(format_label(data.label)[:22], is_left, is_bottom)
        if change_at:
            panel.draw_line([change_at + 0.5] * 2, scale.limits.intervaly, 0.6, color=GREY)
        for series, style in references:
            panel.draw_line(series.x, scale.transform_y(series.y), zorder=3, **style)
        for parameters, series in data.series.items():
            alpha = UNTUNED_ALPHA if fade_untuned and parameters == "paper" else 1
            panel.draw_series(series, FAMILIES[data.family][1], alpha)
    figure.supxlabel(axis_labels[0], y=0.12 / height, size=9.5)
    figure.supylabel(axis_labels[1] + " (log scale)" * bool(scale.log_sign), x=0.008, size=9.5)

    families = dict(FAMILIES[data.family] for data in panels)
    handles = [Line2D([], [], label=label, color=colour) for label, colour in families.items()]
    if fade_untuned:
        colour = FAMILIES[panels[0].family][1]
        handles.append(Line2D([], [], label="Paler: untuned", color=colour, alpha=UNTUNED_ALPHA))
    handles += [Line2D([], [], **style) for _, style in references]
    figure.legend(handles=handles, loc="upper center", ncols=len(handles))
    return figure


class _Scale:
    """Limits and ticks. The y-axis is logarithmic if values of one sign span a ratio above 6."""

    def __init__(self, all_series: Sequence[Series]) -> None:
        xs = sorted({x for series in all_series for x in series.x})
        ys = [y for series in all_series for y in series.y if y is not None] or [0.0]
        low, high = min(ys), max(ys)
        ratio = max(low / high, high / low) if low * high > 0 else 1
        # The sign of the values on a logarithmic axis, and 0 on a linear one.
        self.log_sign = sign = int(math.copysign(1, low)) if ratio > 6 else 0
        bottom, top = self.transform_y([low, high])
        left = xs[0] if len(xs) <= 6 else 0
        x_pad, y_pad = 0.06 * (xs[-1] - left) or 1, 0.08 * (top - bottom) or 1
        self.limits = Bbox([[left - x_pad, bottom - y_pad], [xs[-1] + x_pad, top + y_pad]])

        x_ticks = xs if len(xs) <= 6 else MaxNLocator(3).tick_values(0, xs[-1])
        y_ticks = list(MaxNLocator(4).tick_values(bottom - y_pad, top + y_pad))
        if sign:
            steps = (1, 2, 5) if ratio < 30 else (1, 3) if ratio < 300 else (1,)
            y_ticks = [sign * step * 10.0**power for power in range(-4, 8) for step in steps]
        self.x_ticks = [x for x in x_ticks if self.limits.containsx(x)]
        self.y_ticks = [y for y in y_ticks if self.limits.containsy(self.transform_y([y])[0])]

    def transform_y(self, values: Sequence[float | None]) -> FloatArray:
        y = np.array(values, np.float64)
        return self.log_sign * np.log((self.log_sign * y).clip(1e-9)) if self.log_sign else y


class _Panel:
    def __init__(self, figure: Figure, position: Bbox, scale: _Scale) -> None:
        self.figure, self.scale = figure, scale
        self.transform = BboxTransform(scale.limits, TransformedBbox(position, figure.transFigure))

    def draw_line(self, x: Any, y: Any, linewidth: float = 1, **style: Any) -> None:
        self.figure.add_artist(Line2D(x, y, linewidth=linewidth, transform=self.transform, **style))

    def draw_frame(self, title: str, show_y_ticks: bool, show_x_ticks: bool) -> None:
        scale, (left, bottom, right, top) = self.scale, self.scale.limits.extents
        ys, (x_pad, y_pad) = scale.transform_y(scale.y_ticks), 0.03 * np.array(scale.limits.size)
        # NaN breaks a line, so one artist draws all grid lines.
        self.draw_line([left, right, np.nan] * len(ys), np.repeat(ys, 3), 0.7, color=PALE, zorder=0)
        self.draw_line([left, left, right], [top, bottom, bottom], 0.8, color=GREY)
        texts = [((left + right) / 2, top + y_pad, title, "center", "bottom", 9)]
        if show_y_ticks:
            for y, value in zip(ys, scale.y_ticks, strict=True):
                texts.append((left - x_pad, y, format_value(value, "g"), "right", "center", 8))
        if show_x_ticks:
            marks = [bottom, bottom - y_pad, np.nan] * len(scale.x_ticks)
            self.draw_line(np.repeat(scale.x_ticks, 3), marks, 0.8, color=GREY)
            texts += [(x, bottom - 2 * y_pad, f"{x:g}", "center", "top", 8) for x in scale.x_ticks]
        for x, y, text, ha, va, size in texts:
            self.figure.text(x, y, text, ha=ha, va=va, size=size, transform=self.transform)

    def draw_series(self, series: Series, colour: str, alpha: float) -> None:
        y, marker = self.scale.transform_y(series.y), "o" if len(series.x) <= 12 else ""
        self.draw_line(series.x, y, 1.2, marker=marker, markersize=3.5, color=colour, alpha=alpha)
        if series.low:
            xs = [*series.x, *series.x[::-1]]
            ys = self.scale.transform_y([*series.low, *series.high[::-1]])
            vertices = np.column_stack([xs, ys.clip(*self.scale.limits.intervaly)])
            band = Polygon(vertices, color=colour, alpha=alpha / 4, lw=0, transform=self.transform)
            self.figure.add_artist(band)
        if any(series.hollow):
            hollow_y = np.where(series.hollow, y, np.nan)
            self.draw_line(series.x, hollow_y, 0, marker="o", color=colour, markerfacecolor="white")
