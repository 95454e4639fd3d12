"""Parsed rows on disk in small pieces, so that a shard reads only its own rows.

Each table is partitioned by the shard keys of its sessions. A spill is a directory with the
concatenated compressed pieces and an index of each piece's keys. Null-typed columns are omitted.
"""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from turncraft.tabular.atomic import write_atomically
from turncraft.tabular.storage import read_table, write_table
from turncraft.turn_taking.ingest.sharding.names import (
    KEY_COUNT,
    compute_shard_key,
    parse_shard_name,
)

# More pieces would cost more than they save. With more shards than this, shards share a piece.
PIECES_PER_TABLE = 256
# The memory that a row needs once steps and ticks are derived from it, however short it is.
MIN_ROW_BYTES = 512

INDEX = pa.schema(
    [(name, pa.int64()) for name in ("key", "weight", "offset", "length")]
    + [("digest", pa.binary(16))]
)
# Pieces are too small to benefit from threads.
_TEXT_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
# Without text, compression would halve a piece's size and double its cost.
_NUMBER_OPTIONS = pa.ipc.IpcWriteOptions(use_threads=False)
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


def write_spill(tables: Iterable[pa.Table], directory: Path) -> None:
    """Write `tables`, one at a time. Each has `session`, and each row's bytes in `_weight`."""
    index = [INDEX.empty_table()]
    with write_atomically(directory / "pieces") as path, path.open("wb") as file:
        for table in filter(len, tables):
            keys = _compute_keys(table)
            entries = []
            for piece in map(_serialize_piece, _split_into_pieces(table, keys)):
                entries.append((file.tell(), len(piece), hashlib.sha256(piece).digest()[:16]))
                file.write(piece)
            index.append(_build_index(keys, table["_weight"].to_numpy(), entries))
    write_table(pa.concat_tables(index).combine_chunks(), directory / "index.parquet")


def read_index(directory: Path) -> pa.Table:
    """Return the index of a spill, with the name of `directory` in the column `spill`."""
    index = read_table(directory / "index.parquet")
    return index.append_column("spill", pa.repeat(directory.name, len(index)))


def fetch_rows(shard: str, spills: Iterable[Path]) -> pa.Table:
    """Return the rows of the sessions of `shard` from the spill directories `spills`."""
    shard_index, shard_count = parse_shard_name(shard)
    is_in_shard = np.arange(KEY_COUNT) * shard_count // KEY_COUNT == shard_index
    parts = []
    for directory in spills:
        index = read_table(directory / "index.parquet", ["key", "offset", "length"])
        is_own = is_in_shard[index["key"].to_numpy()]
        offsets, lengths = index["offset"].to_numpy(), index["length"].to_numpy()
        own_offsets, first_keys = np.unique(offsets[is_own], return_index=True)
        is_shared = np.isin(own_offsets, offsets[~is_own])
        with pa.OSFile(str(directory / "pieces")) as file:
            for offset, length, has_others in zip(
                own_offsets, lengths[is_own][first_keys], is_shared, strict=True
            ):
                content = file.read_at(length, offset)
                piece = pa.ipc.open_stream(content, options=_READ_OPTIONS).read_all()
                parts.append(
                    piece.filter(is_in_shard[_compute_keys(piece)]) if has_others else piece
                )
    return pa.concat_tables(parts, promote_options="default")


def _compute_keys(table: pa.Table) -> NDArray[np.int64]:
    sessions = pc.dictionary_encode(table["session"]).combine_chunks()
    keys = np.array([compute_shard_key(name) for name in sessions.dictionary.to_pylist()], np.int64)
    return np.take(keys, np.asarray(sessions.indices))


def _compute_piece_indices(keys: NDArray[np.int64]) -> NDArray[np.uint8]:
    return (keys * PIECES_PER_TABLE // KEY_COUNT).astype(np.uint8)


def _split_into_pieces(table: pa.Table, keys: NDArray[np.int64]) -> Iterator[pa.RecordBatch]:
    order = np.argsort(keys.astype(np.uint16), kind="stable")
    bounds = np.unique(np.append(0, np.bincount(_compute_piece_indices(keys)).cumsum()))
    typed = table.select([field.name for field in table.schema if field.type != pa.null()])
    (ordered,) = pc.take(typed, order, boundscheck=False).combine_chunks().to_batches()
    # Each piece would otherwise repeat the dictionary of all the table's sessions.
    sessions = ordered["session"].cast(pa.string())
    ordered = ordered.set_column(ordered.schema.get_field_index("session"), "session", sessions)
    # The copy makes a piece's bytes, and so its digest, independent of the adjacent rows.
    return (pa.concat_batches([ordered[start:stop]]) for start, stop in pairwise(bounds))


def _serialize_piece(piece: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = _TEXT_OPTIONS if "text" in piece.schema.names else _NUMBER_OPTIONS
    with pa.ipc.new_stream(sink, piece.schema, options=options) as writer:
        writer.write_batch(piece)
    return sink.getvalue()


def _build_index(
    keys: NDArray[np.int64], weights: NDArray[np.int64], pieces: list[tuple[int, int, bytes]]
) -> pa.Table:
    totals = np.bincount(keys, np.maximum(weights, MIN_ROW_BYTES))
    distinct = np.flatnonzero(totals)
    piece_indices = np.unique(_compute_piece_indices(distinct), return_inverse=True)[1]
    columns = (
        pa.array(values, field.type).take(piece_indices)
        for values, field in zip(zip(*pieces, strict=True), list(INDEX)[2:], strict=True)
    )
    return pa.table([distinct, totals[distinct].astype(np.int64), *columns], schema=INDEX)
