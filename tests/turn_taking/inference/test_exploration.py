"""The balanced design: its draws, its neutrality, and the covariates of its test."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from turncraft import Policy
from turncraft.turn_taking.inference.adjustment import is_predictive
from turncraft.turn_taking.inference.findings import CorpusTests
from turncraft.turn_taking.inference.state_space import StateSpace, build_bin_contrasts
from turncraft.turn_taking.runtime.compiled import draw_explorations
from turncraft.turn_taking.simulation.calibration.logs import (
    SETTINGS,
    Phase,
    draw_by_student,
    simulate_sessions,
)
from turncraft.turn_taking.simulation.calibration.scenario import Scenario
from turncraft.turn_taking.simulation.cohort import Cohort
from turncraft.turn_taking.simulation.worlds import list_bin_columns
from turncraft.turn_taking.timeline.features import STATE_FEATURES, create_numeric_feature


@pytest.fixture(scope="module")
def scenario():
    return Scenario("timing_matters", True, [0])


@pytest.mark.parametrize(
    ("name", "size", "trend_fraction"),
    [
        ("current_action", 2, 0.5),
        ("task_trajectory", 3, 0.5),
        ("edit_distance", 2.2, 0.8),
        ("idle_time", 3, 0.8),
    ],
)
def test_shifts_have_a_fixed_size_and_numeric_features_favour_a_trend(name, size, trend_fraction):
    draws = draw_explorations(Policy.create(1.0, target="own"), 1000, np.random.default_rng(0))
    shifts = draws.styles[:, list_bin_columns(name)]
    assert np.sqrt(np.mean(shifts**2, axis=1)) == pytest.approx(size, abs=0.01)
    assert shifts.sum(axis=1) == pytest.approx(0, abs=0.02)
    trends = shifts @ [-1, 0, 1] / np.sqrt(2)
    assert np.sum(trends**2) / np.sum(shifts**2) == pytest.approx(trend_fraction, abs=0.04)


@pytest.mark.parametrize("bin_count", [2, 3, 6])
def test_first_contrast_of_a_numeric_feature_is_its_trend(bin_count):
    contrasts = build_bin_contrasts(create_numeric_feature("errors", range(1, bin_count)))
    assert contrasts.T @ contrasts == pytest.approx(np.eye(bin_count - 1))
    assert contrasts.sum(axis=0) == pytest.approx(0)
    assert abs(np.corrcoef(contrasts[:, 0], range(bin_count))[0, 1]) == pytest.approx(1)


def test_styles_are_tested_both_for_a_trend_and_by_bin():
    models = StateSpace(STATE_FEATURES).list_models(interactions=False)
    sizes = [len(model.columns) for model in models if model.features == ("idle_time",)]
    assert sizes == [2, 1]


def test_exploring_interrupts_as_often_as_the_policy(scenario):
    rng = np.random.default_rng(0)
    cohort = Cohort.draw_sample(scenario.world, 1200, rng)

    def count_interruptions(policy, explores):
        draws = draw_by_student(policy, cohort, rng) if explores else None
        return simulate_sessions(cohort, policy, rng, draws).totals.interruption_count.mean()

    expected = count_interruptions(scenario.policy, False)
    assert count_interruptions(scenario.policy, True) == pytest.approx(expected, rel=0.08)
    assert count_interruptions(replace(scenario.policy, style_offsets=None), True) > 1.2 * expected


def test_category_is_predictive_only_if_it_explains_more_than_it_costs():
    groups = np.repeat(np.arange(10), 20)
    noise = np.random.default_rng(0).normal(size=200)
    column = pa.chunked_array([groups.astype(str)])
    assert is_predictive(column, noise + groups % 2)
    assert not is_predictive(column, noise)
    assert not is_predictive(pa.chunked_array([np.arange(200).astype(str)]), noise)


def test_trial_is_tested_although_no_two_students_share_a_task(scenario):
    phases = [Phase(400, scenario.policy, explores=True)]
    pipeline = scenario.simulate_phases(phases, np.random.default_rng(0), has_steps=False)
    stats = pipeline.policy_builder.evidence.statistics
    sessions = stats.sessions.drop_columns("task").append_column("task", stats.sessions["student"])
    assert CorpusTests(replace(stats, sessions=sessions), SETTINGS, 0).outcome.finding == "effect"
