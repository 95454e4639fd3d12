"""Simulate one session with any tutor, and log it as ordinary events."""

import math
from collections import deque
from typing import Any, NamedTuple, Protocol

from numpy.random import Generator

from turncraft.turn_taking.simulation import simulator, worlds
from turncraft.turn_taking.simulation.cohort import Cohort
from turncraft.turn_taking.simulation.program import JavaProgram, interpolate_keystrokes
from turncraft.turn_taking.simulation.simulator import NO_EVENT, TICK, SessionSimulator
from turncraft.turn_taking.timeline.events import (
    EDIT,
    EVENT_KINDS,
    SECOND,
    STUDENT_MESSAGE,
    TUTOR_TYPING,
)
from turncraft.turn_taking.timeline.state_machine import Timeline

_ACTOR_AND_EVENT = {kind: names for names, kind in EVENT_KINDS.items()}


class DecisionProtocol(Protocol):
    """The part of a tutor's decision that the simulator reads."""

    @property
    def speak(self) -> bool: ...


class TutorProtocol(Protocol):
    """A tutor that can run a simulated session. Times are seconds."""

    def observe(
        self, time: float, actor: str, event: str, text: str | None, distance: float | None
    ) -> None: ...

    def decide(self, time: float) -> DecisionProtocol: ...


class SimulatedSession(NamedTuple):
    """The final state of a session's simulator, and the session's log."""

    simulator: SessionSimulator
    events: list[dict[str, Any]]
    available_states: list[int]  # the state at each tick on which an unprompted move was possible
    tick_count: int


def simulate_session(
    cohort: Cohort, index: int, rng: Generator, snapshots: str, tutor: TutorProtocol | None = None
) -> SimulatedSession:
    """Simulate session `index` of `cohort` with `tutor`, or else with the world's logged tutor.

    `snapshots` is "keystroke", "burst" or "distance", as in `Simulation`.
    """
    world, token_count = cohort.world, int(cohort.task_tokens[index])
    program = None if snapshots == "distance" else JavaProgram(token_count, rng)
    token_count = len(program.tokens) if program else token_count
    session = SessionSimulator(
        float(cohort.ability[index]), token_count, snapshots == "keystroke", world.seeks_help
    )
    log_odds = worlds.LOGGED_LOG_ODDS + worlds.STUDENT_INDICATORS @ cohort.log_odds_offsets[index]
    burst_gap, away_after, typing_timeout = simulator.TIMELINE_ARGUMENTS
    timeline = Timeline(burst_gap, away_after, typing_timeout, session.distance)
    delay = simulator.PROGRAM_DELAY if tutor else simulator.HUMAN_DELAY
    events: list[dict[str, Any]] = []
    keystrokes: deque[tuple[int, str]] = deque()

    def log(time: int, actor: str, event: str, text: str | None, distance: float | None) -> None:
        row = {"actor": actor, "event": event, "text": text, "distance": distance}
        events.append({"time": time / SECOND, **row})
        if tutor:
            tutor.observe(time / SECOND, actor, event, text, distance)

    def flush_keystrokes(until: int) -> None:
        while keystrokes and keystrokes[0][0] <= until:
            time, text = keystrokes.popleft()
            log(time, "student", "edit", text, None)

    if not program:
        log(0, "student", "status", None, session.distance)
    now, snapshot, available_states = 0, "", list[int]()
    is_reply_due = False
    while True:
        while (kind := session.generate_event(rng, now)) != NO_EVENT:
            time, distance = session.time, session.distance
            timeline.observe(time, kind, distance)
            is_reply_due = kind == STUDENT_MESSAGE or (is_reply_due and kind != TUTOR_TYPING)
            if kind == STUDENT_MESSAGE and world.only_replies and not tutor:
                session.start_reply()
            if kind == EDIT and program:
                text = program.render_snapshot(session.correct_tokens, session.stray_tokens)
                if text != snapshot:
                    keystrokes += interpolate_keystrokes(snapshot, text, time, session.burst_end)
                    snapshot = text
                flush_keystrokes(time)
            else:
                flush_keystrokes(time)
                log(time, *_ACTOR_AND_EVENT[kind], None, distance if kind == EDIT else None)
        flush_keystrokes(now)
        if session.is_finished(now):
            return SimulatedSession(session, events, available_states, now // TICK)

        state = worlds.compute_state_index(timeline.compute_feature_values(now))
        speaks = tutor is not None and tutor.decide(now / SECOND).speak
        if not session.is_tutor_busy:
            if not is_reply_due:
                available_states.append(state)
            if tutor is None and not world.only_replies:
                odds = math.exp(log_odds[state] + world.confusion_log_odds * session.is_confused)
                speaks = rng.random() < odds / (1 + odds)
            if speaks:
                session.start_move(world, rng, now, state, delay)
        now += TICK
