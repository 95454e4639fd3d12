"""The boundaries of a growing trial, on Gaussian scores with a look after every student."""

import numpy as np
import pytest

from turncraft.turn_taking.inference.sequential import SequentialRule
from turncraft.turn_taking.inference.sign_flips import to_normal_score

RANKS = np.array([2.0, 2.0, 4.0])


def compute_chi_squares(scores):
    squares = (scores**2).reshape(*scores.shape[:-1], 2, 2).sum(axis=-1)
    return np.concatenate([squares, squares.sum(axis=-1, keepdims=True)], axis=-1)


def measure_rejection_rate(rule, counts, mean=0.0):
    rng = np.random.default_rng(0)
    null = to_normal_score(compute_chi_squares(rng.normal(size=(9999, 4))), RANKS).max(axis=-1)
    totals, is_rejected, previous = np.zeros((4000, 4)), np.zeros(4000, bool), 0
    for count in counts:
        totals += rng.normal(mean * (count - previous), np.sqrt(count - previous), totals.shape)
        chi_squares, previous = compute_chi_squares(totals / np.sqrt(count)), count
        is_rejected |= rule.adjust_p_value(chi_squares, RANKS, null, count) <= 0.05
    return is_rejected.mean()


@pytest.mark.parametrize("planned_count", [None, 100])
def test_false_findings_stay_under_alpha_over_all_looks_before_and_after_the_plan(planned_count):
    counts = [*range(20, 200), *range(200, 3000, 50)]
    assert 0.005 < measure_rejection_rate(SequentialRule(1, planned_count), counts) <= 0.05


def test_plan_has_more_power_at_its_size_and_evidence_still_grows_after_it():
    planned, unplanned = SequentialRule(0.8, 400), SequentialRule(0.8, None)
    power = measure_rejection_rate(planned, [400], 0.1)
    assert power > measure_rejection_rate(unplanned, [400], 0.1) + 0.1
    assert measure_rejection_rate(planned, [1600], 0.1) > 0.99 > power


def test_plan_does_not_apply_when_students_have_repeated_observations():
    rule = SequentialRule(0.8, 100)
    assert rule.restrict_to_design(100, 105).planned_count == 100
    assert rule.restrict_to_design(100, 300).planned_count is None
