"""The sections of the algorithm grid that compare learners in a figure.

Each of `experiments` is an experiment's config, with its rows of the summary under `cells`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.online.recommendations import find_best_baseline, group_rows, select_preferred_cells
from turncraft.report.blocks import Block, CollapsibleSection, Column, Heading, Picture, Row, Table
from turncraft.report.formatting import join_names
from turncraft.report.grid_figures import draw_costs, draw_recovery
from turncraft.report.grid_tables import PARAMETER_LABELS, build_ranking_table, describe_experiment
from turncraft.report.small_multiples import PanelData, Series, draw_small_multiples

# A mean episode of convergence over a smaller fraction of the runs gets a hollow marker.
MIN_CONVERGED_FRACTION = 0.9
# The horizontal resolution of a learning curve's panel.
MAX_CURVE_POINTS = 60


def build_learning_curves(experiments: Sequence[Row], curves: pa.Table) -> Iterator[Block]:
    """Yield each experiment's learning curves and ranking. All but the first are collapsed."""
    if experiments:
        yield Heading("Learning curves and rankings")
    for index, experiment in enumerate(experiments):
        name, cells = experiment["name"], experiment["cells"]
        get_curve = partial(_downsample_curve, curves.filter(pc.equal(curves["experiment"], name)))
        baseline = find_best_baseline(cells)
        figure = draw_small_multiples(
            build_panels(cells, get_curve, "mean", "low", "high"),
            ("Episode", "Return an episode"),
            optimum=get_curve(cells, "optimum"),
            baseline=(baseline["label"], get_curve([baseline], "mean")) if baseline else None,
            change_at=experiment.get("change_at"),
        )
        description = describe_experiment(experiment)
        caption = (
            f"Learning curves on {name} ({description}): the mean over {experiment['runs']:,} "
            "runs, with 95% bands. Long runs are averaged in blocks of episodes."
        )
        picture = Picture(f"curves_{name}", caption, figure)
        table = build_ranking_table(name, cells)
        if index:
            yield CollapsibleSection(f"{name}: {description}", [picture, table])
        else:
            yield from (picture, table.as_collapsible(f"{name}: the ranking"))


def build_noise_section(experiments: Sequence[Row]) -> Iterator[Block]:
    """Yield the mean return against 1 − `success`, if experiments differ in it."""
    cells: list[Row] = [
        {**cell, "noise": round(1 - cell["success"], 9)}
        for cell in _select_varying_cells(experiments, "success", "density", "drift")
    ]
    if not cells:
        return
    baseline = None
    if best := find_best_baseline(cells):
        by_noise = {cell["noise"]: cell for cell in cells if cell["algorithm"] == best["algorithm"]}
        baseline = best["label"], build_row_series(list(by_noise.values()), "noise", "mean_return")
    first_cells = [group[0] for group in group_rows(cells, "noise").values()]
    figure = draw_small_multiples(
        build_panels(cells, build_row_series, "noise", "mean_return", "ci_low", "ci_high"),
        ("Chance that a request goes astray", "Mean return an episode"),
        build_row_series(first_cells, "noise", "optimal_return"),
        baseline,
    )
    caption = (
        f"Mean return on {join_names(list(group_rows(cells[::-1], 'experiment')))}, with 95% "
        "bands. These experiments may also differ in density and drift."
    )
    yield Heading("Reward against noise")
    yield Picture("noise", caption, figure)


def build_recovery_section(experiments: Sequence[Row]) -> Iterator[Block]:
    """Yield a recovery figure for each experiment with `change_at`."""
    changing = [experiment for experiment in experiments if experiment.get("change_at")]
    if changing:
        yield Heading("Recovery after a change")
    for experiment in changing:
        name, cells = experiment["name"], select_preferred_cells(experiment["cells"])
        yield Picture(
            f"recovery_{name}",
            f"What followed the change of query after episode {experiment['change_at']} of "
            f"{name}, with {PARAMETER_LABELS[cells[0]['parameters']]} parameters. To recover is "
            "to answer rightly three times in a row. A learner that settles on asking for "
            "everything recovers, and never becomes optimal again.",
            draw_recovery(cells, experiment["change_at"]),
        )


def build_scaling_section(experiments: Sequence[Row]) -> Iterator[Block]:
    """Yield the episode of convergence against `dimension`, if experiments differ in it."""
    if not (cells := _select_varying_cells(experiments, "dimension")):
        return

    def build_series(rows: Sequence[Row]) -> Series:
        hollow = [row["converged_share"] < MIN_CONVERGED_FRACTION for row in rows]
        return build_row_series(rows, "dimension", "converged_episode")._replace(hollow=hollow)

    axis_labels = ("Dimension of the problem", "Episode of convergence")
    yield Heading("Scaling")
    yield Picture(
        "scaling",
        "The episode that began the first three optimal ones in a row, on average over the runs "
        f"that got there. A ring rests on under {MIN_CONVERGED_FRACTION:.0%} of the runs, and a "
        "missing point on none.",
        draw_small_multiples(build_panels(cells, build_series), axis_labels),
    )


def build_cost_section(rows: Sequence[Row]) -> Iterator[Block]:
    """Yield the rows of the cost comparison as a figure and a table."""
    if not rows:
        return
    scope = (
        f"on average over {join_names(rows[0]['experiments'])}, with "
        f"{PARAMETER_LABELS[rows[0]['parameters']]} parameters"
    )
    columns = [
        Column("label", "Algorithm"),
        Column("regret", "Regret an episode", ".2f"),
        Column("microseconds", "CPU an episode (µs)", ",.1f"),
        Column("ns_per_step", "CPU a step (ns)", ",.0f"),
        Column("kilobytes", "Most memory (kB)", ",.1f"),
    ]
    yield Heading("Regret against CPU time")
    yield Picture("costs", f"Regret and CPU time, {scope}. Lower left is better.", draw_costs(rows))
    table = Table("costs", f"Regret, time and memory, {scope}.", columns, rows)
    yield table.as_collapsible("Time and memory as a table")


def build_panels(
    cells: Sequence[Row], build_series: Callable[..., Series], *columns: str
) -> list[PanelData]:
    """Return a panel per learner, or per baseline if there is no learner."""
    learner_cells = [cell for cell in cells if cell["family"] != "baseline"]
    panels = []
    for rows in group_rows(learner_cells or cells, "algorithm").values():
        groups = group_rows(rows, "parameters")
        series = {name: build_series(group, *columns) for name, group in groups.items()}
        panels.append(PanelData(rows[0]["label"], rows[0]["family"], series))
    return panels


def build_row_series(rows: Sequence[Row], *columns: str) -> Series:
    return Series(*([row[column] for row in rows] for column in columns))


def _downsample_curve(curves: pa.Table, cells: Sequence[Row], *columns: str) -> Series:
    """Return the first cell's curve in block means. Point 0 is kept, as the initial return."""
    mask = pc.and_(*(pc.equal(curves[key], cells[0][key]) for key in ("algorithm", "parameters")))
    points = curves.filter(mask)
    starts = np.append(0, np.arange(1, len(points), math.ceil(len(points) / MAX_CURVE_POINTS)))
    sizes = np.diff(starts, append=len(points))
    arrays = (points[column].to_numpy() for column in ("episode", *columns))
    return Series(*((np.add.reduceat(array, starts) / sizes).tolist() for array in arrays))


def _select_varying_cells(experiments: Sequence[Row], key: str, *free_keys: str) -> list[Row]:
    """Return the cells of the largest set of experiments that differ in `key`, sorted by it.

    The experiments may otherwise differ only in `free_keys`. Each cell gains the column `key`.
    """
    ignored_keys = ("name", "parameters", "runs", "cells", key, *free_keys)
    groups: dict[str, dict[float, list[Row]]] = defaultdict(dict)
    for experiment in experiments:
        if experiment["environment"] == "slot_filling":
            shared = repr([value for name, value in experiment.items() if name not in ignored_keys])
            groups[shared].setdefault(experiment[key], experiment["cells"])
    largest = max(groups.values(), key=len, default={})
    values = sorted(largest) if len(largest) > 1 else []
    return [{**cell, key: value} for value in values for cell in largest[value]]
