from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import turncraft
from turncraft.config.simulation import WorldName
from turncraft.turn_taking.runtime.compiled import PolicyArrays
from turncraft.turn_taking.simulation.batch import LOGGED_TUTOR, POLICY_TUTOR, simulate_batch
from turncraft.turn_taking.simulation.cohort import Cohort
from turncraft.turn_taking.simulation.corpus import build_logged_policy
from turncraft.turn_taking.simulation.session import simulate_session
from turncraft.turn_taking.simulation.worlds import STATE_BIN_INDICES, WORLDS, compute_state_index
from turncraft.turn_taking.timeline.events import DECISION, SECOND
from turncraft.turn_taking.timeline.features import STATE_FEATURES


def test_default_corpus_matches_the_papers_summary_statistics():
    analysis = turncraft.analyse(*turncraft.simulate())
    counts = analysis.events.groupby(["actor", "event"]).size() / 66
    assert counts["tutor", "message"] == pytest.approx(90, rel=0.1)
    assert counts["student", "message"] == pytest.approx(36, rel=0.15)
    assert analysis.sessions["outcome"].mean() == pytest.approx(0.42, abs=0.06)
    assert set(analysis.task_actions["trajectory"]) == {"closer", "no_change", "farther"}
    edits = analysis.events.query("session == 'simulated-0000000' and event == 'edit'")
    assert set(edits["text"].str.len().diff().dropna()) <= {-1, 0, 1}


def test_world_names_in_config_match_defined_worlds():
    assert set(get_args(WorldName)) == WORLDS.keys()


@settings(derandomize=True)
@given(st.tuples(*(st.integers(0, int(feature.edges[-1]) + 5) for feature in STATE_FEATURES)))
def test_state_index_matches_feature_bins(values):
    pairs = zip(STATE_FEATURES, values, strict=True)
    expected = [feature.compute_bin_index(value) for feature, value in pairs]
    assert STATE_BIN_INDICES[compute_state_index(values)].tolist() == expected


@pytest.mark.parametrize(
    "world", ["hidden_confusion", "edits_drive_learning", "wears_off", "help_seeking"]
)
def test_compiled_session_matches_interpreted_session(world):
    cohort = Cohort.draw_sample(WORLDS[world], 1, np.random.default_rng(1))
    expected = simulate_session(cohort, 0, np.random.default_rng(2), "distance")
    policy = PolicyArrays.from_policy(build_logged_policy("no_effect"))
    batch = simulate_batch(cohort, LOGGED_TUTOR, policy, None, np.random.default_rng(2))
    assert (batch.events.times / SECOND).tolist() == [row["time"] for row in expected.events[1:]]
    assert np.ravel(batch.totals) == pytest.approx(expected.simulator.get_totals())


def test_compiled_policy_matches_live_tutor_probabilities(monkeypatch):
    policy = build_logged_policy("no_effect")
    cohort = Cohort.draw_sample(WORLDS["no_effect"], 1, np.random.default_rng(1))
    rng, tutor = np.random.default_rng(2), policy.start()
    # The compiled simulation draws events and decisions from one generator.
    monkeypatch.setattr(type(tutor._state.random), "draw_uniform", lambda _: rng.random())
    simulate_session(cohort, 0, rng, "distance", tutor)
    arrays = PolicyArrays.from_policy(policy)
    batch = simulate_batch(cohort, POLICY_TUTOR, arrays, None, np.random.default_rng(2))
    expected = [row["probability"] for row in tutor.log() if row["event"] == "decision"]
    assert batch.probabilities[batch.events.kinds == DECISION] == pytest.approx(expected)
