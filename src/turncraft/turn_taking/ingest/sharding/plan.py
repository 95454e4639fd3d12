"""The number of shards that a corpus needs, and the spills that hold each shard's rows."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Literal, TypedDict
lazy from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from turncraft.errors import InputError
from turncraft.turn_taking.ingest.sharding.names import (
    KEY_COUNT,
    get_shard_name,
    round_up_to_power_of_two,
)
from turncraft.turn_taking.ingest.sharding.spill import (
    MIN_ROW_BYTES,
    fetch_rows,
    read_index,
    write_spill,
)

# The peak memory of a job is about three times the weight of its shard.
MAX_SHARD_BYTES = 320 * 2**20


class ShardPlan(TypedDict):
    """The names of the spills that hold a shard's rows, and a checksum of those rows."""

    spills: list[str]
    checksum: str


def plan_shards(
    spills: Sequence[Path], shard_count: int | Literal["auto"], min_shard_count: int = 1
) -> dict[str, ShardPlan]:
    """Return the plan of each non-empty shard by name. `spills` are directories of spills."""
    index = pa.concat_tables(map(read_index, spills))
    if not len(index):
        raise InputError("The logs hold no rows. Check the paths of the corpus in the config.")
    index = index.sort_by([(name, "ascending") for name in ("key", "spill", "offset")])
    keys = index["key"].to_numpy()
    if shard_count == "auto":
        shard_count = _choose_shard_count(index, min_shard_count)
    bounds = np.unique(np.append(0, np.bincount(keys * shard_count // KEY_COUNT).cumsum()))
    return {
        get_shard_name(int(keys[start]), shard_count): ShardPlan(
            spills=sorted(index["spill"][start:stop].unique().to_pylist()),
            checksum=hashlib.sha256(b"".join(index["digest"][start:stop].to_pylist())).hexdigest(),
        )
        for start, stop in pairwise(bounds)
    }


def iter_shards(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield parsed rows in shards of whole sessions. Several shards are regrouped on disk."""
    tables, first_tables, byte_count = iter(tables), deque[pa.Table](), 0
    for table in tables:
        first_tables.append(table)
        byte_count += max(table.get_total_buffer_size(), MIN_ROW_BYTES * len(table))
        if byte_count > MAX_SHARD_BYTES:
            break
    if 0 < byte_count <= MAX_SHARD_BYTES:
        yield pa.concat_tables(first_tables, promote_options="default")
        return
    # Each table is released once it is written.
    tables = chain((first_tables.popleft() for _ in range(len(first_tables))), tables)
    with TemporaryDirectory(prefix="turncraft-") as temporary_directory:
        spills = [Path(temporary_directory)]
        write_spill(tables, spills[0])
        for shard in plan_shards(spills, "auto"):
            yield fetch_rows(shard, spills)


def _choose_shard_count(index: pa.Table, min_shard_count: int) -> int:
    weights = np.bincount(index["key"].to_numpy(), index["weight"].to_numpy(), KEY_COUNT)
    # No shard count splits a single oversized session.
    limit = max(MAX_SHARD_BYTES, 1.5 * weights.max())
    count = round_up_to_power_of_two(min_shard_count)
    while weights.reshape(count, -1).sum(axis=1).max() > limit:
        count *= 2
    return count
