"""A small, seeded subset of the calibration: each world's right result."""

import numpy as np
import pytest

from turncraft.config.simulation import Calibration, CalibrationCell
from turncraft.turn_taking.simulation.calibration.designs import list_phases
from turncraft.turn_taking.simulation.calibration.logs import truncate_pipeline
from turncraft.turn_taking.simulation.calibration.scenario import Scenario
from turncraft.turn_taking.simulation.calibration.summary import summarise_trials
from turncraft.turn_taking.simulation.calibration.trials import run_trials

SEED = 1000


def run_cell(world, design, session_count, corpus_count=1, **options):
    """Return the cell's summary rows by method."""
    cell = CalibrationCell(
        world=world, design=design, sessions=session_count, corpora=corpus_count, **options
    )
    return {row["method"]: row for row in summarise_trials(run_trials([cell], SEED)).to_pylist()}


def simulate_evidence(world, design, session_count):
    scenario, rng = Scenario(world, False, [SEED]), np.random.default_rng(SEED)
    phases = list_phases(scenario, design, session_count)
    return scenario, scenario.simulate_phases(phases, rng, False).policy_builder.evidence


def test_paper_claims_more_often_than_the_tests_where_timing_has_no_effect():
    summary = run_cell("weak_students", "ordinary", 66, 12, paper=True)
    assert summary["outcome"]["false_claims"] < 0.1
    assert summary["ecr"]["false_claims"] >= 0.2


def test_trial_gives_most_of_the_best_gain_at_the_stated_rate():
    summary = run_cell("timing_matters", "planned", 400, 3)["outcome"]
    assert 0.9 < summary["best_gain"] < 1.1
    assert (summary["power"], summary["coverage"]) == (1, 1)
    assert summary["share_of_best"] > 0.7
    assert 0.9 < summary["move_rate_min"] <= summary["move_rate_max"] < 1.1


def test_progress_objective_gains_from_200_sessions_where_edits_drive_learning():
    summary = run_cell("edits_drive_learning", "randomised", 200, 2)
    assert summary["progress"]["share_of_best"] >= 0.45


def test_reversed_confounding_tilts_only_the_candidate_which_is_harmful():
    scenario, evidence = simulate_evidence("reversed_confounding", "ordinary", 2000)
    assert evidence.build_policy("outcome") is evidence.baseline_policy
    candidate = evidence.build_candidate_policy("outcome")
    assert scenario.evaluate_policies([candidate], 300, np.random.default_rng(0))[0].outcome < -0.05


def test_randomised_sessions_overrule_confounded_ones_in_a_mixed_corpus():
    result = simulate_evidence("idle_prompts", "mixed", 800)[1].tests.outcome
    assert (result.finding, result.ordinary.finding) == ("no_evidence", "association")


def test_baseline_does_not_drift_towards_a_harmful_policy():
    assert abs(run_cell("timing_matters", "drifting", 400, 3)["outcome"]["true_gain"]) < 0.06


def test_cohort_difference_between_policy_versions_is_no_association():
    assert run_cell("no_effect", "two_versions", 500, 3)["outcome"]["association"] == 0


def test_attrition_is_detected_and_gives_no_effect():
    tests = simulate_evidence("attrition", "randomised", 1500)[1].tests
    assert tests.attrition_p_value < 0.01
    assert (tests.outcome.finding, tests.rate.finding) == ("no_evidence", "no_evidence")


@pytest.mark.parametrize("world", ["help_seeking", "coarse_clock"])
def test_logs_without_timing_decisions_are_untested(world):
    assert simulate_evidence(world, "ordinary", 100)[1].tests.outcome.finding == "untested"


@pytest.mark.parametrize("world", ["more_is_better", "less_is_better"])
def test_export_takes_the_better_rate(world):
    summary = run_cell(world, "planned", 800)
    assert summary["rate"]["effect"] == 1
    assert summary["outcome"]["gain_over_baseline"] > 0.3


def test_course_grade_is_tested_by_student():
    result = simulate_evidence("course_grade", "randomised", 500)[1].tests.outcome
    assert result.scores.randomised
    assert len(result.scores.contributions) == 50


def test_additive_learning_is_tested_on_the_posttest():
    assert simulate_evidence("additive_learning", "randomised", 200)[1].tests.outcome.is_posttest


def test_looks_are_scored_with_and_without_a_plan():
    cell = CalibrationCell(world="no_effect", design="looks", sessions=140, corpora=1)
    rows = run_trials([cell], SEED).to_pylist()
    findings = {row["design"]: row["finding"] for row in rows if row["method"] == "any"}
    assert findings == {"looks": "no_evidence", "planned_looks": "no_evidence"}


def test_a_look_holds_exactly_the_first_sessions():
    pipeline = Scenario("no_effect", False, [SEED]).simulate_corpus(300, np.random.default_rng(0))
    look = truncate_pipeline(pipeline, 260)
    names = {name for shard in look.ticks for name in shard["session"].to_pylist()}
    assert names == set(pipeline.sessions["session"][:260].to_pylist())


def test_explicit_cell_replaces_the_equal_cell_of_the_grid():
    cells = [{"world": "no_effect", "sessions": 30, "corpora": 9}]
    settings = Calibration(
        sizes=[30, 40], corpora=[2, 3], worlds=["no_effect"], randomised_worlds=[], cells=cells
    )
    assert [cell.corpora for cell in settings.group_cells()["no_effect"]] == [9, 3]


def test_exploring_costs_little_where_interrupting_does_harm():
    summary = run_cell("action_and_trajectory", "exploration_cost", 1000, 2, strength=0.43)
    assert abs(summary["exploration"]["exploration_cost"]) < 0.04
    assert summary["exploration"]["corpora"] == 2 and summary["exploration"]["power"] is None
