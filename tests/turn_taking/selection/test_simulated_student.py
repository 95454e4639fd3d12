import numpy as np
import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.mdp.model import MDP
from turncraft.turn_taking.selection.simulated_student import SimulatedStudent, simulate_dialogues
from turncraft.turn_taking.selection.summary import build_dialogue_table


@pytest.fixture
def evaluate_alternating_corpus(build_raw_steps, build_study):
    """Every step is a task action. It removes 2 after a move, and otherwise `silent_progress`."""

    def evaluate_corpus(silent_progress, **settings):
        shards, outcomes = [], {}
        for session in range(10):
            # A session is high if its last action is a move. All remove the same distance.
            action = np.tile([0, 1] if session % 2 else [1, 0], 6)
            change = np.where(action, -2.0, -silent_progress)
            shards.append(
                build_raw_steps(
                    f"s{session}", action=action, distance_change=change, task_actions=[1] * 12
                )
            )
            outcomes[f"s{session}"] = session % 2
        table = build_dialogue_table(
            build_study(shards, outcomes, **settings).evaluate_policies(["ecr"]), True
        )
        return {row["policy"]: row for row in table.to_pylist()}

    return evaluate_corpus


def test_task_action_counts_match_closed_form(evaluate_alternating_corpus):
    rows = evaluate_alternating_corpus(silent_progress=1)
    counts = {policy: row["task_actions"] for policy, row in rows.items()}
    logged = pytest.approx(12, abs=0.4)
    assert counts == {"learned": 9, "anti": 18, "logged": logged, "never": 18, "always": 9}
    assert [row["rank"] for row in rows.values()] == [1, 4, 3, 4, 1]
    assert {row["real_task_actions"] for row in rows.values()} == {12}


@pytest.mark.parametrize("silent_progress", [0, -1, 0.01])
def test_stalled_policy_has_mean_and_cutoff_share_but_no_rank(
    evaluate_alternating_corpus, silent_progress
):
    rows = evaluate_alternating_corpus(silent_progress, max_dialogue_factor=40)
    never, always = rows["never"], rows["always"]
    assert never["task_actions"] > always["task_actions"]
    assert (never["cutoff_share"], never["unfinished_share"]) == (1, 0)
    assert (never["rank"], never["stalled_folds"]) == (None, 5)
    assert (always["cutoff_share"], always["rank"], always["stalled_folds"]) == (0, 1, 0)


def test_max_unfinished_share_sets_the_cutoff_share_that_is_ranked(evaluate_alternating_corpus):
    never = evaluate_alternating_corpus(0.01, max_unfinished_share=1)["never"]
    assert (never["cutoff_share"], never["rank"], never["stalled_folds"]) == (1, 4, 0)


def test_policy_has_no_mean_when_max_dialogue_factor_truncates_dialogues(
    evaluate_alternating_corpus,
):
    never = evaluate_alternating_corpus(silent_progress=1, max_dialogue_factor=0.5)["never"]
    assert (never["task_actions"], never["rank"], never["unfinished_share"]) == (None, None, 1)


def build_two_state_student(loop_change):
    """State 0 removes 3 and leads to state 1. There a move adds `loop_change`, and silence -1.

    The distance starts at 10, each change is one task action, and the logged tutors are silent.
    """
    available = np.array([[True, False], [True, True]])
    transitions = np.array([0, 1, 1, 2, 3]), np.array([1, 1, 1]), np.ones(3), np.zeros(3)
    mdp = MDP(*transitions, available, np.zeros((2, 2)), np.array([1.0, 0]))
    changes = np.array([-3.0, -1, loop_change])
    counts = (changes != 0).astype(float)
    return SimulatedStudent(mdp, np.array([0]), np.array([10.0]), changes, counts, np.zeros(2), 18)


@pytest.mark.parametrize(
    ("loop_change", "expected_count", "expected_cutoff_share"),
    [
        (-3.5, 1 + 2, 0),
        # The policy cannot progress from state 1, so it is cut off on entering it.
        (0, 1 + 7, 1),
        (1, 1 + 7, 1),
        # The policy is cut off after 9 of the 18 steps, at distance 5.
        (-0.25, 9 + 5, 1),
    ],
)
def test_logged_policy_completes_dialogue_from_the_cutoff(
    loop_change, expected_count, expected_cutoff_share
):
    student, settings = build_two_state_student(loop_change), TurnTakingConfig(simulations=3)
    row = simulate_dialogues(student, np.array([0.0, 1]), settings, [0])
    assert (row["task_actions"], row["cutoff_share"]) == (expected_count, expected_cutoff_share)
    assert row["unfinished_share"] == row["unseen_share"] == 0


def test_action_unseen_in_fold_is_substituted_and_counted(build_raw_steps, build_study):
    shards = [
        build_raw_steps(
            f"s{n}",
            action=[0, 0, 1],
            current_action=[0, 1, 2],
            distance_change=[-1] * 3,
            task_actions=[1] * 3,
        )
        for n in range(10)
    ]
    study = build_study(shards, {f"s{n}": n for n in range(10)}, max_sparse_share=1)
    rows = build_dialogue_table(study.evaluate_policies(["ecr"]), True).to_pylist()
    unseen = {row["policy"]: row["unseen_share"] for row in rows}
    assert unseen == pytest.approx(
        {"learned": 0, "anti": 1, "logged": 0, "never": 1 / 3, "always": 2 / 3}
    )
    assert {row["task_actions"] for row in rows} == {3}
