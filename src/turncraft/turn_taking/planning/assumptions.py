"""What a plan assumes about the students, and synthetic sessions that follow from it."""

import math
from collections.abc import Iterator
from random import Random
from statistics import median
from typing import NamedTuple

import numpy as np

from turncraft.turn_taking.inference.tick_statistics import SampledTrajectories
from turncraft.turn_taking.runtime.policy_data import PolicyData
from turncraft.turn_taking.timeline import events
from turncraft.turn_taking.timeline.features import FEATURE_NAMES
from turncraft.turn_taking.timeline.state_machine import Timeline

# The seconds that a student takes for a burst of edits, and to type a message.
_ACTION_SECONDS = 3
# Each student's minutes and rates are uniform within this fraction of the stated ones.
_SPREAD = 0.5
# The most actions per minute that leave the fastest student a pause between them.
MAX_ACTIONS_PER_MINUTE = 60 / _ACTION_SECONDS // (1 + _SPREAD)
_SYNTHETIC_TICKS, _MIN_SESSION_COUNT = 30_000, 20
# Without solutions, the distance at the start of a session.
_INITIAL_DISTANCE = 100
# The directions of a burst of edits (closer, no change, farther), and their probabilities.
_STEPS, _STEP_PROBABILITIES, _MEAN_STEP = (-1, 0, 1), (0.6, 0.15, 0.25), -0.35
_EXTRA_FEATURE_SECONDS = 60


class Assumptions(NamedTuple):
    """The inputs of a plan that only the trial can confirm. See `plan_trial`."""

    session_minutes: float
    messages_per_minute: float
    edits_per_minute: float
    explained_variance: float


def generate_trajectories(
    policy: PolicyData, assumptions: Assumptions, random: Random
) -> SampledTrajectories:
    """Return the ticks of sessions whose tutor replies at once, and otherwise moves at random."""
    mean_ticks = assumptions.session_minutes * 60 / policy.tick
    sessions = []
    for _ in range(max(round(_SYNTHETIC_TICKS / mean_ticks), _MIN_SESSION_COUNT)):
        length, messages, edits = (random.uniform(1 - _SPREAD, 1 + _SPREAD) for _ in range(3))
        student = assumptions._replace(
            session_minutes=length * assumptions.session_minutes,
            messages_per_minute=messages * assumptions.messages_per_minute,
            edits_per_minute=edits * assumptions.edits_per_minute,
        )
        sessions.append(list(_iter_ticks(policy, student, random)))
    states, asked, moved = np.concatenate(sessions).T
    bounds = np.cumsum([0, *map(len, sessions)])
    return SampledTrajectories(bounds, states.copy(), asked < 0, asked > 0, moved > 0)


def _iter_ticks(
    policy: PolicyData, assumptions: Assumptions, random: Random
) -> Iterator[tuple[int, bool, bool]]:
    """Yield each tick's state, whether a message preceded it, and whether the tutor moves."""
    distance = _estimate_initial_distance(policy)
    durations = policy.burst_gap, policy.away_after, policy.typing_timeout
    burst_gap, away_after, typing_timeout = map(events.to_microseconds, durations)
    timeline = Timeline(burst_gap, away_after, typing_timeout, distance)
    student_events = _iter_student_events(assumptions, distance, random)
    seconds, kind, distance = next(student_events)
    extra_bins: dict[str, int] = {}
    for tick in range(math.ceil(assumptions.session_minutes * 60 / policy.tick)):
        time, has_asked = events.to_microseconds(tick * policy.tick), False
        while seconds <= tick * policy.tick:
            timeline.observe(events.to_microseconds(seconds), kind, distance)
            has_asked |= kind == events.STUDENT_MESSAGE
            seconds, kind, distance = next(student_events)
        values = dict(zip(FEATURE_NAMES, timeline.compute_feature_values(time), strict=True))
        state = 0
        for feature in policy.features:
            size, name = len(feature.labels), feature.name
            if name not in values and (
                not tick or random.random() < policy.tick / _EXTRA_FEATURE_SECONDS
            ):
                extra_bins[name] = random.randrange(size)
            index = feature.compute_bin_index(values[name]) if name in values else extra_bins[name]
            state = state * size + index
        if moves := has_asked or random.random() < policy.baseline_rate:
            timeline.observe(time, events.TUTOR_MESSAGE, math.nan)
        yield state, has_asked, moves


def _iter_student_events(
    assumptions: Assumptions, distance: float, random: Random
) -> Iterator[tuple[float, int, float]]:
    """Yield the seconds, kind and distance of events. The task takes one session on average."""
    minutes, messages, edits, _ = assumptions
    step_size = distance / max(-_MEAN_STEP * edits * minutes, 1)
    mean_pause, seconds = 60 / (messages + edits) - _ACTION_SECONDS, 0.0
    while True:
        seconds += random.expovariate(1 / mean_pause)
        if random.random() < messages / (messages + edits):
            yield seconds, events.STUDENT_TYPING, math.nan
            yield seconds + _ACTION_SECONDS, events.STUDENT_MESSAGE, math.nan
        else:
            if math.isfinite(distance):
                step = random.choices(_STEPS, _STEP_PROBABILITIES)[0]
                distance = abs(distance + step_size * step)
            yield from (
                (seconds + delay, events.EDIT, distance) for delay in range(_ACTION_SECONDS)
            )
        seconds += _ACTION_SECONDS


def _estimate_initial_distance(policy: PolicyData) -> float:
    if not policy.uses_distance:
        return math.inf
    distances = [
        max(len(solution) - len(task.starter), 1)
        for task in policy.references.values()
        for solution in task.solutions
    ]
    return median(distances or [_INITIAL_DISTANCE])
