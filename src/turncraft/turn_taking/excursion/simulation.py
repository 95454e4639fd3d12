"""Simulated hint trials with known effects, for tests and benchmarks."""

import numpy as np
import pyarrow as pa

STUCK_PROBABILITY = 0.4
AVAILABLE_PROBABILITY = 0.8
HINT_EFFECT = 0.3
STUCK_MODERATION = 0.2
# For each estimator: its outcome column, and the true intercept and coefficient of `stuck`.
TRUE_EFFECTS = {
    "wcls": ("progress", HINT_EFFECT, STUCK_MODERATION),
    "emee": ("solved", HINT_EFFECT, STUCK_MODERATION),
    "dcee": (
        "posttest",
        AVAILABLE_PROBABILITY * HINT_EFFECT,
        AVAILABLE_PROBABILITY * STUCK_MODERATION,
    ),
}


def simulate_trial(student_count: int, seed: int, mean_decision_count: int = 30) -> pa.Table:
    """Return the decisions of a trial, with the outcomes in `TRUE_EFFECTS`.

    Students differ in a hidden ability, in their response to a hint, and by a factor of up to 3 in
    their number of decisions. The hint's probability depends on `stuck` and `errors`, and no
    outcome is linear in `errors`, so the estimators' working models are misspecified.
    """
    rng = np.random.default_rng(seed)
    half = mean_decision_count // 2
    offsets = rng.integers(-half, half + 1, student_count)
    students = np.repeat(np.arange(student_count), mean_decision_count + offsets)
    row_count = len(students)
    ability = rng.normal(size=student_count)[students]
    response = rng.uniform(-0.2, 0.2, student_count)[students]
    is_stuck = rng.random(row_count) < STUCK_PROBABILITY
    errors = rng.poisson(np.exp(0.5 - 0.3 * ability))
    is_available = rng.random(row_count) < AVAILABLE_PROBABILITY
    probabilities = 0.3 + 0.2 * is_stuck + 0.2 * (errors > 2)
    actions = is_available & (rng.random(row_count) < probabilities)
    effects = HINT_EFFECT + STUCK_MODERATION * is_stuck
    baseline = 0.5 * ability - 0.4 * is_stuck - 0.5 * np.sqrt(errors)
    gains = actions * (effects + response)
    solve_probabilities = (0.3 + 0.15 * np.tanh(baseline)) * np.where(
        actions, np.exp(effects) * (1 + response), 1
    )
    posttest = np.bincount(students, gains) + rng.normal(size=student_count)
    return pa.table(
        {
            "student": students,
            "available": is_available,
            "probability": probabilities,
            "action": actions,
            "stuck": is_stuck,
            "errors": errors,
            "progress": baseline + gains + rng.normal(size=row_count),
            "solved": rng.random(row_count) < solve_probabilities,
            "posttest": posttest[students] + 2 * ability,
        }
    )
