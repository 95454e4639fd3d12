"""A tutor that is saved and resumed at any point continues exactly like one that is not."""

import json
from dataclasses import replace
from random import Random

import pytest

from turncraft import InputError, Policy
from turncraft.turn_taking.runtime.random_stream import BLOCK_SIZE, RandomStream
from turncraft.turn_taking.timeline.features import create_categorical_feature


@pytest.fixture(scope="module")
def released_policy(repository):
    directory = repository / "tests/release/0.1.0/results/turn_taking"
    return Policy.load(directory / "simulated_randomised/policy.json")


@pytest.fixture(scope="module")
def trial_policy(released_policy):
    """A policy of the balanced design, with separate replies and a categorical extra feature."""
    tables = ("probabilities", "logged_probabilities", "support", "fallback", "occupancy")
    return replace(
        released_policy,
        **{name: [v for v in getattr(released_policy, name) for _ in "ab"] for name in tables},
        features=[*released_policy.features, create_categorical_feature("result", ["fail", "ok"])],
        initial={"result": 0.0},
        exploration_design="balanced",
        max_move_rate=2 * released_policy.move_rate,
        reply_probabilities=[0.3] * 2 * len(released_policy.support),
    )


def copy_through_json(state):
    """Return `state` as a store would that sorts keys and holds every number as a double."""

    def parse_number(text):
        return int(number) if (number := float(text)).is_integer() else number

    text = json.dumps(state, allow_nan=False, sort_keys=True)
    return json.loads(text, parse_int=parse_number, parse_float=parse_number)


def generate_calls(random, policy):
    """Yield method names and arguments, with duplicates, late and invalid calls and long pauses."""
    time = random.choice([0, 1.8e9])
    for _ in range(300):
        time += random.choice([0, 0.1, 0.7, 1, 2, 3, 3, 3, -1, -5, 400 * (random.random() < 0.1)])
        if random.random() < 0.5:
            call = "decide", {"time": time, "available": random.random() < 0.9}
        else:
            event = random.choice(["edit", "edit", "typing", "message", "status"])
            arguments = {"time": time, "actor": random.choice(["student"] * 3 + ["tutor"])}
            arguments |= {"event": event, "text": "int x = 1;\n" * random.randrange(30)}
            if random.random() < 0.1:
                arguments["distance"] = random.randrange(90)
            if policy.initial and random.random() < 0.2:
                arguments["result"] = random.choice(["ok", "fail"])
            call = "observe", arguments
        yield from [call] * random.choice([1, 1, 1, 2])


def apply_call(tutor, method, arguments):
    try:
        return getattr(tutor, method)(**arguments)
    except InputError:
        return InputError


@pytest.mark.parametrize("seed", range(30))
def test_resumed_tutor_equals_an_uninterrupted_one(released_policy, trial_policy, seed):
    random, policy = Random(seed), [released_policy, trial_policy][seed % 2]
    options = {
        "seed": seed,
        "session": "s",
        "explore": random.random() < 0.8,
        "task": random.choice([None, None, "unknown"]),
        "student": random.choice([None, "u7"]),
        "reply_within": random.choice([None, 6, 30]),
    }
    expected, resumed, rows = policy.start(**options), policy.start(**options), []
    for call in generate_calls(random, policy):
        if random.random() < 0.7:
            rows += resumed.log()
            resumed = policy.resume_tutor(copy_through_json(resumed.get_state()))
        assert apply_call(resumed, *call) == apply_call(expected, *call)
    assert rows + resumed.log() == expected.log()
    assert len(rows) > 50


def test_unseeded_state_carries_the_random_stream_and_is_not_shared(trial_policy):
    tutor = trial_policy.start(explore=True)
    tutor.decide(0)
    state = tutor.get_state()
    original = json.dumps(state)
    runs = []
    for copy in (tutor, trial_policy.resume_tutor(state), trial_policy.resume_tutor(state)):
        copy.observe(1, "student", "message", result="ok")
        runs.append([copy.decide(time) for time in range(3, 300, 3)])
    assert runs[0] == runs[1] == runs[2]
    assert json.dumps(state) == original


def test_state_is_small_at_any_length_and_holds_no_text(trial_policy):
    tutor, sizes = trial_policy.start(explore=True, student="u7"), []
    for tick in range(3000):
        tutor.decide(3 * tick)
        tutor.observe(3 * tick + 1, "student", "message", "secret")
        tutor.observe(3 * tick + 2, "student", "edit", "int secret;\n" * (tick // 10))
        if tick in (20, 2999):
            sizes.append(len(text := json.dumps(tutor.get_state())))
            assert "secret" not in text
    assert sizes[1] < sizes[0] + 150 < 2500


@pytest.mark.parametrize("position", [0, 1, BLOCK_SIZE - 1, BLOCK_SIZE, 2 * BLOCK_SIZE + 7])
def test_random_stream_seeks_across_blocks(position):
    stream = RandomStream("seed", 0, BLOCK_SIZE)
    expected = [stream.draw_uniform() for _ in range(3 * BLOCK_SIZE)]
    assert len(set(expected)) == len(expected)
    stream = RandomStream("seed", position, BLOCK_SIZE)
    assert [stream.draw_uniform() for _ in range(3)] == expected[position : position + 3]


def test_released_policy_draws_from_one_generator_in_a_long_session(released_policy):
    tutor, random = released_policy.start(seed=1, session="s"), Random("1/s")
    for tick in range(2 * BLOCK_SIZE):
        tutor.observe(3 * tick, "student", "edit", distance=tick % 60)
        decision = tutor.decide(3 * tick + 2)
        assert decision.speak == (random.random() < decision.probability)


@pytest.mark.parametrize(
    ("change_state", "message"),
    [
        (json.dumps, "must be the dict"),
        (lambda state: state | {"format_version": 99}, "upgrade turncraft"),
        (lambda state: state | {"timeline": {}}, "was changed"),
        (lambda state: state | {"task": object()}, "was changed"),
    ],
)
def test_invalid_state_is_rejected(released_policy, change_state, message):
    with pytest.raises(InputError, match=message):
        released_policy.resume_tutor(change_state(released_policy.start().get_state()))


def test_state_of_another_policy_is_rejected(released_policy, trial_policy):
    with pytest.raises(InputError, match=released_policy.id):
        trial_policy.resume_tutor(released_policy.start().get_state())


def test_times_in_milliseconds_are_rejected(released_policy):
    tutor = released_policy.start()
    with pytest.raises(InputError, match="milliseconds"):
        tutor.observe(1_800_000_000_000, "student", "message")
    tutor.decide(250)
    for time in (3260, 6245, 9300):
        with pytest.raises(InputError, match="milliseconds"):
            tutor.decide(time)


@pytest.mark.parametrize("times", [(0, 3, 3003), (0, 3600), (1.8e9, 1.8e9 + 86400)])
def test_long_pause_in_seconds_is_accepted(released_policy, times):
    tutor = released_policy.start()
    assert [tutor.decide(time) for time in times][-1].reason == "student_away"


def test_categorical_feature_is_observed_and_logged_by_label(trial_policy):
    tutor = trial_policy.start()
    tutor.observe(0, "student", "status", result=" OK")
    assert (tutor.decide(1).state["result"], tutor.log()[0]["result"]) == ("ok", "ok")
    with pytest.raises(InputError, match="fail, ok"):
        tutor.observe(2, "student", "status", result="skipped")
