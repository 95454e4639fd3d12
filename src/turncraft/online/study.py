"""Runs one experiment in memory, with the functions that the workflow's rules call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa

from turncraft.config.grid import SeededGridConfig
from turncraft.config.registry import BUILT_IN_ALGORITHMS
from turncraft.online.evaluation import GridEvaluator
from turncraft.online.factory import create_environment, create_runner
from turncraft.online.question_policy import QuestionPolicy
from turncraft.online.records import GridResults, Record
from turncraft.online.schemas import RETURNS
from turncraft.online.summary import iter_return_tables, summarise_results
lazy from turncraft.online.dialogue.manager import DialogueManager


@dataclass(frozen=True, repr=False, eq=False)
class ExperimentResult:
    """The tables that the workflow writes under the same names, as data frames."""

    summary: pd.DataFrame
    runs: pd.DataFrame
    curves: pd.DataFrame
    pairwise_tests: pd.DataFrame
    paper_tables: pd.DataFrame
    parameters: pd.DataFrame
    left_out: pd.DataFrame
    costs: pd.DataFrame
    questions: pd.DataFrame
    exports: pd.DataFrame
    policy: QuestionPolicy | DialogueManager | None
    """The export of a `database` or `dialogue` experiment, and otherwise None."""
    _results: GridResults

    @cached_property
    def returns(self) -> pd.DataFrame:
        """The return of every episode, built on first access because it is large."""
        parts = (part.cast(RETURNS) for part in iter_return_tables(self._results))
        table = pa.concat_tables([RETURNS.empty_table(), *parts])
        frame: pd.DataFrame = table.to_pandas()
        return frame


def run_experiment(
    experiment: Mapping[str, Any],
    algorithms: Sequence[str | Mapping[str, Any]] = tuple(BUILT_IN_ALGORITHMS),
    **settings: Any,
) -> ExperimentResult:
    """Compare `algorithms` on one experiment, and return the same tables as the workflow.

    `experiment` is an entry of the config's `experiments`, and `algorithms` is the config's list
    of that name. `settings` accepts the config keys `parameters`, `tuning` and `seed`.
    """
    settings |= {"experiments": [{"name": "experiment", **experiment}], "algorithms": algorithms}
    grid = SeededGridConfig.parse_values(settings)
    environment = create_environment(grid.experiments[0])
    evaluator = GridEvaluator(grid, lambda _: environment)
    cells: dict[str, Record] = {}
    # A list, so that an invalid algorithm raises before any other runs.
    for runner in [create_runner(algorithm) for algorithm in grid.algorithm_configs]:
        cells |= evaluator.run_algorithm(runner, evaluator.tune_algorithm(runner))
    results = GridResults(grid, evaluator.solve_experiments(), cells)
    tables, policies = summarise_results(results)
    frames = {name: table.to_pandas() for name, table in tables.items()}
    return ExperimentResult(**frames, policy=next(iter(policies.values()), None), _results=results)
