"""Complete runs in the compiled episode loop."""

from dataclasses import replace

import numpy as np
import pytest

from turncraft.config.experiments import TuningBudget
from turncraft.config.grid import AlgorithmConfig
from turncraft.config.registry import BUILT_IN_ALGORITHMS
from turncraft.errors import InputError
from turncraft.online import episodes
from turncraft.online.factory import create_runner
from turncraft.online.runs import RunSetup, compute_batch_size
from turncraft.online.tuning import tune_parameters

NOISY = {"dimension": 4, "success": 0.6, "density": 0.9, "drift": 0.05, "episodes": 100}


def compute_regret(run_algorithm, algorithm, env, runs=40, **fixed):
    optimum = np.mean(
        [phase.solution.start_value for seed in range(runs) for phase in env.iter_phases(seed)]
    )
    return optimum - run_algorithm(algorithm, env, runs, **fixed)["total"].mean()


def test_q_learning_return_matches_reference_implementations(make_environment, run_algorithm):
    returns = run_algorithm("q_learning", make_environment(), 100)["total"]
    assert returns.mean() == pytest.approx(-16.7, abs=0.2)


@pytest.mark.parametrize(
    ("general", "limit", "special"),
    [
        ("q_lambda", {"trace_decay": 0}, "q_learning"),
        ("dyna_q", {"planning": 0}, "q_learning"),
        ("dyna_q_lambda", {"planning": 0}, "q_lambda"),
        ("dyna_sarsa_lambda", {"planning": 0, "trace_decay": 0.4}, "sarsa_lambda"),
        ("dyna_ac_qv", {"planning": 0, "beta": 0.25}, "ac_qv"),
    ],
)
def test_algorithm_reduces_to_special_case_in_limit(
    make_environment, run_algorithm, general, limit, special
):
    env, shared = make_environment(**NOISY), {"discount": 0.9, "epsilon": 0.1}
    expected = run_algorithm(special, env, 3, **shared)
    assert np.array_equal(run_algorithm(general, env, 3, **shared, **limit), expected)
    assert not np.array_equal(run_algorithm(general, env, 3, **shared), expected)


@pytest.mark.parametrize("name", list(BUILT_IN_ALGORITHMS))
def test_compiled_run_equals_interpreted_run(make_environment, name):
    runner = create_runner(AlgorithmConfig(name=name))
    setup = RunSetup(
        make_environment(**NOISY | {"episodes": 12, "query_size": 2, "change_at": 6}), 0
    )
    compiled, interpreted = (
        variant.run_episodes(
            setup, runner.algorithm.defaults, check_optimality=True, extract_policy=True
        )
        for variant in (runner, replace(runner, episode_loop=episodes.run_episodes))
    )
    assert np.array_equal(compiled.episodes, interpreted.episodes)
    assert np.array_equal(compiled.policy, interpreted.policy)


def test_run_result_is_independent_of_its_batch(make_environment):
    runner = create_runner(AlgorithmConfig(name="sarsa_lambda"))
    env = make_environment(**NOISY | {"query_size": 2, "change_at": 40})
    setups = [RunSetup(env, seed) for seed in (0, 1, 1)]
    parameters = [runner.algorithm.defaults | {"scatter": scatter} for scatter in (0, 1, 2)]
    batch = runner.run_batch(setups, parameters, True, True)
    for index, run in enumerate(zip(setups, parameters, strict=True)):
        single = runner.run_episodes(*run, True, True)
        assert np.array_equal(batch.episodes[index], single.episodes)
        assert np.array_equal(batch.policies[index], single.policy)


def test_batch_size_accounts_for_tables_of_every_phase(make_environment):
    assert compute_batch_size(make_environment(density=0.8)) > 50
    assert compute_batch_size(make_environment(density=0.8, mask_changes=1)) == 1


def test_query_change_resets_step_sizes_but_not_epsilon(make_environment):
    runner, rates = create_runner(AlgorithmConfig(name="ac_qv", fixed={"decay": 0.5})), []
    recording_runner = replace(
        runner, episode_loop=lambda *arguments: rates.append(arguments[6][:3])
    )
    recording_runner.run_episodes(
        RunSetup(make_environment(query_size=2, change_at=2), 0), runner.algorithm.defaults
    )
    assert rates == [(0.9, 0.25, 0.01), (0.9, 0.25, 0.0025)]


@pytest.mark.parametrize(
    ("settings", "max_regret"),
    [
        ({}, 0.6),
        ({"dimension": 4, "episodes": 100}, 1.0),
        (NOISY | {"success": 0.4, "density": 0.8}, 1.5),
        ({"query_size": 4, "change_at": 300, "episodes": 500}, 1.3),
    ],
)
def test_factored_regret_is_bounded_with_defaults(
    make_environment, run_algorithm, settings, max_regret
):
    assert 0 < compute_regret(run_algorithm, "factored", make_environment(**settings)) < max_regret


def test_factored_is_optimal_before_and_after_query_change(make_environment, run_algorithm):
    env = make_environment(query_size=2, change_at=30, episodes=60)
    records = run_algorithm("factored", env, 20, payback=3000, needed_share=0.5)
    assert records["optimal"][:, 20:30].all() and records["optimal"][:, 50:].all()


@pytest.mark.parametrize("name", ["q_learning", "iac", "ls_sarsa_lambda"])
def test_tuned_parameters_generalise_to_held_out_runs(make_environment, run_algorithm, name):
    runner, env = create_runner(AlgorithmConfig(name=name)), make_environment()
    parameters = tune_parameters(
        runner, env, TuningBudget(candidates=30, runs=5), seed=1
    ).parameters
    assert compute_regret(run_algorithm, name, env, 10, **parameters) < 5


def test_tuning_seeds_are_shared_across_algorithms(make_environment):
    def record_tuning_seeds(name, **fixed):
        runner, runs = create_runner(AlgorithmConfig(name=name, fixed=fixed)), []

        def run_recording_loop(*arguments):
            runs.append(arguments[2][0])
            runner.episode_loop(*arguments)

        budget = TuningBudget(candidates=23, runs=7)
        return runs, tune_parameters(
            replace(runner, episode_loop=run_recording_loop),
            make_environment(episodes=5, success=0.9),
            budget,
            seed=1,
        )

    runs, best_candidate = record_tuning_seeds("q_learning", alpha=0.3)
    assert runs == record_tuning_seeds("factored")[0]
    assert len(set(runs)) == 7 and best_candidate.parameters["alpha"] == 0.3


@pytest.mark.parametrize(
    ("fixed", "message"), [({"alfa": 1}, "It has: alpha"), ({"epsilon": 10}, "from 0 to 1")]
)
def test_invalid_fixed_parameters_are_rejected(fixed, message):
    with pytest.raises(InputError, match=message):
        create_runner(AlgorithmConfig(name="q_learning", fixed=fixed))
