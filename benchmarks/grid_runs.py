"""CPU time of one more Q-learning run through the `algorithm_grid` target, against plain Python.

The target runs with few runs and with many, and the difference is divided among the extra runs.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from peers.online import run_python_learner
from timing import measure_cpu_seconds, print_table

from turncraft.online.agents.tabular import Q_LEARNING

EXPERIMENT_COUNT, FEW_RUNS, MANY_RUNS = 5, 10, 10_000
DIMENSION, EPISODE_COUNT, PYTHON_RUN_COUNT = 6, 300, 2000
ROUND_COUNT, SEED = 3, 1000
# The implementations draw different random numbers, so their means agree only statistically.
MAX_STANDARD_ERRORS = 4.5


def measure_target(run_count):
    """Return the CPU seconds of the target in an empty directory, and each run's mean return."""
    experiment = {"dimension": DIMENSION, "episodes": EPISODE_COUNT, "runs": run_count}
    experiments = [{"name": f"copy_{index}", **experiment} for index in range(EXPERIMENT_COUNT)]
    config = {"experiments": experiments, "algorithms": ["q_learning"], "parameters": ["paper"]}
    command = [sys.executable, "-m", "turncraft", "run", "--cores", "1"]
    command += ["--configfile", "grid.yaml", "--", "algorithm_grid"]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "grid.yaml").write_text(json.dumps(config | {"seed": SEED}))
        seconds, _ = measure_cpu_seconds(
            lambda: subprocess.run(command, cwd=directory, check=True, capture_output=True), 1
        )
        runs = pq.read_table(Path(directory, "results/algorithm_grid/runs.parquet"))
    return seconds, runs["mean_return"].to_numpy()


def run_python_learners():
    arguments = DIMENSION, 1.0, Q_LEARNING.defaults, EPISODE_COUNT
    return [run_python_learner(*arguments, SEED + run)[0] for run in range(PYTHON_RUN_COUNT)]


def measure_round():
    few_seconds, _ = measure_target(FEW_RUNS)
    many_seconds, means = measure_target(MANY_RUNS)
    python_seconds, python_means = measure_cpu_seconds(run_python_learners, 1)
    standard_error = means.std() * np.sqrt(1 / len(means) + 1 / len(python_means))
    assert abs(means.mean() - np.mean(python_means)) < MAX_STANDARD_ERRORS * standard_error
    return few_seconds, many_seconds, python_seconds


if __name__ == "__main__":
    few, many, python = np.median([measure_round() for _ in range(ROUND_COUNT)], axis=0)
    per_run = (many - few) / (EXPERIMENT_COUNT * (MANY_RUNS - FEW_RUNS))
    python_per_run = python / PYTHON_RUN_COUNT
    totals = [f"{EXPERIMENT_COUNT * count:,} runs, CPU s" for count in (FEW_RUNS, MANY_RUNS)]
    print_table(
        [*totals, "one more run, µs", "plain Python, µs", "speed-up"],
        [[few, many, 1e6 * per_run, 1e6 * python_per_run, python_per_run / per_run]],
    )
