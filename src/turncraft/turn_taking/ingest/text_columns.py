"""Operations on text columns that avoid copies, because snapshots are most of a log's bytes."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.tabular.raw_batch import Integers, Mask, convert_to_mask

# Slicing is faster than copying when contiguous runs of rows average at least this size.
MIN_SLICE_BYTES = 20_000


def set_validity(text: pa.ChunkedArray, valid: Mask) -> pa.ChunkedArray:
    """Return `text` with `valid` as its validity bitmap."""
    chunks, start = [], 0
    for chunk in text.chunks:
        bits = np.concatenate([np.zeros(chunk.offset, bool), valid[start : start + len(chunk)]])
        buffers = [pa.py_buffer(np.packbits(bits, bitorder="little")), *chunk.buffers()[1:]]
        chunks.append(pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset))
        start += len(chunk)
    return pa.chunked_array(chunks, text.type)


def take_text(text: pa.ChunkedArray, indices: Integers) -> pa.ChunkedArray:
    """Return `text.take(indices)`, without first concatenating the chunks as Arrow does.

    If `indices` are mostly consecutive, the result consists of zero-copy slices.
    """
    if not len(indices) or text.null_count == len(text) >= len(indices):
        return text[: len(indices)]
    chunks, bounds = text.chunks, np.cumsum([0, *map(len, text.chunks)])
    chunk_indices = np.arange(len(chunks)).repeat(np.diff(bounds))[indices]
    offsets, is_new_chunk = indices - bounds[chunk_indices], np.diff(chunk_indices) != 0
    for is_break in (is_new_chunk | (np.diff(indices) != 1), is_new_chunk):
        if np.count_nonzero(is_break) * MIN_SLICE_BYTES <= text.get_total_buffer_size():
            runs = pairwise([0, *(np.flatnonzero(is_break) + 1).tolist(), len(indices)])
            return pa.chunked_array(
                [
                    _select_run(chunks[chunk_indices[start]], offsets[start:stop])
                    for start, stop in runs
                ]
            )
    return text.take(indices)


def _select_run(chunk: pa.Array, offsets: Integers) -> pa.Array:
    if np.all(np.diff(offsets) == 1):
        return chunk.slice(offsets[0], len(offsets))
    return pc.take(chunk, offsets, boundscheck=False)


def merge_texts(
    first: pa.ChunkedArray, second: pa.ChunkedArray, is_second: Mask
) -> pa.ChunkedArray:
    """Return the rows of `second` at `is_second` and those of `first` elsewhere, each in order."""
    indices = np.argsort(np.argsort(is_second, kind="stable"))
    return take_text(pa.chunked_array(first.chunks + second.chunks, first.type), indices)


def fill_cleared_snapshots(text: pa.ChunkedArray, is_snapshot: Mask) -> pa.ChunkedArray:
    """Return `text` with the empty text for each null at `is_snapshot`, which has no bytes."""
    is_valid = convert_to_mask(text.is_valid())
    return set_validity(text, is_valid | is_snapshot) if (is_snapshot > is_valid).any() else text


def normalize_line_ends(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the large-string column `text` with CRLF and CR replaced by LF."""

    def normalize_chunk(chunk: pa.Array) -> pa.Array:
        offsets = np.frombuffer(chunk.buffers()[1], np.int64, len(chunk) + 1, 8 * chunk.offset)
        data = np.frombuffer(chunk.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
        if not (data == ord("\r")).any():
            return chunk
        return pc.replace_substring(pc.replace_substring(chunk, "\r\n", "\n"), "\r", "\n")

    return pa.chunked_array(map(normalize_chunk, filter(len, text.chunks)), text.type)
