"""The report's blocks and methods sentences for each kind of verdict."""

from copy import deepcopy

import numpy as np
import pytest

from turncraft.report.blocks import Picture, Table, Text
from turncraft.report.conversation_section import build_conversation_section
from turncraft.report.inference_methods import describe_inference
from turncraft.report.policy_section import build_policy_section
from turncraft.report.verdict_section import build_dose_response, build_test_blocks, format_headline
from turncraft.turn_taking.simulation.calibration.scenario import Scenario

UNTESTED = {"finding": "untested"}
PROBABILITIES = [{"feature": "idle_time", "value": "low", "logged": 0.1, "policy": 0.2}]


def simulate_pipeline(randomised):
    return Scenario("no_effect", randomised, [0]).simulate_corpus(40, np.random.default_rng(3))


@pytest.fixture(scope="module")
def trial():
    return simulate_pipeline(randomised=True)


@pytest.fixture(scope="module")
def ordinary():
    return simulate_pipeline(randomised=False)


def build_verdict(pipeline, **overrides):
    """Return the pipeline's verdict with `overrides` merged into its objects."""
    verdict = deepcopy(pipeline.verdict)
    for key, value in overrides.items():
        verdict[key] = verdict[key] | value if isinstance(value, dict) else value
    return verdict


def join_text(blocks):
    return " ".join(f"{block.lead} {block.text}" for block in blocks if isinstance(block, Text))


def index_blocks(blocks, kind):
    return {block.name: block for block in blocks if isinstance(block, kind)}


def format_methods(pipeline, **overrides):
    data = {"counts": {}, "covariates": ["pretest", "deployed policy"]}
    policy = pipeline.policy_builder.evidence.baseline_policy
    verdict = build_verdict(pipeline, **overrides)
    return " ".join(describe_inference(verdict, pipeline.settings, data, policy))


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, "No evidence that the tutor's timing"),
        ({"trial": {"planned_student_count": 400}}, "No evidence yet"),
        ({"rate": {"finding": "effect", "estimate": 0.4}}, "Speaking more often raises"),
        ({"rate": {"finding": "effect", "estimate": -0.4}}, "Speaking more often lowers"),
        ({"attrition": {"detected": True}}, "No verdict"),
        ({"conversation": {"only_replies": True}}, "The tutor only replies"),
    ],
)
def test_headline_leads_with_the_decisive_result(trial, overrides, expected):
    assert format_headline(build_verdict(trial, **overrides)).startswith(expected)


def test_test_table_lists_the_rate_and_ordinary_sessions(trial, ordinary):
    verdict = build_verdict(trial, outcome={"ordinary": ordinary.verdict["outcome"]})
    table = index_blocks(build_test_blocks(verdict, 5), Table)["verdict"]
    rows = [(row["test"], row["randomised"], bool(row["adjusted_p_value"])) for row in table.rows]
    assert rows == [
        ("Outcome", True, True),
        ("Outcome, ordinary", False, False),
        ("Progress", True, True),
        ("Rate", True, True),
    ]
    assert "an effect needs at most 0.05" in table.caption
    assert "an association needs a p of at most 0.025" in table.caption


def test_incomplete_trial_and_attrition_are_stated(trial):
    counts = {"enrolled_student_count": 420, "student_count": 399, "planned_student_count": 400}
    attrition = {"detected": True, "p_value": 0.01, "sessions_without_outcome": 21}
    verdict = build_verdict(trial, trial=counts, attrition=attrition, sessions=420)
    caution, *blocks = build_test_blocks(verdict, 5)
    assert caution.style == "caution"
    assert caution.text.startswith("21 of 420 sessions lack an outcome")
    assert "99% of the planned 400" in join_text(blocks)


def test_average_move_is_causal_only_on_randomised_sessions(trial, ordinary):
    assert "one move changed" in join_text(build_test_blocks(trial.verdict, 5))
    text = join_text(build_test_blocks(ordinary.verdict, 5))
    assert "may not be the cause" in text
    assert "randomised" not in text


def test_dose_response_draws_each_estimated_rate(trial, ordinary):
    picture = index_blocks(build_dose_response(trial.verdict), Picture)["dose_response"]
    lines = picture.figure.axes[0].lines
    points = [tuple(line.get_xydata()[0]) for line in lines if line.get_marker() == "o"]
    levels = [row for row in trial.verdict["rate"]["dose_response"] if row["estimate"] is not None]
    assert points == [(row["moves_per_minute"], row["estimate"]) for row in levels] != []
    assert list(build_dose_response(ordinary.verdict)) == []


def test_replies_without_their_own_time_get_a_caution(ordinary):
    conversation = ordinary.verdict["conversation"]
    assert "reply_latency" in index_blocks(build_conversation_section(conversation), Table)
    latency = dict.fromkeys(conversation["reply_latency"], 0.0)
    blocks = list(build_conversation_section(conversation | {"reply_latency": latency}))
    assert "is not a measurement" in join_text(blocks)


@pytest.mark.parametrize(
    ("rate", "expected"), [(3.0, "more than the baseline's 2 "), (0.0, "never speaks unprompted")]
)
def test_changed_rate_is_stated(trial, rate, expected):
    rates = {"moves_per_minute": rate, "baseline_moves_per_minute": 2.0}
    policy, data = trial.policy_builder.evidence.baseline_policy, {"speak_probabilities": []}
    assert expected in join_text(
        build_policy_section(policy, build_verdict(trial, policy=rates), data)
    )
    assert "than the baseline" not in join_text(build_policy_section(policy, trial.verdict, data))


@pytest.mark.parametrize("has_candidate", [True, False])
def test_candidate_is_shown_as_a_hypothesis(ordinary, has_candidate):
    verdict = build_verdict(ordinary, policy={"has_candidate": has_candidate})
    data = {"speak_probabilities": [], "candidate_probabilities": PROBABILITIES}
    policy = ordinary.policy_builder.evidence.baseline_policy
    blocks = list(build_policy_section(policy, verdict, data))
    assert ("No gain is claimed" in join_text(blocks)) == has_candidate
    assert ("policy_candidate" in index_blocks(blocks, Picture)) == has_candidate


def test_methods_of_ordinary_logs_mention_no_randomisation(ordinary):
    text = format_methods(ordinary)
    assert "40 observational sessions" in text
    assert "placebo" in text
    assert [word for word in ("random", "looks", "attrition") if word in text] == []


def test_methods_of_a_trial_name_its_boundary_and_strata(trial):
    text = format_methods(trial)
    assert "pretest and deployed policy, and for drawn rate if predictive" in text
    assert "80% to timing on the outcome" in text
    assert "anytime-valid" in text
    assert [word for word in ("observational", "propensity", "planned") if word in text] == []
    planned = {name: {"boundary": "planned"} for name in ("outcome", "progress", "rate")}
    text = format_methods(trial, planned_student_count=400, **planned)
    assert "the planned 400 students" in text
    assert "anytime-valid" not in text


@pytest.mark.parametrize("is_posttest", [True, False])
def test_methods_name_the_response(trial, is_posttest):
    response = {"tested_posttest": is_posttest}
    text = format_methods(trial, outcome=response, rate=response)
    assert ("posttest" in text, "regressed the outcome" in text) == (is_posttest, not is_posttest)


def test_methods_omit_tests_that_were_not_run(trial):
    text = format_methods(trial, outcome=UNTESTED, progress=UNTESTED, attrition={"p_value": 0.4})
    assert "drawn rate of unprompted moves" in text
    assert "attrition" in text
    assert [word for word in ("timing", "progress") if word in text] == []
    assert format_methods(trial, outcome=UNTESTED, progress=UNTESTED, rate=UNTESTED) == ""
