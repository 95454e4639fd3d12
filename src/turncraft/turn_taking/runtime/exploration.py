"""Exploration: a random timing style, and a random rate of unprompted moves.

A style is a log-odds shift for each value of each student feature. A policy names its design, and
the log records it, because the analysis must know how a style was drawn.
"""

import json
import math
from collections.abc import Sequence
from random import Random

from turncraft.turn_taking.runtime.policy_data import BALANCED_DESIGN, NORMAL_DESIGN, PolicyData
from turncraft.turn_taking.timeline.features import Feature

# The root mean square of a feature's shifts in the balanced design. Shifts of a slow feature
# silence or saturate whole phases of a session, in which the other features then cannot vary.
# Shifts of the current action interrupt the student, which is the likeliest harm of exploring.
_SHIFT_SIZE, _SLOW_SHIFT_SIZE, _ACTION_SHIFT_SIZE = 3.0, 2.2, 2.0
# The SD of a numeric feature's trend over its bins, relative to that of any other direction. A
# move's effect usually rises or falls with such a feature.
_TREND_WEIGHT = 4.0
# The rates that are drawn, as fractions of the maximum, and their probabilities. The middle rate
# dominates, since timing varies little at the extremes and takes more students to test than rate.
RATE_LEVELS = (0.0, 0.25, 0.5, 0.75, 1.0)
RATE_PROBABILITIES = (0.1, 0.05, 0.7, 0.05, 0.1)

# By feature name, the shift for each of its labels.
type Style = dict[str, list[float]]


def draw_style(policy: PolicyData, features: Sequence[Feature], random: Random) -> Style:
    """Return shifts drawn by the design of `policy` for those of `features` about the student."""
    style = {}
    for feature in features:
        if feature.of_student:
            shifts = [random.gauss(0, 1) for _ in feature.labels]
            if policy.exploration_design == BALANCED_DESIGN:
                shifts = _balance_shifts(shifts, feature, policy)
            offsets = (policy.style_offsets or {}).get(feature.name, [0] * len(shifts))
            pairs = zip(shifts, offsets, strict=True)
            style[feature.name] = [round(shift + offset, 2) for shift, offset in pairs]
    return style


def draw_rate(policy: PolicyData, random: Random) -> float:
    """Return the moves per tick that the design of `policy` draws."""
    if policy.exploration_design == NORMAL_DESIGN:
        return policy.move_rate
    return policy.max_move_rate * random.choices(RATE_LEVELS, RATE_PROBABILITIES)[0]


def compute_target_rate(policy: PolicyData, drawn_rate: float) -> float:
    """Return the moves per tick that an exploring session aims at, to make `drawn_rate`."""
    if policy.exploration_design == NORMAL_DESIGN:
        return drawn_rate
    return min(drawn_rate * policy.exploration_rate_factor, policy.max_move_rate)


def _balance_shifts(draws: list[float], feature: Feature, policy: PolicyData) -> list[float]:
    """Return `draws` centred, weighted towards a trend if `feature` is numeric, and rescaled."""
    mean, count = sum(draws) / len(draws), len(draws)
    shifts = [draw - mean for draw in draws]
    if feature.numeric and count > 1:
        trend = [index - (count - 1) / 2 for index in range(count)]
        slope = (_TREND_WEIGHT - 1) * math.sumprod(shifts, trend) / math.sumprod(trend, trend)
        shifts = [shift + slope * step for shift, step in zip(shifts, trend, strict=True)]
    size = _SLOW_SHIFT_SIZE if feature.name in policy.slow_features else _SHIFT_SIZE
    if feature.name == "current_action":
        size = _ACTION_SHIFT_SIZE
    scale = size * math.sqrt(count) / (math.hypot(*shifts) or 1)
    return [scale * shift for shift in shifts]


def apply_style(odds: Sequence[float], features: Sequence[Feature], style: Style) -> list[float]:
    """Return `odds`, which are by state of `features`, with the shifts of `style` applied."""
    factors = [1.0]
    for feature in features:
        scales = [math.exp(shift) for shift in style.get(feature.name, [0] * len(feature.labels))]
        factors = [factor * scale for factor in factors for scale in scales]
    return [state_odds * factor for state_odds, factor in zip(odds, factors, strict=True)]


def serialize_style(style: Style) -> str:
    """Return `style` as the compact JSON of the log's `style` column."""
    return json.dumps(style, separators=(",", ":"))
