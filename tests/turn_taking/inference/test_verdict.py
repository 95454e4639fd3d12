"""The findings, verdict and policy on simulated corpora with a known truth."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import turncraft
from turncraft.turn_taking.simulation.calibration.scenario import Scenario
from turncraft.turn_taking.simulation.cohort import Cohort
from turncraft.turn_taking.simulation.worlds import WORLDS, sum_bin_terms


def test_randomised_logs_give_an_effect_and_a_bounded_tilt(simulate_pipeline):
    pipeline = simulate_pipeline("timing_matters", 500, randomised=True)
    verdict, evidence = pipeline.verdict, pipeline.policy_builder.evidence
    assert verdict["outcome"]["finding"] == "effect"
    assert verdict["outcome"]["features"] == ["task_trajectory", "idle_time"]
    assert 0 < verdict["policy"]["ci_low"] < 1 < verdict["policy"]["ci_high"]
    assert "simulated" in verdict["summary"] and "\n" not in verdict["summary"]

    policy = evidence.build_policy("outcome")
    tilts = logit(policy.probabilities) - logit(policy.logged_probabilities)
    assert 1.9 < np.abs(tilts).max() < 2.001
    assert not tilts[policy.fallback].any()
    assert np.dot(policy.occupancy, policy.probabilities) == pytest.approx(
        np.dot(policy.occupancy, policy.logged_probabilities), rel=1e-4
    )

    effects = evidence.build_effects_table().to_pandas()
    effects = effects.set_index(["objective", "features", "state"])
    row = effects.loc["outcome", "task_trajectory", "farther"]
    # The world's terms, relative to the average move. A unit of learning adds 0.2 to the outcome.
    terms = sum_bin_terms(task_trajectory=(-0.5, 0.4, 1.6))
    moves = np.multiply(policy.occupancy, policy.logged_probabilities)
    outcome_sd = np.nanstd(pipeline.sessions["outcome"])
    true_effect = 0.2 * 0.026 * (1.6 - np.average(terms, weights=moves)) / outcome_sd
    assert 0 < row["ci_low"] < true_effect < row["ci_high"]


def test_untilted_policy_with_guards_matches_the_logged_tutors_outcome():
    scenario, rng = Scenario("timing_matters", False, [0]), np.random.default_rng(11)
    pipelines = (scenario.simulate_corpus(100, rng) for _ in range(16))
    policies = [pipeline.policy_builder.evidence.baseline_policy for pipeline in pipelines]
    gains = [scenario.evaluate_policies([policy], 600, rng)[0].outcome for policy in policies]
    assert abs(np.mean(gains)) < 0.012


def test_confounded_ordinary_logs_give_an_association_and_only_a_candidate(simulate_pipeline):
    pipeline = simulate_pipeline("idle_prompts", 1000)
    verdict = pipeline.verdict
    assert verdict["outcome"]["finding"] == "association"
    assert "effect" not in verdict["summary"] and "explore=True" in verdict["next_step"]
    assert (verdict["policy"]["basis"], verdict["policy"]["gain"]) == ("logged_tutors", None)
    policy = pipeline.policy_builder.build_supported_policy()
    candidate = pipeline.policy_builder.build_candidate_policy()
    assert policy.probabilities == policy.logged_probabilities != candidate.probabilities
    assert candidate.note.startswith("A hypothesis to test")


def test_progress_association_tilts_only_the_candidate_of_that_objective(simulate_pipeline):
    pipeline = simulate_pipeline("edits_drive_learning", 66)
    assert pipeline.verdict["progress"]["finding"] == "association"
    assert "learning" not in pipeline.verdict["summary"]
    assert pipeline.verdict["policy"]["basis"] == "logged_tutors"
    evidence = pipeline.policy_builder.evidence
    assert evidence.build_policy("progress").basis == "logged_tutors"
    assert evidence.build_candidate_policy("progress").basis == "candidate"


def test_placebo_overrules_the_progress_test_under_hidden_confounding(simulate_pipeline):
    progress = simulate_pipeline("hidden_confusion", 2000).policy_builder.evidence.tests.progress
    assert progress.test_result.p_value < 0.025
    assert progress.finding == "no_evidence" and "before" in progress.reason


def test_student_specific_timing_with_rate_confounding_gives_no_evidence(simulate_pipeline):
    evidence = simulate_pipeline("repeat_students", 9000).policy_builder.evidence
    assert evidence.tests.outcome.finding == "no_evidence"


def test_results_do_not_depend_on_the_order_of_shards(simulate_pipeline):
    forward = simulate_pipeline("timing_matters", 600, randomised=True)
    assert len(forward.ticks) == 3
    backward = replace(forward, ticks=forward.ticks[::-1])
    assert backward.verdict == forward.verdict
    expected_id = forward.policy_builder.build_supported_policy().id
    assert backward.policy_builder.build_supported_policy().id == expected_id


def test_sessions_that_share_a_style_are_not_randomised(corpus):
    policy = turncraft.analyse(*corpus).policy
    logs = turncraft.simulate(
        4, lambda _: policy.start(seed=1, explore=True), sessions=30, snapshots="distance"
    )
    assert not turncraft.analyse(*logs).verdict["outcome"]["randomised"]


def test_decision_rows_override_the_tick_unless_the_corpus_is_mixed(corpus):
    logs = turncraft.simulate(4, sessions=4, snapshots="distance", randomised=True)
    assert turncraft.analyse(*logs, tick=10).policy.tick == 3
    mixed = pd.concat([logs.events.to_pandas(), corpus[0].query("session > 'simulated-0000005'")])
    with pytest.raises(turncraft.InputError, match="tick: 3"):
        _ = turncraft.analyse(mixed, tick=10).verdict


def test_live_logs_with_different_ticks_are_rejected():
    logs = turncraft.simulate(4, sessions=4, snapshots="distance", randomised=True)
    events = logs.events.to_pandas()
    events.loc[events["session"] == "simulated-0000002", "time"] *= 3
    with pytest.raises(turncraft.InputError, match='9 s in "simulated-0000002"'):
        _ = turncraft.analyse(events).verdict


@pytest.mark.parametrize(
    ("modify_corpus", "reason", "progress_tested"),
    [
        (lambda e, s: (e[e["session"].isin(s["session"][:8])], s[:8]), "too few", False),
        (lambda e, s: (e[e["actor"] == "student"], s), "never speaks", False),
        (lambda e, s: (e, None), "no outcomes", True),
        (lambda e, s: (e, s.assign(pretest=10, posttest=50)), "same outcome", True),
        (lambda e, s: (e, s.assign(tutor=s["session"])), "explain|too few", True),
        (lambda e, s: (e.groupby("session").head(1), s), "never speaks", False),
    ],
)
def test_untestable_corpus_gets_a_reason_and_a_policy(
    corpus, modify_corpus, reason, progress_tested
):
    analysis = turncraft.analyse(*modify_corpus(*corpus))
    outcome = analysis.verdict["outcome"]
    assert (outcome["finding"], outcome["p_value"]) == ("untested", None)
    assert re.search(reason, analysis.verdict["summary"])
    assert (analysis.verdict["progress"]["p_value"] is not None) == progress_tested
    assert analysis.policy.basis == "logged_tutors"
    assert 0 <= analysis.policy.start().decide(0).probability < 1


def test_summary_consists_of_its_separate_parts(corpus):
    verdict = turncraft.analyse(*corpus).verdict
    assert verdict["summary"] == "{findings} {assumptions} {next_step}".format(**verdict)
    assert verdict["next_step"].startswith("Next, collect sessions")
    assert verdict["recommendation"] == verdict["next_step"].replace("Next, collect", "Collect")


def test_adjusting_for_the_confounder_removes_the_association(simulate_pipeline):
    pipeline = simulate_pipeline("idle_prompts", 1000)
    ability = Cohort.draw_sample(WORLDS["idle_prompts"], 1000, np.random.default_rng(11)).ability
    adjusted = replace(
        pipeline,
        sessions=pipeline.sessions.append_column("ability", [ability]),
        settings=pipeline.settings.model_copy(update={"covariates": ["ability"]}),
    )
    assert adjusted.policy_builder.evidence.tests.outcome.finding == "no_evidence"


def test_few_students_with_many_sessions_and_tasks_are_testable(simulate_pipeline):
    pipeline = simulate_pipeline("no_effect", 450)
    students, tutors = np.random.default_rng(0).integers(30, size=(2, 450)).astype(str)
    columns = {"student": students, "tutor": tutors, "task": (np.arange(450) // 3).astype(str)}
    sessions = pipeline.sessions.drop_columns(list(columns))
    for name, values in columns.items():
        sessions = sessions.append_column(name, [values])
    evidence = replace(pipeline, sessions=sessions).policy_builder.evidence
    assert evidence.tests.outcome.finding == "no_evidence"


def test_effects_of_each_feature_are_centred_on_the_average_move(simulate_pipeline):
    evidence = simulate_pipeline("timing_matters", 300).policy_builder.evidence
    effects = evidence.build_effects_table().to_pandas()
    by_feature = effects.groupby(["objective", "features"])["effect"]
    assert (by_feature.min() < 0).all() and (by_feature.max() > 0).all()


def test_feature_with_nearly_all_ticks_in_one_bin_is_reported(corpus):
    events, sessions = corpus
    assert turncraft.analyse(events, sessions).verdict["unvaried_features"] == []
    verdict = turncraft.analyse(events.assign(distance=events["distance"] / 100), sessions).verdict
    assert verdict["unvaried_features"] == ["edit_distance"] and "tertiles" in verdict["summary"]
