"""A policy made without logs runs live, and the analysis of its log keeps its baseline."""

import subprocess
import sys
from random import Random

import pytest
import yaml

import turncraft
from turncraft import InputError, Policy
from turncraft.workflow.config import Config

SOLUTION = "total = 0\nfor value in values:\n    total += value\nprint(total)\n"
EXTRA_FEATURES = [
    {"name": "errors", "bins": [1, 3]},
    {"name": "result", "categories": ["pass", "fail"]},
]


def run_session(policy, index, create_edit, explore=True, minutes=5):
    random = Random(index)
    tutor = policy.start(session=f"s{index}", student=f"u{index}", explore=explore, seed=1)
    tutor.observe(time=0, actor="student", event="typing")
    for time in range(0, 60 * minutes, int(policy.tick)):
        if random.random() < 0.05:
            tutor.observe(time=time, actor="student", event="message")
        elif create_edit and random.random() < 0.3:
            tutor.observe(time=time, actor="student", event="edit", **create_edit(random))
        if tutor.decide(time=time + 0.5).speak:
            tutor.observe(time=time + 1, actor="tutor", event="message")
    return tutor.log()


def create_snapshot(random):
    return {"text": SOLUTION[: random.randrange(20, len(SOLUTION))]}


def create_features(random):
    return {"errors": random.randrange(5), "result": random.choice(["pass", "fail"])}


@pytest.mark.parametrize(
    ("options", "create_edit"),
    [
        ({}, None),
        ({}, lambda _: {}),
        ({"language": "python"}, create_snapshot),
        ({"language": "python", "target": "solutions"}, create_snapshot),
        ({"target": "own"}, lambda random: {"distance": random.randrange(80)}),
        ({"extra_features": EXTRA_FEATURES, "max_moves_per_minute": 3}, create_features),
    ],
    ids=["chat", "edits_without_text", "no_target", "solutions", "distances", "extra_features"],
)
def test_export_keeps_the_created_baseline(options, create_edit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "solutions").mkdir()
    (tmp_path / "solutions/sum.py").write_text(SOLUTION)
    created = Policy.create(1.0, tick=4, seed=7, **options)
    turncraft.plan_trial(created, 5, student_count=40).save(target=options.get("target"))
    assert Config.load("turncraft.yaml").turn_taking.planned_student_count == 40
    config = yaml.safe_load((tmp_path / "turncraft.yaml").read_text())

    policy = Policy.load("policy.json")
    log = [row for index in range(40) for row in run_session(policy, index, create_edit)]
    outcomes = [{"student": f"u{index}", "outcome": Random(-index).random()} for index in range(40)]
    analysis = turncraft.analyse(log, outcomes, seed=config["seed"], **config["turn_taking"])

    assert [analysis.verdict[test]["finding"] for test in ("rate", "outcome")] == [
        "no_evidence"
    ] * 2
    assert len(analysis.exclusions) == 0
    exported = analysis.policy
    for name in ("tick", "min_gap", "language", "initial", "randomisation_seed", "reply_within"):
        assert getattr(exported, name) == getattr(created, name), name
    assert list(exported.features) == list(created.features)
    assert (exported.move_rate, exported.max_move_rate) == pytest.approx(
        (created.move_rate, created.max_move_rate)
    )
    assert exported.probabilities == pytest.approx(created.probabilities, rel=0.05)
    assert min(exported.reply_probabilities) > 0.95
    assert run_session(exported, 99, create_edit)


@pytest.mark.parametrize("rate", [0.2, 1, 4])
def test_created_policy_meets_its_rate_and_replies_at_once(rate):
    policy = Policy.create(rate)
    logs = (run_session(policy, index, None, explore=False, minutes=15) for index in range(20))
    decisions = [row for log in logs for row in log if row["event"] == "decision"]
    assert {row["probability"] for row in decisions if row["reason"] == "reply"} == {1}
    move_count = sum(row["speak"] for row in decisions if row["reason"] != "reply")
    assert move_count / 20 / 15 == pytest.approx(rate, rel=0.2)


def test_creating_a_policy_loads_no_array_library():
    code = "import sys, turncraft; turncraft.Policy.create(1).start().decide(0)\n"
    code += "assert not {'numpy', 'pyarrow'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moves_per_minute": 0}, "moves_per_minute must be a positive number"),
        ({"moves_per_minute": "1"}, "moves_per_minute must be a positive number"),
        ({"moves_per_minute": 10}, "too high for tick=3"),
        ({"min_gap": 60}, "min_gap=60"),
        ({"max_moves_per_minute": 0.5}, "is below moves_per_minute"),
        ({"tick": 0}, "^tick: "),
        ({"seed": -1}, "seed must be"),
        ({"target": "solutions"}, "needs the language"),
        ({"target": "absent", "language": "c"}, "absent does not exist"),
        ({"language": "words"}, "needs a target"),
        ({"extra_features": [{"name": "errors"}]}, "needs bins"),
        ({"extra_features": [{"name": "idle_time", "bins": [1]}]}, "already in use"),
        ({"extra_features": [{"name": n, "bins": [1, 2, 3]} for n in "abc"]}, "46,656 states"),
    ],
)
def test_invalid_argument_is_named(options, message):
    with pytest.raises(InputError, match=message):
        Policy.create(**{"moves_per_minute": 1} | options)
