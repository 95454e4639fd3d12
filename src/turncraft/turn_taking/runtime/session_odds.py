"""One session's odds of speaking in each state, before the guards.

The public functions that take no policy are also compiled with numba.
"""

import json
import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from turncraft.turn_taking.runtime.exploration import (
    apply_style,
    compute_target_rate,
    draw_rate,
    draw_style,
    serialize_style,
)
from turncraft.turn_taking.runtime.policy_data import DISTANCE_FEATURES, NORMAL_DESIGN, PolicyData
from turncraft.turn_taking.runtime.session_design import SessionDesign

# A higher rate leaves every state some probability of silence.
_MAX_SCALED_PROBABILITY = 0.9
# The least factor on the odds of a reply, so that a prompt tutor stays prompt.
_MIN_REPLY_FACTOR = 0.1


class SessionOdds(NamedTuple):
    """The few numbers from which a session's odds in any state follow.

    Attributes:
        move_rate: The target, in moves per tick.
        style: The JSON of the log's column of that name.
        design: The JSON of the log's column of that name.
        scale: The factor of the styled odds that gives `move_rate`.
        reply_scale: The factor that gives the baseline's rate, which times replies.
        no_reference_scale: `scale` while the distance is unknown, for a task without a
            reference solution. It is None for other tasks.
        relative_rates: The result of `compute_relative_rates`, by group of slow features.
    """

    move_rate: float
    style: str | None
    design: str | None
    scale: float
    reply_scale: float
    no_reference_scale: float | None
    relative_rates: list[float]

    def count_shifts(self) -> int:
        """Return the number of shifts in the style."""
        return sum(map(len, json.loads(self.style or "{}").values()))

    def compute_state_odds(
        self, policy: PolicyData, state: int, is_distance_known: bool
    ) -> tuple[float, float, str | None]:
        """Return the odds and the relative rate in `state`, and the reason for any fallback."""
        odds, logged, scale = policy.odds[state], policy.logged_probabilities[state], self.scale
        relative_rate = self.relative_rates[policy.slow_group_indices[state]]
        reason = "low_support" if policy.fallback[state] else None
        if self.no_reference_scale is not None and not is_distance_known:
            logged = policy.marginal_probabilities[state]
            odds, scale = logged / (1 - logged), self.no_reference_scale
            relative_rate, reason = 1.0, "no_reference"
        if policy.fallback[state]:
            probability = scale_probability(logged, _compute_rate_ratio(policy, self.move_rate))
            return probability / (1 - probability), relative_rate, reason
        return odds * self._compute_style_factor(policy, state) * scale, relative_rate, reason

    def compute_reply_probability(self, policy: PolicyData, state: int) -> float:
        """Return the probability of a reply in `state`, under a policy that separates replies."""
        reply = policy.reply_probabilities[state]
        if policy.fallback[state]:
            return reply
        odds = policy.odds[state] * self._compute_style_factor(policy, state) * self.reply_scale
        return shift_reply_probability(reply, odds, policy.logged_probabilities[state])

    def _compute_style_factor(self, policy: PolicyData, state: int) -> float:
        style = json.loads(self.style or "{}")
        bins = zip(policy.features, policy.states[state], strict=True)
        return math.prod(math.exp(style[f.name][index]) for f, index in bins if f.name in style)


def compute_session_odds(
    policy: PolicyData, style_random: Random | None, lacks_reference: bool
) -> SessionOdds:
    """Return the odds for one session, with draws from `style_random` unless it is None."""
    unavailable_names = DISTANCE_FEATURES if lacks_reference or not policy.uses_distance else ()
    features = [feature for feature in policy.features if feature.name not in unavailable_names]
    style, move_rate, exploration, unit = {}, policy.move_rate, policy.exploration_design, None
    drawn_rate = move_rate
    if style_random and exploration == NORMAL_DESIGN:
        style = draw_style(policy, features, style_random)
    elif style_random:
        unit = style_random.randbytes(8).hex()
        drawn_rate = draw_rate(policy, style_random)
        move_rate = compute_target_rate(policy, drawn_rate)
        # Drawn for all features, so that a student has the same style on every task.
        style = draw_style(policy, policy.features, style_random)
        style = {name: shifts for name, shifts in style.items() if name not in unavailable_names}
    ratio = _compute_rate_ratio(policy, move_rate)
    logged, occupancy, fallback = policy.logged_probabilities, policy.occupancy, policy.fallback

    odds = apply_style(policy.odds, policy.features, style)
    scale = reply_scale = find_odds_scale(odds, logged, occupancy, fallback, ratio)
    if ratio != 1:
        reply_scale = find_odds_scale(odds, logged, occupancy, fallback, 1)
    odds = apply_odds_scale(odds, scale, logged, fallback, ratio)
    groups = policy.slow_group_indices
    rates = dict(zip(groups, compute_relative_rates(odds, policy.occupancy, groups), strict=True))
    no_reference_scale = None
    if lacks_reference:
        marginals = policy.marginal_probabilities
        odds = apply_style([p / (1 - p) for p in marginals], policy.features, style)
        no_reference_scale = find_odds_scale(odds, marginals, occupancy, fallback, ratio)
    design = SessionDesign.from_policy(policy, drawn_rate, unit)
    style_json, design_json = serialize_style(style) if style else None, design and design.to_json()
    return SessionOdds(
        move_rate,
        style_json,
        design_json,
        scale,
        reply_scale,
        no_reference_scale,
        [*rates.values()],
    )


def scale_probability(probability: float, rate_ratio: float) -> float:
    """Return the baseline's `probability` at `rate_ratio` times the baseline's rate."""
    return min(rate_ratio * probability, max(probability, _MAX_SCALED_PROBABILITY))


def find_odds_scale(
    odds: Sequence[float],
    logged_probabilities: Sequence[float],
    occupancy: Sequence[float],
    fallback: Sequence[bool],
    rate_ratio: float,
) -> float:
    """Return the factor of `odds`, found by bisection, that gives the target number of moves.

    The target is `rate_ratio` times the logged number, in states other than `fallback` ones. The
    other arguments are by state, `occupancy` in ticks.
    """
    states = [state for state in range(len(odds)) if occupancy[state] > 0 and not fallback[state]]
    target_moves = 0.0
    for state in states:
        target_moves += occupancy[state] * scale_probability(
            logged_probabilities[state], rate_ratio
        )
    terms = [(occupancy[state] * odds[state], odds[state]) for state in states]
    low, high = -24.0, 24.0
    for _ in range(18 if len(states) else 0):
        middle = (low + high) / 2
        inverse_scale = math.exp(-middle)
        moves = 0.0
        for weighted_odds, state_odds in terms:
            moves += weighted_odds / (inverse_scale + state_odds)
        low, high = (middle, high) if moves < target_moves else (low, middle)
    return math.exp((low + high) / 2)


def apply_odds_scale(
    odds: Sequence[float],
    scale: float,
    logged_probabilities: Sequence[float],
    fallback: Sequence[bool],
    rate_ratio: float,
) -> list[float]:
    """Return `odds` times `scale`, or in a `fallback` state the logged odds at `rate_ratio`."""
    targets = [scale_probability(p, rate_ratio) for p in logged_probabilities]
    return [
        probability / (1 - probability) if fallback[state] else odds[state] * scale
        for state, probability in enumerate(targets)
    ]


def shift_reply_probability(reply: float, odds: float, logged_probability: float) -> float:
    """Return the probability `reply`, shifted as far as `odds` are from the baseline's.

    A style or a tilt thus also decides when a reply comes, as far as the logged tutors varied that.
    """
    factor = odds * (1 - logged_probability) / logged_probability if logged_probability else 1.0
    factor = min(max(factor, _MIN_REPLY_FACTOR), 1 / _MIN_REPLY_FACTOR**2)
    return reply * factor / (1 - reply + reply * factor)


def compute_relative_rates(
    odds: Sequence[float], occupancy: Sequence[float], groups: Sequence[int]
) -> list[float]:
    """Return, by state, the mean probability of speaking in its group over the overall mean.

    `groups` is the result of `PolicyData.group_states`. The means are weighted by `occupancy`.
    """
    moves, ticks = [0.0] * len(odds), [0.0] * len(odds)
    for state in range(len(odds)):
        moves[groups[state]] += occupancy[state] * odds[state] / (1 + odds[state])
        ticks[groups[state]] += occupancy[state]
    total_moves, total_ticks = sum(moves), sum(ticks)
    return [
        moves[group] / ticks[group] * total_ticks / total_moves if moves[group] > 0 else 1.0
        for group in groups
    ]


def _compute_rate_ratio(policy: PolicyData, move_rate: float) -> float:
    return move_rate / policy.baseline_rate if policy.baseline_rate else 1.0
