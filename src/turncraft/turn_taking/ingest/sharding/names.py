"""The shard of a session or a file, which depends on its own name alone."""

from collections.abc import Collection, Iterable
from zlib import crc32

KEY_COUNT = 2**16
SHARD_GLOB = "[0-9]*-of-[0-9]*.parquet"


def compute_shard_key(name: str) -> int:
    """Return a hash of `name` in [0, KEY_COUNT)."""
    # CRC-32 is linear, and alone would preserve the patterns of sequential names.
    return (crc32(name.encode(errors="surrogateescape")) * 2654435761 >> 16) % KEY_COUNT


def get_shard_name(key: int, shard_count: int) -> str:
    """Return the name, such as `03-of-16`, of the shard whose key range contains `key`."""
    return f"{key * shard_count // KEY_COUNT + 1:0{len(str(shard_count))}}-of-{shard_count}"


def parse_shard_name(shard: str) -> tuple[int, int]:
    """Return the zero-based index of `shard` and the shard count."""
    number, count = map(int, shard.split("-of-"))
    return number - 1, count


def group_by_shard(sessions: Iterable[str], shards: Collection[str]) -> dict[str, list[int]]:
    """Return, for each of a corpus's `shards`, the indices of its sessions in `sessions`."""
    _, shard_count = parse_shard_name(next(iter(shards)))
    indices: dict[str, list[int]] = {shard: [] for shard in shards}
    for index, session in enumerate(sessions):
        indices[get_shard_name(compute_shard_key(session), shard_count)].append(index)
    return indices


def round_up_to_power_of_two(minimum: float) -> int:
    """Return a power of two, at most KEY_COUNT, so that a growing corpus is seldom resharded."""
    count = 1
    while count < min(minimum, KEY_COUNT):
        count *= 2
    return count
