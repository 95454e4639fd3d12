import json
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name

import numpy as np
import pytest

from turncraft import DialogueManager, InputError
from turncraft.config.registry import BUILT_IN_ALGORITHMS
from turncraft.online.dialogue.assessment import ANSWER, REQUEST
from turncraft.online.dialogue.learner import LearnerState
from turncraft.online.dialogue.manager_file import read_manager_file, write_manager_file
from turncraft.online.dialogue.summary_space import ANSWER_STATE, build_task
from turncraft.online.randomness import create_stream

LEARNERS = [
    name
    for name, entry in BUILT_IN_ALGORITHMS.items()
    if entry.family != "baseline" and name != "factored"
]


def start_dialogue(manager, **confirmed):
    dialogue = manager.start_dialogue()
    for slot, value in confirmed.items():
        dialogue.observe_confirmation(slot, value, True)
    return dialogue


def write_learner(path, settings, name, built_in):
    """Write a manager whose untrained learner always requests."""
    DialogueManager.create(**settings, misheard=0.2).save(path)
    state, algorithm = read_manager_file(path), resolve_name(BUILT_IN_ALGORITHMS[name].import_path)
    agent = algorithm.create(build_task(state.settings, 50), algorithm.defaults, create_stream())
    actions = np.array([REQUEST] * ANSWER_STATE + [ANSWER])
    learner = LearnerState.from_agent(agent, actions, algorithm.defaults, 50)
    learner = learner.model_copy(update={"built_in": built_in})
    write_manager_file(state.model_copy(update={"policy": name, "learner": learner}), path)
    return algorithm


def test_equal_rows_are_offered_together_and_values_match_any_spelling(create_menu_manager):
    manager = create_menu_manager()
    dialogue = manager.start_dialogue()
    dialogue.observe_slot("FOOD", " thai")
    dialogue.observe_slot("price", 10.0)
    action = dialogue.select_action()
    assert action[:2] == ("request", "area")
    assert dialogue.select_action() == action
    dialogue.observe_slot("area", "South")
    assert dialogue.select_action().item_indices == [1, 2]
    assert manager.get_item(5) == {"food": "Sushi", "area": "west", "price": "(none)"}
    assert start_dialogue(manager, price=None).select_action().item_indices == [5]


def test_confidences_and_n_best_lists_weigh_the_evidence(create_menu_manager):
    def get_success_probability(value, confidence=None):
        dialogue = create_menu_manager(misheard=0.2).start_dialogue()
        dialogue.observe_slot("food", value, confidence)
        return dialogue.select_action().success_probability

    # One row is Sushi, three are Thai, two of them equal, and two are Greek.
    assert get_success_probability("sushi") == pytest.approx(0.8 / (0.8 + 5 * 0.1))
    assert get_success_probability("sushi", 0.9) == pytest.approx(0.9 / (0.9 + 5 * 0.05))
    n_best = [("greek", 0.25), ("sushi", 0.7)]
    assert get_success_probability(n_best) == pytest.approx(0.7 / (0.7 + 2 * 0.25 + 3 * 0.05))
    assert get_success_probability(dict(n_best)) == get_success_probability(n_best)
    assert get_success_probability("sushi", 0.0) == pytest.approx(2 / 6)
    assert get_success_probability([("sushi", 1.0), ("thai", 0.0)]) > 0.99


def test_denial_is_remembered(create_menu_manager):
    dialogue = start_dialogue(create_menu_manager(misheard=0.2), area="north")
    dialogue.observe_confirmation("food", "thai", False)
    dialogue.observe_slot("food", "thai")
    assert dialogue.select_action().item_indices == [3]
    # A user who insists may have changed goal, and is asked again.
    dialogue.observe_slot("food", "thai")
    assert dialogue.select_action()[:3] == ("confirm", "food", "Thai")
    dialogue.observe_confirmation("food", "thai", True)
    assert dialogue.select_action().item_indices == [0]


def test_user_may_correct_the_slot_that_was_confirmed_last(create_menu_manager):
    dialogue = start_dialogue(create_menu_manager(misheard=0.2), food="thai")
    action = dialogue.select_action()
    assert action[:3] == ("confirm", "area", "south")
    dialogue.observe_confirmation("area", "south", True)
    assert dialogue.select_action().item_indices == [1, 2]
    dialogue.observe_slot("area", "north")
    assert dialogue.select_action()[:2] == ("confirm", "area")


def test_slot_that_user_does_not_care_about_is_not_asked(create_menu_manager):
    dialogue = start_dialogue(create_menu_manager(), food="thai")
    dialogue.observe_slot("area", "dontcare")
    action = dialogue.select_action()
    assert (action.item_indices, action.success_probability) == ([1, 2], 1)
    dialogue.observe_slot("area", "north")
    assert dialogue.select_action().item_indices == [0]


@pytest.mark.parametrize("misheard", [0, 0.2])
def test_user_who_changes_a_confirmed_value_gets_the_new_item(create_menu_manager, misheard):
    dialogue = start_dialogue(create_menu_manager(misheard=misheard), food="thai", area="north")
    dialogue.observe_slot("food", "greek")
    if misheard:
        action = dialogue.select_action()
        dialogue.observe_confirmation(action.slot, action.value, action.value in ("Greek", "20"))
    assert dialogue.select_action().item_indices == [3]


def test_correction_replaces_an_unconfirmed_value(create_menu_manager):
    manager = create_menu_manager(misheard=0.2)
    corrected, direct = manager.start_dialogue(), manager.start_dialogue()
    corrected.observe_slot("food", "thai")
    corrected.observe_slot("food", "sushi", correction=True)
    direct.observe_slot("food", "sushi")
    assert corrected.select_action() == direct.select_action()


def test_combination_that_no_item_has_relaxes_the_earlier_slot(create_menu_manager):
    dialogue = start_dialogue(create_menu_manager(misheard=0.2), area="south")
    dialogue.observe_slot("food", "sushi")
    assert dialogue.select_action()[:3] == ("confirm", "food", "Sushi")
    dialogue.observe_confirmation("food", "sushi", True)
    action = dialogue.select_action()
    assert (action.item_indices, action.relaxed_slots) == ([5], ["area"])


def test_rejected_items_are_not_offered_again(create_menu_manager):
    dialogue = start_dialogue(create_menu_manager(max_steps=1), food="thai")
    answers = []
    while item_indices := dialogue.select_action().item_indices:
        answers.append(item_indices)
        dialogue.observe_rejection()
    assert answers[:2] == [[1, 2], [0]]
    assert sorted(row for answer in answers for row in answer) == list(range(6))
    dialogue.record_outcome(success=False)


def test_silent_user_gets_an_answer_at_max_steps(create_menu_manager):
    manager = create_menu_manager(max_steps=4)
    dialogue, kinds = manager.start_dialogue(), []
    for _ in range(4):
        kinds.append(dialogue.select_action().kind)
        dialogue.observe_silence()
    assert kinds.index("answer") == 3
    dialogue.record_outcome(success=False)
    assert min(manager.missed.values()) > 0


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("observe_slot", ("colour", "red"), "slot='colour' is not one of: food, area, price"),
        ("observe_slot", ("food", "tai"), "No item has food='tai'. The nearest values are 'Thai'"),
        ("observe_slot", ("food", "thai", 80), "confidence=80"),
        ("observe_slot", ("food", "thai", float("nan")), "confidence=nan"),
        ("observe_slot", ("food", ["thai", "greek"]), "must be a pair"),
        ("observe_slot", ("food", []), "is empty"),
        ("observe_slot", ("food", {"thai": 0.9, "greek": 0.8}), "sum to 1.7"),
        ("observe_confirmation", ("food", "thai", "no"), "confirmed='no'"),
        ("observe_rejection", (), "not an answer"),
        ("observe_rejection", ([0, 6],), "from 0 to 5"),
        ("record_outcome", (True, -1), "item_index=-1"),
    ],
)
def test_invalid_call_is_rejected_and_changes_nothing(
    create_menu_manager, method, arguments, message
):
    manager = create_menu_manager()
    dialogue = manager.start_dialogue()
    with pytest.raises(InputError, match=message):
        getattr(dialogue, method)(*arguments)
    assert dialogue.select_action() == manager.start_dialogue().select_action()


def test_outcome_is_recorded_once(create_menu_manager):
    manager = create_menu_manager()
    dialogue = manager.start_dialogue()
    dialogue.record_outcome(success=False)
    with pytest.raises(InputError, match="has ended"):
        dialogue.record_outcome(success=True)
    assert manager.dialogue_count == 1


@pytest.mark.parametrize(
    ("configured", "actual", "reveals_goal"), [(0, 0.3, False), (0.05, 0.3, True), (0.3, 0, False)]
)
def test_manager_learns_error_rate_and_popularity(
    shop_settings, run_user, tmp_path, configured, actual, reveals_goal
):
    manager, rng = (
        DialogueManager.create(**shop_settings, misheard=configured),
        np.random.default_rng(1),
    )
    failures = []
    for goal in np.where(rng.random(300) < 0.5, 3, rng.integers(40, size=300)):
        dialogue, answer, _ = run_user(manager, goal, actual, rng)
        failures.append(goal not in answer.item_indices)
        dialogue.record_outcome(not failures[-1], goal if reveals_goal else None)
    assert np.mean(list(manager.misheard.values())) == pytest.approx(actual, abs=0.08)
    assert sum(failures[100:]) <= 2
    equal_rows = run_user(manager, 3)[1].item_indices
    assert sum(manager.popularity[row] for row in equal_rows) == pytest.approx(0.5, abs=0.08)

    manager.save(tmp_path / "manager.json")
    loaded = DialogueManager.load(tmp_path / "manager.json")
    assert (loaded.misheard, loaded.popularity) == (manager.misheard, manager.popularity)


def test_manager_learns_that_recogniser_overstates_confidence(shop_settings, run_user):
    manager, rng = DialogueManager.create(**shop_settings), np.random.default_rng(2)
    failures, turn_counts = [], []
    for goal in rng.integers(40, size=200):
        dialogue, answer, turn_count = run_user(manager, goal, 0.3, rng, confidence=1.0)
        turn_counts.append(turn_count)
        failures.append(goal not in answer.item_indices)
        dialogue.record_outcome(not failures[-1])
    # Trusting the scores would fail in more than half of the dialogues.
    assert any(failures[:10])
    assert sum(failures[100:]) <= 5
    assert np.mean(turn_counts[100:]) < 7


def test_threads_share_one_manager(shop_settings, run_user, tmp_path):
    manager = DialogueManager.create(**shop_settings, misheard=0.1)

    def serve_user(goal):
        dialogue, answer, _ = run_user(manager, goal)
        dialogue.record_outcome(goal in answer.item_indices)
        manager.save(tmp_path / "manager.json")
        return goal in answer.item_indices

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(serve_user, range(40)))
    finally:
        sys.setswitchinterval(interval)
    assert DialogueManager.load(tmp_path / "manager.json").dialogue_count == 40


@pytest.mark.parametrize("name", LEARNERS)
def test_learner_goes_on_learning_across_a_save(shop_settings, run_user, tmp_path, name):
    def learn_outcomes(manager, goals):
        for goal in goals:
            run_user(manager, goal)[0].record_outcome(success=True)
        manager.save(path)
        return read_manager_file(path).learner

    write_learner(path := tmp_path / "manager.json", shop_settings, name, name)
    initial, manager = read_manager_file(path).learner, DialogueManager.load(path)
    assert learn_outcomes(manager, [0, 1]).arrays != initial.arrays
    reloaded = DialogueManager.load(path)
    assert learn_outcomes(reloaded, [2, 3]) == learn_outcomes(manager, [2, 3])


def test_plugin_learns_only_if_its_algorithm_is_passed(shop_settings, run_user, tmp_path):
    algorithm = write_learner(path := tmp_path / "manager.json", shop_settings, "q_learning", None)
    initial = read_manager_file(path).learner
    for argument in (None, algorithm):
        manager = DialogueManager.load(path, argument)
        run_user(manager, 0)[0].record_outcome(success=True)
        manager.save(path)
        assert (read_manager_file(path).learner == initial) == (argument is None)


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["format_version"], 2, "version 2"),
        (["format"], "turncraft.question_policy", "not a dialogue manager"),
        (["slots", 0, "codes", 0], 99, 'codes of slot "a"'),
        (["slots", 1, "codes"], [0], 'codes of slot "b"'),
        (["settings", "misheard"], [0.1], "one entry for each slot"),
        (["settings", "matches"], 0, "settings.matches"),
        (["estimates", "goal_counts", 0], -5, "estimates.goal_counts"),
        (["estimates", "log_losses", 0], float("nan"), "finite"),
        (["learner"], None, "learner is missing"),
        (["learner", "built_in"], "os:getcwd", "not a known algorithm"),
        (["learner", "built_in"], "factored", "is damaged"),
        (["learner", "actions", 0], 7, "available action"),
        (["learner", "arrays", 0], "AAAA", "array 0"),
        (["learner", "parameters"], {}, "parameters lacks"),
    ],
)
def test_damaged_file_is_rejected(shop_settings, tmp_path, keys, value, message):
    write_learner(path := tmp_path / "manager.json", shop_settings, "q_learning", "q_learning")
    parent = content = json.loads(path.read_text())
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        DialogueManager.load(path)


def test_truncated_or_missing_file_is_rejected(create_menu_manager, tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        DialogueManager.load(path := tmp_path / "manager.json")
    create_menu_manager().save(path)
    path.write_text(path.read_text()[:-20])
    with pytest.raises(InputError, match="not valid JSON"):
        DialogueManager.load(path)


def test_console_bot_finds_an_item_and_saves(
    create_menu_manager, repository, tmp_path, monkeypatch, capsys
):
    create_menu_manager().save(path := tmp_path / "manager.json")
    replies = iter(["pizza", "food=THAI", "north", "no", "yes"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(replies))
    monkeypatch.setattr(sys, "argv", ["console_bot.py", str(path)])
    runpy.run_path(str(repository / "examples/console_bot.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert "'pizza'" in output
    assert "Item 0: {'food': 'Thai', 'area': 'north', 'price': '10'}" in output
    assert DialogueManager.load(path).dialogue_count == 1
