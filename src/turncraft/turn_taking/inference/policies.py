"""Policies that depart from the baseline: a tilt of it, and the paper's policies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.optimize import brentq
from scipy.special import expit, logit

from turncraft.turn_taking.inference.baseline import DECIMALS
from turncraft.turn_taking.inference.state_space import FloatArray
from turncraft.turn_taking.inference.tick_statistics import TickStatistics
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.timeline.features import ACTIONS, Feature


def shift_policy_log_odds(logged: Policy, effects: FloatArray, max_tilt: float) -> Policy:
    """Return `logged`, tilted towards the states with higher `effects` at the same rate of moves.

    The log-odds shift by `max_tilt` per SD of the effects, and by at most `max_tilt`. States marked
    `fallback` do not change. If the effects do not vary, the result is `logged` itself.
    """
    probabilities, mask = np.array(logged.logged_probabilities), ~np.array(logged.fallback)
    ticks, effects = np.array(logged.occupancy)[mask], effects[mask]
    log_odds, moves = logit(probabilities[mask]), ticks * probabilities[mask]
    effect_sd = np.sqrt(np.cov(effects, aweights=moves, bias=True)) if moves.any() else 0
    if effect_sd <= 1e-9 * np.abs(effects).max(initial=0):
        return logged

    def apply_tilt(threshold: float) -> FloatArray:
        tilt = max_tilt * np.clip((effects - threshold) / effect_sd, -1, 1)
        return np.asarray(expit(log_odds + tilt))

    bracket = effects.min() - effect_sd, effects.max() + effect_sd
    threshold = brentq(lambda threshold: ticks @ apply_tilt(threshold) - moves.sum(), *bracket)
    probabilities[mask] = apply_tilt(threshold)
    return replace(logged, probabilities=probabilities.round(DECIMALS).tolist())


def convert_paper_policy(
    logged: Policy,
    stats: TickStatistics,
    metric: str,
    features: Sequence[Feature],
    table: pa.Table,
    min_support: int,
) -> Policy:
    """Return the policy that the paper's method learned with `metric`, for a live tutor.

    `table` gives the `action` for the `levels` of `features`. A state that it lacks, or that fewer
    than `min_support` sessions reached, keeps the probability of `logged`.
    """
    if not features:
        note = f"{logged.note} No policy could be learned by {metric.upper()}."
        return replace(logged, note=note)
    space, names = stats.space, [feature.name for feature in features]
    actions = np.full([len(feature.labels) for feature in features], np.nan)
    for row in table.select(["levels", "action"]).to_pylist():
        actions[tuple(row["levels"])] = ACTIONS.index(row["action"])
    actions = actions[tuple(space.bins[name] for name in names)]
    support = stats.count_support(space.group_states(names))
    fallback = np.isnan(actions) | (support < min_support) | (logged.move_rate == 0)
    return replace(
        logged,
        basis=metric,
        note=f"The paper's policy on the features chosen by {metric.upper()}, as learned. The "
        "evidence for it has not been tested.",
        probabilities=np.where(fallback, logged.logged_probabilities, actions).tolist(),
        support=support.tolist(),
        fallback=fallback.tolist(),
    )
