"""Writes the grid's artifacts: Parquet tables, CSV tables for spreadsheets, and policy files."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from turncraft.online.published import MEASURES
from turncraft.online.recommendations import build_cost_comparison_table, build_recommendation_table
from turncraft.online.records import CELL_KEY, GridResults, Row
from turncraft.online.schemas import ENCODED_RETURNS, RETURNS
from turncraft.online.summary import iter_return_tables, summarise_results
from turncraft.tabular.atomic import write_atomically
from turncraft.tabular.csv_writer import write_csv
from turncraft.tabular.storage import add_format_version, write_table


def write_artifacts(results: GridResults, paths: Mapping[str, Any]) -> None:
    """Write every artifact to its entry of `paths`, the named outputs of rule `summarise_grid`.

    `paths["policies"]` lists one file per `database` or `dialogue` experiment, and `paths["trees"]`
    one per `database` experiment, in config order.
    """
    tables, policies = summarise_results(results)
    # Both comparisons are by regret, which needs an optimum.
    summary = tables["summary"].filter(tables["summary"]["optimal_return"].is_valid())
    costs = tables["costs"]
    environments = {entry.name: entry.environment for entry in results.grid.experiments}
    tables["recommendations"] = build_recommendation_table(summary)
    tables["cost_comparison"] = build_cost_comparison_table(summary, costs, environments)
    for name, table in tables.items():
        write_table(table, paths[name])
    _write_returns(results, paths["returns"])

    for name in ("summary", "pairwise_tests", "left_out", "costs"):
        write_csv(tables[name], paths[f"{name}_csv"])
    write_csv(tables["parameters"].filter(pc.field("parameters") == "tuned"), paths["tuned_csv"])
    for number in MEASURES:
        write_csv(_pivot_paper_table(tables["paper_tables"], number), paths[f"table_{number}_csv"])

    for name, path in zip(filter(policies.get, environments), paths["policies"], strict=True):
        policies[name].save(path)
    for tree, path in zip(tables["questions"]["tree"].to_pylist(), paths["trees"], strict=True):
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(tree, encoding="utf-8")


def _write_returns(results: GridResults, path: str) -> None:
    options = {
        "compression": "zstd",
        "write_statistics": CELL_KEY,
        "use_dictionary": [*CELL_KEY, "return"],
        "write_batch_size": 65_536,
        # Without Arrow's schema in the file, readers get the key columns as text.
        "store_schema": False,
    }
    with (
        write_atomically(path) as temporary_path,
        pq.ParquetWriter(temporary_path, ENCODED_RETURNS, **options) as writer,
    ):
        writer.add_key_value_metadata(add_format_version(RETURNS).metadata)
        for table in iter_return_tables(results):
            writer.write_table(table)


def _pivot_paper_table(paper_tables: pa.Table, number: int) -> pa.Table:
    """Return Table `number` with one row per cell: the published value, then our measures."""
    rows: dict[tuple[str, ...], Row] = {}
    for entry in paper_tables.filter(pc.field("table") == number).to_pylist():
        row = rows.setdefault(tuple(entry[name] for name in CELL_KEY), entry)
        row[entry["measure"]] = entry["ours"]
    names = (*CELL_KEY, "paper", *MEASURES[number])
    return pa.table({name: [row[name] for row in rows.values()] for name in names})
