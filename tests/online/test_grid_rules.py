"""The grid through the workflow: which jobs run again, and which files a run leaves."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import turncraft

pytestmark = pytest.mark.slow

TINY = {"name": "tiny", "dimension": 3, "episodes": 20, "runs": 4}
STAGES = ("solve_experiments", "tune_algorithm", "run_algorithm", "summarise_grid")


@pytest.fixture
def run_grid(run_workflow, tmp_path):
    def count_jobs(config, *options):
        """Run the grid, and return the number of jobs of each rule in `STAGES`."""
        run = run_workflow(tmp_path, config, "algorithm_grid", options=options)
        return tuple(run.jobs.get(rule, 0) for rule in STAGES)

    return count_jobs


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "results/algorithm_grid"


def test_forceall_recomputes_cells_with_equal_results(run_grid, output_directory):
    config = {"experiments": [TINY], "algorithms": ["q_learning"], "tuning": {"candidates": 5}}
    assert run_grid(config) == (1, 1, 1, 1)
    summary = pd.read_parquet(output_directory / "summary.parquet")
    costs = pd.read_parquet(output_directory / "timings/costs.parquet")
    assert run_grid(config) == (0, 0, 0, 0)

    assert run_grid(config, "--forceall") == (1, 1, 1, 1)
    pd.testing.assert_frame_equal(pd.read_parquet(output_directory / "summary.parquet"), summary)
    # CPU time is measured in nanoseconds, so only a cached cell would repeat it.
    new_costs = pd.read_parquet(output_directory / "timings/costs.parquet")
    assert (new_costs.cpu_seconds != costs.cpu_seconds).any()


def test_expensive_experiment_is_not_recomputed_when_others_change(run_grid):
    # The budget makes it expensive on paper, but a baseline is never tuned.
    large = TINY | {"name": "large", "tuning": {"candidates": 100_000}}
    config = {"experiments": [large], "algorithms": ["random"]}
    assert run_grid(config) == (1, 0, 1, 1)
    assert run_grid(config | {"experiments": [TINY, large]}) == (1, 0, 1, 1)
    assert run_grid(config) == (0, 0, 0, 1)


def test_added_or_edited_algorithm_runs_only_its_jobs_and_matches_api(
    run_grid, repository, tmp_path, output_directory, menu_settings
):
    plugin = shutil.copy(repository / "config/examples/expected_sarsa.py", tmp_path / "plugin.py")
    dishes = menu_settings | {"name": "dishes", "episodes": 200, "runs": 2, "parameters": ["tuned"]}
    settings = {"parameters": ["paper"], "tuning": {"candidates": 5, "runs": 2}}
    config = settings | {"experiments": [TINY, dishes], "algorithms": ["q_learning"]}
    assert run_grid(config) == (1, 1, 1, 1)

    config["algorithms"].append({"name": "plugin", "file": str(plugin)})
    assert run_grid(config) == (0, 1, 1, 1)
    plugin.write_text(plugin.read_text().replace('"alpha": 0.8', '"alpha": 0.5'))
    assert run_grid(config) == (0, 1, 1, 1)

    results = [
        turncraft.run_experiment(experiment, config["algorithms"], **settings)
        for experiment in config["experiments"]
    ]
    for name in ("summary", "returns"):
        actual = pd.read_parquet(output_directory / f"{name}.parquet")
        expected = pd.concat([getattr(result, name) for result in results], ignore_index=True)
        pd.testing.assert_frame_equal(actual, expected)
    policy = turncraft.QuestionPolicy.load(output_directory / "policies/dishes.json")
    assert policy == results[1].policy


def test_policy_follows_its_inputs_and_undeclared_files_survive(
    run_grid, output_directory, menu_settings
):
    dishes = menu_settings | {"name": "dishes", "episodes": 20, "runs": 2}
    experiments = [dishes, dishes | {"name": "removed"}]
    config = {"experiments": experiments, "algorithms": ["q_learning"], "parameters": ["paper"]}
    run_grid(config)
    for directory in [path for path in output_directory.rglob("*") if path.is_dir()]:
        (directory / "notes.txt").touch()
    files = set(output_directory.rglob("*"))

    config["experiments"] = [dishes]
    with Path(dishes["path"]).open("a") as file:
        file.write("polish,east\n")
    run_grid(config)
    policy_path = output_directory / "policies/dishes.json"
    assert "polish" in turncraft.QuestionPolicy.load(policy_path).slots["food"]

    policy = turncraft.QuestionPolicy.load(policy_path)
    run_grid(config | {"algorithms": ["random"]})
    assert turncraft.QuestionPolicy.load(policy_path) == policy
    assert files <= set(output_directory.rglob("*"))
