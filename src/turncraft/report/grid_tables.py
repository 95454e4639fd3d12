"""Tables of the algorithm grid: rankings, and the comparison with the published results."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

from turncraft.report.blocks import Block, Column, Heading, Row, Table, Text
from turncraft.report.formatting import format_value

PARAMETER_LABELS = {"tuned": "tuned", "paper": "untuned"}
MAX_COLUMN_GROUPS = 3
REGRET = Column("regret", "Regret [95% interval]", ".2f", ("regret_low", "regret_high"))

TABLE_TITLES = {
    3: "Table 3, without noise",
    4: "Table 4, under noise",
    5: "Table 5, with a change of query",
    6: "Table 6, by dimension",
}
MEASURE_LABELS = {
    "collapsed_share": "runs that collapsed",
    "converged_episode": "episode of convergence",
    "converged_share": "runs that converged",
    "first_optimal_episode": "first optimal episode",
    "first_optimal_share": "runs with an optimal episode",
    "recovered_episode": "episode of recovery",
    "recovered_share": "disturbed runs that recovered",
    "reconverged_episode": "episode optimal again",
    "reconverged_share": "runs optimal again",
    "disturbed_share": "runs disturbed",
}
SOURCE_LABELS = {"published": "published", "paper": "ours", "tuned": "tuned"}


def describe_experiment(experiment: Row) -> str:
    """Return a one-line description of an experiment's config."""
    if experiment["environment"] == "gymnasium":
        return f"Gymnasium's {experiment['id']}"
    if experiment["environment"] == "database":
        has_errors = experiment["missed"] or experiment["misheard"]
        return f"a database, {'with' if has_errors else 'without'} speech errors"
    slot_count = experiment["dimension"] - 1
    query_size = len(experiment["query"] or ()) or experiment["query_size"] or slot_count
    parts = [f"{query_size} of {slot_count} slots needed"]
    parts += [f"{key} {experiment[key]:g}" for key in ("success", "density") if experiment[key] < 1]
    if experiment["change_at"]:
        parts.append(f"a new query after episode {experiment['change_at']}")
    return ", ".join([*parts, f"{experiment['episodes']:,} episodes"])


def build_ranking_table(experiment_name: str, cells: Sequence[Row]) -> Table:
    """Return an experiment's summary rows by rank, tuned parameters first."""
    columns = [
        Column("parameters", "Parameters"),
        Column("rank", "Rank", "d"),
        Column("label", "Algorithm"),
        Column("mean_return", "Mean return", ".2f"),
        REGRET,
        Column("converged_share", "Runs converged", ".0%"),
        Column("collapsed_share", "Runs collapsed", ".0%"),
    ]
    ordered = sorted(cells, key=lambda cell: (cell["parameters"] != "tuned", cell["rank"]))
    rows = [{**cell, "parameters": PARAMETER_LABELS[cell["parameters"]]} for cell in ordered]
    optimum = format_value(cells[0]["optimal_return"], ".2f")
    caption = f"The algorithms on {experiment_name}, where the exact optimum is {optimum}."
    return Table(f"ranking_{experiment_name}", caption, columns, rows)


def build_paper_tables(entries: Sequence[Row], summary: Sequence[Row]) -> Iterator[Block]:
    """Yield Tables 3 to 6 of Papangelis (2012), from the rows of paper_tables.parquet."""
    if not entries:
        return
    labels = {cell["algorithm"]: cell["label"] for cell in summary}
    entries = [{**entry, "label": labels[entry["algorithm"]]} for entry in entries]
    yield Heading("The tables of Papangelis (2012) beside ours")
    yield Text(
        "“Ours” uses the paper's parameters, and “tuned” our own. The paper leaves much of its "
        "set-up open, so expect like magnitudes and not the same ranking. Some published figures "
        "are beyond any learner that starts without knowledge. A mean episode counts only the "
        "runs that got there."
    )
    for number, title in TABLE_TITLES.items():
        rows = [entry for entry in entries if entry["table"] == number]
        measures = dict.fromkeys(row["measure"] for row in rows)
        # One experiment leaves room for several measures per table.
        by_measure = len({row["experiment"] for row in rows}) == 1
        batch_size = MAX_COLUMN_GROUPS if by_measure else 1
        for index, batch in enumerate(batched(measures, batch_size, strict=False)):
            name = f"table{number}_{batch[0]}" if index else f"table{number}"
            subset = [row for row in rows if row["measure"] in batch]
            if by_measure:
                caption = f"{title}, continued." if index else f"{title}."
                yield _pivot_entries(name, caption, subset, "measure")
            else:
                caption = f"{title}: {_format_group(batch[0])}"
                table = _pivot_entries(name, f"{caption}.", subset, "experiment")
                yield table.as_collapsible(caption) if index else table


def _pivot_entries(name: str, caption: str, entries: Sequence[Row], group_key: str) -> Table:
    """Return a row per algorithm, and a column group per value of `group_key`."""
    rows: dict[str, dict[str, Any]] = {}
    for entry in entries:
        row = rows.setdefault(entry["algorithm"], {"algorithm": entry["label"]})
        row[f"{entry[group_key]}_{entry['parameters']}"] = entry["ours"]
        if entry["paper"] is not None:
            row[f"{entry[group_key]}_published"] = entry["paper"]
    columns = [Column("algorithm", "Algorithm")]
    for group, measure in {entry[group_key]: entry["measure"] for entry in entries}.items():
        spec = ".0%" if measure.endswith("share") else ".1f"
        for source, label in SOURCE_LABELS.items():
            if any(f"{group}_{source}" in row for row in rows.values()):
                columns.append(Column(f"{group}_{source}", label, spec, group=_format_group(group)))
    return Table(name, caption, columns, list(rows.values()))


def _format_group(name: str) -> str:
    return MEASURE_LABELS.get(name, name.replace("_", " "))
