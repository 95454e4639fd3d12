"""The state of one session at any instant, computed from past events only.

`Timeline` holds only scalars and a tuple of floats. The live tutor runs it as Python, and the
pipeline compiles the same source with numba.
"""

import math

from turncraft.turn_taking.timeline import events, features


def classify_trajectory(old_distance: float, new_distance: float) -> int:
    """Return a task action's index into `TRAJECTORIES`. An infinite distance is unknown."""
    if new_distance == old_distance or math.isinf(old_distance):
        return features.NO_CHANGE
    return features.CLOSER if new_distance < old_distance else features.FARTHER


class Timeline:
    """A session's state machine. Times and durations are microseconds since its first event.

    `burst_gap`, `away_after` and `typing_timeout` are the settings of the same names. `distance`
    is the edit distance before the first edit, or infinity if it is unknown.
    """

    burst_gap: int
    away_after: int
    typing_timeout: int

    distance: float
    # The open burst's latest distance, which takes effect when the burst is over.
    pending_distance: float
    in_burst: bool
    trajectory: int
    # Task actions that changed the distance.
    nonzero_action_count: int
    last_action: int
    accumulators: features.FeatureValues

    last_edit: int
    has_message_since_edit: bool
    last_student_event: int
    student_typing_until: int
    student_dialogue_until: int
    tutor_typing_until: int

    def __init__(
        self, burst_gap: int, away_after: int, typing_timeout: int, distance: float
    ) -> None:
        self.burst_gap = burst_gap
        self.away_after = away_after
        self.typing_timeout = typing_timeout
        self.distance = self.pending_distance = distance
        self.in_burst = self.has_message_since_edit = False
        self.trajectory = features.NO_CHANGE
        self.last_action = features.TASK
        self.accumulators = features.INITIAL_ACCUMULATORS
        self.nonzero_action_count = self.last_student_event = 0
        self.last_edit = self.tutor_typing_until = events.MIN_TIME
        self.student_typing_until = self.student_dialogue_until = events.MIN_TIME

    def observe(self, time: int, kind: int, distance: float) -> bool:
        """Apply the next event, and return whether it begins a student action or a tutor move.

        `distance` is the edit distance after the event, or NaN if the event gives none.
        """
        self.advance_to(time)
        if kind in (events.STATUS, events.DECISION):
            if (
                kind == events.STATUS
                and self.last_edit == events.MIN_TIME
                and not math.isnan(distance)
            ):
                self.distance = self.pending_distance = distance
            return False
        self.accumulators = features.update_accumulators(self.accumulators, time, kind)
        if kind == events.EDIT:
            return self._observe_edit(time, distance)
        if kind in (events.STUDENT_TYPING, events.STUDENT_MESSAGE):
            return self._observe_student_dialogue(time, kind == events.STUDENT_MESSAGE)
        return self._observe_tutor_dialogue(time, kind == events.TUTOR_MESSAGE)

    def is_burst_over(self, time: int) -> bool:
        """Return whether a burst is open and an edit at `time` would be too late to extend it."""
        return self.in_burst and time - self.last_edit > self.burst_gap

    def advance_to(self, time: int) -> None:
        """Close the open burst if it is over at `time`, and apply its distance."""
        if not self.is_burst_over(time):
            return
        self.in_burst = False
        self.trajectory = classify_trajectory(self.distance, self.pending_distance)
        self.nonzero_action_count += self.trajectory != features.NO_CHANGE
        self.distance = self.pending_distance
        if not self.has_message_since_edit:
            self.last_action = features.TASK

    def compute_feature_values(self, time: int) -> features.FeatureValues:
        """Return each feature's unbinned value at `time`, in the order of `STATE_FEATURES`."""
        self.advance_to(time)
        return features.compute_values(self.accumulators, self, time)

    def is_tutor_typing(self, time: int) -> bool:
        """Return whether the tutor has an unsent message that has not timed out at `time`."""
        return time <= self.tutor_typing_until

    def is_student_away(self, time: int) -> bool:
        """Return whether `away_after` has expired at `time`. Only student events reset it."""
        return time - self.last_student_event > self.away_after

    def _observe_edit(self, time: int, distance: float) -> bool:
        begins_action = not self.in_burst
        self.in_burst = True
        self.has_message_since_edit = False
        self.last_edit = self.last_student_event = time
        self.student_typing_until = self.student_dialogue_until = events.MIN_TIME
        if not math.isnan(distance):
            self.pending_distance = distance
        return begins_action

    def _observe_student_dialogue(self, time: int, is_message: bool) -> bool:
        begins_action = time > self.student_typing_until
        self.last_student_event = time
        if is_message:
            self.last_action = features.STUDENT_DIALOGUE
            self.has_message_since_edit = True
            self.student_typing_until = events.MIN_TIME
            # A message without a typing event would have no duration, so it lasts `burst_gap`.
            self.student_dialogue_until = (
                time + self.burst_gap if begins_action else events.MIN_TIME
            )
        else:
            self.student_typing_until = self.student_dialogue_until = time + self.typing_timeout
        return begins_action

    def _observe_tutor_dialogue(self, time: int, is_message: bool) -> bool:
        begins_move = not self.is_tutor_typing(time)
        self.tutor_typing_until = events.MIN_TIME if is_message else time + self.typing_timeout
        if is_message:
            self.last_action = features.TUTOR_DIALOGUE
            self.has_message_since_edit = True
        return begins_move
