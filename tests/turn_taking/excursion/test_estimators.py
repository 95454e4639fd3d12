"""The estimates and standard errors, against other implementations and known effects."""

import numpy as np
import pandas as pd
import pytest

from turncraft.turn_taking.excursion import design
from turncraft.turn_taking.excursion.analysis import analyse_trial
from turncraft.turn_taking.excursion.simulation import TRUE_EFFECTS, simulate_trial

MODEL = {"moderators": ["stuck"], "controls": ["stuck", "errors"]}
TABLES = {
    "wcls": ("data_mimicHeartSteps", "logstep_30min", "intervention", "rand_prob"),
    "emee": ("data_binary", "Y", "A", "rand_prob"),
    "dcee": ("data_distal_continuous", "Y", "A", "prob_A"),
}


def get_estimates(table, estimator="wcls", **options):
    options = {"outcome": TRUE_EFFECTS[estimator][0], **MODEL, **options}
    effects = analyse_trial(table, estimator=estimator, **options).effects
    return effects[["estimate", "standard_error"]].to_numpy()


# The expected values are the output of R's MRTAnalysis 0.3.1 on its own synthetic tables.
@pytest.mark.parametrize(
    ("estimator", "moderators", "controls", "numerator", "degrees_of_freedom", "expected"),
    [
        ("wcls", "", "logstep_pre30min", 0.6, 34, [(0.157444408, 0.0622206512)]),
        ("wcls", "", "logstep_pre30min", 0.5, 34, [(0.157447319, 0.0622192961)]),
        (
            *("wcls", "is_at_home_or_work"),
            *("logstep_pre30min logstep_30min_lag1 is_at_home_or_work", 0.6, 31),
            [(0.109204603, 0.0676566676), (0.134715689, 0.1474358952)],
        ),
        ("emee", "", "time_var1 time_var2", 0.5, 96, [(0.340562571, 0.0500193153)]),
        (
            *("emee", "time_var1", "time_var1 time_var2", 0.5, 95),
            [(0.081144953, 0.131643619), (0.429313324, 0.190545440)],
        ),
        ("dcee", "", "X", 0.5, 49, [(0.3850454, 0.5686431)]),
        ("dcee", "Z", "Z X", 0.5, 48, [(-0.09682445, 0.67441365), (1.21004951, 1.06432821)]),
    ],
)
def test_results_match_mrtanalysis(
    real_data, estimator, moderators, controls, numerator, degrees_of_freedom, expected
):
    name, outcome, action, probability = TABLES[estimator]
    effects = analyse_trial(
        real_data / "mrt-analysis" / f"{name}.csv",
        columns={"student": "userid", "available": "avail"}
        | {"action": action, "probability": probability},
        outcome=outcome,
        estimator=estimator,
        moderators=moderators.split(),
        controls=controls.split(),
        numerator_probability=numerator,
    ).effects
    np.testing.assert_allclose(effects[["estimate", "standard_error"]], expected, 0, 1e-7)
    assert set(effects.degrees_of_freedom) == {degrees_of_freedom}


def test_wcls_equals_the_correction_with_explicit_hat_matrices():
    frame = simulate_trial(60, seed=0).to_pandas()
    rows = frame[frame.available].astype(float)
    centred = rows.action - 0.4
    regressors = np.c_[np.ones(len(rows)), rows.stuck, rows.errors, centred, centred * rows.stuck]
    weights = np.where(rows.action, 0.4 / rows.probability, 0.6 / (1 - rows.probability))
    projection = np.linalg.solve(regressors.T * weights @ regressors, regressors.T * weights)
    parameters = projection @ rows.progress
    residuals = rows.progress.to_numpy() - regressors @ parameters
    variances = 0
    for indices in rows.groupby("student").indices.values():
        complement = np.eye(len(indices)) - regressors[indices] @ projection[:, indices]
        variances += (projection[:, indices] @ np.linalg.solve(complement, residuals[indices])) ** 2
    expected = np.c_[parameters, np.sqrt(variances)][3:]
    np.testing.assert_allclose(get_estimates(frame, numerator_probability=0.4), expected, 1e-8)


@pytest.mark.parametrize("estimator", TRUE_EFFECTS)
def test_intervals_cover_the_true_effects_at_30_students(estimator):
    outcome, *expected = TRUE_EFFECTS[estimator]
    covered = []
    for seed in range(200):
        table = simulate_trial(30, seed)
        effects = analyse_trial(table, outcome=outcome, estimator=estimator, **MODEL).effects
        covered += list((effects.ci_low < expected) & (effects.ci_high > expected))
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("estimator", TRUE_EFFECTS)
def test_estimates_converge_to_the_true_effects(estimator):
    estimates, errors = get_estimates(simulate_trial(20_000, seed=1), estimator).T
    assert (np.abs(estimates - TRUE_EFFECTS[estimator][1:]) < 3 * errors).all()
    assert errors.max() < 0.025


@pytest.mark.parametrize("estimator", TRUE_EFFECTS)
def test_row_order_and_chunk_size_change_no_result(estimator, monkeypatch):
    frame = simulate_trial(40, seed=2).to_pandas()
    expected = get_estimates(frame, estimator)
    monkeypatch.setattr(design, "CHUNK_ROW_COUNT", 20)
    monkeypatch.setattr(design, "MAX_CACHED_CELL_COUNT", 0)
    shuffled = frame.sample(frac=1, random_state=0)
    np.testing.assert_allclose(get_estimates(shuffled, estimator), expected, 1e-7)


@pytest.mark.parametrize("estimator", TRUE_EFFECTS)
def test_control_on_the_scale_of_epoch_milliseconds_changes_no_result(estimator):
    frame = simulate_trial(40, seed=3).to_pandas()
    shifted = frame.assign(errors=1.7e12 + 1000 * frame.errors)
    expected = get_estimates(frame, estimator)
    np.testing.assert_allclose(get_estimates(shifted, estimator), expected, 1e-6)


@pytest.mark.parametrize("estimator", TRUE_EFFECTS)
def test_control_category_of_one_unsuccessful_student_is_accepted(estimator):
    frame = simulate_trial(60, seed=4).to_pandas()
    frame["section"] = np.where(frame.student == 0, "evening", "day")
    frame["solved"] &= frame.student != 0
    actual = get_estimates(frame, estimator, controls=["stuck", "errors", "section"])
    np.testing.assert_allclose(actual[:, 1], get_estimates(frame, estimator)[:, 1], 0.1)


@pytest.mark.parametrize("is_triggered", [False, True], ids=["every 30 s", "after a failed test"])
def test_hint_worth_0_3_on_300_students_is_found_at_any_spacing(is_triggered):
    rng = np.random.default_rng(5)
    rows = []
    for student in range(300):
        ability, time = rng.normal(), 0.0
        while time < 900:
            hint = rng.random() < 0.5
            progress = ability + 0.3 * hint + rng.normal()
            rows.append((student, time, 0.5, hint, progress))
            # Progress delays the next failed test, so a hint changes the number of decisions.
            time += rng.exponential(40 * np.exp(0.3 * progress)) if is_triggered else 30
    frame = pd.DataFrame(rows, columns=["student", "time", "probability", "action", "outcome"])
    verdict = analyse_trial(frame, controls=["time"]).verdict
    assert verdict["causal"] and verdict["outcome"]["finding"] == "effect"
    assert verdict["outcome"]["ci_low"] < 0.3 < verdict["outcome"]["ci_high"]
    assert verdict["outcome"]["p_value"] < 1e-10
