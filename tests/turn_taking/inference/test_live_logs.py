"""The verdict on logs as a live tutor, a chat bot or a database really writes them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import turncraft
from turncraft.turn_taking.simulation.corpus import build_logged_policy

POLICY = build_logged_policy("no_effect")


def simulate_live(policy, seed, session_count, name_student=lambda name: None, explore=True):
    def start_tutor(name):
        return policy.start(seed=seed, session=name, explore=explore, student=name_student(name))

    tables = turncraft.simulate(seed, start_tutor, sessions=session_count, snapshots="distance")
    events, sessions = (table.to_pandas() for table in tables)
    for table, column in ((events, "session"), (sessions, "session"), (sessions, "student")):
        table[column] += f"-{seed}"
    return events, sessions


def concat_corpora(*corpora):
    return [pd.concat(tables) for tables in zip(*corpora, strict=True)]


@pytest.fixture(scope="module")
def trial():
    return simulate_live(POLICY, 21, 120)


def get_drawn_rates(events):
    designs = events.dropna(subset="design").groupby("session")["design"].first()
    return designs.str.extract(r'"rate":([\d.]+)')[0].astype(float)


def build_chat(latency, session_count=30):
    """Return the log of a tutor that greets, and then answers each message in two parts."""
    rng, rows = np.random.default_rng(0), []
    for session in map(str, range(session_count)):
        rows.append((session, 0.0, "tutor", "message"))
        for time in np.cumsum(30 + rng.exponential(60, 6)):
            rows.append((session, time, "student", "message"))
            rows += [(session, time + latency + delay, "tutor", "message") for delay in (0, 4)]
    events = pd.DataFrame(rows, columns=["session", "time", "actor", "event"])
    return events, pd.DataFrame({"session": events["session"].unique(), "outcome": rng.random(30)})


@pytest.mark.parametrize("latency", [0, 2, 20])
def test_tutor_that_only_replies_is_untested_and_its_policy_never_interrupts(latency):
    analysis = turncraft.analyse(*build_chat(latency))
    verdict, conversation = analysis.verdict, analysis.verdict["conversation"]
    assert verdict["outcome"]["finding"] == verdict["progress"]["finding"] == "untested"
    assert "only replies" in verdict["outcome"]["reason"]
    assert "turncraft plan" in verdict["next_step"]
    assert verdict["outcome"]["sessions_needed_exploring"] is None
    assert conversation["reply_latency"]["median"] == pytest.approx(latency, abs=1e-3)
    assert conversation["messages_per_student"]["mean"] == 6
    assert sum(row["messages"] for row in conversation["help_seeking"]) >= 150

    tutor, move_times = analysis.policy.start(explore=True, seed=0), []
    for time in range(0, 900, 3):
        if time == 201:
            tutor.observe(200, "student", "message")
        move_times += [time] * tutor.decide(time).speak
    assert move_times == [201]


@pytest.mark.parametrize("resolution", [60, 10])
def test_clock_coarser_than_the_tick_is_untested(corpus, resolution):
    events, sessions = corpus
    events = events[events["event"] != "typing"]
    floored = events["time"] // resolution * resolution
    events = events.assign(time=floored.where(events["event"] == "message", events["time"]))
    verdict = turncraft.analyse(events, sessions).verdict
    assert verdict["outcome"]["finding"] == verdict["progress"]["finding"] == "untested"
    assert f"{resolution} s" in verdict["outcome"]["reason"]
    assert verdict["outcome"]["smallest_detectable_gain"] is None


def test_clock_of_whole_seconds_is_tested(corpus):
    events, sessions = corpus
    verdict = turncraft.analyse(events.assign(time=events["time"] // 1), sessions).verdict
    assert verdict["outcome"]["p_value"] is not None


def test_randomised_sessions_decide_and_both_results_are_shown(corpus, trial):
    outcome = turncraft.analyse(*concat_corpora(corpus, trial)).verdict["outcome"]
    assert (outcome["randomised"], outcome["sessions"]) == (True, 120)
    assert (outcome["ordinary"]["randomised"], outcome["ordinary"]["sessions"]) == (False, 30)


@pytest.mark.parametrize("keeps_human_sessions", [True, False])
def test_baseline_does_not_drift_towards_a_deployed_tilt(corpus, keeps_human_sessions):
    baseline = turncraft.analyse(*corpus).policy
    is_idle = np.array([state[-1] > 0 for state in baseline.states])
    tilted = replace(
        baseline,
        probabilities=np.where(is_idle, 0.01, baseline.probabilities).tolist(),
        move_rate=baseline.move_rate / 2,
        baseline_move_rate=baseline.move_rate,
    )
    live = simulate_live(tilted, 22, 60, explore=False)
    policy = turncraft.analyse(
        *(concat_corpora(corpus, live) if keeps_human_sessions else live)
    ).policy
    weights = is_idle * np.array(policy.occupancy)
    assert policy.move_rate == pytest.approx(baseline.move_rate, rel=1e-4)
    assert np.average(policy.probabilities, weights=weights) == pytest.approx(
        np.average(baseline.probabilities, weights=weights), rel=0.03
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_rate_effect_is_estimated_and_exported_within_the_tested_range(trial, sign):
    events, sessions = trial
    rates = get_drawn_rates(events)[sessions["session"]].to_numpy()
    outcomes = sign * rates / np.median(rates) + np.random.default_rng(0).normal(0, 0.3, 120)
    analysis = turncraft.analyse(events, sessions[["session"]].assign(outcome=outcomes))
    rate = analysis.verdict["rate"]
    assert rate["finding"] == "effect"
    assert rate["ci_low"] < sign / outcomes.std() < rate["ci_high"]
    assert [row["moves_per_minute"] for row in rate["dose_response"]] == pytest.approx(
        np.unique(rates), rel=1e-3
    )
    assert 20 * analysis.policy.move_rate == pytest.approx(rates.max() * (sign > 0), rel=1e-4)
    assert analysis.policy.baseline_rate == pytest.approx(POLICY.move_rate, rel=1e-4)


def test_differential_attrition_withholds_the_finding(trial):
    events, sessions = trial
    rates = get_drawn_rates(events)[sessions["session"]].to_numpy()
    outcomes = rates + np.random.default_rng(0).normal(0, 0.3, 120)
    outcomes[rates < np.median(rates)] = np.nan
    analysis = turncraft.analyse(events, sessions[["session"]].assign(outcome=outcomes))
    verdict = analysis.verdict
    assert verdict["attrition"]["detected"] and "attrition" in verdict["summary"]
    assert verdict["rate"]["adjusted_p_value"] < 0.05
    assert (verdict["rate"]["finding"], analysis.policy.basis) == ("no_evidence", "logged_tutors")


def test_verdict_says_how_far_along_the_planned_trial_is(trial):
    verdict = turncraft.analyse(*trial, planned_student_count=400).verdict
    assert (verdict["trial"]["student_count"], verdict["trial"]["fraction_complete"]) == (120, 0.3)
    assert verdict["outcome"]["boundary"] == "planned"
    assert "120 of its 400" in verdict["summary"] and "280 more" in verdict["next_step"]
    average = verdict["progress"]["average_effect"]  # The true value is 0 tokens.
    assert -0.4 < average["ci_low"] < average["estimate"] < average["ci_high"] < 0.4


def test_student_in_the_log_has_one_style_and_is_the_unit_of_analysis():
    tutors = {}

    def start_tutor(name):
        student = f"u{int(name[-7:]) // 3}"
        tutors[name] = POLICY.start(seed=len(tutors), session=name, explore=True, student=student)
        return tutors[name]

    sessions = turncraft.simulate(5, start_tutor, sessions=63, snapshots="distance").sessions
    events = pd.DataFrame([row for tutor in tutors.values() for row in tutor.log()])
    assert (events.groupby("student")["style"].nunique() == 1).all()
    outcome = turncraft.analyse(events, sessions.drop_columns(["student", "tutor"])).verdict[
        "outcome"
    ]
    assert (outcome["randomised"], outcome["sessions"], outcome["students"]) == (True, 63, 21)


def test_log_of_the_normal_design_is_analysed_as_randomised():
    policy = replace(POLICY, exploration_design="normal", reply_probabilities=())
    events, sessions = simulate_live(policy, 23, 30)
    verdict = turncraft.analyse(
        events.drop(columns=["design", "baseline_probability"]), sessions
    ).verdict
    assert verdict["outcome"]["randomised"] and verdict["rate"]["finding"] == "untested"
    assert verdict["policy"]["baseline"] == "deployed_policy"


def test_posttest_is_tested_if_learning_does_not_scale_with_the_pretest(trial):
    events, sessions = trial
    rng = np.random.default_rng(0)
    pretest = rng.uniform(20, 90, 120)
    additive = sessions.assign(pretest=pretest, posttest=pretest + rng.uniform(0, 10, 120))
    assert turncraft.analyse(events, additive).verdict["outcome"]["tested_posttest"]
    proportional = additive.assign(posttest=pretest + (100 - pretest) * rng.random(120))
    assert not turncraft.analyse(events, proportional).verdict["outcome"]["tested_posttest"]


def test_unavailable_ticks_take_no_part_in_the_tests():
    class RestrictedTutor:
        def __init__(self, name):
            self.tutor = tutors[name] = POLICY.start(seed=1, session=name, explore=True)
            self.observe = self.tutor.observe

        def decide(self, time):
            return self.tutor.decide(time, available=time % 60 < 30)

    tutors = {}
    turncraft.simulate(6, RestrictedTutor, sessions=3, snapshots="distance")
    ticks = turncraft.analyse(
        [row for tutor in tutors.values() for row in tutor.log()]
    )._pipeline.ticks
    (ticks,) = (shard.to_pandas() for shard in ticks)
    is_available = ticks["time"] % 60 < 30
    assert not ticks["free"][~is_available].any() and ticks["free"][is_available].any()
