"""The size of a trial, and the files that `turncraft plan` writes."""

from dataclasses import replace
from pathlib import Path

import pytest
from scipy.stats import norm

from turncraft import InputError, Policy, plan_trial
from turncraft.cli.main import main
from turncraft.workflow.config import Config


@pytest.fixture(scope="module")
def plan():
    return plan_trial(Policy.create(1.0, target="own"), session_minutes=15, gain=0.5)


def test_student_count_is_the_least_that_powers_both_tests(plan):
    assert 0.8 <= min(plan.timing_power, plan.rate_power) < 0.82
    assert max(plan.detectable_timing_gain, plan.detectable_rate_gain) == pytest.approx(0.5, 0.03)
    counts, timing_powers, rate_powers, timing_gains, _ = map(list, zip(*plan.power_curve))  # noqa: B905
    assert plan.student_count in counts
    assert all(each == sorted(each) for each in (counts, timing_powers, rate_powers))
    assert timing_gains == sorted(timing_gains, reverse=True)


def test_rate_power_agrees_with_a_z_test_at_its_share_of_alpha():
    plan = plan_trial(Policy.create(1.0), gain=0.1, student_count=8000, explained_variance=0.2)
    # The dose has an SD of half the baseline's rate. The planned boundary divides the level by 3.
    expected = norm.cdf(0.1 * 0.5 * (8000 / 0.8) ** 0.5 - norm.isf(0.05 * 0.1 * 0.9 / 3 / 2))
    assert plan.student_count == 8000
    assert plan.rate_power == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gain": -0.5}, "gain must be a positive number"),
        ({"gain": 0.001}, "gain=0.001 needs more than"),
        ({"power": 80}, "power must be a number from 0.5 to 0.99"),
        ({"student_count": 5}, "student_count must be"),
        ({"session_minutes": 0.1}, "session_minutes must be"),
        ({"messages_per_minute": 0}, r"messages_per_minute \+ edits_per_minute"),
        ({"policy": "policy.json"}, "Policy.load"),
        ({"policy": replace(Policy.create(1), move_rate=0)}, "does not randomise its rate"),
    ],
)
def test_invalid_argument_is_named(options, message):
    with pytest.raises(InputError, match=message):
        plan_trial(**{"policy": Policy.create(1.0)} | options)


@pytest.mark.parametrize(
    "name", ["policy.json", "turncraft.yaml", "analysis_plan.md", "power_curve.csv"]
)
def test_nothing_is_written_if_any_file_exists(plan, tmp_path, name):
    (tmp_path / name).write_text("user's content")
    with pytest.raises(InputError, match=f"{name} exists"):
        plan.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["user's content"]


def test_config_must_name_the_solutions_of_the_policy(plan, tmp_path):
    for name, text in (("a.py", "x = 1"), ("b.py", "print(x)")):
        (tmp_path / name).write_text(text)
    plan = replace(plan, policy=Policy.create(1, language="python", target=tmp_path / "a.py"))
    with pytest.raises(InputError, match="give save the target"):
        plan.save(tmp_path / "trial")
    with pytest.raises(InputError, match="do not give the policy's solutions"):
        plan.save(tmp_path / "trial", target=tmp_path / "b.py")
    assert not (tmp_path / "trial").exists()


def test_command_writes_a_config_that_works_in_the_output_directory(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("sum.py").write_text("x = 1")
    options = "--student-count 120 --language python --target sum.py --output trial --seed 3"
    assert main(["plan", *options.split(), "--extra-feature", "result=yes,no"]) == 0
    assert "Plan for 120 students" in capsys.readouterr().out

    config, policy = Config.load("trial/turncraft.yaml"), Policy.load("trial/policy.json")
    settings = config.turn_taking
    assert (config.seed, settings.planned_student_count) == (3, 120)
    assert settings.target == str(tmp_path / "sum.py")
    assert settings.extra_features[0].labels == list(policy.features[-1].labels)
    text = Path("trial/analysis_plan.md").read_text()
    assert policy.id in text and "stops at 120 students" in text
    assert "\n120," in Path("trial/power_curve.csv").read_text()
