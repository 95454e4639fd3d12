"""The power analysis, against an independent calculation and against measured rejection rates.

The model has one feature, whose three bins are equally likely and independent between ticks. A move
in the first bin adds `effect` to the outcome. By symmetry, every bin gives the same figures.
"""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import chi2, ncx2

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.evidence import TimingEvidence
from turncraft.turn_taking.inference.findings import CorpusTests
from turncraft.turn_taking.inference.power import plan_rule
from turncraft.turn_taking.inference.verdict import build_verdict
from turncraft.turn_taking.states.schemas import CONVERSATIONS
from turncraft.turn_taking.timeline.features import create_categorical_feature

TICK_COUNT, MOVE_PROBABILITY, ALPHA, MAX_TILT = 200, 0.2, 0.025, 2
FEATURE = create_categorical_feature("phase", ("first", "second", "third"))
SETTINGS = TurnTakingConfig(target="own", min_gap=0, alpha=ALPHA, max_tilt=MAX_TILT)


def apply_styles(styles):
    """Return each session's move probability by bin, with a mean of `MOVE_PROBABILITY`."""
    log_odds = logit(MOVE_PROBABILITY) + styles
    for _ in range(50):
        log_odds += logit(MOVE_PROBABILITY) - logit(expit(log_odds).mean(axis=1, keepdims=True))
    return expit(log_odds)


def simulate_ticks(session_count, explore, rng):
    """Return the ticks and conversations, and each session's exposure to moves in each bin."""
    styles = rng.normal(size=(session_count, 3)) * explore
    bins = rng.integers(3, size=(session_count, TICK_COUNT), dtype=np.int8)
    probabilities = np.take_along_axis(apply_styles(styles), bins, axis=1)
    moves = rng.random(bins.shape) < probabilities
    rows = np.repeat(np.arange(session_count), TICK_COUNT)
    texts = [json.dumps({"phase": style}) if explore else None for style in styles.tolist()]
    constants = {"free": True, "recorded": explore, "since_move": np.inf, "gap": np.nan}
    constants |= {"tutor_typing": False, "asked": False, "reply_due": False, "replies": np.int32(0)}
    constants |= {"has_reference": True, "edit_distance": 0.0, "baseline_probability": np.nan}
    ticks = {name: np.full(len(rows), value) for name, value in constants.items()} | {
        "session": pa.array(map(str, range(session_count))).take(rows),
        "time": np.tile(np.arange(TICK_COUNT) * SETTINGS.tick, session_count),
        "phase": bins.ravel(),
        "moves": moves.ravel().astype(np.int32),
        "probability": probabilities.ravel() if explore else np.full(len(rows), np.nan),
    }
    indicators = np.eye(3)[bins] - 1 / 3
    conversations = [
        {"session": str(index), "style": text, "moves": count, "initiatives": count}
        | {"student_messages": 0, "reply_latencies": [], "clock_resolution": 0}
        for index, (text, count) in enumerate(zip(texts, moves.sum(axis=1), strict=True))
    ]
    logs = [pa.table(ticks)], [pa.Table.from_pylist(conversations, CONVERSATIONS)]
    return logs, np.einsum("st,stb->sb", moves - MOVE_PROBABILITY, indicators)


def build_evidence(logs, outcomes, seed=0, settings=SETTINGS):
    names = [str(index) for index in range(len(outcomes))]
    constant = [""] * len(names)
    sessions = {"session": names, "student": names, "tutor": constant, "task": constant}
    sessions |= {
        "pretest": np.zeros(len(names)),
        "posttest": np.full(len(names), np.nan),
        "outcome": outcomes,
    }
    return TimingEvidence(*logs, pa.table(sessions), [FEATURE], {}, settings, seed)


def compute_gain_per_effect():
    """Return the extra moves a session in the first bin under the best tilt."""
    # The indicator of the first bin, divided by its SD.
    effects = np.array([1, 0, 0]) / np.sqrt(2 / 9)

    def apply_tilt(threshold):
        return expit(logit(MOVE_PROBABILITY) + MAX_TILT * np.clip(effects - threshold, -1, 1))

    threshold = brentq(lambda value: apply_tilt(value).mean() - MOVE_PROBABILITY, -1, 3)
    return TICK_COUNT / 3 * (apply_tilt(threshold)[0] - MOVE_PROBABILITY)


def compute_sessions_needed(gain):
    """Return the textbook sample size for 80% power: noncentrality / (effect² × variance)."""
    noncentrality = brentq(lambda value: ncx2.sf(chi2.isf(ALPHA, 2), 2, value) - 0.8, 1, 100)
    variance = TICK_COUNT * MOVE_PROBABILITY * (1 - MOVE_PROBABILITY) * 2 / 9
    return noncentrality / ((gain / compute_gain_per_effect()) ** 2 * variance)


def test_ordinary_sample_size_matches_the_textbook():
    rng = np.random.default_rng(0)
    logs, _ = simulate_ticks(3000, False, rng)
    outcome = build_verdict(build_evidence(logs, rng.normal(size=3000)), [])["outcome"]
    assert outcome["sessions_needed"] == pytest.approx(compute_sessions_needed(0.5), rel=0.15)
    gain = outcome["smallest_detectable_gain"]
    assert compute_sessions_needed(gain) == pytest.approx(3000, rel=0.15)
    assert 20 < outcome["sessions_needed_exploring"] < outcome["sessions_needed"] / 10


@pytest.mark.parametrize(("explore", "planned"), [(False, None), (True, None), (True, 600)])
def test_smallest_detectable_gain_is_detected_about_four_times_in_five(explore, planned):
    rng = np.random.default_rng(0)
    settings = SETTINGS.model_copy(update={"planned_student_count": planned})
    logs, exposures = simulate_ticks(600, explore, rng)
    nulls = [build_evidence(logs, rng.normal(size=600), seed, settings) for seed in range(5)]
    gain = np.mean([null.estimate_power().smallest_detectable_gain for null in nulls])
    assert nulls[0].tests.outcome.rule == (
        plan_rule(planned or 0)._replace(planned_count=planned) if explore else None
    )

    stats = nulls[0].statistics
    signals = gain / compute_gain_per_effect() * exposures
    signals = signals[stats.sessions["session"].cast(pa.int64()).to_numpy()]

    def is_detected(signal):
        outcomes = signal + rng.normal(size=600)
        sessions = stats.sessions.drop_columns("outcome").append_column("outcome", [outcomes])
        return CorpusTests(replace(stats, sessions=sessions), settings, 0).outcome.passed

    power = np.mean([is_detected(signals[:, index % 3]) for index in range(150)])
    # The standard error is 0.035. The planted effect is also a few percent too small, because
    # `compute_gain_per_effect` ignores the guards, which reduce the gain.
    assert 0.68 <= power <= 0.88
