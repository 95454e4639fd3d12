"""Invalid designs are refused with their rows, and valid ones are not."""

import numpy as np
import pandas as pd
import pytest

from turncraft.errors import InputError
from turncraft.turn_taking.excursion.analysis import analyse_trial

ROW_COUNT = 4000


def build_trial(probability=0.5, seed=0, student_count=100, row_count=ROW_COUNT):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "student": np.arange(row_count) * student_count // row_count,
            "available": 1,
            "probability": probability,
            "action": (rng.random(row_count) < probability).astype(int),
            "stuck": np.arange(row_count) % 2,
            "seconds": rng.lognormal(0, 2, row_count),
            "outcome": rng.normal(size=row_count),
        }
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"probability": 0}, "table, rows 3, 8: probability is 0, but"),
        ({"probability": 1}, "rows 3, 8: probability is 1,"),
        ({"probability": np.nan}, "rows 3, 8: probability is empty"),
        ({"available": 0, "action": 1}, "rows 3, 8: action is 1 although available is 0"),
        ({"action": 2}, 'row 3: action "2" is not 0, 1'),
        ({"action": np.nan}, 'row 3: action "" is not 0, 1'),
        ({"available": np.nan}, 'row 3: available "" is not 0, 1'),
        ({"student": np.nan}, 'row 3: student "" is empty'),
        ({"outcome": np.inf}, 'row 3: outcome "inf" is not a number'),
    ],
)
def test_invalid_rows_are_named(values, message):
    frame = build_trial().astype(float)
    frame.loc[[2, 7], list(values)] = list(values.values())
    with pytest.raises(InputError, match=message):
        analyse_trial(frame)


def test_misstated_probability_is_refused():
    frame = build_trial(0.4).assign(probability=0.5)
    with pytest.raises(InputError, match=r"rows 1, 2, 3, 4, 5 and 3,995 more.*frequency is 0\.4"):
        analyse_trial(frame)


def test_swapped_probabilities_with_the_right_mean_are_refused():
    frame = build_trial(np.tile([0.3, 0.7], ROW_COUNT // 2))
    with pytest.raises(InputError, match=r"1,995 more.*frequency check"):
        analyse_trial(frame.assign(probability=1 - frame.probability))


def test_action_that_depends_on_a_covariate_is_refused():
    frame = build_trial(np.tile([0.4, 0.6], ROW_COUNT // 2)).assign(probability=0.5)
    with pytest.raises(InputError, match=r'rows 2, 4, 6.*where "stuck" ≥ 0.5.*balance check'):
        analyse_trial(frame, controls=["stuck"])


@pytest.mark.parametrize("probabilities", [(0.3, 0.7), (0, 1)])
def test_action_that_depends_on_the_student_is_refused(probabilities):
    frame = build_trial(np.repeat(probabilities, ROW_COUNT // 2)).assign(probability=0.5)
    with pytest.raises(InputError, match="independence check"):
        analyse_trial(frame)


@pytest.mark.parametrize(("probability", "student_count"), [(0.5, 30), (0.01, 30), (0.5, 1200)])
def test_valid_trials_with_skewed_and_history_dependent_controls_pass(probability, student_count):
    for seed in range(60):
        frame = build_trial(probability, seed, student_count, row_count=1200)
        frame["hint_count"] = frame.action.cumsum() - frame.action
        assert analyse_trial(frame, controls=["seconds", "hint_count"]).verdict["causal"]


def test_rounded_probability_passes_in_a_large_trial():
    frame = build_trial(1 / 3, row_count=1_000_000).assign(probability=0.33)
    assert analyse_trial(frame).checks.passed.all()


def test_outcomes_that_are_missing_after_the_action_give_no_causal_result():
    frame = build_trial()
    frame.loc[(frame.action == 1) & (frame.outcome < -0.5), "outcome"] = np.nan
    result = analyse_trial(frame)
    assert not result.verdict["causal"] and result.verdict["outcome"]["finding"] == "association"
    assert "not a causal effect" in str(result)


def test_values_that_are_missing_at_random_are_excluded_and_counted():
    frame = build_trial()
    frame.loc[::10, "outcome"] = frame.loc[1::40, "seconds"] = np.nan
    result = analyse_trial(frame, controls=["seconds"])
    expected = analyse_trial(frame.dropna(), controls=["seconds"])
    pd.testing.assert_frame_equal(result.effects, expected.effects)
    assert result.verdict["causal"]
    assert "missing outcome: 400." in str(result) and "or control: 100." in str(result)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"estimator": "emee"}, "rows 1, 2.*emee needs 0 or 1"),
        ({}, {"estimator": "dcee"}, "rows 1, 2.*differs from another row of the same student"),
        ({}, {"estimator": "ols"}, "estimator"),
        ({}, {"numerator_probability": 1}, "numerator_probability"),
        ({}, {"controls": ["outcome"]}, '"outcome" is the outcome column'),
        ({}, {"outcome": "action"}, "is a column of the design"),
        ({}, {"moderators": ["stuk"]}, 'no column "stuk"'),
        ({}, {"exclude": ["nobody"]}, "matches no student"),
        ({"stuck": 1}, {"moderators": ["stuck"]}, '"stuck" has the same value'),
        ({"outcome": 1}, {}, '"outcome" is 1 in all'),
        ({"outcome": np.nan}, {}, "no available row left.*without an outcome"),
        ({"available": 0, "action": 0}, {}, "available is 0 in every row"),
        ({"student": 1}, {}, "one student"),
        ({"student": lambda f: f.student % 3}, {}, "needs at least 4 students"),
        ({"rare": lambda f: f.student == 0}, {"moderators": ["rare"]}, '"rare".*one student'),
        (
            {"level": lambda f: np.select([f.student == 0, f.stuck == 1], ["a", "b"], "c")},
            {"moderators": ["level"]},
            '"level=a".*one student',
        ),
        ({"copy": lambda f: 1 - f.stuck}, {"controls": ["stuck", "copy"]}, '"copy" is a linear'),
        ({"name": lambda f: f.student.map("s{}".format)}, {"controls": ["name"]}, "categories"),
        ({"outcome": lambda f: f.action * f.stuck}, {"estimator": "emee"}, "did not converge"),
    ],
)
def test_unusable_model_is_refused_with_its_cause(changes, options, message):
    with pytest.raises(InputError, match=message):
        analyse_trial(build_trial().assign(**changes), **options)


def test_verdict_omits_the_labels_of_a_control():
    frame = build_trial()
    frame["partner"] = np.where(frame.student == 5, "Ngozi", "Anyone")
    frame["level"] = np.where(frame.stuck, "high", "basic")
    result = analyse_trial(frame, moderators=["level"], controls=["partner"])
    assert result.checks.subject.tolist()[2:] == ["level=high", "partner, category 2"]
    assert "Ngozi" not in str(result.verdict)
