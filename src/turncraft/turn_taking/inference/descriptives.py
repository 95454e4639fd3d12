"""What the logs show without any test: reply latency, messages and help-seeking."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from turncraft.turn_taking.inference.tick_statistics import TickStatistics

_QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9}


def describe_conversations(stats: TickStatistics) -> dict[str, Any]:
    """Return the `conversation` object of `verdict.json`. Latencies are seconds."""
    table, profiles = stats.profiles.conversations, stats.profiles
    latencies = pc.list_flatten(table["reply_latencies"]).to_numpy()
    messages = np.bincount(stats.students, table["student_messages"].to_numpy())
    resolutions = table["clock_resolution"].to_numpy()[profiles.is_coarse]
    return {
        "only_replies": bool(profiles.only_replies.all()),
        "students": len(messages),
        **{
            name: pc.sum(table[name]).as_py()
            for name in ("student_messages", "moves", "initiatives")
        },
        "replies": len(latencies),
        "reply_latency": _compute_quantiles(latencies),
        "messages_per_student": _compute_quantiles(messages) | {"mean": float(messages.mean())},
        "help_seeking": _describe_help_seeking(stats),
        "coarse_clock_sessions": len(resolutions),
        "clock_resolution": float(resolutions.max()) if len(resolutions) else None,
    }


def _compute_quantiles(values: NDArray[Any]) -> dict[str, float | None]:
    return {
        name: float(np.quantile(values, q)) if len(values) else None
        for name, q in _QUANTILES.items()
    }


def _describe_help_seeking(stats: TickStatistics) -> list[dict[str, Any]]:
    """Return the student messages a minute that follow each value of each student feature."""
    rows = []
    for feature in stats.space.student_features:
        bins, size = stats.space.bins[feature.name], len(feature.labels)
        minutes = np.bincount(bins, stats.counts.ticks, size) * stats.tick / 60
        messages = np.bincount(bins, stats.counts.messages, size)
        rows += [
            {"feature": feature.name, "state": label, "minutes": float(duration)}
            | {"messages": int(count), "messages_per_minute": float(count / duration)}
            for label, duration, count in zip(feature.labels, minutes, messages, strict=True)
            if duration and np.count_nonzero(minutes) > 1
        ]
    return rows
