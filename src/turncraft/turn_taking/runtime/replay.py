"""Runs a policy over a recorded session, to compare its decisions with the tutor's moves."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from turncraft.turn_taking.runtime.policy_data import PolicyData
from turncraft.turn_taking.runtime.session_state import SessionState
from turncraft.turn_taking.runtime.tutor import Tutor
from turncraft.turn_taking.timeline.edit_distance import EditDistanceCalculator, TaskReference
from turncraft.turn_taking.timeline.events import SECOND, to_microseconds
from turncraft.turn_taking.timeline.tokenizer import Tokenizer

type EventRow = Mapping[str, Any]


def replay_session(
    policy: PolicyData, events: Sequence[EventRow], reference: TaskReference | None, seed: int = 0
) -> list[dict[str, Any]]:
    """Return one row per tick, with the policy's decision, the state and the tutor's moves.

    `events` are one session's rows in order, with times in seconds since the first. Distances are
    measured to `reference`. The recorded student did not react to the policy.
    """
    session = events[0]["session"]
    if not policy.references:
        events = _add_own_distances(events, Tokenizer(policy.language, rules=policy.token_rules))
    state = SessionState.create(policy, reference, seed, False, policy.reply_within, session)
    tutor = Tutor(policy, reference, state, shadow=True)
    rows: list[dict[str, Any]] = []
    for order, event in enumerate(_insert_ticks(events, policy)):
        time = event["time"]
        if event["event"] == "decision":
            decision = tutor.decide(time)
            rows.append(
                {"session": session, "time": time, "tutor_moves_begun": 0}
                | {"speak": decision.speak, "probability": decision.probability}
                | {"reason": decision.reason, "distance": tutor.distance, **decision.state}
            )
            continue
        previous_count = tutor.observed_move_count
        values = {name: event.get(name) for name in ("text", "distance", *policy.initial)}
        tutor.observe(time, event["actor"], event["event"], order=order, **values)
        if rows and time - rows[-1]["time"] <= policy.tick:
            rows[-1]["tutor_moves_begun"] += tutor.observed_move_count - previous_count
    return rows


def _add_own_distances(events: Sequence[EventRow], tokenizer: Tokenizer) -> Sequence[EventRow]:
    """Return `events` with each edit's distance to the final snapshot, unless they log any."""
    edits = [event for event in events if (event["actor"], event["event"]) == ("student", "edit")]
    if not edits or any(edit.get("distance") is not None for edit in edits):
        return events
    calculator = EditDistanceCalculator.from_final_snapshot(tokenizer, edits[-1]["text"])
    status = {"time": 0.0, "actor": "student", "event": "status"}
    rows: list[EventRow] = [status | {"distance": calculator.initial_distance}]
    for event in events:
        if (event["actor"], event["event"]) == ("student", "edit"):
            event = {**event, "distance": calculator.measure_distance(event["text"])}
        rows.append(event)
    return rows


def _insert_ticks(events: Sequence[EventRow], policy: PolicyData) -> Iterator[EventRow]:
    """Yield `events` with a `decision` row at each clock tick, unless they have such rows."""
    if any(event["event"] == "decision" for event in events):
        yield from events
        return
    tick, away_after = to_microseconds(policy.tick), to_microseconds(policy.away_after)
    next_tick = last_student_time = 0
    for event in events:
        time = to_microseconds(event["time"])
        for tick_time in range(next_tick, min(time, last_student_time + away_after + 1), tick):
            yield {"time": tick_time / SECOND, "event": "decision"}
        next_tick = max(next_tick, -(-time // tick) * tick)
        if event["actor"] == "student" and event["event"] != "status":
            last_student_time = time
        yield event
