"""The inputs that `analyse_trial` accepts, its verdict, and the workflow of `format: trial`."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from turncraft.cli.main import main
from turncraft.errors import InputError
from turncraft.turn_taking.excursion.analysis import analyse_trial
from turncraft.turn_taking.excursion.simulation import simulate_trial

MODEL = {"outcome": "progress", "moderators": ["stuck"], "controls": ["stuck", "errors"]}


@pytest.fixture
def frame():
    return simulate_trial(200, seed=0).to_pandas()


def test_students_are_joined_across_files_of_different_types(frame, tmp_path):
    frame[::2].to_parquet(tmp_path / "a.parquet")
    frame[1::2].astype({"student": float}).to_csv(tmp_path / "b.csv", sep=";", index=False)
    expected = analyse_trial(frame, **MODEL).effects
    pd.testing.assert_frame_equal(analyse_trial(tmp_path, **MODEL).effects, expected)
    frame[:3].assign(available=True, probability=1.0).to_csv(tmp_path / "c.csv", index=False)
    with pytest.raises(InputError, match=r"c\.csv, rows 2, 3, 4: probability is 1"):
        analyse_trial(tmp_path, **MODEL)


@pytest.mark.parametrize(("estimator", "outcome"), [("wcls", "progress"), ("dcee", "posttest")])
def test_unavailable_rows_need_no_action_or_probability(frame, estimator, outcome):
    options = MODEL | {"estimator": estimator, "outcome": outcome}
    expected = analyse_trial(frame, **options).effects
    frame = frame.astype(float)
    frame.loc[frame.available == 0, ["action", "probability", "progress"]] = np.nan
    pd.testing.assert_frame_equal(analyse_trial(frame, **options).effects, expected)


def test_text_moderator_equals_its_indicator(frame):
    expected = analyse_trial(frame, **MODEL).effects
    result = analyse_trial(frame.assign(stuck=np.where(frame.stuck, "long", "brief")), **MODEL)
    assert list(result.effects.term) == ["intercept", "stuck=long"]
    assert result.verdict["reference_categories"] == {"stuck": "brief"}
    np.testing.assert_allclose(result.effects.standard_error, expected.standard_error)
    np.testing.assert_allclose(result.effects.estimate, expected.estimate)


def test_exclude_removes_students(frame):
    expected = analyse_trial(frame[frame.student != 7], **MODEL).effects
    pd.testing.assert_frame_equal(analyse_trial(frame, exclude=[7], **MODEL).effects, expected)


def test_verdict_reports_the_average_effect_and_not_the_intercept(frame):
    result = analyse_trial(frame.assign(stuck=frame.stuck + 100), **MODEL)
    assert result.effects.estimate[0] < 0
    average = result.verdict["outcome"]
    assert average["ci_low"] < 0.38 < average["ci_high"]
    assert 'raises "progress"' in str(result) and "a causal effect" in str(result)
    assert f"{frame.available.sum():,} available decisions of 200 students" in str(result)
    assert result.verdict["moderation"]["p_value"] == pytest.approx(result.effects.p_value[1])


def test_verdict_states_the_unit_and_rows_of_each_estimator(frame):
    binary = analyse_trial(frame, outcome="solved", estimator="emee")
    assert binary.verdict["unit"] == 'log relative risk of "solved"'
    assert f"multiplied by {np.exp(binary.effects.estimate[0]):.3f}" in str(binary)
    distal = analyse_trial(frame, outcome="posttest", estimator="dcee")
    assert f"the {(~frame.available).sum():,} unavailable ones count as no effect" in str(distal)


def test_few_students_give_a_caution(frame):
    assert "may be too narrow" in str(analyse_trial(frame[frame.student < 8], outcome="progress"))
    assert not analyse_trial(frame, **MODEL).verdict["cautions"]


def test_check_prints_the_design_and_no_estimate(frame, tmp_path, capsys):
    path = tmp_path / "hints.csv"
    frame = frame.rename(columns={"progress": "outcome"})
    arguments = ["check", str(path), "--format", "trial"]
    frame.to_csv(path, index=False)
    assert main(arguments) == 0
    output = capsys.readouterr().out
    assert re.search(r"students analysed +200\n +frequency check.* passed", output)
    assert "effect" not in output
    frame.assign(probability=0.8).to_csv(path, index=False)
    assert main(arguments) == 1 and "frequency check" in capsys.readouterr().err


def test_workflow_writes_the_effects_verdict_and_report(frame, tmp_path, run_workflow):
    moderator = "<b>$x_1$"
    frame = frame.rename(columns={"student": "learner", "stuck": moderator})
    frame.to_csv(tmp_path / "hints.csv", index=False)
    keys = {"columns": {"student": "learner"}, "outcome": "progress", "moderators": [moderator]}
    config = {"corpora": [{"name": "hints", "format": "trial", "path": "hints.csv", **keys}]}
    run = run_workflow(tmp_path, config)
    directory, expected = run.results / "turn_taking/hints", analyse_trial(frame, **keys)
    actual = pd.read_parquet(directory / "excursion_effects.parquet")
    pd.testing.assert_frame_equal(actual, expected.effects)
    assert len(pd.read_csv(directory / "tables/excursion_effects.csv")) == 2
    assert json.loads((directory / "verdict.json").read_text())["summary"] == str(expected)
    assert expected.verdict["headline"] in run.terminal and (directory / "provenance.json").exists()
    page = (run.results / "report.html").read_text()
    assert '<img data-name="excursion_effects"' in page and "Mancl and DeRouen" in page
    assert moderator not in page and "&lt;b&gt;$x_1$" in page


def test_python_example_of_the_manual_runs(repository, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (repository / "docs/platform-trials.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert 'the action raises "progress"' in capsys.readouterr().out
    (tmp_path / "trial.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert main(["check", "trial.yaml"]) == 0
