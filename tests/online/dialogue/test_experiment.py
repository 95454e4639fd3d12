import numpy as np
import pyarrow as pa
import pytest

import turncraft
from turncraft.config.grid import GridConfig
from turncraft.config.registry import DIALOGUE_PLANNERS
from turncraft.errors import InputError
from turncraft.online.dialogue.export import select_candidate
from turncraft.online.dialogue.measures import summarise_dialogues
from turncraft.online.episodes import EPISODE_DTYPE
from turncraft.report.blocks import Picture, Table
from turncraft.report.grid_dialogue import build_dialogue_sections


@pytest.fixture
def simulate(make_environment, shop_settings):
    def simulate_planner(name, count=2000, **settings):
        environment = make_environment(environment="dialogue", **shop_settings | settings)
        return environment.simulate_dialogues(environment.create_planner(name), count, seed=1)

    return simulate_planner


@pytest.fixture(scope="module")
def experiment(shop_settings):
    settings = {"environment": "dialogue", "misheard": 0.2, "episodes": 600, "runs": 3}
    return shop_settings | settings | {"name": "shop", "export": None}


@pytest.fixture(scope="module")
def result(experiment):
    algorithms = ["q_learning", "ask_everything", "factored"]
    return turncraft.run_experiment(experiment, algorithms, tuning={"candidates": 5, "runs": 1})


def test_asking_everything_takes_the_turns_that_theory_predicts(simulate):
    assert set(simulate("ask_everything")["total"]) == {-4}
    # A request and its confirmation are each repeated until heard, and both until they agree.
    totals = simulate("ask_everything", misheard=0.2, missed=0.1)["total"]
    assert totals.mean() == pytest.approx(-4 * 2 / 0.9 / 0.8, abs=0.25)


def test_look_ahead_beats_the_other_planners(simulate):
    returns = [
        simulate(name, misheard=0.2, matches=3)["total"].mean() for name in DIALOGUE_PLANNERS
    ]
    assert returns == sorted(returns)
    assert returns[-1] > returns[-2] + 0.1


def test_last_step_is_the_answer(simulate):
    for name in DIALOGUE_PLANNERS:
        dialogues = simulate(name, 100, misheard=0.3, max_steps=3)
        assert dialogues["ended"].all()
        assert dialogues["steps"].max() == 3


@pytest.mark.parametrize(
    ("user", "saves_turns"),
    [
        ({"volunteer_probability": 0.5}, True),
        ({"confidence_scores": True}, True),
        ({"dontcare_probability": 0.9}, True),
        ({"goal_change_probability": 0.05}, False),
    ],
)
def test_user_behaviour_changes_turns_and_keeps_success_high(simulate, user, saves_turns):
    plain, changed = (simulate("look_ahead", 1000, misheard=0.15, user=each) for each in ({}, user))
    saved_turns = plain["steps"].mean() - changed["steps"].mean()
    assert (saved_turns if saves_turns else -saved_turns) > 0.1
    assert (changed["last_reward"] == 0).mean() > 0.97


def test_every_table_has_the_planners_and_held_out_measures(result):
    expected = {"q_learning", *DIALOGUE_PLANNERS}
    for name in ("summary", "runs", "curves", "returns", "costs"):
        assert set(getattr(result, name).algorithm) == expected
    assert result.left_out.algorithm.tolist() == ["factored"]
    summary = result.summary
    assert len(summary) == 2 * len(expected)
    expected_returns = -summary.turns - 100 * (1 - summary.success_rate)
    assert summary.mean_return.tolist() == pytest.approx(expected_returns.tolist())
    assert (summary.ci_low < summary.mean_return).all()
    assert (summary.success_low < summary.success_rate).all()
    assert summary.regret.isna().all()
    curve = result.curves.query("algorithm == 'q_learning' and parameters == 'tuned'")
    assert curve.episode.tolist() == [9, 18, 37, 75, 150, 300, 600]
    tuned = summary.query("parameters == 'tuned'").set_index("algorithm").mean_return
    assert curve["mean"].iloc[-1] == tuned["q_learning"] > tuned["ask_everything"]


def test_export_is_chosen_on_dialogues_that_are_not_reported(result):
    export = result.exports.iloc[0]
    assert export.algorithm == result.policy.policy == "look_ahead"
    reported = result.summary.query("algorithm == 'look_ahead'").mean_return
    assert set(reported) == {export.mean_return} != {export.selection_return}


def test_default_export_is_replaced_only_by_a_significantly_better_policy():
    returns = np.random.default_rng(0).normal(size=(400, 3))
    returns += [0, 0.05, -1] - returns.mean(axis=0)
    assert select_candidate(returns, default=0) == 0
    assert select_candidate(returns, default=None) == 1
    assert select_candidate(returns + np.array([0, 0.5, 0]), default=0) == 1


def test_exported_learner_repeats_its_reported_turns(experiment, run_user):
    settings = experiment | {"export": "q_learning"}
    result = turncraft.run_experiment(settings, ["q_learning"], parameters=["paper"])
    manager, rng = result.policy, np.random.default_rng(0)
    assert manager.policy == "q_learning"
    turns = [run_user(manager, goal % 40, 0.2, rng)[2] for goal in range(400)]
    assert np.mean(turns) == pytest.approx(result.exports.turns[0], abs=0.4)


def test_success_interval_is_not_empty_without_failures():
    *_, rate, low, high, _, _, _ = summarise_dialogues(np.zeros((1, 100), EPISODE_DTYPE))
    assert (rate, low, high) == (1, pytest.approx(0.025**0.01), 1)


def test_report_names_the_export_and_ranks_each_baseline_once(result, experiment):
    summary, exports, curves = map(
        pa.Table.from_pandas, (result.summary, result.exports, result.curves)
    )
    entry = experiment | {"cells": summary.to_pylist()}
    blocks = list(build_dialogue_sections([entry], exports.to_pylist(), curves))
    assert blocks[1].lead == "The manager exported for shop follows Look-ahead."
    (table,) = (block for block in blocks if isinstance(block, Table))
    assert [row["algorithm"] for row in table.rows].count("entropy_rule") == 1
    assert any(isinstance(block, Picture) for block in blocks)


@pytest.mark.parametrize(
    ("settings", "algorithms", "message"),
    [
        ({"export": "dyna_q"}, ["q_learning"], "must be a planner or a learner"),
        ({}, ["look_ahead"], "is a planner"),
        ({"user": {"dont_care": 0.1}}, ["nac"], "dontcare_probability"),
    ],
)
def test_invalid_settings_are_rejected(experiment, settings, algorithms, message):
    with pytest.raises(InputError, match=message):
        GridConfig.parse_values({"experiments": [experiment | settings], "algorithms": algorithms})


@pytest.mark.slow
def test_workflow_exports_a_manager_and_trains_a_plugin(
    run_workflow, tmp_path, repository, experiment, menu_settings, run_user
):
    plugin = {"name": "mine", "file": str(repository / "config/examples/expected_sarsa.py")}
    experiments = [experiment, menu_settings | {"name": "menu", "episodes": 20, "runs": 2}]
    config = {"experiments": experiments, "algorithms": [plugin], "parameters": ["paper"]}
    run_workflow(tmp_path, config, "algorithm_grid")
    policies = tmp_path / "results/algorithm_grid/policies"
    assert turncraft.QuestionPolicy.load(policies / "menu.json").slots
    assert turncraft.DialogueManager.load(policies / "shop.json").policy == "look_ahead"

    experiments[0] = experiment | {"export": "mine"}
    assert "run_algorithm" not in run_workflow(tmp_path, config, "algorithm_grid").jobs
    manager = turncraft.DialogueManager.load(policies / "shop.json")
    assert manager.policy == "mine"
    assert 7 in run_user(manager, 7)[1].item_indices
