"""The guards that turn a policy's odds into a probability of speaking.

This is plain Python that numba can compile, so the predicted gain and the calibration use the same
guards as the live tutor.
"""

import math

from turncraft.turn_taking.timeline.events import MAX_TIME, MIN_TIME, SECOND

REASONS = ("policy", "move_rate", "min_gap", "reply", "tutor_typing", "student_away", "unavailable")
POLICY, MOVE_RATE, MIN_GAP, REPLY, TUTOR_TYPING, STUDENT_AWAY, UNAVAILABLE = range(len(REASONS))
# A move that is observed later than this after a decision to speak counts as a separate move.
_PENDING_MOVE_TIMEOUT = 60 * SECOND


class RateController:
    """Holds one session's move rate, minimum gap and reply deadline. Times are microseconds.

    `move_rate` is the target in moves per tick. `session_ticks` is the length of a short session,
    by the end of which the rate is to be met. With `separates_replies`, a reply to a student's
    message has its own probability and does not count towards the rate.
    """

    tick: int
    min_gap: int
    reply_within: int
    move_rate: float
    session_ticks: float
    separates_replies: bool

    tick_count: float
    move_count: int
    # Moves that the policy intends to have made by now, in excess of a constant rate.
    planned_surplus: float
    last_tick: int
    last_move: int
    unanswered_since: int
    # Whether a move was decided and has not been observed yet.
    has_pending_move: bool

    def __init__(
        self,
        move_rate: float,
        tick: int,
        min_gap: int,
        reply_within: int,
        session_ticks: float,
        separates_replies: bool,
    ) -> None:
        self.tick = tick
        self.min_gap = min_gap
        self.reply_within = reply_within
        self.move_rate = move_rate
        self.session_ticks = session_ticks
        self.separates_replies = separates_replies
        self.tick_count = self.planned_surplus = 0.0
        self.move_count = 0
        self.last_tick = self.last_move = MIN_TIME
        self.unanswered_since = MAX_TIME
        self.has_pending_move = False

    def is_reply_due(self) -> bool:
        """Return whether the next move would be a reply that does not count towards the rate."""
        return self.separates_replies and self.unanswered_since != MAX_TIME

    def skip_tick(self, time: int) -> tuple[float, int]:
        """Advance to a tick at which the platform rules a move out. It earns no later move."""
        self.last_tick = time
        return 0.0, UNAVAILABLE

    def record_student_message(self, time: int) -> None:
        """Start the reply deadline at `time`, unless an earlier message is still unanswered."""
        self.unanswered_since = min(self.unanswered_since, time)

    def record_observed_move(self, time: int) -> None:
        """Count a move that began at `time`, unless it was counted when it was decided."""
        if not self.has_pending_move or time - self.last_move > _PENDING_MOVE_TIMEOUT:
            self.record_decided_move(time)
        self.has_pending_move = False
        self.unanswered_since = MAX_TIME

    def record_decided_move(self, time: int) -> None:
        """Count a decision to speak at `time` as a move."""
        self.move_count += not self.is_reply_due()
        self.last_move = time
        self.unanswered_since = MAX_TIME
        self.has_pending_move = True

    def compute_probability(
        self,
        time: int,
        odds: float,
        relative_rate: float,
        reply_probability: float,
        is_typing: bool,
        is_away: bool,
    ) -> tuple[float, int]:
        """Advance to the tick at `time`. Return its probability and an index into `REASONS`.

        `odds`, `relative_rate` (see `compute_relative_rates`) and `reply_probability` are those of
        the current state. `is_typing` refers to the tutor and `is_away` to the student.
        """
        # The cap prevents a run of moves after skipped ticks.
        elapsed = 1.0 if self.last_tick == MIN_TIME else min((time - self.last_tick) / self.tick, 2)
        self.last_tick = time
        if is_away:
            return 0.0, STUDENT_AWAY
        self.tick_count += elapsed
        self.planned_surplus += elapsed * self.move_rate * (relative_rate - 1)
        if is_typing:
            return 0.0, TUTOR_TYPING
        if time + self.tick - self.unanswered_since > self.reply_within:
            return 1.0, REPLY
        if self.is_reply_due():
            return reply_probability, REPLY
        if time - self.last_move < self.min_gap:
            return 0.0, MIN_GAP
        if self.separates_replies and self.move_rate == 0:
            return 0.0, MOVE_RATE
        correction = self._compute_correction()
        odds *= math.exp(correction)
        return odds / (1 + odds), MOVE_RATE if abs(correction) > 2 else POLICY

    def _compute_correction(self) -> float:
        """Return the log-odds shift that moves `move_count` towards `move_rate`."""
        rate, ticks = self.move_rate, self.tick_count
        # The surplus that is allowed shrinks almost to zero by the end of a short session.
        fraction = 1.0 if self.separates_replies else 0.5
        limit = rate * (fraction * max(self.session_ticks - ticks, 0) + 0.02 * ticks)
        deficit = rate * ticks + min(max(self.planned_surplus, -limit), limit) - self.move_count
        error = deficit / max(1.0, 0.06 * rate * self.session_ticks)
        # Small for small errors, then steep enough to override a deterministic policy.
        magnitude = abs(error) * (1 + abs(error)) + 50 * max(abs(error) - 1.2, 0)
        return math.copysign(min(magnitude, 30), error)
