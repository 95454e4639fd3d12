"""Config entries in which some values are guesses, and their YAML form."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

type Entry = dict[str, Any]


@dataclass(frozen=True)
class Guess:
    """A config `value`, and the `reason` for it. The reason holds no text from the user's files."""

    value: Any
    reason: str


def strip_guesses(node: Any) -> Any:
    """Return `node` with each `Guess` replaced by its value."""
    if isinstance(node, dict):
        return {key: strip_guesses(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(strip_guesses, node))
    return node.value if isinstance(node, Guess) else node


def format_entry(entry: Entry) -> Iterator[str]:
    """Yield the YAML lines of `entry` without its empty mappings, and a comment on each guess."""
    for key, node in entry.items():
        if isinstance(node, Guess):
            yield f"{key}: {_format_value(node.value)}   # guess: {node.reason}"
        elif isinstance(node, dict):
            if lines := [f"  {line}" for line in format_entry(node)]:
                yield from (f"{key}:", *lines)
        elif isinstance(node, list) and node and isinstance(node[0], dict):
            yield f"{key}:"
            for item in node:
                for index, line in enumerate(format_entry(item)):
                    yield f"  {' ' if index else '-'} {line}"
        else:
            yield f"{key}: {_format_value(node)}"


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, dict):
        pairs = (": ".join(map(_format_value, pair)) for pair in value.items())
        return f"{{{', '.join(pairs)}}}"
    if not isinstance(value, str):
        return str(value)
    if re.fullmatch(r"[A-Za-z_/][\w./-]*( [\w./-]+)*", value) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', width=math.inf, allow_unicode=True).strip()
