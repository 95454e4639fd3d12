"""Numbers and names as text."""

from collections.abc import Sequence
from typing import Any

from turncraft.turn_taking.timeline.features import STATE_FEATURES

MAX_LABEL_LENGTH = 36

_DISPLAY_NAMES = {
    name: name.replace("_", " ")
    for feature in STATE_FEATURES
    for name in (feature.name, *feature.labels)
} | {"no_move": "silent", "tutor_move": "speak", "no_evidence": "no evidence"}


def format_value(value: Any, spec: str) -> str:
    """Return `value` as text, or a dash if it is None or NaN.

    `spec` is a format spec such as ".1f", "p" for a p-value, or "value" to choose the precision
    by magnitude. Strings and booleans ignore it.
    """
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if spec == "p":
        return "< 0.001" if value < 0.001 else f"{value:.3f}"
    if spec == "value":
        spec = ",.0f" if abs(value) >= 1000 else ".1f" if abs(value) >= 1 or not value else ".2g"
    # "z" drops the sign of a value that rounds to zero.
    return format(value, f"z{spec}" if spec.endswith(("f", "%")) else spec).replace("-", "−")


def format_name(name: str) -> str:
    """Return the display name of a built-in identifier. A user-defined name is unchanged."""
    return _DISPLAY_NAMES.get(name, name)


def format_label(name: str) -> str:
    """Return `format_name(name)` for a figure: truncated, and without control characters."""
    text = "".join(char if char.isprintable() else " " for char in format_name(name))
    return text if len(text) <= MAX_LABEL_LENGTH else f"{text[: MAX_LABEL_LENGTH - 1]}…"


def join_names(names: Sequence[str]) -> str:
    """Return `names` in the form "a, b and c"."""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
