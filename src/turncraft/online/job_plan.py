"""Divides the grid into jobs, and gives each job's params. Loads no array library.

A job's params hold everything that its result depends on, as plain values, so Snakemake alone
decides whether the result is stale.
"""

from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from turncraft.caching.fingerprint import compute_fingerprint, find_module_file
from turncraft.config.experiments import ExperimentConfig, ItemTableConfig
from turncraft.config.grid import AlgorithmConfig, GridConfig
from turncraft.config.registry import BUILT_IN_ALGORITHMS, ENVIRONMENT_FACTORIES
from turncraft.errors import InputError
from turncraft.online.plugin_source import list_plugin_files

type ChecksumFunction = Callable[[Iterable[Path]], dict[str, str]]
type Stage = Literal["solve", "tune", "run"]

# No experiment can have this name, since names start with a letter or a digit.
SHARED_GROUP = "_shared"
# Starting a job costs about 2 s, so an experiment shares its jobs up to this many episodes. Its
# group depends on its own settings alone, so other experiments never move it to another.
MAX_SHARED_EPISODES = 5_000_000


class JobPlan:
    """The jobs of `grid`. `compute_checksums` maps paths to digests of their content."""

    def __init__(self, grid: GridConfig, seed: int, compute_checksums: ChecksumFunction) -> None:
        self.grid, self.seed, self.compute_checksums = grid, seed, compute_checksums
        self.algorithms = {algorithm.name: algorithm for algorithm in grid.algorithm_configs}
        self.groups: dict[str, list[ExperimentConfig]] = {}
        """The experiments that share one job per algorithm and stage, by group name."""
        # Sorted, so that reordering the config changes no params.
        for experiment in sorted(grid.experiments, key=attrgetter("name")):
            cost = self.count_episodes([experiment]) + self.count_tuning_episodes([experiment])
            if experiment.environment == "slot_filling":
                # Episodes lengthen with the state count, and each new mask is an MDP to solve.
                cost *= 2 ** max(experiment.dimension - 6, 0)
                cost *= 100 if experiment.mask_changes else 1
            # The cost of a dialogue depends on the size of its table, which is not read here.
            is_expensive = cost > MAX_SHARED_EPISODES or experiment.environment == "dialogue"
            group = experiment.name if is_expensive else SHARED_GROUP
            self.groups.setdefault(group, []).append(experiment)

    def count_episodes(self, experiments: list[ExperimentConfig]) -> int:
        """Return the number of reported episodes of one algorithm on `experiments`."""
        get_sets = self.grid.get_parameter_sets
        return sum(entry.runs * entry.episodes * len(get_sets(entry)) for entry in experiments)

    def count_tuning_episodes(self, experiments: list[ExperimentConfig]) -> int:
        """Return an upper bound on the tuning episodes of one algorithm on `experiments`."""
        return sum(
            (budget := self.grid.get_tuning_budget(entry)).candidates * budget.runs * entry.episodes
            for entry in experiments
            if "tuned" in self.grid.get_parameter_sets(entry)
        )

    def has_tuning_job(self, group: str, algorithm: str) -> bool:
        """Return whether `algorithm` is tuned on any experiment of `group`."""
        is_learner = self.algorithms[algorithm].family != "baseline"
        return is_learner and self.count_tuning_episodes(self.groups[group]) > 0

    def build_params(self, stage: Stage, group: str, algorithm: str = "") -> dict[str, Any]:
        """Return a job's `config`, and the `digests` of the files and code that it loads by name.

        `config` is a `SeededGridConfig` with only the settings that `stage` reads.
        """
        config: dict[str, Any] = {"seed": self.seed, "experiments": []}
        digests: list[object] = []
        for experiment in self.groups[group]:
            settings = experiment.model_dump(
                mode="json", exclude={"parameters", "tuning", "export"}
            )
            if stage == "run":
                settings["parameters"] = self.grid.get_parameter_sets(experiment)
            elif stage == "tune":
                if "tuned" not in self.grid.get_parameter_sets(experiment):
                    continue
                settings["tuning"] = self.grid.get_tuning_budget(experiment).model_dump()
            config["experiments"].append(settings)
            code = _compute_module_fingerprint(ENVIRONMENT_FACTORIES[experiment.environment])
            digests += [code, self.compute_checksums(_list_experiment_files(experiment))]
        if algorithm:
            config["algorithms"] = [self.algorithms[algorithm].model_dump(mode="json")]
            digests.append(_compute_algorithm_fingerprint(self.algorithms[algorithm]))
        return {"config": config, "digests": digests}


def list_input_files(grid: GridConfig) -> list[Path]:
    """Return every user file that the experiments and algorithms read, whether or not it exists."""
    files = [file for experiment in grid.experiments for file in _list_experiment_files(experiment)]
    for algorithm in grid.algorithm_configs:
        if algorithm.file:
            try:
                files += list_plugin_files(algorithm.plugin_path)
            except InputError:  # raised again when a job of the algorithm is planned
                files.append(algorithm.plugin_path)
    return files


@cache
def _compute_module_fingerprint(import_path: str) -> str:
    return compute_fingerprint(find_module_file(import_path.partition(":")[0]))


def _compute_algorithm_fingerprint(algorithm: AlgorithmConfig) -> str:
    if algorithm.built_in:
        return _compute_module_fingerprint(BUILT_IN_ALGORITHMS[algorithm.built_in].import_path)
    return compute_fingerprint(*list_plugin_files(algorithm.plugin_path))


def _list_experiment_files(experiment: ExperimentConfig) -> list[Path]:
    if isinstance(experiment, ItemTableConfig):
        try:
            names = experiment.list_table_files()
        except InputError:  # raised again when the experiment is built
            names = [experiment.path]
        files = [Path(name).expanduser() for name in (*names, experiment.ontology) if name]
        # SQLite may hold the latest rows in its write-ahead log.
        wal_path = Path(f"{files[0]}-wal")
        return [*files, wal_path] if wal_path.exists() and wal_path.stat().st_size else files
    if experiment.environment == "gymnasium" and ":" in experiment.id:
        # An id of the form module:name is registered by the user's own code.
        spec = find_spec(experiment.id.partition(":")[0].partition(".")[0])
        if spec and spec.origin:
            path = Path(spec.origin)
            return sorted(path.parent.rglob("*.py")) if spec.submodule_search_locations else [path]
    return []
