"""Detects and decodes snapshots that were exported as string literals."""

import re

import numpy as np
import pyarrow as pa

from turncraft.tabular.labels import replace_lone_surrogates
from turncraft.tabular.raw_batch import Mask, RawBatch

_SAMPLE_SIZE = 32
_MIN_QUOTED_COUNT = 3
_LITERAL = re.compile(r"""\"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""")
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|[nrtbf"'\\/])""")
_ESCAPED_CHARACTERS = dict(zip("nrtbf", "\n\r\t\b\f", strict=True))


def check_snapshots(batch: RawBatch, is_snapshot: Mask) -> None:
    """Raise `InputError` if most of the texts at `is_snapshot` are quoted or have escaped lines."""
    indices = np.flatnonzero(is_snapshot)
    column, escaped_indices, has_escape = batch.get_text("text"), [], False
    sample = indices[:: len(indices) // _SAMPLE_SIZE + 1].tolist()
    for index in sample:
        text = column[index].as_py().strip()
        if "\n" in text:
            return
        # In code, `\n` occurs inside a string, which may be unfinished.
        outside_strings = re.split("[\"']", _LITERAL.sub("", text.replace('\\"', '"')))[0]
        if _LITERAL.fullmatch(text) or re.search(r"\\n(?![a-z])|[;{}:)\d]\\n", outside_strings):
            escaped_indices.append(index)
            has_escape |= "\\n" in text
    is_evident = has_escape or len(escaped_indices) >= _MIN_QUOTED_COUNT
    if is_evident and 2 * len(escaped_indices) > len(sample):
        message = (
            "is JSON-quoted or has escaped line breaks, like most snapshots, so its tokens cannot "
            "be counted. Set text_format: escaped to decode it, or text_format: plain to keep it."
        )
        batch.raise_for_row(escaped_indices[0], "text", message)


def decode_texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return `column` without enclosing quotes, and with backslash escapes decoded."""
    return pa.chunked_array([[t and _decode_text(t) for t in column.to_pylist()]], pa.string())


def _decode_text(text: str) -> str:
    def decode_escape(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if code[0] == "u" else _ESCAPED_CHARACTERS.get(code, code)

    content = text.strip()[1:-1] if _LITERAL.fullmatch(text.strip()) else text
    return replace_lone_surrogates(_ESCAPE.sub(decode_escape, content))
