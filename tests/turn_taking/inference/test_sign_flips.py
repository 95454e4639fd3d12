"""The sampled sign-flip test, against the enumeration of all sign patterns."""

from itertools import product

import numpy as np
import pytest

from turncraft.turn_taking.inference.sign_flips import FLIP_COUNT, run_sign_flip_test

SEED_COUNT = 200


def compute_exact_p_value(contributions, inflation, models):
    inflated = contributions * inflation[:, None]

    def compute_statistics(totals):
        scores = []
        for columns in models:
            precision = np.linalg.inv(inflated[:, columns].T @ inflated[:, columns])
            chi_square = ((totals[:, columns] @ precision) * totals[:, columns]).sum(axis=1)
            variance = 2 / (9 * len(columns))
            scores.append(((chi_square / len(columns)) ** (1 / 3) - 1 + variance) / variance**0.5)
        return np.max(scores, axis=0)

    signs = np.array(list(product([-1, 1], repeat=len(contributions))))
    observed = compute_statistics(contributions.sum(axis=0, keepdims=True))
    return np.mean(compute_statistics(signs @ inflated) >= observed - 1e-9)


def assert_mean_p_value(contributions, inflation, models, exact_p_value):
    """The mean p-value over many seeds must be within four standard errors of its expectation."""
    p_values = [
        run_sign_flip_test(contributions, inflation, models, np.random.default_rng(seed)).p_value
        for seed in range(SEED_COUNT)
    ]
    # The observed signs count as one more draw.
    expected = (1 + FLIP_COUNT * exact_p_value) / (1 + FLIP_COUNT)
    tolerance = 4 * np.sqrt(exact_p_value * (1 - exact_p_value) / (FLIP_COUNT * SEED_COUNT))
    assert tolerance < 0.15 * exact_p_value
    assert np.mean(p_values) == pytest.approx(expected, abs=tolerance)


def test_sign_flips_match_the_exact_test():
    # With ten equal contributions, 2 of the 1,024 sign patterns are as extreme as the observed one.
    assert_mean_p_value(np.ones((10, 1)), np.ones(10), [np.array([0])], 2 / 1024)


@pytest.mark.parametrize("max_inflation", [1.0, 1.5])
def test_maximum_over_models_matches_the_exact_test(max_inflation):
    contributions = np.random.default_rng(1).normal([0.9, 0, -0.3], 1, (12, 3))
    inflation = np.linspace(1, max_inflation, 12)
    models = [np.array([0]), np.array([1, 2]), np.array([0, 1, 2])]
    exact_p_value = compute_exact_p_value(contributions, inflation, models)
    assert_mean_p_value(contributions, inflation, models, exact_p_value)


@pytest.mark.parametrize(
    ("contributions", "expected"),
    [([1.0, -1.0] * 5, 1), ([1.0] * 300, 1 / 2000)],
    ids=["zero sum", "equal signs"],
)
def test_p_value_reaches_its_bounds(contributions, expected):
    column, rng = np.array(contributions)[:, None], np.random.default_rng(0)
    assert (
        run_sign_flip_test(column, np.ones(len(column)), [np.array([0])], rng).p_value == expected
    )
