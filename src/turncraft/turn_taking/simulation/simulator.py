"""A discrete-event simulator of one session, in plain Python that numba can also compile.

The student's work is a prefix of the solution followed by stray tokens. Chat fits into the pauses
between edits, so a tutor affects the work only through `World.relief`. Times are microseconds.
"""

import math

from numpy.random import Generator

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.simulation.worlds import IS_TASK_ACTION, World
from turncraft.turn_taking.timeline import events
from turncraft.turn_taking.timeline.events import MAX_TIME, SECOND

TICK = 3 * SECOND
NO_EVENT = -1
TOKEN_DURATION = 700_000
# An unfinished session ends after this many ticks per token of the task.
MAX_TICKS_PER_TOKEN = 12
# The maximum number of seconds from a decision to the tutor's first keystroke.
HUMAN_DELAY, PROGRAM_DELAY = 3.0, 0.5
# The time that a tutor who only replies takes to answer.
REPLY_LATENCY = 2 * SECOND
# The ground truth is defined on the states of a timeline with the default settings.
TIMELINE_ARGUMENTS = tuple(
    events.to_microseconds(getattr(TurnTakingConfig(), name))
    for name in ("burst_gap", "away_after", "typing_timeout")
)


class SessionSimulator:
    """A student with latent `ability` (in SDs) and confusion, who writes `task_tokens` tokens.

    With `splits_bursts`, a task action yields an edit per token, and otherwise one at its end.
    `seeks_help` is the world's field of that name.
    """

    ability: float
    task_tokens: int
    splits_bursts: bool
    seeks_help: bool
    is_confused: bool
    correct_tokens: int
    stray_tokens: int
    # The change of `distance` by the last task action.
    distance_change: float

    # The time of the last event, then the scheduled times. `MAX_TIME` means not scheduled.
    time: int
    next_edit: int
    burst_end: int
    next_chat: int
    tutor_start: int
    tutor_end: int
    is_typing: bool

    # Two exponentially decaying effects of moves, each with the time of its last update.
    relief: float
    relief_time: int
    fatigue: float
    fatigue_time: int

    # The moves' total effect on learning.
    benefit: float
    action_count: int
    correct_action_count: int
    move_count: int
    # The moves that were made during a task action.
    interruption_count: int

    def __init__(
        self, ability: float, task_tokens: int, splits_bursts: bool, seeks_help: bool
    ) -> None:
        self.ability, self.task_tokens, self.splits_bursts = ability, task_tokens, splits_bursts
        self.seeks_help, self.distance_change = seeks_help, 0.0
        self.is_confused = self.is_typing = False
        self.move_count = self.interruption_count = 0
        self.correct_tokens = self.stray_tokens = self.action_count = self.correct_action_count = 0
        self.time = self.relief_time = self.fatigue_time = 0
        self.relief = self.fatigue = self.benefit = 0.0
        self.next_edit, self.burst_end, self.next_chat = 4 * SECOND, -1, 20 * SECOND
        # The tutor's greeting is the first event.
        self.tutor_start, self.tutor_end = MAX_TIME, 0

    @property
    def distance(self) -> float:
        """The token edit distance from the work to the solution."""
        # One substitution both removes a stray token and adds a missing one.
        return float(max(self.task_tokens - self.correct_tokens, self.stray_tokens))

    @property
    def is_tutor_busy(self) -> bool:
        """Whether a move has been decided and its message has not been sent."""
        return self.tutor_end != MAX_TIME

    def is_finished(self, now: int) -> bool:
        """Return whether the task is solved or timed out at `now`, with no turn in progress."""
        is_done = self.distance == 0 or now > MAX_TICKS_PER_TOKEN * self.task_tokens * TICK
        is_active = now <= self.burst_end + TICK or self.is_typing or self.is_tutor_busy
        return is_done and not is_active

    def start_move(self, world: World, rng: Generator, now: int, state: int, delay: float) -> None:
        """Apply the effects of a move in `state`, and schedule typing within `delay` seconds."""
        self.tutor_start = now + self._to_duration(0.001 + (delay - 0.002) * rng.random())
        self.tutor_end = self.tutor_start + self._to_duration(0.8 + 2.4 * rng.random())
        self.move_count += 1
        self.interruption_count += int(IS_TASK_ACTION[state])
        benefit = world.benefit[state]
        if benefit > 0 and world.fatigue_weight:
            self.fatigue *= math.exp((self.fatigue_time - now) / (60 * SECOND))
            benefit /= 1 + world.fatigue_weight * self.fatigue
            self.fatigue, self.fatigue_time = self.fatigue + 1, now
        self.benefit += benefit
        if world.relief[state]:
            self.relief, self.relief_time = self._compute_relief(now) + world.relief[state], now

    def start_reply(self) -> None:
        """Schedule an answer, without any effect, to the message that the student has just sent."""
        self.tutor_start, self.tutor_end = self.time + SECOND // 1000, self.time + REPLY_LATENCY

    def get_totals(self) -> tuple[float, float, float, float]:
        """Return the session's values of the fields of `SessionTotals`."""
        correct_fraction = self.correct_action_count / self.action_count
        return (
            self.benefit,
            correct_fraction,
            float(self.move_count),
            float(self.interruption_count),
        )

    def generate_event(self, rng: Generator, until: int) -> int:
        """Advance `time` to the next event and return its kind, or `NO_EVENT` if after `until`."""
        while True:
            time = min(self.tutor_start, self.tutor_end, self.next_edit, self.next_chat)
            if time > until:
                return NO_EVENT
            self.time = time
            if time == self.tutor_start:
                self.tutor_start = MAX_TIME
                return events.TUTOR_TYPING
            if time == self.tutor_end:
                self.tutor_end = MAX_TIME
                if not self.is_typing and rng.random() < 0.2:
                    self.next_chat = min(self.next_chat, time + SECOND)
                return events.TUTOR_MESSAGE
            kind = self._advance_work(rng) if time == self.next_edit else self._advance_chat(rng)
            if kind != NO_EVENT:
                return kind

    def _advance_work(self, rng: Generator) -> int:
        if self.time > self.burst_end:
            distance = self.distance
            self.burst_end = self.time + TOKEN_DURATION * self._apply_task_action(rng)
            self.distance_change = self.distance - distance
        if self.time < self.burst_end:
            self.next_edit = self.time + TOKEN_DURATION if self.splits_bursts else self.burst_end
            return events.EDIT if self.splits_bursts else NO_EVENT
        if self.seeks_help and self.distance_change * self.ability > 0 and rng.random() < 0.5:
            self.next_chat = min(self.next_chat, self.time + SECOND // 2)
        switch_probability = 0.25 if self.is_confused else 0.1 * math.exp(-0.4 * self.ability)
        self.is_confused = self.is_confused != (rng.random() < switch_probability)
        pause = 1.6 + math.exp(1.4 + 0.7 * self.is_confused + 0.8 * rng.standard_normal())
        pause_end = self.time + self._to_duration(min(pause, 90.0))
        self.next_edit = pause_end if self.distance else MAX_TIME
        return events.EDIT

    def _apply_task_action(self, rng: Generator) -> int:
        """Change the work, and return the number of tokens typed or deleted."""
        self.action_count += 1
        token_count = 1 + int(4 * rng.random())
        if self.stray_tokens:
            token_count, self.stray_tokens = self.stray_tokens, 0
            return token_count
        relief = self._compute_relief(self.time)
        log_odds = 1.15 + 0.2 * self.ability - 0.9 * self.is_confused + relief
        typed_count = min(token_count, self.task_tokens - self.correct_tokens)
        if rng.random() < 1 / (1 + math.exp(-log_odds)):
            self.correct_tokens += typed_count
            self.correct_action_count += 1
        elif self.correct_tokens > 2 and rng.random() < 0.55:
            self.correct_tokens -= min(token_count, 2)
            return min(token_count, 2)
        else:
            self.stray_tokens = typed_count
        return typed_count

    def _advance_chat(self, rng: Generator) -> int:
        if self.is_typing:
            self.is_typing = False
            pause = (24 if self.is_confused else 56) * rng.standard_exponential()
            self.next_chat = self.time + self._to_duration(1 + pause)
            return events.STUDENT_MESSAGE
        send_time = self.time + self._to_duration(1.5 + 3 * rng.random())
        if self.time <= self.burst_end or send_time >= self.next_edit:
            self.next_chat = max(self.burst_end, self.next_edit) + SECOND // 2
            return NO_EVENT
        self.is_typing, self.next_chat = True, send_time
        return events.STUDENT_TYPING

    def _compute_relief(self, now: int) -> float:
        return self.relief * math.exp((self.relief_time - now) / (8 * SECOND))

    def _to_duration(self, seconds: float) -> int:
        """Convert to microseconds, truncated to the millisecond resolution of the logs."""
        return int(seconds * 1000) * 1000
