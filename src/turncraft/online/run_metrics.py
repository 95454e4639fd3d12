"""The measures of a run, computed from the episode records of many runs at once."""

import numpy as np
from numpy.typing import NDArray

from turncraft.mdp.model import BoolArray, FloatArray
from turncraft.online.episodes import EpisodeRecords

STREAK_LENGTH = 3
LATE_FRACTION = 0.1

# Episodes count from 1. NaN marks an event that never occurred or a metric that does not apply.
RETURN_METRICS = ("mean_return", "late_return", "policy_return")
CONVERGENCE_METRICS = ("collapsed", "first_optimal_episode", "converged_episode")
CHANGE_METRICS = ("disturbed", "reconverged_episode", "recovered_episode")
RUN_METRICS_DTYPE = [(name, "f8") for name in RETURN_METRICS + CONVERGENCE_METRICS + CHANGE_METRICS]


def compute_run_metrics(episodes: EpisodeRecords, change_at: int | None) -> NDArray[np.void]:
    """Return `RUN_METRICS_DTYPE` by run, without `policy_return`.

    `episodes` has shape (run_count, episode_count). The query changes after `change_at` episodes.
    """
    late = episodes[:, -max(round(LATE_FRACTION * episodes.shape[1]), 1) :]
    optimal = episodes["optimal"].copy()
    metrics = np.full(len(episodes), np.nan, RUN_METRICS_DTYPE)
    metrics["mean_return"] = episodes["total"].mean(axis=1)
    metrics["late_return"] = late["total"].mean(axis=1)
    metrics["collapsed"] = 2 * late["ended"].sum(axis=1) < late.shape[1]
    metrics["first_optimal_episode"] = _find_streaks(optimal[:, :change_at], length=1)
    metrics["converged_episode"] = _find_streaks(optimal[:, :change_at])
    if change_at:
        correct = episodes["ended"] & (episodes["last_reward"] >= 0)
        metrics["reconverged_episode"] = change_at + _find_streaks(optimal[:, change_at:])
        metrics["disturbed"] = disturbed = correct[:, change_at - 1] & ~correct[:, change_at]
        recovered = change_at + _find_streaks(correct[:, change_at:])
        metrics["recovered_episode"] = np.where(disturbed, recovered, np.nan)
    return metrics


def _find_streaks(flags: BoolArray, length: int = STREAK_LENGTH) -> FloatArray:
    """Return by row the 1-based start of the first `length` consecutive true flags, or NaN."""
    streak = bytes([True] * length)
    starts = np.array([row.tobytes().find(streak) for row in flags])
    return np.where(starts >= 0, starts + 1, np.nan)
