"""Steps per CPU second of the grid's learners, compared with JAX and plain Python."""

import os
import tempfile
from itertools import batched

# On one thread XLA spends no CPU time waiting for work.
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import numpy as np
from peers.online import build_jax_learner, draw_jax_uniforms, run_python_learner
from timing import measure_cpu_seconds, print_table

from turncraft.config.experiments import SlotFillingConfig, TuningBudget
from turncraft.config.grid import AlgorithmConfig
from turncraft.config.registry import BUILT_IN_ALGORITHMS
from turncraft.online.factory import create_environment, create_runner
from turncraft.online.runs import RunSetup, compute_batch_size
from turncraft.online.tuning import tune_parameters

RUN_COUNT, PYTHON_RUN_COUNT, EPISODE_COUNT = 100, 8, 300
ROUND_COUNT, FIRST_SEED = 5, 1000
# The implementations draw different random numbers, so their means agree only statistically.
MAX_STANDARD_ERRORS = 4.5


def build_turncraft_learner(runner, dimension, success, run_count):
    """Return a function that sets up and executes the runs, and returns their episode records."""
    environment = create_environment(
        SlotFillingConfig(
            name="timed", dimension=dimension, success=success, episodes=EPISODE_COUNT
        )
    )
    setups = [RunSetup(environment, seed) for seed in range(FIRST_SEED, FIRST_SEED + run_count)]
    batches = list(batched(setups, compute_batch_size(environment), strict=False))
    parameters = runner.algorithm.defaults
    return lambda: [
        runner.run_batch(batch, [parameters] * len(batch)).episodes for batch in batches
    ]


def compare_with_jax(runner, dimension, success):
    """Return turncraft's returns by run and episode, its steps per second, and JAX's."""
    parameters = runner.algorithm.defaults
    learn = build_turncraft_learner(runner, dimension, success, RUN_COUNT)
    episodes = np.concatenate(learn())
    step_count = episodes["steps"].sum()
    learn_in_jax = build_jax_learner(dimension, success, parameters)
    uniforms = draw_jax_uniforms(RUN_COUNT, step_count // RUN_COUNT, parameters)
    rewards, ends = map(np.asarray, learn_in_jax(uniforms))
    # JAX runs a fixed number of steps, so only the episodes that all its runs finished count.
    episode_count = min(ends.sum(axis=0).min(), EPISODE_COUNT)
    jax_means = (rewards * (ends.cumsum(axis=0) - ends < episode_count)).sum(axis=0) / episode_count
    assert_means_agree(episodes["total"][:, :episode_count].mean(axis=1), jax_means)
    learners = learn, lambda: list(map(np.asarray, learn_in_jax(uniforms)))
    round_count = ROUND_COUNT if step_count < 1_000_000 else 2
    rounds = [[measure_cpu_seconds(each, 1)[0] for each in learners] for _ in range(round_count)]
    seconds, jax_seconds = np.min(rounds, axis=0)
    return episodes["total"], step_count / seconds, rewards.size / jax_seconds


def measure_python(parameters, dimension, success):
    """Return the mean return of each run, and steps per second."""
    arguments = dimension, success, parameters, EPISODE_COUNT
    seconds, runs = measure_cpu_seconds(
        lambda: [run_python_learner(*arguments, seed) for seed in range(PYTHON_RUN_COUNT)], 2
    )
    mean_returns, step_counts = zip(*runs, strict=True)
    return np.array(mean_returns), sum(step_counts) / seconds


def assert_means_agree(means, peer_means):
    standard_error = means.std() * np.sqrt(1 / len(means) + 1 / len(peer_means))
    assert abs(means.mean() - peer_means.mean()) < MAX_STANDARD_ERRORS * standard_error


def compare_with_peers():
    for name in ("q_learning", "sarsa_lambda", "dyna_q"):
        runner = create_runner(AlgorithmConfig(name=name))
        parameters = runner.algorithm.defaults
        for problem in ((6, 1.0), (6, 0.8), (10, 1.0), (10, 0.8)):
            returns, speed, jax_speed = compare_with_jax(runner, *problem)
            python_means, python_speed = measure_python(parameters, *problem)
            assert_means_agree(returns.mean(axis=1), python_means)
            millions = [value / 1e6 for value in (speed, jax_speed, python_speed)]
            yield name, *problem, *millions, speed / jax_speed, speed / python_speed


def measure_algorithm(name, python_speed):
    runner = create_runner(AlgorithmConfig(name=name))
    environment = create_environment(SlotFillingConfig(name="timed"))
    compile_seconds, _ = measure_cpu_seconds(
        lambda: runner.run_episodes(RunSetup(environment, 0), runner.algorithm.defaults), 1
    )
    tuning_seconds, _ = measure_cpu_seconds(
        lambda: tune_parameters(runner, environment, TuningBudget(), seed=0), 1
    )
    seconds, batches = measure_cpu_seconds(build_turncraft_learner(runner, 8, 1.0, 10))
    speed = np.concatenate(batches)["steps"].sum() / seconds
    return name, speed / 1e6, speed / python_speed, compile_seconds, tuning_seconds


def measure_all_algorithms():
    parameters = create_runner(AlgorithmConfig(name="q_learning")).algorithm.defaults
    _, python_speed = measure_python(parameters, 8, 1)
    names = [name for name, entry in BUILT_IN_ALGORITHMS.items() if entry.family != "baseline"]
    return [measure_algorithm(name, python_speed) for name in names]


if __name__ == "__main__":
    # An empty kernel cache, so that compilation is measured.
    with tempfile.TemporaryDirectory() as os.environ["TURNCRAFT_CACHE"]:
        speeds = ["million steps/s at dimension 8", "× Python's Q-learning"]
        print_table(["algorithm", *speeds, "compiling, s", "tuning, s"], measure_all_algorithms())
        speeds = ["million steps/s", "JAX", "Python", "× JAX", "× Python"]
        print_table(["algorithm", "dimension", "success", *speeds], compare_with_peers())
