"""Splits delimited text into blocks of whole rows, and validates its quotes.

Arrow accepts a stray or unclosed quote and alters the cell. The `csv` module rejects it but is
several times slower, so blocks are validated here, on bitmaps of 64 bytes to a word.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from turncraft.tabular import limits

# Validation is fastest within the CPU cache, and Arrow on longer input.
STEPS_PER_BLOCK = 8
# The last row of a step nearly always ends within this many words of its end.
_TAIL_WORDS = 256

type Bitmap = NDArray[np.uint64]


class IrregularQuotesError(Exception):
    """A quote that neither encloses a cell nor is doubled inside one, or that is never closed."""


def split_row_blocks(stream: pa.NativeFile, separator: str, step_bytes: int) -> Iterator[pa.Buffer]:
    """Yield the rest of the UTF-8 `stream` in blocks of whole rows, reading `step_bytes` at a time.

    The next block overwrites the previous one. Raises `IrregularQuotesError` before it yields a
    block that does not follow RFC 4180.
    """
    buffer = pa.allocate_buffer(STEPS_PER_BLOCK * step_bytes + limits.MAX_ROW_BYTES)
    characters, end, size = np.frombuffer(buffer, np.uint8), 0, 0
    while count := stream.readinto(characters[size : size + step_bytes]):
        size += count
        end += _find_rows_end(characters[end:size], separator)
        if end >= STEPS_PER_BLOCK * step_bytes:
            yield buffer[:end]
            characters[: size - end] = characters[end:size]
            end, size = 0, size - end
    if size == len(buffer) or np.count_nonzero(characters[end:size] == ord('"')) % 2:
        raise IrregularQuotesError
    if size:
        yield buffer[:size]


def _find_rows_end(characters: NDArray[np.uint8], separator: str) -> int:
    """Return the offset after the last line feed outside quotes. A row begins at offset 0."""
    quotes = is_quoted = _build_bitmap(characters, '"')
    if quotes.any():
        is_quoted = _compute_prefix_parity(quotes)
        # The characters before each opening quote and after each closing one.
        opening, closing = quotes & is_quoted, quotes & ~is_quoted
        neighbours = opening >> 1 | closing << 1
        neighbours[:-1] |= opening[1:] << 63
        neighbours[1:] |= closing[:-1] >> 63
        # What follows the last character is validated with the next step.
        neighbours[-1] &= np.uint64((1 << len(characters) % 64) - 1)
        _check_boundaries(characters, (neighbours & ~quotes).view(np.uint64), separator)
    for start in (max(0, len(quotes) - _TAIL_WORDS), 0):
        row_ends = _build_bitmap(characters[64 * start :], "\n") & ~is_quoted[start:]
        if len(words := np.flatnonzero(row_ends)):
            return 64 * (start + int(words[-1])) + int(row_ends[words[-1]]).bit_length()
    return 0


def _check_boundaries(characters: NDArray[np.uint8], bitmap: Bitmap, separator: str) -> None:
    """Raise `IrregularQuotesError` unless each of the `characters` in `bitmap` ends a cell."""
    words = np.flatnonzero(bitmap != 0)
    bits = bitmap[words]
    while len(words):
        remaining = bits & (bits - 1)
        neighbours = characters.take(64 * words + np.bitwise_count((bits ^ remaining) - 1))
        if neighbours.tobytes().translate(None, f"{separator}\r\n".encode()):
            raise IrregularQuotesError
        indices = np.flatnonzero(remaining != 0)
        words, bits = words[indices], remaining[indices]


def _build_bitmap(characters: NDArray[np.uint8], character: str) -> Bitmap:
    bitmap = np.zeros(len(characters) // 64 + 1, "<u8")
    bits = np.packbits(characters == ord(character), bitorder="little")
    bitmap.view(np.uint8)[: len(bits)] = bits
    return bitmap


def _compute_prefix_parity(bitmap: Bitmap) -> Bitmap:
    """Return a bitmap in which each bit is the XOR of the bits of `bitmap` up to and with it."""
    parity = bitmap.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << shift
    parity[1:] ^= -np.bitwise_xor.accumulate(parity[:-1] >> 63)
    return parity
