"""Everything that one live session remembers, and its versioned JSON form."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any, Self

from turncraft.errors import InputError
from turncraft.turn_taking.runtime.arguments import MAX_SESSION_SECONDS, parse_number, sanitize_text
from turncraft.turn_taking.runtime.policy_data import NORMAL_DESIGN, PolicyData, compute_digest
from turncraft.turn_taking.runtime.random_stream import (
    BLOCK_SIZE,
    UNLIMITED_BLOCK_SIZE,
    RandomStream,
)
from turncraft.turn_taking.runtime.rate_controller import RateController
from turncraft.turn_taking.runtime.session_odds import SessionOdds, compute_session_odds
from turncraft.turn_taking.runtime.snapshot_distances import measure_distance
from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.events import MAX_TIME, MIN_TIME, to_microseconds
from turncraft.turn_taking.timeline.features import FEATURE_NAMES
from turncraft.turn_taking.timeline.state_machine import Timeline

FORMAT, FORMAT_VERSION = "turncraft-tutor", 1
# JSON has no infinity, and JavaScript rounds integers as large as the time sentinels.
_SENTINELS = {"min": MIN_TIME, "max": MAX_TIME, "inf": math.inf, "-inf": -math.inf}
_SENTINEL_NAMES = {value: name for name, value in _SENTINELS.items()}


@dataclass
class SessionClock:
    """A session's times, in the client's seconds, and its counters."""

    start_time: float | None = None
    now: float = -math.inf
    # The time of the student message that the tutor is typing a reply to, in microseconds. Its
    # deadline is restored if the typing times out.
    replying_to: int = MAX_TIME
    # Whether two decisions were so close that the times cannot be milliseconds.
    is_unit_confirmed: bool = False
    row_count: int = 0
    observed_move_count: int = 0


@dataclass
class SessionState:
    """The state of a `Tutor`. It holds no text of any event, and its size is bounded."""

    session: str
    task: str | None
    student: str | None
    reply_within: float | None
    odds: SessionOdds
    random: RandomStream
    timeline: Timeline
    controller: RateController
    extras: dict[str, float]
    clock: SessionClock = field(default_factory=SessionClock)
    # By actor, the time and digest of the previous event.
    last_events: dict[str, list[Any]] = field(default_factory=dict)
    # The time of the last logged decision, followed by its fields.
    last_decision: list[Any] | None = None

    @classmethod
    def create(
        cls,
        policy: PolicyData,
        reference: TaskReference | None,
        seed: int | None,
        explore: bool,
        reply_within: float | None,
        session: str | None,
        task: str | None = None,
        student: str | None = None,
    ) -> Self:
        """Return the state of a new session. The arguments are those of `Policy.start`."""
        if reply_within is not None:
            reply_within = parse_number("reply_within", reply_within)
            if reply_within < 0:
                raise InputError(
                    f"reply_within={reply_within:g} is negative. Give seconds, or None."
                )
        if explore not in (True, False):
            raise InputError(f"explore must be true or false, not {explore!r:.40}.")
        student = None if student is None else sanitize_text(str(student)).strip()
        if student == "":
            raise InputError("student is empty. Give an identifier, or None.")

        stream_seed = os.urandom(16).hex() if seed is None else sanitize_text(f"{seed}/{session}")
        is_version_1 = policy.exploration_design == NORMAL_DESIGN
        if student:
            # Independent of `seed` and the session, so that it is the same in every session.
            style_seed = f"student/{policy.randomisation_seed}/{student}"
        else:
            style_seed = stream_seed if is_version_1 else f"style/{stream_seed}"
        distance = math.inf
        if reference and reference.solutions:
            distance = measure_distance(policy, reference, None)
        lacks_reference = bool(policy.references) and math.isinf(distance)
        odds = compute_session_odds(
            policy, Random(style_seed) if explore else None, lacks_reference
        )
        # In version 1, the style took the stream's first draws: two for each pair of shifts.
        position = 2 * math.ceil(odds.count_shifts() / 2) if style_seed == stream_seed else 0
        block_size = UNLIMITED_BLOCK_SIZE if is_version_1 and seed is not None else BLOCK_SIZE
        return cls(
            os.urandom(8).hex() if session is None else sanitize_text(str(session)),
            None if task is None else sanitize_text(str(task)),
            student,
            reply_within,
            odds,
            RandomStream(stream_seed, position, block_size),
            _create_timeline(policy, distance),
            _create_controller(policy, odds, reply_within),
            {f.name: policy.initial[f.name] for f in policy.features if f.name in policy.initial},
        )

    def to_dict(self, policy: PolicyData) -> dict[str, Any]:
        """Return a copy that consists of JSON values and has a format version."""
        timeline = _encode_attributes(self.timeline, "burst_gap", "away_after", "typing_timeout")
        timeline["accumulators"] = dict(zip(FEATURE_NAMES, timeline["accumulators"], strict=True))
        settings = ("tick", "min_gap", "reply_within", "move_rate", "session_ticks")
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "policy_id": policy.id,
            "session": self.session,
            "task": self.task,
            "student": self.student,
            "reply_within": self.reply_within,
            "odds": self.odds._asdict() | {"relative_rates": [*self.odds.relative_rates]},
            "random": [self.random.seed, self.random.position, self.random.block_size],
            "timeline": timeline,
            "controller": _encode_attributes(self.controller, *settings, "separates_replies"),
            "extras": dict(self.extras),
            "clock": _encode_attributes(self.clock),
            "last_events": {actor: [*event] for actor, event in self.last_events.items()},
            "last_decision": self.last_decision and _copy_decision(self.last_decision),
        }

    @classmethod
    def from_dict(cls, policy: PolicyData, state: Mapping[str, Any]) -> Self:
        """Return the inverse of `to_dict`. Raise `InputError` unless `state` is of `policy`."""
        _check_version(state)
        if state["policy_id"] != policy.id:
            raise InputError(
                f"state has policy_id {state['policy_id']}, but this policy is {policy.id}. "
                "Resume a session with the policy that it began with."
            )
        odds = SessionOdds(**state["odds"])
        timeline = _decode_attributes(_create_timeline(policy, math.inf), state["timeline"])
        # By name, because the feature table may have grown since the state was saved.
        accumulators = state["timeline"]["accumulators"]
        timeline.accumulators = tuple(accumulators.get(name, 0.0) for name in FEATURE_NAMES)
        controller = _create_controller(policy, odds, state["reply_within"])
        return cls(
            state["session"],
            state["task"],
            state["student"],
            state["reply_within"],
            odds,
            RandomStream(*state["random"]),
            timeline,
            _decode_attributes(controller, state["controller"]),
            dict(state["extras"]),
            _decode_attributes(SessionClock(), state["clock"]),
            dict(state["last_events"]),
            state["last_decision"] and _copy_decision(state["last_decision"]),
        )


def _create_timeline(policy: PolicyData, distance: float) -> Timeline:
    durations = policy.burst_gap, policy.away_after, policy.typing_timeout
    burst_gap, away_after, typing_timeout = map(to_microseconds, durations)
    return Timeline(burst_gap, away_after, typing_timeout, distance)


def _create_controller(
    policy: PolicyData, odds: SessionOdds, reply_within: float | None
) -> RateController:
    # A deadline longer than any session never expires.
    deadline = min(math.inf if reply_within is None else reply_within, 2 * MAX_SESSION_SECONDS)
    return RateController(odds.move_rate, *policy.get_controller_arguments(deadline))


def _copy_decision(decision: list[Any]) -> list[Any]:
    return [dict(value) if isinstance(value, dict) else value for value in decision]


def _encode_attributes(instance: object, *settings: str) -> dict[str, Any]:
    """Return the attributes of `instance`, less the `settings` that the policy determines."""
    items = vars(instance).items()
    return {name: _SENTINEL_NAMES.get(v, v) for name, v in items if name not in settings}


def _decode_attributes[Instance](instance: Instance, values: Mapping[str, Any]) -> Instance:
    for name, value in values.items():
        setattr(instance, name, _SENTINELS[value] if isinstance(value, str) else value)
    return instance


def add_checksum(content: dict[str, Any]) -> dict[str, Any]:
    """Return the result of `SessionState.to_dict` with a checksum, for a client's own store."""
    return content | {"checksum": compute_digest(content)}


def verify_checksum(state: object) -> None:
    """Raise `InputError` unless `state` is an unchanged result of `add_checksum`."""
    if not isinstance(state, Mapping) or state.get("format") != FORMAT:
        raise InputError("state must be the dict that Tutor.get_state returned.")
    _check_version(state)
    content = dict(state)
    try:
        is_intact = content.pop("checksum", None) == compute_digest(content)
    except TypeError, ValueError:
        is_intact = False
    if not is_intact:
        raise InputError("state was changed after Tutor.get_state returned it. Store it as JSON.")


def _check_version(state: Mapping[str, Any]) -> None:
    if (version := state.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"state has format_version {version!r:.20}, and this turncraft reads version "
            f"{FORMAT_VERSION}. If the state is newer, upgrade turncraft."
        )
