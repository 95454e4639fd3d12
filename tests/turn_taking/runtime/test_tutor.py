import json
import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from turncraft import InputError

STUDENTS = {
    "idle": lambda tick: "edit" if tick % 40 == 0 else None,
    "busy": lambda tick: "edit",
    "chatty": lambda tick: "message" if tick % 7 == 0 else "edit" if tick % 3 == 0 else None,
}


def run_session(policy, student, seed, ticks=400, **options):
    """Return the decision rows of one session."""
    tutor = policy.start(seed=seed, **options)
    for tick in range(ticks):
        if event := STUDENTS[student](tick):
            tutor.observe(3 * tick, "student", event, "int x; " * (tick % 50))
        if tutor.decide(3 * tick + 1).speak:
            tutor.observe(3 * tick + 1.2, "tutor", "message")
    return [row for row in tutor.log() if row["event"] == "decision"]


@pytest.mark.parametrize("student", STUDENTS)
@pytest.mark.parametrize(
    ("policy_name", "explore"),
    [("policy", False), ("policy", True), ("policy_ecr", False), ("policy_sr", False)],
)
def test_unprompted_moves_keep_the_target_rate_and_min_gap(analysis, policy_name, explore, student):
    policy = getattr(analysis, policy_name)
    runs = [run_session(policy, student, seed, explore=explore) for seed in range(4)]
    targets = np.array([json.loads(run[0]["design"])["rate"] for run in runs]) * policy.tick / 60
    if explore:
        targets = np.minimum(targets * policy.exploration_rate_factor, policy.max_move_rate)
    rate = np.mean([row["speak"] and row["reason"] != "reply" for run in runs for row in run])
    assert rate == pytest.approx(targets.mean(), rel=0.1)
    for run in runs:
        for previous, move in pairwise(row for row in run if row["speak"]):
            assert (
                move["reason"] == "reply" or move["time"] - previous["time"] >= policy.min_gap > 3
            )


def test_reported_probability_matches_the_frequency_of_speaking(policy):
    rows = [row for seed in range(15) for row in run_session(policy, "chatty", seed, explore=True)]
    probabilities, actions = np.array([(row["probability"], row["speak"]) for row in rows]).T
    for low, high in pairwise([-1, 0, 0.15, 0.4, 0.99, 1]):
        in_bin = (low < probabilities) & (probabilities <= high)
        standard_deviation = math.sqrt((probabilities * (1 - probabilities))[in_bin].sum())
        assert abs((actions - probabilities)[in_bin].sum()) <= 4 * standard_deviation


@pytest.fixture
def silent_policy(policy):
    zeros = [0.0] * len(policy.probabilities)
    tables = {"logged_probabilities": zeros, "reply_probabilities": zeros}
    return replace(policy, **tables, fallback=[True] * len(zeros), move_rate=0, reply_within=30)


@pytest.mark.parametrize(("limit", "expected_times"), [(30, [30]), (10, [9]), (0, [3]), (None, [])])
def test_reply_is_sent_before_reply_within_expires(silent_policy, limit, expected_times):
    tutor = silent_policy.start(reply_within=limit)
    tutor.observe(0.5, "student", "message")
    reasons = {time: d.reason for time in range(3, 99, 3) if (d := tutor.decide(time)).speak}
    assert reasons == dict.fromkeys(expected_times, "reply")


def test_no_move_while_tutor_is_typing_or_student_is_away(policy):
    tutor = policy.start(reply_within=0)
    tutor.observe(0, "tutor", "typing")
    tutor.observe(1, "student", "message")
    assert tutor.decide(3)[::3] == (False, "tutor_typing")
    tutor.observe(4, "tutor", "message")
    assert tutor.decide(6)[::3] == (True, "reply")
    tutor.observe(250, "tutor", "message")
    assert tutor.decide(302)[:2] + tutor.decide(302)[3:] == (False, 0, "student_away")


def test_logged_timing_is_used_without_support_or_reference(policy):
    def get_first_decision(policy, **options):
        tutor = policy.start(**options)
        tutor.observe(0, "student", "edit", "class A")
        return tutor.decide(3)

    size = len(policy.probabilities)
    eager = replace(policy, probabilities=[0.99 * (state % 3 == 0) for state in range(size)])
    assert get_first_decision(eager).reason == "policy"
    assert get_first_decision(eager).probability != pytest.approx(
        get_first_decision(policy).probability, rel=0.1
    )
    unsupported = get_first_decision(replace(eager, fallback=[True] * size))
    assert unsupported.reason == "low_support"
    assert unsupported.probability == pytest.approx(
        get_first_decision(policy).probability, rel=1e-3
    )
    assert get_first_decision(eager, task="new", seed=1) == get_first_decision(
        policy, task="new", seed=1
    )
    assert get_first_decision(eager, task="new").reason == "no_reference"


def test_duplicate_is_ignored_and_late_event_takes_the_current_time(policy):
    tutor = policy.start()
    for _ in range(2):
        tutor.observe(1, "tutor", "message")
    assert tutor.decide(6) == tutor.decide(6)
    assert tutor.decide(6.5).reason == "between_ticks"
    tutor.observe(5.5, "student", "message")
    assert [(row["time"], row["event"]) for row in tutor.log()] == [
        (1, "message"),
        (6, "decision"),
        (6.5, "message"),
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tutor: tutor.decide(9), "backwards"),
        (lambda tutor: tutor.decide(math.nan), "finite"),
        (lambda tutor: tutor.decide(1.8e12), "seconds"),
        (lambda tutor: tutor.observe(2, "tutor", "message"), "too late"),
        (lambda tutor: tutor.observe(9.5, "student", "edit", "older"), "too late"),
        (lambda tutor: tutor.observe(11, "TA", "message"), "tutor or student"),
        (lambda tutor: tutor.observe(11, "student", "edit"), "text"),
        (lambda tutor: tutor.observe(11, "student", "edit", "x" * 1_000_001), "limit"),
        (lambda tutor: tutor.observe(11, "student", "edit", distance=-1), "negative"),
        (lambda tutor: tutor.observe(11, "student", "status", erors=1), "erors"),
    ],
)
def test_invalid_call_raises_and_leaves_the_tutor_unchanged(policy, call, message):
    tutors = [policy.start(seed=1, session="a") for _ in range(2)]
    for tutor in tutors:
        tutor.observe(10, "student", "edit", "class A")
    with pytest.raises(InputError, match=message):
        call(tutors[0])
    assert tutors[0].decide(13) == tutors[1].decide(13)
    assert tutors[0].log() == tutors[1].log()


def test_style_depends_on_seed_and_session(policy):
    def get_style(**options):
        tutor = policy.start(explore=True, **options)
        tutor.decide(0)
        return tutor.log()[0]["style"]

    assert get_style(seed=1) == get_style(seed=1) != get_style(seed=2)
    assert get_style(seed=1, session="a") != get_style(seed=1, session="b")
    assert get_style() != get_style()


def test_move_is_counted_after_pending_move_timeout(policy):
    tutor = policy.start(reply_within=0)
    tutor.observe(0, "student", "message")
    assert tutor.decide(3).speak
    tutor.observe(101, "tutor", "message")
    assert tutor.decide(102).reason == "min_gap"


def test_reply_is_sent_after_tutor_typing_timeout(silent_policy):
    tutor = silent_policy.start()
    tutor.observe(0, "student", "message")
    tutor.observe(1, "tutor", "typing")
    assert [time for time in range(3, 200, 3) if tutor.decide(time).speak] == [123]


def test_task_lookup_ignores_case_and_unknown_task_still_explores(policy):
    two_task_policy = replace(
        policy, references=dict.fromkeys(("loops", "funcs"), policy.references[""])
    )
    known, unknown = (
        two_task_policy.start(task, explore=True, reply_within=1e308) for task in ("Loops", "x")
    )
    assert (known.decide(0).reason, unknown.decide(0).reason) == ("policy", "no_reference")
    assert known.log()[0]["task"] == "Loops"
    assert list(json.loads(unknown.log()[0]["style"])) == ["current_action", "idle_time"]


def test_lone_surrogate_is_replaced_in_the_log(policy):
    tutor = policy.start()
    tutor.observe(0, "student", "edit", "x = '\ud83d'")
    assert tutor.log()[0]["text"] == "x = '?'"


def test_reply_is_exempt_from_min_gap_and_from_a_rate_of_zero(silent_policy):
    tutor = replace(silent_policy, reply_probabilities=[1.0] * len(silent_policy.odds)).start()
    for time in (0, 3, 6):
        tutor.observe(time, "student", "message")
        assert tutor.decide(time + 1)[::3] == (True, "reply")
    assert not any(tutor.decide(time).speak for time in range(10, 200, 3))


def test_reply_deadline_defaults_to_that_of_the_policy(silent_policy):
    tutor = replace(silent_policy, reply_within=12).start()
    tutor.observe(0.5, "student", "message")
    assert [time for time in range(3, 60, 3) if tutor.decide(time).speak] == [12]


def test_platform_reply_suspends_unprompted_moves(policy):
    tutor = policy.start(reply_within=None)
    tutor.observe(0, "student", "message")
    assert {tutor.decide(time)[1::2] for time in range(3, 60, 3)} == {(0, "reply")}
    assert tutor.decide(63).probability > 0


def test_unavailable_ticks_are_logged_and_earn_no_later_move(policy):
    tutor, fresh_tutor = policy.start(), policy.start()
    for time in range(0, 120, 3):
        assert tutor.decide(time, available=False)[1::2] == (0, "unavailable")
    assert len(tutor.log()) == 40
    fresh_tutor.observe(0, "student", "status")
    assert tutor.decide(120).probability == fresh_tutor.decide(120).probability


def test_student_has_one_style_and_rate_in_every_session(policy):
    def get_draws(student, policy=policy, **options):
        tutor = policy.start(explore=True, student=student, **options)
        tutor.decide(0)
        [row] = tutor.log()
        assert row["student"] == student
        return row["style"], row["design"]

    assert get_draws("u7") == get_draws("u7", seed=1, session="b") != get_draws("u8")
    assert get_draws("u7") != get_draws("u7", replace(policy, randomisation_seed=99))
    rates = {json.loads(get_draws(f"u{index}")[1])["rate"] for index in range(60)}
    assert [4 * rate / max(rates) for rate in sorted(rates)] == pytest.approx(range(5), abs=1e-4)
