"""Builds the grid's result tables from its cells."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from turncraft.config.experiments import DialogueConfig
from turncraft.mdp.model import FloatArray
from turncraft.online import schemas, statistics
from turncraft.online.published import join_published_results
from turncraft.online.question_export import export_optimal_policies
from turncraft.online.question_policy import QuestionPolicy
from turncraft.online.records import CELL_KEY, GridResults, Record, Row

# These load numba, which a grid without a dialogue does not need for its summary.
lazy from turncraft.online.dialogue.export import export_manager
lazy from turncraft.online.dialogue.manager import DialogueManager

type Tables = dict[str, pa.Table]
type Policies = dict[str, QuestionPolicy | DialogueManager]

MAX_CURVE_POINTS = 500
RETURN_ROWS_PER_PART = 500_000
SCHEMAS = {
    "summary": schemas.SUMMARY,
    "runs": schemas.RUNS,
    "curves": schemas.CURVES,
    "pairwise_tests": schemas.PAIRWISE_TESTS,
    "paper_tables": schemas.PAPER_TABLES,
    "parameters": schemas.PARAMETERS,
    "left_out": schemas.LEFT_OUT,
    "costs": schemas.COSTS,
    "questions": schemas.QUESTIONS,
    "exports": schemas.EXPORTS,
}


def iter_return_tables(results: GridResults) -> Iterator[pa.Table]:
    """Yield the `RETURNS` table in parts, since the whole may not fit in memory.

    The key columns are dictionary-encoded, which is faster to build and to write than text.
    """
    for comparison in results.iter_comparisons():
        for _, key_columns, cell in results.iter_cells(*comparison):
            if "returns" not in cell:
                continue
            run_count, episode_count = cell["returns"].shape
            part_size = min(max(RETURN_ROWS_PER_PART // episode_count, 1), run_count)
            runs, episodes = np.indices((part_size, episode_count), np.int32).reshape(2, -1) + 1
            indices = pa.array(np.zeros(len(runs), np.int32))
            for start in range(0, run_count, part_size):
                returns = cell["returns"][start : start + part_size].ravel()
                keys = [
                    pa.DictionaryArray.from_arrays(indices[: len(returns)], [value], safe=False)
                    for value in key_columns.values()
                ]
                numbers = [runs[: len(returns)] + start, episodes[: len(returns)], returns]
                yield pa.table([*keys, *numbers], schema=schemas.ENCODED_RETURNS)


def summarise_results(results: GridResults) -> tuple[Tables, Policies]:
    """Return the tables of `SCHEMAS` by name, and the exported policies by experiment."""
    rows: dict[str, list[Row]] = defaultdict(list)
    chunks: dict[str, list[pa.Table]] = defaultdict(list)
    for experiment, parameter_set in results.iter_comparisons():
        is_dialogue, optimum = experiment.environment == "dialogue", results.optima[experiment.name]
        seed = [results.grid.seed, zlib.crc32(experiment.name.encode())]
        summary_rows: list[Row] = []
        mean_returns = {}
        for algorithm, key_columns, cell in results.iter_cells(experiment, parameter_set):
            if "left_out" in cell:
                row = {"experiment": experiment.name, "algorithm": algorithm.name}
                row["reason"] = str(cell["left_out"])
                # A reason that holds for both parameter sets is listed once.
                if row not in rows["left_out"]:
                    rows["left_out"].append(row)
                continue
            runs = {name: cell["runs"][name] for name in cell["runs"].dtype.names or ()}
            runs["run"] = np.arange(experiment.runs) + 1
            if is_dialogue:
                measures, curve = _summarise_dialogue_cell(cell)
            else:
                runs["optimal_return"] = optimum["by_run"]
                measures = _aggregate_runs(runs)
                curve = _compute_learning_curve(cell["returns"], optimum["by_episode"])
            mean_returns[algorithm.name] = runs["mean_return"]
            metadata = {"family": algorithm.family, "label": algorithm.label}
            metadata |= experiment.model_dump(include={"runs", "episodes"})
            summary_rows.append(key_columns | metadata | measures)
            chunks["runs"].append(_build_table(schemas.RUNS, key_columns, runs))
            chunks["curves"].append(_build_table(schemas.CURVES, key_columns, curve))
            rows["costs"].append(key_columns | _compute_costs(cell))
            rows["parameters"] += [
                key_columns | {"parameter": name, "value": value}
                for name, value in sorted(json.loads(str(cell["values"])).items())
            ]
        if not is_dialogue:
            _add_intervals(summary_rows, mean_returns, optimum["by_run"], seed)
        ranking = sorted(summary_rows, key=lambda row: (-row["mean_return"], row["algorithm"]))
        tests = _test_pairs(ranking, mean_returns)
        _add_rank_columns(ranking, tests)
        rows["pairwise_tests"] += tests
        rows["summary"] += summary_rows
    rows["paper_tables"] = list(join_published_results(results.grid, rows["summary"]))
    rows["questions"], question_policies = export_optimal_policies(results.grid)
    policies: Policies = {**question_policies}
    for experiment in results.grid.experiments:
        if isinstance(experiment, DialogueConfig):
            row, policies[experiment.name] = export_manager(results, experiment)
            rows["exports"].append(row)
    tables = {}
    for name, schema in SCHEMAS.items():
        columns = {column: [row.get(column) for row in rows[name]] for column in schema.names}
        parts = chunks[name] or [_build_table(schema, {}, columns)]
        tables[name] = pa.concat_tables(parts).combine_chunks()
    return tables, policies


def _summarise_dialogue_cell(cell: Record) -> tuple[Row, Row]:
    """Return the measures of the summary row, and the columns of the learning curve."""
    curve = {name: cell["curve"][name] for name in cell["curve"].dtype.names or ()}
    row = {name: values[-1] for name, values in curve.items()}
    row["training_return"] = _compute_nan_mean(cell["runs"]["training_return"])
    curve |= {"mean": curve["mean_return"], "low": curve["ci_low"], "high": curve["ci_high"]}
    return row, curve | {"episode": cell["curve_episodes"]}


def _aggregate_runs(runs: Mapping[str, FloatArray]) -> Row:
    regrets = runs["optimal_return"] - runs["mean_return"]
    row = {name: _compute_nan_mean(values) for name, values in runs.items()}
    row["regret"] = _compute_nan_mean(regrets)
    row["collapsed_share"], row["disturbed_share"] = row["collapsed"], row["disturbed"]
    # The other events are counted over all runs.
    eligible = {"reconverged": ~np.isnan(runs["disturbed"]), "recovered": runs["disturbed"] == 1}
    for event in ("first_optimal", "converged", *eligible):
        occurred = np.isfinite(runs[f"{event}_episode"][eligible.get(event, slice(None))])
        row[f"{event}_share"] = _compute_nan_mean(occurred.astype(float))
    return row


def _add_intervals(
    rows: list[Row], mean_returns: Mapping[str, FloatArray], optimum: FloatArray, seed: list[int]
) -> None:
    """Add the bootstrap intervals of the mean return and of the regret to each summary row."""
    returns = np.reshape([mean_returns[row["algorithm"]] for row in rows], (-1, len(optimum)))
    intervals = statistics.compute_bootstrap_intervals(np.r_[returns, optimum - returns], seed)
    for row, interval, regret_interval in zip(rows, *np.split(intervals, 2), strict=True):
        row["ci_low"], row["ci_high"] = interval
        row["regret_low"], row["regret_high"] = regret_interval


def _compute_nan_mean(values: FloatArray) -> float:
    present = values[~np.isnan(values)]
    return float(present.mean()) if len(present) else np.nan


def _compute_learning_curve(returns: FloatArray, optimum: FloatArray) -> dict[str, Any]:
    episode_count = len(optimum)
    starts = np.arange(0, episode_count, -(-episode_count // MAX_CURVE_POINTS))
    sizes = np.diff(starts, append=episode_count)
    has_blocks = len(starts) < episode_count
    block_means = np.add.reduceat(returns, starts, axis=1) / sizes if has_blocks else returns
    mean, margin = block_means.mean(axis=0), statistics.compute_margins(block_means)
    return {
        "episode": starts + sizes,
        "mean": mean,
        "low": mean - margin,
        "high": mean + margin,
        "optimum": np.add.reduceat(optimum, starts) / sizes,
    }


def _compute_costs(cell: Record) -> Row:
    row = {name: cell[name].item() for name in ("steps", "memory_bytes", "cpu_seconds")}
    return row | {"ns_per_step": 1e9 * row["cpu_seconds"] / row["steps"]}


def _test_pairs(ranking: list[Row], mean_returns: Mapping[str, FloatArray]) -> list[Row]:
    """Return a `PAIRWISE_TESTS` row for each pair of summary rows, higher rank first."""
    tests = [
        {name: row[name] for name in CELL_KEY} | {"other": other["algorithm"]}
        for row, other in combinations(ranking, 2)
    ]
    if not tests:
        return []
    differences = np.column_stack(
        [mean_returns[test["algorithm"]] - mean_returns[test["other"]] for test in tests]
    )
    means, margins = differences.mean(axis=0), statistics.compute_margins(differences)
    p_values = statistics.compute_paired_p_values(differences)
    columns = means, margins, p_values, statistics.apply_holm_correction(p_values)
    for test, mean, margin, p_value, adjusted in zip(tests, *columns, strict=True):
        test |= {"difference": max(mean, 0.0), "ci_low": mean - margin, "ci_high": mean + margin}
        test |= {"p_value": p_value, "p_adjusted": adjusted}
        test["significant"] = (
            None if np.isnan(adjusted) else bool(adjusted <= statistics.SIGNIFICANCE_LEVEL)
        )
    return tests


def _add_rank_columns(ranking: list[Row], tests: list[Row]) -> None:
    best = next((row["algorithm"] for row in ranking if row["family"] != "baseline"), None)
    separated = [{test["algorithm"], test["other"]} for test in tests if test["significant"]]
    for row in ranking:
        row["rank"] = 1 + sum(other["mean_return"] > row["mean_return"] for other in ranking)
        row["best"] = row["algorithm"] == best
        row["tied_with_best"] = best is not None and {row["algorithm"], best} not in separated
        if row["runs"] == 1:  # no test is possible
            row["tied_with_best"] = None


def _build_table(schema: pa.Schema, key_columns: Row, columns: Mapping[str, Any]) -> pa.Table:
    """Return `columns`, with each of `key_columns` repeated in every row.

    NaN becomes null, and so does a column of `schema` that is missing.
    """
    arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
    row_count = len(next(iter(arrays.values())))
    arrays |= {name: pa.repeat(value, row_count) for name, value in key_columns.items()}
    nulls = {name: pa.nulls(row_count) for name in schema.names if name not in arrays}
    return pa.table(arrays | nulls, schema=schema)
