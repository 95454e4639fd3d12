"""Validates the values that a client passes to a live tutor."""

import math

from turncraft.errors import InputError
from turncraft.tabular.labels import fold_label
from turncraft.turn_taking.timeline.features import Feature

MAX_SESSION_SECONDS = 10**9
# As seconds since 1970, this is the year 5138. As milliseconds, it is 1973.
_MAX_TIME_SECONDS = 10**11


def sanitize_text(text: str) -> str:
    """Replace lone surrogates, which JavaScript strings allow but a UTF-8 log cannot store."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def is_missing(value: object) -> bool:
    """Return whether `value` is None, or the NaN of an empty cell in a data frame."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def parse_number(name: str, value: object) -> float:
    """Return `value` as a finite float, or raise an `InputError` about the parameter `name`."""
    try:
        if hasattr(value, "__float__") and math.isfinite(value):
            return float(value)
    except OverflowError, TypeError:
        pass
    raise InputError(f"{name} must be a finite number, not {value!r:.40}.")


def parse_time(value: object) -> float:
    """Return `value` as seconds. Raise `InputError` if it is a timestamp in a smaller unit."""
    time = parse_number("time", value)
    if abs(time) >= _MAX_TIME_SECONDS:
        raise InputError(f"time={time:.0f} looks like milliseconds or less. Give seconds.")
    return time


def is_tick_in_milliseconds(gap: float, tick: float) -> bool:
    """Return whether `gap`, if it is in milliseconds, is within 5% of a tick of whole ticks."""
    tick_count = gap / 1000 / tick
    return tick_count > 0.5 and abs(tick_count - round(tick_count)) <= 0.05


def parse_extra_value(feature: Feature, value: object) -> float:
    """Return the number `value`, or for a categorical `feature` the index of the label `value`."""
    if feature.numeric:
        return parse_number(feature.name, value)
    labels = [fold_label(label) for label in feature.labels]
    if (label := fold_label(value)) not in labels:
        raise InputError(
            f"{feature.name}={value!r:.40} is not one of its categories: "
            f"{', '.join(feature.labels)}."
        )
    return labels.index(label)
