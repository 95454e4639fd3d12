# The grid's job plan, paths and resources, and functions for its inputs and params.

from turncraft.config.experiments import ItemTableConfig
from turncraft.config.grid import SeededGridConfig
from turncraft.online.job_plan import JobPlan
from turncraft.workflow.checksums import compute_checksums

GRID_PLAN = JobPlan(CONFIG, CONFIG.seed, compute_checksums)
GRID_DATABASES = [entry.name for entry in CONFIG.experiments if entry.environment == "database"]
GRID_EXPORTS = [entry.name for entry in CONFIG.experiments if isinstance(entry, ItemTableConfig)]
GRID_OPTIMA = f"{GRID}/work/{{group}}/optima.npz"
GRID_TUNED = f"{GRID}/work/{{group}}/tuned/{{algorithm}}.npz"
GRID_CELLS = f"{GRID}/work/{{group}}/cells/{{algorithm}}.npz"
GRID_LOGS = f"{LOGS}/algorithm_grid"

# A job holds its cells until it writes them, and the config's limits keep the rest within the base.
GRID_EPISODES = GRID_PLAN.count_episodes(CONFIG.experiments)
GRID_MEMORY = scale_resource(1500 + 16 * GRID_EPISODES / 1e6)
GRID_MINUTES = scale_resource(30 + 5 * GRID_EPISODES / 1e6)


def list_tuned_files(group, algorithm):
    """Return the output of the algorithm's tuning job on a group, if there is such a job."""
    has_job = GRID_PLAN.has_tuning_job(group, algorithm)
    return [GRID_TUNED.format(group=group, algorithm=algorithm)] if has_job else []


def select_job_params(stage):
    """Return a params function that gives the settings and digests of a job of `stage`."""
    return exit_on_input_error(lambda wildcards: GRID_PLAN.build_params(stage, **wildcards))
