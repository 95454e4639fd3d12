import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import turncraft
from turncraft import InputError, Policy


def collect_decisions(policy):
    tutor = policy.start(seed=1, explore=True)
    tutor.observe(0, "student", "edit", "class A {")
    return [tutor.decide(3 * tick) for tick in range(1, 60)]


@pytest.mark.parametrize("policy_name", ["policy", "policy_ecr", "policy_sr"])
def test_decisions_are_equal_after_save_and_load(analysis, policy_name, tmp_path):
    policy = getattr(analysis, policy_name)
    policy.save(tmp_path / "policy.json")
    loaded = Policy.load(tmp_path / "policy.json")
    assert loaded.basis == {"policy": "logged_tutors"}.get(policy_name, policy_name[7:])
    assert (loaded.id, loaded.simulated) == (policy.id, True)
    assert collect_decisions(loaded) == collect_decisions(policy)


def test_file_contains_no_student_text_or_names(analysis, policy_file):
    student_words = set(re.findall(r"[A-Za-z]{3,}", " ".join(analysis.events["text"].dropna())))
    references = json.dumps(json.loads(policy_file.read_text())["references"])
    exported_words = set(re.findall(r"[A-Za-z]{3,}", references)) & student_words
    assert {"Adventure", "Welcome", "println"} <= student_words
    assert exported_words <= {
        "class",
        "public",
        "static",
        "void",
        "var",
        "new",
        "int",
        "for",
        "while",
    }
    assert not re.search(r"student-\d|tutor-\d|simulated-\d", policy_file.read_text())


def test_reformatted_file_loads(policy, policy_file, tmp_path):
    text = json.dumps(json.loads(policy_file.read_text()), indent=2, sort_keys=True)
    (tmp_path / "p.json").write_text("\ufeff" + re.sub(r"(\d)\.0\b", r"\1", text), "utf-8")
    assert collect_decisions(Policy.load(tmp_path / "p.json")) == collect_decisions(policy)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:5000], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[1]", "not a turncraft policy"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "upgrade"),
        (lambda text: text.replace('"probabilities": [0.', '"probabilities": [0.9'), "damaged"),
        (lambda text: re.sub(r' "tick".*\n', "", text), "damaged"),
    ],
)
def test_damaged_or_newer_file_is_rejected(policy_file, tmp_path, damage, message):
    (tmp_path / "p.json").write_text(damage(policy_file.read_text()))
    with pytest.raises(InputError, match=message):
        Policy.load(tmp_path / "p.json")


def test_running_a_policy_loads_no_array_library(policy_file):
    code = (
        "import sys, turncraft; tutor = turncraft.Policy.load(sys.argv[1]).start(explore=True);"
        "tutor.observe(0, 'student', 'edit', 'a'); tutor.decide(3);"
        "print(*{'pandas', 'numpy', 'pyarrow', 'numba', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code, policy_file]).strip() == b""


def test_peer_target_is_rejected_for_language_words():
    with pytest.raises(InputError, match="target"):
        turncraft.analyse(*turncraft.simulate(sessions=3, snapshots="burst"), language="words")


def test_file_with_an_unknown_feature_is_rejected(policy, tmp_path):
    features = [replace(policy.features[0], name="gaze"), *policy.features[1:]]
    replace(policy, features=features).save(tmp_path / "p.json")
    with pytest.raises(InputError, match='unknown feature "gaze"'):
        Policy.load(tmp_path / "p.json")


def test_policy_with_a_subset_of_the_features_looks_them_up_by_name(policy):
    [idle_time] = (feature for feature in policy.features if feature.name == "idle_time")
    subset = replace(
        policy,
        features=[idle_time],
        probabilities=[0.1] * 3,
        logged_probabilities=[0.1] * 3,
        fallback=[False] * 3,
        occupancy=[1.0] * 3,
    )
    states = [decision.state for decision in collect_decisions(subset)[:6]]
    assert states == [{"idle_time": label} for label in ["low"] * 2 + ["mid"] * 3 + ["high"]]
