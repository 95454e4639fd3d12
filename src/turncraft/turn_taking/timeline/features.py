"""The table of state features. Buffer widths, columns, labels and bins all derive from it.

To add a feature, append an entry to `FEATURE_TABLE`. Its functions run as Python in the live tutor
and are compiled by numba in the pipeline, so they may use only scalar arithmetic and `math`.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from turncraft.errors import InputError
from turncraft.turn_taking.timeline.events import SECOND, TUTOR_MESSAGE
lazy from turncraft.turn_taking.timeline.state_machine import Timeline

MAX_STATES = 20_000
ACTIONS = ("no_move", "tutor_move")
TRAJECTORIES = ("closer", "no_change", "farther")
# Indices into the labels of the categorical features.
NO_ACTION, TASK, STUDENT_DIALOGUE, TUTOR_DIALOGUE = 0, 1, 2, 0
CLOSER, NO_CHANGE, FARTHER = 0, 1, 2

type FeatureValues = tuple[float, ...]
# The second argument is a `Timeline`. Naming it here would add it to every code fingerprint.
type ValueFunction = Callable[[float, Any, int], float]


@dataclass(frozen=True)
class Feature:
    """A feature's name and bins, as policy files store them.

    `edges[i]` is the smallest value in the bin `labels[i + 1]`. `of_student` is False for a record
    of the tutor's own actions, which inference does not test as a reason to speak.
    """

    name: str
    labels: tuple[str, ...]
    edges: tuple[float, ...]
    numeric: bool = True
    of_student: bool = True

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """Return the feature with the decoded JSON `fields`. Tuples keep it hashable."""
        return cls(**{**fields, "labels": tuple(fields["labels"]), "edges": tuple(fields["edges"])})

    def compute_bin_index(self, value: float) -> int:
        """Return the index in `labels` of the bin that contains `value`."""
        return bisect_right(self.edges, value)

    def with_edges(self, edges: Sequence[float]) -> Self:
        """Return a copy with the ascending bin `edges` and the default labels for their count."""
        labels_by_count = {1: ("all",), 2: ("low", "high"), 3: ("low", "mid", "high")}
        numbered_labels = tuple(f"bin_{index + 1}" for index in range(len(edges) + 1))
        labels = labels_by_count.get(len(numbered_labels), numbered_labels)
        return replace(self, labels=labels, edges=tuple(edges))


def create_numeric_feature(name: str, edges: Sequence[float], of_student: bool = True) -> Feature:
    """Return a feature whose value is binned at the ascending `edges`."""
    return Feature(name, (), (), of_student=of_student).with_edges(edges)


def create_categorical_feature(
    name: str, labels: Sequence[str], of_student: bool = True
) -> Feature:
    """Return a feature whose value is an index into `labels`."""
    return Feature(name, tuple(labels), tuple(range(1, len(labels))), False, of_student)


def count_states(features: Sequence[Feature]) -> int:
    """Return the number of combinations of bins. Raise `InputError` above `MAX_STATES`."""
    if (state_count := math.prod(len(feature.labels) for feature in features)) > MAX_STATES:
        raise InputError(
            f"the features make {state_count:,} states, and the limit is {MAX_STATES:,}. Use "
            "fewer extra_features or fewer bins."
        )
    return state_count


class FeatureDefinition(NamedTuple):
    """One entry of `FEATURE_TABLE`. Times are microseconds since the session's first event.

    Attributes:
        feature: The name, labels and default bins.
        compute_value: `(accumulator, timeline, time)` to the unbinned value at `time`.
        update_accumulator: `(accumulator, time, event_kind)` to the new accumulator, for a feature
            that needs history which `Timeline` does not keep. The accumulator is a float that
            starts at 0. It is updated at each edit, typing and message event.
        column_type: The Arrow type of the feature's column in the steps and ticks tables.
        needs_distance: Whether the value is undefined for a task without a reference solution.
    """

    feature: Feature
    compute_value: ValueFunction
    update_accumulator: Callable[[float, int, int], float] | None = None
    column_type: str = "float64"
    needs_distance: bool = False


def _compute_current_action(_: float, timeline: Timeline, time: int) -> float:
    if time <= timeline.student_dialogue_until:
        return STUDENT_DIALOGUE
    return TASK if timeline.in_burst else NO_ACTION


def _compute_idle_seconds(_: float, timeline: Timeline, time: int) -> float:
    if time <= timeline.student_typing_until:
        return 0.0
    return (time - timeline.last_student_event) / SECOND


# The first six entries are Table 1 of Mitchell, Boyer and Lester (2013).
FEATURE_TABLE = (
    FeatureDefinition(
        create_categorical_feature("current_action", ("no_action", "task", "student_dialogue")),
        compute_value=_compute_current_action,
        column_type="int8",
    ),
    FeatureDefinition(
        create_categorical_feature("task_trajectory", TRAJECTORIES),
        compute_value=lambda _, timeline, time: timeline.trajectory,
        column_type="int8",
        needs_distance=True,
    ),
    FeatureDefinition(
        create_categorical_feature(
            "last_action", ("tutor_dialogue", "task", "student_dialogue"), of_student=False
        ),
        compute_value=lambda _, timeline, time: timeline.last_action,
        column_type="int8",
    ),
    FeatureDefinition(
        create_numeric_feature("tutor_moves", (30, 60), of_student=False),
        compute_value=lambda count, timeline, time: count,
        update_accumulator=lambda count, time, kind: count + (kind == TUTOR_MESSAGE),
        column_type="int32",
    ),
    FeatureDefinition(
        create_numeric_feature("edit_distance", (20, 50)),
        compute_value=lambda _, timeline, time: timeline.distance,
        needs_distance=True,
    ),
    FeatureDefinition(
        # The paper's middle bin includes 15 s.
        create_numeric_feature("idle_time", (7, math.nextafter(15, math.inf))),
        compute_value=_compute_idle_seconds,
    ),
)

STATE_FEATURES = tuple(entry.feature for entry in FEATURE_TABLE)
FEATURE_NAMES = tuple(feature.name for feature in STATE_FEATURES)
INITIAL_ACCUMULATORS: FeatureValues = (0.0,) * len(FEATURE_TABLE)
# By index in the table.
VALUE_FUNCTIONS = {index: entry.compute_value for index, entry in enumerate(FEATURE_TABLE)}
UPDATE_FUNCTIONS = {
    index: entry.update_accumulator
    for index, entry in enumerate(FEATURE_TABLE)
    if entry.update_accumulator
}


def compute_values(accumulators: FeatureValues, timeline: Timeline, time: int) -> FeatureValues:
    """Return each feature's unbinned value at `time`, in the order of `FEATURE_TABLE`."""
    functions = VALUE_FUNCTIONS.items()
    return tuple([compute(accumulators[index], timeline, time) for index, compute in functions])


def update_accumulators(accumulators: FeatureValues, time: int, kind: int) -> FeatureValues:
    """Return each feature's accumulator after an event of `kind` at `time`."""
    updated = list(accumulators)
    for index, update in UPDATE_FUNCTIONS.items():
        updated[index] = update(updated[index], time, kind)
    return tuple(updated)
