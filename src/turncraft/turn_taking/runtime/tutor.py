"""The tutor of one live session. It observes events as they happen and decides once per tick."""

import math
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any, NamedTuple, Self

from turncraft.errors import InputError
from turncraft.turn_taking.runtime.arguments import (
    MAX_SESSION_SECONDS,
    is_missing,
    is_tick_in_milliseconds,
    parse_extra_value,
    parse_number,
    parse_time,
    sanitize_text,
)
from turncraft.turn_taking.runtime.policy_data import PolicyData
from turncraft.turn_taking.runtime.rate_controller import MOVE_RATE, REASONS
from turncraft.turn_taking.runtime.session_state import SessionState, add_checksum
from turncraft.turn_taking.runtime.snapshot_distances import measure_distance
from turncraft.turn_taking.timeline import events
from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.features import FEATURE_NAMES

MAX_CHARACTERS = 1_000_000
# With reply_within=None, a move later than this after a student's message is not a reply to it.
_PLATFORM_REPLY_TIMEOUT = 60 * events.SECOND
LOG_COLUMNS = (
    *("session", "time", "actor", "event", "text", "distance"),
    *("speak", "probability", "reason", "style", "policy_id", "order", "task"),
    *("student", "design", "baseline_probability"),
)


class Decision(NamedTuple):
    """The result of `Tutor.decide`.

    Attributes:
        speak: Whether to begin a move now.
        probability: The probability of speaking, after all guards.
        state: The label of each feature, by name.
        reason: The guard that determined `probability`, or "policy".
    """

    speak: bool
    probability: float
    state: dict[str, str]
    reason: str


class Tutor:
    """One live session, created by `Policy.start` or `Policy.resume_tutor`. It is not thread-safe.

    A call that raises `InputError` leaves the tutor unchanged. With `shadow`, the tutor follows a
    recorded session, and its guards count its own decisions instead of the recorded moves.

    Attributes:
        logs_code: Whether the log has the text of edits. If not, it has their distances.
        logs_messages: Whether the log has the text of other events.
    """

    def __init__(
        self,
        policy: PolicyData,
        reference: TaskReference | None,
        state: SessionState,
        shadow: bool = False,
    ) -> None:
        self.policy, self.session = policy, state.session
        self.logs_code = self.logs_messages = True
        self._reference = reference if reference and reference.solutions else None
        self._state, self._shadow = state, shadow
        self._timeline, self._controller, self._clock = (
            state.timeline,
            state.controller,
            state.clock,
        )
        self._extra_features = {f.name: f for f in policy.features if f.name in policy.initial}
        self._unmeasured_snapshot: str | None = None
        self._log_rows: list[dict[str, Any]] = []

    @property
    def observed_move_count(self) -> int:
        """The number of moves that were reported to `observe`."""
        return self._clock.observed_move_count

    @property
    def distance(self) -> float | None:
        """The distance after the last finished task action, or None if it is unknown."""
        return None if math.isinf(self._timeline.distance) else self._timeline.distance

    def observe(
        self,
        /,
        time: float,
        actor: str,
        event: str,
        text: str | None = None,
        distance: float | None = None,
        order: float | None = None,
        **extras: float | str | None,
    ) -> None:
        """Record one event. An event that is up to one tick late takes the current time.

        Args:
            time: Seconds, on any clock.
            actor: "student" or "tutor".
            event: "typing", "message", "edit" or "status".
            text: For an edit, the student's whole work.
            distance: The distance from the solution, in place of `text`.
            order: Distinguishes equal events. A repeat of the actor's previous event is ignored.
            **extras: New values of the policy's extra features: numbers, or categories' labels.
        """
        time = parse_time(time)
        kind = events.EVENT_KINDS.get((str(actor), str(event)), events.DECISION)
        if kind == events.DECISION:
            raise InputError(
                f'actor="{actor}", event="{event}" is not valid. actor must be tutor or student, '
                "and event must be typing, message, edit or status."
            )
        text = None if is_missing(text) else text
        distance = None if is_missing(distance) else parse_number("distance", distance)
        extras = {name: value for name, value in extras.items() if not is_missing(value)}
        self._validate_event(kind, text, distance, extras)
        features = self._extra_features
        values = {name: parse_extra_value(features[name], extras[name]) for name in sorted(extras)}
        text = text and sanitize_text(text)

        fields = repr((event, distance, str(order), values))
        signature = [time, blake2b(f"{fields}{text}".encode(), digest_size=8).hexdigest()]
        previous = self._state.last_events.get(actor, [-math.inf])
        if signature == previous:
            return
        if time < max(previous[0], self._clock.now - self.policy.tick):
            raise InputError(
                f"the {event} at time={time} is too late: the session is at {self._clock.now} s. "
                "Send each actor's events in order, and within one tick of the latest time."
            )
        clock = self._advance_to(max(time, self._clock.now))
        self._state.last_events[actor] = signature
        self._state.extras.update(values)
        columns: dict[str, object] = {
            name: value if features[name].numeric else features[name].labels[int(value)]
            for name, value in values.items()
        }
        columns["distance"] = distance
        if self.logs_code if event == "edit" else self.logs_messages:
            columns["text"] = text
        if kind == events.EDIT:
            self._unmeasured_snapshot = text if distance is None else None
            if distance is None and (text is None or not self.logs_code):
                columns |= self._summarize_snapshot()
        applies = kind == events.EDIT or event == "status"
        new_distance = distance if applies and distance is not None else math.nan
        begins_action = self._timeline.observe(clock, kind, new_distance)
        if kind == events.STUDENT_MESSAGE:
            self._controller.record_student_message(clock)
        elif begins_action and kind in events.TUTOR_KINDS:
            self._clock.observed_move_count += 1
            if not self._shadow:
                self._clock.replying_to = self._controller.unanswered_since
                self._controller.record_observed_move(clock)
        if kind == events.TUTOR_MESSAGE:
            self._clock.replying_to = events.MAX_TIME
        self._append_row(actor, event, **columns)

    def decide(self, time: float, available: bool = True) -> Decision:
        """Return whether to begin a move at `time`, in seconds. Call it once per `policy.tick`.

        With `available=False` the platform rules a move out, and the tick is logged as such. A
        repeated call with the same `time` returns the same decision.
        """
        time = parse_time(time)
        if available not in (True, False):
            raise InputError(f"available must be true or false, not {available!r:.40}.")
        if time < self._clock.now:
            raise InputError(f"time={time} runs backwards: the session is at {self._clock.now} s.")
        last_decision = self._state.last_decision
        if last_decision and last_decision[0] == time:
            return Decision(*last_decision[1:])
        if last_decision and not self._clock.is_unit_confirmed and not self._shadow:
            self._check_time_unit(time, last_decision[0])
        clock = self._advance_to(time)
        state_index, state = self._compute_state(clock)
        if clock - self._controller.last_tick < 0.75 * self._controller.tick:
            return Decision(False, 0.0, state, "between_ticks")

        session_odds, sends_replies = self._state.odds, self._state.reply_within is not None
        odds, rate, fallback = session_odds.compute_state_odds(
            self.policy, state_index, self.distance is not None
        )
        is_typing = self._timeline.is_tutor_typing(clock) and not self._shadow
        if (
            not sends_replies
            and self.policy.reply_probabilities
            and clock - self._controller.unanswered_since > _PLATFORM_REPLY_TIMEOUT
        ):
            self._controller.unanswered_since = events.MAX_TIME
        if not is_typing:
            self._controller.record_student_message(self._clock.replying_to)
            self._clock.replying_to = events.MAX_TIME
        is_away = self._timeline.is_student_away(clock)
        baseline, reply_probability = self.policy.logged_probabilities[state_index], 0.0
        if self._controller.is_reply_due():
            baseline = self.policy.reply_probabilities[state_index]
            if sends_replies:
                reply_probability = session_odds.compute_reply_probability(self.policy, state_index)
        probability, guard = (
            self._controller.compute_probability(
                clock, odds, rate, reply_probability, is_typing, is_away
            )
            if available
            else self._controller.skip_tick(clock)
        )
        reason = fallback if fallback and guard <= MOVE_RATE else REASONS[guard]
        speak = self._state.random.draw_uniform() < probability
        if speak:
            self._controller.record_decided_move(clock)
        self._append_row(
            "tutor",
            "decision",
            distance=self.distance,
            speak=speak,
            probability=probability,
            reason=reason,
            style=session_odds.style,
            policy_id=self.policy.id,
            design=session_odds.design,
            baseline_probability=session_odds.design and baseline,
        )
        self._state.last_decision = [time, speak, probability, dict(state), reason]
        return Decision(speak, probability, state, reason)

    def get_state(self) -> dict[str, Any]:
        """Return the state as versioned JSON values, from which `Policy.resume_tutor` continues.

        It includes the random stream, and excludes the log and the text of events. Its size does
        not grow with the session.
        """
        return add_checksum(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """Return `get_state()` without its checksum, for the service's own database."""
        self._measure_snapshot()
        return self._state.to_dict(self.policy)

    @classmethod
    def from_dict(cls, policy: PolicyData, content: Mapping[str, Any]) -> Self:
        """Return the inverse of `to_dict`. Unlike `Policy.resume_tutor`, it trusts `content`."""
        state = SessionState.from_dict(policy, content)
        return cls(policy, policy.get_reference(state.task), state)

    def log(self, clear: bool = False) -> list[dict[str, Any]]:
        """Return the events and decisions as rows of the `events` format. `clear` discards them."""
        empty_row = dict.fromkeys([*LOG_COLUMNS, *self._extra_features])
        rows = [empty_row | row for row in self._log_rows]
        if clear:
            self._log_rows = []
        return rows

    def _compute_state(self, clock: int) -> tuple[int, dict[str, str]]:
        """Return the state's index in the policy's tables, and each feature's label."""
        # Features are looked up by name, because a policy file may predate entries of the table.
        values = dict(zip(FEATURE_NAMES, self._timeline.compute_feature_values(clock), strict=True))
        values |= self._state.extras
        state_index, labels = 0, {}
        for feature in self.policy.features:
            bin_index = feature.compute_bin_index(values[feature.name])
            state_index = state_index * len(feature.labels) + bin_index
            labels[feature.name] = feature.labels[bin_index]
        return state_index, labels

    def _validate_event(
        self, kind: int, text: object, distance: float | None, extras: Mapping[str, object]
    ) -> None:
        if unknown := extras.keys() - self._extra_features.keys():
            raise InputError(f'"{min(unknown)}" is not a feature of this policy.')
        if not isinstance(text, str | None):
            raise InputError(f"text must be a string, not {type(text).__name__}.")
        if text and len(text) > MAX_CHARACTERS:
            raise InputError(f"text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
        if distance is not None and distance < 0:
            raise InputError(f"distance={distance} must not be negative.")
        if kind == events.EDIT and distance is None and self.policy.uses_distance:
            if not self.policy.references:
                raise InputError("this policy has no solutions, so each edit needs its distance.")
            if text is None:
                raise InputError("an edit needs the whole work as text, or its distance.")

    def _advance_to(self, time: float) -> int:
        """Set the current time in seconds, and return it as microseconds since the first call."""
        start_time = time if self._clock.start_time is None else self._clock.start_time
        if time - start_time > MAX_SESSION_SECONDS:
            raise InputError(f"time={time} is decades after the first, {start_time}. Give seconds.")
        self._clock.start_time, self._clock.now = start_time, time
        clock = events.to_microseconds(time - start_time)
        # Only a burst's last snapshot counts, so measuring waits until the burst is over.
        if self._timeline.is_burst_over(clock):
            self._measure_snapshot()
        return clock

    def _check_time_unit(self, time: float, previous_time: float) -> None:
        """Raise `InputError` if the times of two successive decisions look like milliseconds."""
        gap, tick = time - previous_time, self.policy.tick
        if is_tick_in_milliseconds(gap, tick):
            raise InputError(
                f"time={time} is {gap:g} after the previous decision, and the tick is {tick:g} s, "
                "so the times look like milliseconds. Give seconds, in a new session."
            )
        self._clock.is_unit_confirmed = gap < 100 * tick

    def _measure_snapshot(self) -> None:
        snapshot, self._unmeasured_snapshot = self._unmeasured_snapshot, None
        if self._reference and snapshot is not None:
            distance = measure_distance(self.policy, self._reference, snapshot)
            self._timeline.pending_distance = distance

    def _summarize_snapshot(self) -> dict[str, object]:
        """Return the log columns that stand for the text of the edit that is being observed."""
        if not self._reference:
            return {"reason": "no_reference"}
        if self._timeline.last_edit == events.MIN_TIME:
            # Without the code, the analysis cannot measure the distance before the first edit.
            row = {"time": self._clock.start_time, "order": -1, "distance": self.distance}
            self._log_rows.append(self._create_row("student", "status") | row)
        self._measure_snapshot()
        return {"distance": self._timeline.pending_distance}

    def _create_row(self, actor: str, event: str) -> dict[str, Any]:
        row = {"session": self.session, "time": self._clock.now, "actor": actor, "event": event}
        return row | {"task": self._state.task, "student": self._state.student}

    def _append_row(self, actor: str, event: str, **columns: object) -> None:
        row = self._create_row(actor, event)
        self._log_rows.append(row | {"order": self._clock.row_count} | columns)
        self._clock.row_count += 1
