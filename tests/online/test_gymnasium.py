import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import turncraft
import turncraft.online.to_gymnasium
from turncraft.errors import InputError
from turncraft.workflow.config import Config


def test_cliff_walking_ranking_matches_textbook(repository, monkeypatch):
    monkeypatch.chdir(repository)
    config = Config.load("config/examples/cliff_walking.yaml").model_dump()
    result = turncraft.run_experiment(
        config["experiments"][0] | {"runs": 10}, config["algorithms"], parameters=["paper"]
    )
    q_learning, sarsa, expected_sarsa = result.summary.itertuples()
    assert q_learning.optimal_return == q_learning.policy_return == -13
    assert q_learning.ci_high < sarsa.ci_low and sarsa.mean_return < expected_sarsa.mean_return


def test_inapplicable_algorithms_are_excluded_with_reason():
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi"))
    experiment = {"environment": "gymnasium", "id": taxi, "episodes": 2, "runs": 2}
    algorithms = ["nac", "factored", "ask_everything", "random"]
    result = turncraft.run_experiment(experiment, algorithms)
    assert set(result.summary.algorithm) == set(result.returns.algorithm) == {"random"}
    assert result.left_out.algorithm.tolist() == algorithms[:3]
    assert "3,500 weights" in result.left_out.reason[0]


def test_optimum_respects_gymnasium_step_limit(make_environment):
    lake = make_environment(environment="gymnasium", id="FrozenLake-v1")
    # Without the limit of 100 steps it would be 14/17.
    assert (lake.phase.max_steps, round(lake.phase.solution.start_value, 2)) == (100, 0.74)


def test_environment_without_valid_transition_table_is_rejected(make_environment):
    def make_doubled_reward_env():
        return gymnasium.wrappers.TransformReward(
            gymnasium.make("CliffWalking-v1"), lambda reward: 2 * reward
        )

    gymnasium.register("DoubledCliff-v0", make_doubled_reward_env)
    for name, message in (
        ("CartPole-v1", "no transition table"),
        ("Nowhere-v0", "cannot make"),
        ("DoubledCliff-v0", "does not list"),
    ):
        with pytest.raises(InputError, match=message):
            make_environment(environment="gymnasium", id=name)


def test_environment_with_random_table_is_rejected(make_environment):
    lake = {"environment": "gymnasium", "id": "FrozenLake-v1"}
    with pytest.raises(InputError, match=r"different transition table.*map_name or desc"):
        make_environment(**lake, options={"map_name": None})
    assert (
        make_environment(**lake, options={"map_name": None, "desc": ["SF", "HG"]}).task.states == 4
    )


@pytest.fixture(params=["SlotFilling", "Database"])
def dialogue_env(request, menu_settings):
    settings = {"dimension": 4, "success": 0.7, "density": 0.8, "query_size": 2}
    if request.param == "Database":
        settings = menu_settings | {"misheard": 0.2, "missed": 0.1}
    return gymnasium.make(f"turncraft/{request.param}-v0", **settings)


def test_registered_environment_passes_check_env(dialogue_env):
    with warnings.catch_warnings(action="error"):
        check_env(dialogue_env.unwrapped)


def test_optimal_policy_earns_optimal_return_in_registered_environment(dialogue_env):
    dialogue_env.reset(seed=0)
    solution, total = dialogue_env.unwrapped._phase.solution, 0
    for _ in range(800):
        (state, info), terminated, truncated = dialogue_env.reset(), False, False
        while not (terminated or truncated):
            assert np.array_equal(info["action_mask"], np.isfinite(solution.action_values[state]))
            state, reward, terminated, truncated, info = dialogue_env.step(solution.policy[state])
            total += reward
    assert total / 800 == pytest.approx(solution.start_value, rel=0.05)


def test_unlisted_transition_late_in_episode_is_rejected():
    taxi = {"environment": "gymnasium", "id": "Taxi-v4", "options": {"fickle_passenger": True}}
    with pytest.raises(InputError, match="does not list"):
        turncraft.run_experiment(taxi, ["random"])
