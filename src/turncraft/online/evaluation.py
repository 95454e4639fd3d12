"""The grid's three computations: optimal returns, tuning, and the reported runs."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched

import numpy as np

from turncraft.config.experiments import ExperimentConfig
from turncraft.config.grid import SeededGridConfig
from turncraft.online.agent_arrays import count_array_bytes
from turncraft.online.divergence import Diverged
from turncraft.online.environments.base import (
    Environment,
    SampledEnvironment,
    StationaryEnvironment,
)
from turncraft.online.factory import create_environment
from turncraft.online.interface import NotApplicable, Parameters
from turncraft.online.interrupts import make_interruptible
from turncraft.online.randomness import derive_seed
from turncraft.online.records import Record, Records, format_cell_key
from turncraft.online.run_metrics import compute_run_metrics
from turncraft.online.runs import AlgorithmRunner, RunSetup, compute_batch_size
from turncraft.online.tuning import tune_parameters
from turncraft.progress import log_elapsed_time, log_progress

type RunSetups = Iterator[RunSetup]


@dataclass(frozen=True)
class GridEvaluator:
    """Each public method is one stage, and covers all the experiments of `grid`."""

    grid: SeededGridConfig
    get_environment: Callable[[ExperimentConfig], Environment] = create_environment

    @log_elapsed_time("solving the experiments")
    @make_interruptible
    def solve_experiments(self) -> Records:
        """Return each experiment's exact optimal return, averaged `by_run` and `by_episode`.

        A `dialogue` experiment has the cells of its planners instead.
        """
        optima: dict[str, Record] = {}
        for experiment, environment in self._iter_experiments():
            if isinstance(environment, SampledEnvironment):
                optima |= environment.evaluate_planners(self.grid.seed)
                continue
            by_run, episode_sums = [], np.zeros(experiment.episodes)
            for setup in self._iter_run_setups(experiment, environment):
                values = np.concatenate([phase.optimal_returns for phase in setup.phases])
                by_run.append(values.sum() / experiment.episodes)
                episode_sums += values
            by_episode = episode_sums / experiment.runs
            optima[experiment.name] = {"by_run": np.array(by_run), "by_episode": by_episode}
        return optima

    @log_elapsed_time("tuning")
    @make_interruptible
    def tune_algorithm(self, runner: AlgorithmRunner) -> Records:
        """Return the best parameter `values`, as JSON, of each experiment that asks for tuning."""
        tuned = {}
        for experiment, environment in self._iter_experiments():
            if runner.algorithm.search and "tuned" in self.grid.get_parameter_sets(experiment):
                adapted = runner.adapt_defaults(experiment)
                budget, values = self.grid.get_tuning_budget(experiment), adapted.algorithm.defaults
                seed = derive_seed(self.grid.seed, experiment.name, "tuning")
                with suppress(NotApplicable):  # `run_algorithm` records the reason
                    values = tune_parameters(adapted, environment, budget, seed).parameters
                tuned[experiment.name] = {"values": np.array(json.dumps(values))}
        return tuned

    @log_elapsed_time("learning")
    @make_interruptible
    def run_algorithm(self, runner: AlgorithmRunner, tuned: Records) -> Records:
        """Return the algorithm's cells by `format_cell_key`, given `tune_algorithm`'s result.

        Where the algorithm does not apply or diverges, the cell holds only the reason, `left_out`.
        """
        cells: dict[str, Record] = {}
        for experiment, environment in self._iter_experiments():
            for parameter_set in self.grid.get_parameter_sets(experiment):
                values = runner.adapt_defaults(experiment).algorithm.defaults
                if parameter_set == "tuned" and runner.algorithm.search:
                    values = json.loads(str(tuned[experiment.name]["values"]))
                key = format_cell_key(experiment.name, runner.name, parameter_set)
                setups = self._iter_run_setups(experiment, environment)
                try:
                    if isinstance(environment, SampledEnvironment):
                        cells[key] = environment.evaluate_algorithm(runner, values, self.grid.seed)
                    else:
                        cells[key] = _run_cell(runner, values, experiment, environment, setups)
                except Diverged as cause:
                    reason = f"diverged with the {parameter_set} parameters: {cause}"
                    cells[key] = {"left_out": np.array(reason)}
                except NotApplicable as cause:
                    cells[key] = {"left_out": np.array(str(cause))}
        return cells

    def _iter_experiments(self) -> Iterator[tuple[ExperimentConfig, Environment]]:
        experiments = self.grid.experiments
        for experiment in log_progress(experiments, "experiments", len(experiments)):
            yield experiment, self.get_environment(experiment)

    def _iter_run_setups(self, experiment: ExperimentConfig, environment: Environment) -> RunSetups:
        for run_number in log_progress(range(1, experiment.runs + 1), "runs", experiment.runs):
            yield RunSetup(environment, derive_seed(self.grid.seed, experiment.name, run_number))


def _run_cell(
    runner: AlgorithmRunner,
    values: Parameters,
    experiment: ExperimentConfig,
    environment: Environment,
    setups: RunSetups,
) -> Record:
    change_at = getattr(experiment, "change_at", None)
    stationary = environment if isinstance(environment, StationaryEnvironment) else None
    returns, metrics = np.empty((experiment.runs, experiment.episodes)), []
    run_count, step_count, cpu_seconds = 0, 0, 0.0
    batch_size = compute_batch_size(environment)
    for batch_setups in batched(setups, batch_size, strict=False):
        if not run_count:
            runner.run_batch(batch_setups[:1], [values])  # keeps compilation out of `cpu_seconds`
        batch = runner.run_batch(
            batch_setups,
            [values] * len(batch_setups),
            check_optimality=True,
            extract_policy=bool(stationary),
        )
        for run_number, cause in enumerate(batch.divergences, run_count + 1):
            if cause:
                raise Diverged(f"after run {run_number}, {cause}")
        metrics.append(compute_run_metrics(batch.episodes, change_at))
        if stationary:
            evaluate = stationary.phase.compute_policy_return
            metrics[-1]["policy_return"] = [evaluate(policy) for policy in batch.policies]
        returns[run_count : run_count + len(batch_setups)] = batch.episodes["total"]
        run_count, cpu_seconds = run_count + len(batch_setups), cpu_seconds + batch.cpu_seconds
        step_count += int(batch.episodes["steps"].sum())
    return {
        "values": np.array(json.dumps(values)),
        "returns": returns,
        "runs": np.concatenate(metrics),
        "steps": np.array(step_count),
        "cpu_seconds": np.array(cpu_seconds),
        "memory_bytes": np.array(count_array_bytes(batch.agents[0])),
    }
