import csv

import numpy as np
import pytest

from turncraft.config.grid import AlgorithmConfig, parse_experiment
from turncraft.online.factory import create_environment, create_runner
from turncraft.online.runs import RunSetup


@pytest.fixture
def make_environment():
    return lambda **settings: create_environment(parse_experiment({"name": "test", **settings}))


@pytest.fixture
def run_algorithm():
    def collect_episodes(algorithm, environment, runs=1, **fixed):
        """Return the episode records of `runs` runs, whose seeds all algorithms share."""
        runner = create_runner(AlgorithmConfig(name="tested", base=algorithm, fixed=fixed))
        setups = (RunSetup(environment, seed) for seed in range(runs))
        defaults = runner.algorithm.defaults
        results = (runner.run_episodes(setup, defaults, check_optimality=True) for setup in setups)
        return np.stack([result.episodes for result in results])

    return collect_episodes


@pytest.fixture
def menu_settings(tmp_path):
    """The settings of a database of four dishes."""
    rows = [("thai", "north"), ("thai", "south"), ("thai", "south"), ("greek", "north")]
    with (tmp_path / "menu.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("food", "area"), *rows])
    return {
        "environment": "database",
        "path": str(tmp_path / "menu.csv"),
        "slots": ["food", "area"],
    }
