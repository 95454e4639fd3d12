"""Builds environments and algorithm runners from their settings, through the registry."""

from dataclasses import replace
from difflib import get_close_matches
from pkgutil import resolve_name

from turncraft.config.experiments import ExperimentConfig
from turncraft.config.grid import AlgorithmConfig
from turncraft.config.registry import BUILT_IN_ALGORITHMS, ENVIRONMENT_FACTORIES
from turncraft.errors import InputError
from turncraft.online.environments.base import Environment
from turncraft.online.episodes import run_episodes_with_allocation, run_episodes_without_allocation
from turncraft.online.plugin_loader import create_plugin_runner
from turncraft.online.runs import AlgorithmRunner

# The domains of built-in algorithms' parameters. Any other parameter must not be negative.
UNIT_PARAMETERS = ("epsilon", "decay", "discount", "trace_decay", "entropy", "needed_share")
POSITIVE_PARAMETERS = ("ridge", "prior_weight", "largest_step")
SIGNED_PARAMETERS = ("initial", "optimism")


def create_environment(experiment: ExperimentConfig) -> Environment:
    """Return the experiment's environment, or raise `InputError` if it cannot be built."""
    try:
        build_environment = resolve_name(ENVIRONMENT_FACTORIES[experiment.environment])
    except ModuleNotFoundError as error:
        raise InputError(
            f'"{experiment.name}" needs {error.name}: pip install "turncraft[gymnasium]".'
        ) from None
    environment: Environment = build_environment(experiment)
    return environment


def create_runner(config: AlgorithmConfig) -> AlgorithmRunner:
    """Return a runner for the algorithm, with `config.fixed` as defaults that are not tuned."""
    if config.built_in:
        entry = BUILT_IN_ALGORITHMS[config.built_in]
        loop = run_episodes_with_allocation if entry.allocates else run_episodes_without_allocation
        runner = AlgorithmRunner(config.name, resolve_name(entry.import_path), loop)
    else:
        runner = create_plugin_runner(config.name, config.plugin_path)
    defaults, search = runner.algorithm.defaults, runner.algorithm.search
    _check_fixed_parameters(config, list(defaults))
    defaults = {name: float(value) for name, value in {**defaults, **config.fixed}.items()}
    search = {name: search[name] for name in search if name not in config.fixed}
    algorithm = replace(runner.algorithm, defaults=defaults, search=search)
    scales_decay = bool(config.built_in) and "decay" in search
    return replace(runner, algorithm=algorithm, scales_decay=scales_decay)


def _check_fixed_parameters(config: AlgorithmConfig, known_names: list[str]) -> None:
    for name, value in config.fixed.items():
        prefix = f'Algorithm "{config.name}": fixed parameter "{name}"'
        if name not in known_names:
            nearest = get_close_matches(name, known_names, n=len(known_names) or 1, cutoff=0)
            raise InputError(f"{prefix} is unknown. It has: {', '.join(nearest) or 'none'}.")
        if not config.built_in or name in SIGNED_PARAMETERS:
            continue
        if name in UNIT_PARAMETERS and not 0 <= value <= 1:
            raise InputError(f"{prefix} must be from 0 to 1, and is {value:g}.")
        if value < 0 or (value == 0 and name in POSITIVE_PARAMETERS):
            raise InputError(f"{prefix} must be above 0, and is {value:g}.")
