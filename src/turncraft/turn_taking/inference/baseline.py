"""The baseline policy: the logged tutors' timing, or the one that a live tutor's log states."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from scipy.optimize import brentq
from scipy.special import expit, logit

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.rollout import RolloutSimulator
from turncraft.turn_taking.inference.state_space import FloatArray, StateSpace
from turncraft.turn_taking.inference.tick_statistics import BASELINE, TICKS, TickStatistics
from turncraft.turn_taking.runtime.default_policy import select_policy_settings
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.runtime.policy_data import BALANCED_DESIGN, REPLY_WITHIN
from turncraft.turn_taking.timeline.edit_distance import TaskReference

# With this many ticks, a state's own rate has the same weight as the additive model's prediction.
_PRIOR_TICKS = 10
# A feature is slow if it stays in one bin for more than this many ticks on average.
_SLOW_TICKS = 30
_PROBABILITY_BOUNDS = 1e-5, 0.999
_NEWTON_ITERATIONS = 5
# Probabilities are rounded so that floating-point differences between machines do not reach them.
DECIMALS = 6
_NOTES = {
    "logged_tutors": "Keeps the logged tutors' timing.",
    "deployed_baseline": "Keeps the timing of the deployed policy's baseline.",
    "deployed_policy": "Keeps the timing of the deployed policy, whose log states no baseline.",
}


def fit_baseline_policy(
    stats: TickStatistics,
    references: Mapping[str, TaskReference],
    settings: TurnTakingConfig,
    seed: int,
) -> Policy:
    """Return the policy with the baseline's probability of a move in each state, before guards."""
    space, profiles, design = stats.space, stats.profiles, stats.profiles.baseline_design
    mask = profiles.is_baseline & (stats.tick_counts > 0)
    row_mask = mask[stats.row_sessions] & ~stats.is_restricted
    occupancy, moves = (
        stats.sum_by_state(stats.sums[term] * row_mask) for term in (TICKS, BASELINE)
    )
    tick_counts = stats.tick_counts[mask]
    move_rate = float(stats.move_counts[mask].sum() / max(tick_counts.sum(), 1))
    replies = _estimate_probabilities(space, stats.counts.reply_ticks, stats.counts.replies)
    latencies = pc.list_flatten(
        profiles.conversations["reply_latencies"].filter(profiles.is_baseline)
    )
    reply_within = (
        min(np.quantile(latencies, 0.99) + stats.tick, REPLY_WITHIN)
        if len(latencies)
        else REPLY_WITHIN
    )
    max_rate = settings.max_moves_per_minute
    if design:
        move_rate, reply_within = design.baseline_rate * stats.tick / 60, design.reply_within
        max_rate = max_rate or design.max_rate
    elif profiles.only_replies[profiles.is_baseline].all():
        # Its latency is the time to produce a reply, which a live tutor's delay would add to.
        moves, move_rate, replies = np.zeros(space.size), 0.0, np.ones(space.size)
    probabilities = _estimate_probabilities(space, occupancy, moves)
    move_rate = round(move_rate, 8) * bool(probabilities.any())
    support = stats.count_support(
        space.group_states([each.name for each in space.student_features])
    )
    return Policy(
        basis="logged_tutors",
        note=_NOTES[profiles.baseline_source],
        features=space.features,
        **select_policy_settings(settings),
        tick=stats.tick,
        references=dict(references),
        probabilities=probabilities.round(DECIMALS).tolist(),
        logged_probabilities=probabilities.round(DECIMALS).tolist(),
        support=support.tolist(),
        fallback=((support < settings.min_support) | (probabilities == 0)).tolist(),
        occupancy=occupancy.tolist(),
        move_rate=move_rate,
        min_gap=stats.min_gap,
        session_ticks=float(np.quantile(tick_counts, 0.25)) if len(tick_counts) else 0.0,
        slow_features=_find_slow_features(stats),
        reply_probabilities=replies.round(DECIMALS).tolist(),
        reply_within=round(float(reply_within), 3),
        exploration_design=BALANCED_DESIGN,
        randomisation_seed=seed,
        max_move_rate=max_rate * stats.tick / 60 if max_rate and move_rate else 2 * move_rate,
    )


def calibrate_guarded_policy(policy: Policy, simulator: RolloutSimulator) -> Policy:
    """Return `policy`, adjusted so that with its guards it has the logged rate in each bin.

    The guards make a tutor's timing more uniform, which the adjusted probabilities offset.
    """
    probabilities, ticks = np.array(policy.logged_probabilities), np.array(policy.occupancy)
    move_count, log_odds = ticks @ probabilities, logit(probabilities)
    for _ in range(_NEWTON_ITERATIONS if move_count else 0):
        log_odds += np.clip(simulator.compute_correction(policy), -0.5, 0.5)
        log_odds += brentq(lambda shift: ticks @ expit(log_odds + shift) - move_count, -5, 5)  # noqa: B023
        calibrated = expit(log_odds).clip(*_PROBABILITY_BOUNDS).round(DECIMALS).tolist()
        policy = replace(policy, probabilities=calibrated, logged_probabilities=calibrated)
    return policy


def _estimate_probabilities(space: StateSpace, ticks: FloatArray, moves: FloatArray) -> FloatArray:
    """Return each state's rate of moves, shrunk towards an additive logistic model."""
    if not moves.any():
        return np.zeros(space.size)
    log_odds = np.full(space.size, logit((moves.sum() + 0.5) / (ticks.sum() + 1)))
    for name in space.predictor_names * _NEWTON_ITERATIONS:
        bins, probabilities = space.bins[name], expit(log_odds)
        gradient = np.bincount(bins, moves - ticks * probabilities)
        curvature = np.bincount(bins, ticks * probabilities * (1 - probabilities)) + 1
        log_odds += np.clip(gradient / curvature, -1, 1)[bins]
    groups = space.group_states(space.predictor_names)
    group_moves, group_ticks = (np.bincount(groups, counts)[groups] for counts in (moves, ticks))
    rates = (group_moves + _PRIOR_TICKS * expit(log_odds)) / (group_ticks + _PRIOR_TICKS)
    return np.asarray(rates.clip(*_PROBABILITY_BOUNDS))


def _find_slow_features(stats: TickStatistics) -> list[str]:
    states = stats.trajectories.states
    is_same_session = np.ones(max(len(states) - 1, 0), bool)
    is_same_session[stats.trajectories.bounds[1:-1] - 1] = False
    return [
        feature.name
        for feature in stats.space.student_features
        if np.count_nonzero(np.diff(stats.space.bins[feature.name][states])[is_same_session])
        < len(states) / _SLOW_TICKS
    ]
