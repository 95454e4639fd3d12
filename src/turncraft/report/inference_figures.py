"""Figures of a tutor move's effect by state, of the dose-response, and of a policy."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from turncraft.report import palette
from turncraft.report.blocks import Row
from turncraft.report.formatting import format_label
from turncraft.report.plotting import add_legend, create_subplots, label_rows

EFFECT_TITLES = {"outcome": "On the outcome", "progress": "On progress"}
EFFECT_UNITS = {"outcome": "SDs of the outcome, per move", "progress": "Distance removed, per move"}
# (marker, colour, legend label), by whether a significant test selected the state's features.
_EFFECT_STYLES = {
    True: ("D", palette.VERMILION, "Features that the test found"),
    False: ("o", palette.BLUE, "Other features"),
}


def format_state(effect: Row) -> str:
    """Return "feature: value; …" from the comma-separated identifiers of a row of effects."""
    pairs = zip(effect["features"].split(", "), effect["state"].split(", "), strict=True)
    return "; ".join(f"{format_label(feature)}: {format_label(value)}" for feature, value in pairs)


def draw_effects(effects: Sequence[Row]) -> Figure:
    """Draw a forest plot of the rows of effects.parquet, with one subplot per objective."""
    states = list(dict.fromkeys(map(format_state, effects)))
    objectives = list(dict.fromkeys(row["objective"] for row in effects))
    figure, grid = create_subplots(1.25 + 0.22 * len(states), 1, len(objectives), sharey=True)
    for objective, axes in zip(objectives, grid[0], strict=True):
        axes.axvline(0, color=palette.BLACK, linewidth=0.8)
        count_style = {
            "transform": axes.get_yaxis_transform(),
            "va": "center",
            "color": palette.GREY,
        }
        for row in (row for row in effects if row["objective"] == objective):
            y = states.index(format_state(row))
            if row["effect"] is not None:
                marker, colour, label = _EFFECT_STYLES[row["found"]]
                axes.plot([row["ci_low"], row["ci_high"]], [y, y], color=colour)
                axes.plot(row["effect"], y, marker, color=colour, label=label)
            axes.text(1.02, y, f"{row['sessions']:,}", size=8, **count_style)
        axes.text(1.02, 1.01, "Sessions", transform=axes.transAxes, color=palette.GREY, size=8)
        label_rows(axes, states)
        axes.locator_params(axis="x", nbins=4)
        axes.set(title=EFFECT_TITLES[objective], xlabel=EFFECT_UNITS[objective])
    if any(row["found"] for row in effects):
        add_legend(figure, *grid[0])
    return figure


def draw_dose_response(levels: Sequence[Row], policy: Row) -> Figure:
    """Draw the verdict's `rate.dose_response`, and mark the two rates of its `policy` object."""
    figure, ((axes,),) = create_subplots(3)
    axes.axhline(0, color=palette.GREY, linewidth=0.8)
    baseline_rate = policy["baseline_moves_per_minute"]
    axes.axvline(baseline_rate, color=palette.PALE, linewidth=9, zorder=0, label="Baseline's rate")
    if (rate := policy["moves_per_minute"]) != baseline_rate:
        axes.axvline(rate, color=palette.VERMILION, linestyle=":", label="Rate of policy.json")
    for row in levels:
        if row["estimate"] is not None:
            x = row["moves_per_minute"]
            axes.plot([x, x], [row["ci_low"], row["ci_high"]], color=palette.BLUE)
            axes.plot(x, row["estimate"], "o", color=palette.BLUE)
    labels = [f"{row['moves_per_minute']:.3g}\n({row['students']:,})" for row in levels]
    axes.set_xticks([row["moves_per_minute"] for row in levels], labels)
    axes.set(xlabel="Unprompted moves a minute (students)", ylabel="Adjusted outcome, in SDs")
    add_legend(figure, axes)
    return figure


def draw_speak_probabilities(rows: Sequence[Row], baseline_label: str, policy_label: str) -> Figure:
    """Draw the `logged` and `policy` probabilities of speaking at each `feature` and `value`."""
    figure, ((axes,),) = create_subplots(0.9 + 0.22 * len(rows))
    y = np.arange(len(rows))
    logged, exported = ([row[key] for row in rows] for key in ("logged", "policy"))
    if exported != logged:
        axes.barh(y - 0.19, logged, 0.36, color=palette.SKY, label=baseline_label)
        axes.barh(y + 0.19, exported, 0.36, color=palette.VERMILION, label=policy_label)
    else:
        axes.barh(y, logged, 0.6, color=palette.SKY, label=f"{baseline_label} and {policy_label}")
    label_rows(axes, [f"{format_label(r['feature'])}: {format_label(r['value'])}" for r in rows])
    axes.set(xlabel="Chance of beginning a message at a tick", xlim=(0, None))
    axes.xaxis.set_major_formatter(lambda probability, _: f"{100 * probability:.3g}%")
    axes.grid(axis="x")
    add_legend(figure, axes)
    return figure
