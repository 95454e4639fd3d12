"""The `design` column of a live log: how a session was run, and the baseline of its policy."""

import json
from typing import NamedTuple, Self

from turncraft.errors import InputError
from turncraft.turn_taking.runtime.policy_data import NORMAL_DESIGN, PolicyData


class SessionDesign(NamedTuple):
    """Rates are unprompted moves per minute, and durations are seconds.

    Attributes:
        exploration: The design that drew the session's style and rate, or None without exploring.
        unit: A digest of what determined the draw. Sessions with the same one share their draw.
        rate: The session's target rate.
        max_rate: The highest rate that exploring draws.
        baseline_rate: The rate before any change that a verdict made.
        min_gap: The policy's guard of that name.
        reply_within: The policy's default reply deadline.
    """

    exploration: str | None
    unit: str | None
    rate: float
    max_rate: float
    baseline_rate: float
    min_gap: float
    reply_within: float

    @classmethod
    def from_policy(cls, policy: PolicyData, move_rate: float, unit: str | None) -> Self | None:
        """Return the design at `move_rate` per tick, or None for a policy of the normal design."""
        if policy.exploration_design == NORMAL_DESIGN:
            return None
        rates = move_rate, policy.max_move_rate, policy.baseline_rate
        per_minute = [round(60 * rate / policy.tick, 6) for rate in rates]
        exploration = unit and policy.exploration_design
        return cls._make([exploration, unit, *per_minute, policy.min_gap, policy.reply_within])

    def to_json(self) -> str:
        """Return the compact JSON of the log's `design` column."""
        return json.dumps(self._asdict(), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Return the design in `text`. Raise `InputError` unless a live tutor wrote it."""
        try:
            fields = json.loads(text)
            numbers = (float(fields[name]) for name in cls._fields[2:])
            return cls(fields["exploration"], fields["unit"], *numbers)
        except ValueError, TypeError, KeyError:
            raise InputError(
                "a decision row's design is not the JSON object that the live tutor wrote. Leave "
                "the design column unchanged."
            ) from None
