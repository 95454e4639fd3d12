import csv
import json
import sqlite3
from itertools import product

import numpy as np
import pytest

import turncraft
from turncraft.errors import InputError
from turncraft.online.environments import database
from turncraft.online.question_export import (
    build_question_policy,
    compute_expected_turns,
    format_question_tree,
)
from turncraft.online.question_policy import Action, QuestionPolicy


def write_random_table(path, items, sizes, seed=0):
    rows = np.random.default_rng(seed).integers(sizes, size=(items, len(sizes)))
    slots = [f"slot{index}" for index in range(len(sizes))]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([slots, *rows.tolist()])
    return rows, {"environment": "database", "path": str(path), "slots": slots}


def test_optimal_policy_requests_most_informative_slot_first(make_environment, menu_settings):
    # Requesting food identifies the Greek item in one turn; requesting area identifies none.
    env = make_environment(**menu_settings)
    assert env.phase.solution.action_values[0].tolist() == [-1.75, -2, -100]
    assert format_question_tree(env, env.phase.solution.policy) == (
        "ask for food\n  greek → answer\n  thai → ask for area\n    north, south → answer\n"
    )
    env = make_environment(**menu_settings, matches=2, turn_cost=3)
    assert env.phase.solution.start_value == -3
    env = make_environment(**menu_settings, missed=0.5, max_steps=100)
    assert env.phase.solution.start_value == pytest.approx(-3.5)


@pytest.mark.parametrize("seed", range(3))
def test_transition_probabilities_follow_bayes_rule(make_environment, tmp_path, seed, monkeypatch):
    rows, settings = write_random_table(tmp_path / "items.csv", 12, [3, 2, 3], seed)
    settings |= {"misheard": {"slot0": 0.3, "slot2": 0.1}, "missed": {"slot1": 0.2}, "matches": 2}
    env = make_environment(**settings)
    mdp, sizes = env.phase.mdp, [len(slot.values) for slot in env.slots]
    items = np.array([np.unique(column, return_inverse=True)[1] + 1 for column in rows.T]).T

    def compute_likelihood(slot, status):
        misheard, size = env.slots[slot].misheard, sizes[slot]
        if status <= size:
            return (items[:, slot] == status) | (status == 0)
        return np.where(items[:, slot] == status - size, 1 - misheard, misheard / (size - 1))

    def compute_weights(state):
        return np.prod([compute_likelihood(*pair) for pair in enumerate(state)], axis=0)

    status_ranges = [range(1 + len(slot.values) * (1 + bool(slot.misheard))) for slot in env.slots]
    states = [state for state in product(*status_ranges) if compute_weights(state).any()]
    assert list(map(tuple, env.statuses.tolist())) == states
    for (index, state), (action, (kind, name)) in product(
        enumerate(states), enumerate(env.actions)
    ):
        posterior, expected = compute_weights(state) / compute_weights(state).sum(), {}
        slot = name and int(name[-1])

        def build_outcome(status, state=state, slot=slot):
            return (*state[:slot], status, *state[slot + 1 :]), -1

        if kind == "answer":
            values = [
                status and (status - 1) % size + 1
                for status, size in zip(state, sizes, strict=True)
            ]
            is_match = compute_weights(values) > 0
            p_correct = posterior[is_match].sum() * (is_match.sum() <= 2 or all(state))
            expected = {(None, 0): p_correct, (None, -100): 1 - p_correct}
        elif kind == "request" and state[slot] == 0:
            missed = env.slots[slot].missed
            expected = {build_outcome(0): missed}
            for status in status_ranges[slot][-sizes[slot] :]:
                expected[build_outcome(status)] = (
                    (1 - missed) * posterior @ compute_likelihood(slot, status)
                )
        elif kind == "confirm" and state[slot] > sizes[slot]:
            p_yes = posterior @ compute_likelihood(slot, state[slot] - sizes[slot])
            expected = {
                build_outcome(state[slot] - sizes[slot]): p_yes,
                build_outcome(0): 1 - p_yes,
            }
        entries = range(*mdp.offsets[index * len(env.actions) + action :][:2])
        actual = {
            ([*states, None][mdp.successors[entry]], mdp.rewards[entry]): mdp.probabilities[entry]
            for entry in entries
        }
        assert actual == pytest.approx({outcome: p for outcome, p in expected.items() if p > 1e-12})

    monkeypatch.setattr(database, "MAX_STATES", 10)
    with pytest.raises(InputError, match=f"has {len(states)} states"):
        make_environment(**settings)


@pytest.fixture
def noisy_settings(tmp_path):
    return write_random_table(tmp_path / "items.csv", 12, [3, 3, 3])[1] | {"misheard": 0.2}


def test_step_limit_never_raises_optimum(make_environment, noisy_settings):
    optima = [
        make_environment(**noisy_settings, max_steps=limit).phase.solution.start_value
        for limit in (1, 2, 3, 5, 8, 12, None)
    ]
    assert optima[0] == -100 and np.all(np.diff(optima) >= 0) and optima[-1] > -10


def test_truncated_dialogue_costs_as_much_as_wrong_answer(noisy_settings):
    experiment = noisy_settings | {"max_steps": 3, "wrong_cost": 40, "episodes": 5, "runs": 2}
    result = turncraft.run_experiment(experiment, ["ask_everything"], parameters=["paper"])
    assert set(result.returns["return"]) == {-43}
    assert result.summary.policy_return[0] == pytest.approx(-43)


@pytest.mark.parametrize("settings", [{}, {"missed": 0.2}, {"max_steps": 3}, {"max_steps": 4}])
def test_exported_policy_earns_optimum_after_short_training(
    make_environment, noisy_settings, settings
):
    experiment = noisy_settings | settings | {"episodes": 5, "runs": 1}
    result = turncraft.run_experiment(experiment, ["q_learning"], parameters=["paper"])
    env = make_environment(**experiment)
    actions = [result.policy.choices[tuple(state)] for state in env.statuses.tolist()]
    exported_return = env.phase.compute_policy_return(np.array(actions))
    assert exported_return == result.questions.policy_return[0]
    # With a low limit, the best action after a denial depends on the turn.
    tolerance = 0.03 if "max_steps" in settings else 1e-6
    assert exported_return == pytest.approx(result.summary.optimal_return[0], rel=tolerance)


def test_long_run_keeps_learning_unless_decay_is_fixed(noisy_settings):
    algorithms = ["q_learning", {"name": "frozen", "base": "q_learning", "fixed": {"decay": 0.995}}]
    experiment = noisy_settings | {"episodes": 20_000, "runs": 3}
    summary = turncraft.run_experiment(experiment, algorithms, parameters=["paper"]).summary
    scaled_gap, frozen_gap = summary.optimal_return - summary.policy_return
    assert scaled_gap < 0.7 < 1.5 < frozen_gap


def test_expected_confirmations_increase_with_misheard(make_environment, menu_settings):
    environments = [make_environment(**menu_settings, misheard=rate) for rate in (0.001, 0.05, 0.3)]
    counts = [
        compute_expected_turns(env, env.phase.solution.policy, "confirm") for env in environments
    ]
    assert 0 == counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("misheard", [0, 0.1])
def test_oversized_table_is_rejected_with_state_count(make_environment, tmp_path, misheard):
    _, settings = write_random_table(tmp_path / "items.csv", 1000, [8] * 10)
    with pytest.raises(InputError, match=r"has (more than )?[\d,]+ states"):
        make_environment(**settings, misheard=misheard)


def test_sqlite_with_ontology_gives_same_mdp_as_csv(make_environment, menu_settings, tmp_path):
    with sqlite3.connect(tmp_path / "menu?.db") as connection:
        connection.execute('CREATE TABLE "odd ""name" (Food, district)')
        rows = [("thai ", "north"), ("thai", "south"), ("thai", "south"), ("greek", "north")]
        connection.executemany('INSERT INTO "odd ""name" VALUES (?, ?)', rows)
    connection.close()
    (tmp_path / "rules.json").write_text(json.dumps({"system_requestable": ["food", "area"]}))
    sqlite_settings = {"path": str(tmp_path / "menu?.db"), "ontology": str(tmp_path / "rules.json")}
    sqlite_settings |= {"slots": None, "columns": {"area": "district"}}
    for actual, expected in zip(
        make_environment(**menu_settings | sqlite_settings).phase.mdp,
        make_environment(**menu_settings).phase.mdp,
        strict=True,
    ):
        assert np.array_equal(actual, expected)
    with pytest.raises(InputError, match="one of its tables"):
        make_environment(**menu_settings | sqlite_settings, table="dishes")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"slots": ["food", "price"]}, 'no column "price"'),
        ({"misheard": {"fod": 0.1}}, 'names "fod"'),
        ({"path": "absent.db"}, "no such file"),
        ({"path": __file__}, 'no column "food"'),
        ({"slots": None, "ontology": __file__}, "JSON ontology"),
    ],
)
def test_invalid_database_settings_are_rejected(
    make_environment, menu_settings, overrides, message
):
    with pytest.raises(InputError, match=message):
        make_environment(**menu_settings | overrides)


def test_question_policy_round_trips_and_rejects_invalid_input(
    make_environment, menu_settings, tmp_path
):
    env, path = make_environment(**menu_settings, misheard={"food": 0.2}), tmp_path / "policy.json"
    build_question_policy(env, env.phase.solution.policy).save(path)
    policy = turncraft.QuestionPolicy.load(path)
    assert policy.next_action({"food": "greek"}, {"area": "north"}) == Action("confirm", "food")
    assert policy.next_action(confirmed={"food": "greek"}) == Action("answer")
    assert policy.next_action(confirmed={"food": "thai"}) == Action("request", "area")
    for confirmed in ({"food": "greek", "area": "south"}, {"food": "fusion"}, {"price": "low"}):
        with pytest.raises(InputError):
            policy.next_action(confirmed=confirmed)

    text = path.read_text()
    for content, message in ((text[:-9], "damaged"), (text.replace('n":1', 'n":2'), "version 2")):
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            QuestionPolicy.load(path)


def test_model_based_is_within_5_percent_of_optimum_on_cambridge_restaurants(real_data):
    directory = real_data / "cam-restaurants"
    experiment = {
        "environment": "database",
        "path": str(directory / "CamRestaurants-dbase.db"),
        "ontology": str(directory / "CamRestaurants-rules.json"),
    } | {"matches": 3, "episodes": 50_000, "runs": 2}
    algorithms = [{"name": "model_based", "fixed": {"curiosity": 0.5}}, "factored"]
    result = turncraft.run_experiment(experiment, algorithms, parameters=["paper"])
    assert [len(values) for values in result.policy.slots.values()] == [23, 3, 5]
    assert result.summary.policy_return[0] >= 1.05 * result.summary.optimal_return[0]
    assert result.left_out.algorithm.tolist() == ["factored"]


@pytest.mark.parametrize("values", [["1", "2"], ["1.0", "2.0"]])
def test_next_action_accepts_numeric_and_padded_values(values):
    actions = [Action("request", "stars"), Action("answer")]
    policy = QuestionPolicy({"stars": values}, actions, {(1,): 0, (2,): 1})
    for value in (2, 2.0, f" {values[1]} "):
        assert policy.next_action({"stars": value}) == Action("answer")


def test_next_action_ignores_case_unless_spelling_matches_exactly():
    actions = [Action("request", "food"), Action("answer")]
    policy = QuestionPolicy({"food": ["Thai", "thai"]}, actions, {(1,): 0, (2,): 1})
    kinds = [policy.next_action({"food": value}).kind for value in ("THAI", "Thai", "thai")]
    assert kinds == ["request", "request", "answer"]
