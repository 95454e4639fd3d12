"""Selects the policy to deploy from a `dialogue` experiment's cells, and builds its manager."""

import numpy as np

from turncraft.config.experiments import DialogueConfig
from turncraft.config.registry import DIALOGUE_PLANNERS
from turncraft.errors import InputError
from turncraft.mdp.model import FloatArray
from turncraft.online import statistics
from turncraft.online.dialogue.learner import LearnerState
from turncraft.online.dialogue.manager import DialogueManager
from turncraft.online.dialogue.manager_file import ManagerState
from turncraft.online.dialogue.model import DialogueModel
from turncraft.online.records import GridResults, Row

# It adapts to any error rates and popularity, so another policy must be better beyond chance.
DEFAULT_EXPORT = "look_ahead"


def export_manager(results: GridResults, experiment: DialogueConfig) -> tuple[Row, DialogueManager]:
    """Return the experiment's `EXPORTS` row and its manager."""
    parameter_sets = results.grid.get_parameter_sets(experiment)
    candidates = [
        (algorithm, key_columns, cell)
        for parameter_set in parameter_sets
        for algorithm, key_columns, cell in results.iter_cells(experiment, parameter_set)
        if "selection_returns" in cell and experiment.export in (None, algorithm.name)
        if algorithm.family != "baseline"
        or (algorithm.name in DIALOGUE_PLANNERS and parameter_set == parameter_sets[0])
    ]
    if not candidates:
        raise InputError(
            f'Experiment "{experiment.name}": export="{experiment.export}" diverged or does not '
            "apply. Remove export, or name another algorithm."
        )
    returns = np.column_stack([cell["selection_returns"].ravel() for *_, cell in candidates])
    names = [algorithm.name for algorithm, *_ in candidates]
    default = names.index(DEFAULT_EXPORT) if DEFAULT_EXPORT in names else None
    algorithm, key_columns, cell = candidates[index := select_candidate(returns, default)]

    row = key_columns | dict(
        zip(cell["export"].dtype.names or (), cell["export"].item(), strict=True)
    )
    row |= {"label": algorithm.label, "selection_return": returns[:, index].mean()}
    learner = None
    if "learner" in cell:
        row["run"] = cell["export_run"].item()
        learner = LearnerState.model_validate_json(str(cell["learner"]))
        learner = learner.model_copy(update={"built_in": algorithm.built_in})
    else:
        row["parameters"] = None
    state = ManagerState.model_validate_json(str(results.optima[experiment.name]["manager"]))
    state = state.model_copy(update={"policy": algorithm.name, "learner": learner})
    return row, DialogueManager(DialogueModel(state))


def select_candidate(returns: FloatArray, default: int | None) -> int:
    """Return the column of `returns`, by dialogue and candidate, with the highest mean.

    The best of many means is biased upwards. So if there is a `default` column, only those that
    differ from it in a paired test with Holm's correction compete with it.
    """
    means = returns.mean(axis=0)
    if default is not None:
        p_values = statistics.compute_paired_p_values(returns - returns[:, [default]])
        competes = statistics.apply_holm_correction(p_values) <= statistics.SIGNIFICANCE_LEVEL
        competes[default] = True
        means = np.where(competes, means, -np.inf)
    return int(means.argmax())
