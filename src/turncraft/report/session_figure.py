"""The timeline of one session: its events, and the ticks at which a policy would speak."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from turncraft.report import palette
from turncraft.report.blocks import Row
from turncraft.report.plotting import create_subplots, label_rows

# A longer pause is shortened to this, because it would compress the rest of the time axis.
MAX_PAUSE_SECONDS = 300


def draw_session(events: Sequence[Row], ticks: Sequence[Row]) -> Figure:
    """Draw a session's events above its distance from the solution, if that is known.

    `events` have `time` (seconds), `actor` and `event`. `ticks` have `time`, `speak` and
    `distance`, as `replay_session` returns them.
    """
    times = np.unique([0.0, *(row["time"] for row in events if row["event"] != "decision")])
    pauses = np.diff(times)
    axis_seconds = np.append(0, np.cumsum(pauses.clip(max=MAX_PAUSE_SECONDS)))

    def to_axis_minutes(seconds: ArrayLike) -> NDArray[np.float64]:
        previous = np.searchsorted(times, seconds, side="right") - 1
        elapsed = (seconds - times[previous]).clip(max=MAX_PAUSE_SECONDS)
        return np.asarray((axis_seconds[previous] + elapsed) / 60, np.float64)

    def list_times(actor: str, kind: str) -> list[float]:
        return [row["time"] for row in events if (row["actor"], row["event"]) == (actor, kind)]

    series = {
        "Student edits": (list_times("student", "edit"), palette.GREY),
        "Student messages": (list_times("student", "message"), palette.GREEN),
        "Tutor messages": (list_times("tutor", "message"), palette.BLUE),
        "Policy would speak": ([row["time"] for row in ticks if row["speak"]], palette.VERMILION),
    }
    distances = np.array([tick["distance"] for tick in ticks], np.float64)
    has_distances = bool(np.isfinite(distances).any())
    figure, grid = create_subplots(1.8 + 1.4 * has_distances, 1 + has_distances, sharex=True)
    top, bottom = grid[0, 0], grid[-1, 0]
    for y, (seconds, colour) in enumerate(series.values()):
        # Keystrokes far outnumber the pixels, so overlapping markers are merged.
        x = np.unique(to_axis_minutes(seconds).round(2))
        top.plot(x, np.full(len(x), y), "|", color=colour, markersize=13, markeredgewidth=0.9)
    labels = [f"{name} ({len(seconds):,})" for name, (seconds, _) in series.items()]
    label_rows(top, labels)
    top.spines["left"].set_visible(False)
    if has_distances:
        top.spines["bottom"].set_visible(False)
        top.tick_params(axis="x", length=0)
        x = to_axis_minutes([tick["time"] for tick in ticks])
        bottom.step(x, distances, where="post", color=palette.BLACK)
        y_label = "Distance from\nthe solution (tokens,\nor the log's own unit)"
        bottom.set_ylabel(y_label, rotation=0, ha="right", va="center")
        bottom.set_ylim(bottom=0)
        bottom.grid(axis="y")
    shortened = np.flatnonzero(pauses > MAX_PAUSE_SECONDS)
    for index in shortened:
        bottom.axvspan(axis_seconds[index] / 60, axis_seconds[index + 1] / 60, color=palette.PALE)
    suffix = f" (grey: pauses shortened to {MAX_PAUSE_SECONDS // 60} minutes)"
    bottom.set_xlabel(f"Minutes into the session{suffix if len(shortened) else ''}")
    return figure
