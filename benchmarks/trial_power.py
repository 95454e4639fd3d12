"""Compare the power that `plan_trial` promises with the power measured on simulated students.

Usage: python benchmarks/trial_power.py {rate,null,timing,no_distance} [--trials N] [--seed S]
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from unittest.mock import patch

import numpy as np

from turncraft import Policy, plan_trial
from turncraft.turn_taking.inference.policies import shift_policy_log_odds
from turncraft.turn_taking.inference.power import list_effect_terms
from turncraft.turn_taking.inference.tick_statistics import ALL_MOVES
from turncraft.turn_taking.runtime.compiled import PolicyArrays
from turncraft.turn_taking.runtime.policy_data import DISTANCE_FEATURES
from turncraft.turn_taking.simulation.batch import POLICY_TUTOR, simulate_batch
from turncraft.turn_taking.simulation.calibration import logs
from turncraft.turn_taking.simulation.calibration.logs import SETTINGS
from turncraft.turn_taking.simulation.cohort import Cohort
from turncraft.turn_taking.simulation.worlds import STUDENT_INDICATORS, World, list_bin_columns
from turncraft.turn_taking.timeline.events import DECISION

GAIN = 0.5
POLICY = Policy.create(1.0, target="own")
POPULATION_SIZE = 1500


def run_trial(world, student_count, rng, has_distance=True):
    """Return the evidence of a trial of `POLICY`. Without `has_distance`, its log holds none."""

    def simulate_sessions(cohort, policy, rng, draws, _):
        for name in () if has_distance else DISTANCE_FEATURES:
            draws.styles[:, list_bin_columns(name)] = 0
        batch = simulate_batch(cohort, POLICY_TUTOR, PolicyArrays.from_policy(policy), draws, rng)
        if not has_distance:
            batch.events.initial_distances[:] = np.inf
            batch.events.values[batch.events.kinds != DECISION] = np.nan
        return batch

    cohort = Cohort.draw_sample(world, student_count, rng)
    phases = [logs.Phase(student_count, POLICY, explores=True)]
    with patch.object(logs, "simulate_sessions", simulate_sessions):
        pipeline = logs.simulate_pipeline(cohort, phases, rng, has_steps=False)
    settings = SETTINGS.model_copy(update={"planned_student_count": student_count})
    pipeline = replace(pipeline, settings=settings, seed=int(rng.integers(2**31)))
    return pipeline.policy_builder.evidence


def simulate_population(policy, world):
    """Return the same students' cohort and sessions under `policy`, without exploration."""
    rng = np.random.default_rng(0)
    cohort = Cohort.draw_sample(world, POPULATION_SIZE, rng)
    return cohort, simulate_batch(cohort, POLICY_TUTOR, PolicyArrays.from_policy(policy), None, rng)


def scale_world(world, baseline, changed, gain):
    """Return `world`, scaled so that `changed` gains `gain` SDs of the outcome under `baseline`.

    The result is None if no scale gives that gain, because the effect raises the SD too.
    """
    runs = [simulate_population(policy, world) for policy in (baseline, changed)]
    runs = [(cohort, batch.totals) for cohort, batch in runs]
    for scale in np.geomspace(1e-3, 1, 400).tolist():
        before, after = (
            cohort.compute_gain(
                cohort.compute_posttest(totals._replace(benefit=scale * totals.benefit))
            )
            for cohort, totals in runs
        )
        if np.nanmean(after - before) / np.nanstd(before) / gain >= 1:
            return world.scale_effects(scale)
    return None


def measure_rate(minutes, trial_count, rng):
    """Each move has one benefit, so that doubling the rate is worth ±`GAIN`."""
    doubled = replace(POLICY, move_rate=2 * POLICY.move_rate, baseline_move_rate=POLICY.move_rate)
    sizes = {"student_count": 400}, {"gain": 5, "rate_gain": GAIN}
    for plan, sign in product([plan_trial(POLICY, minutes, **size) for size in sizes], (1, -1)):
        world = scale_world(World(World().benefit + sign), POLICY, doubled, sign * GAIN)
        trials = (run_trial(world, plan.student_count, rng) for _ in range(trial_count))
        results = (trial.tests.rate for trial in trials)
        hits = [each.passed and sign * each.rate_scores.slope.estimate > 0 for each in results]
        print_result(f"rate, gain {sign * GAIN:+}", plan.student_count, plan.rate_power, hits)


def measure_null(trial_count, rng):
    results = (run_trial(World(), 400, rng).tests for _ in range(trial_count))
    hits = [any(test.passed for test in (r.outcome, r.rate, r.progress)) for r in results]
    print_result("any finding where nothing matters", 400, 2 * SETTINGS.alpha, hits)


def measure_timing(minutes, has_distance, trial_count, rng):
    """Each effect is the sum of two features' terms, and its best tilt gains `GAIN`."""
    policy = POLICY if has_distance else Policy.create(1.0)
    plan = plan_trial(policy, minutes, GAIN, rate_gain=5, edits_per_minute=5)
    evidence = run_trial(World(), POPULATION_SIZE, rng)
    stats, baseline = evidence.statistics, evidence.baseline_policy
    moves = stats.sum_by_state(stats.sums[ALL_MOVES])
    names = [feature.name for feature in stats.space.student_features]
    names = [name for name in names if has_distance or name not in DISTANCE_FEATURES]
    ticks = np.array(baseline.occupancy)
    worlds = []
    for effect in iter_effects(names, ticks / ticks.sum()):
        world = World(benefit=effect - moves @ effect / moves.sum())
        tilted = shift_policy_log_odds(baseline, world.benefit, SETTINGS.max_tilt)
        worlds.append(scale_world(world, baseline, tilted, GAIN))
    reachable = list(filter(None, worlds))
    print(f"{len(reachable)} of {len(worlds)} effects can be worth {GAIN} SD.")
    hits = [
        [
            run_trial(each, plan.student_count, rng, has_distance).tests.outcome.passed
            for each in reachable
        ]
        for _ in range(math.ceil(trial_count / len(reachable)))
    ]
    print_result("timing", plan.student_count, plan.timing_power, np.ravel(hits))
    print("By effect:", np.mean(hits, axis=0).round(2))


def iter_effects(names, weights) -> Iterator[np.ndarray]:
    """Yield the sums of two features' terms, each standardised under `weights`."""
    terms = [
        list_effect_terms(feature) @ STUDENT_INDICATORS[:, list_bin_columns(feature.name)].T
        for feature in POLICY.features
        if feature.name in names
    ]
    for pair in combinations(terms, 2):
        for indicators in map(np.array, product(*pair)):
            fractions = indicators @ weights
            if np.minimum(fractions, 1 - fractions).min() > 0.02:
                yield (indicators / np.sqrt(fractions * (1 - fractions))[:, None]).sum(axis=0)


def print_result(name, student_count, promised, hits):
    print(
        f"{name}: {student_count} students, promised {promised:.1%}, measured "
        f"{np.mean(hits):.1%} ({sum(hits)} of {len(hits)})",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["rate", "null", "timing", "no_distance"])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    minutes = round(simulate_population(POLICY, World())[1].tick_counts.mean() * POLICY.tick / 60)
    print(f"Sessions last {minutes} minutes.")
    if arguments.check == "rate":
        measure_rate(minutes, arguments.trials, rng)
    elif arguments.check == "null":
        measure_null(arguments.trials, rng)
    else:
        measure_timing(minutes, arguments.check == "timing", arguments.trials, rng)


if __name__ == "__main__":
    main()
