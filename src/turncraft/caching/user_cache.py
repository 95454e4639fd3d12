"""A disk cache outside the package, which may be read-only.

A key identifies its content and entries are written atomically, so any number of processes and
hosts can share the directory without locks.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from turncraft.tabular.atomic import write_atomically


def get_cache_directory() -> Path:
    """Return `$TURNCRAFT_CACHE`, or else the user's cache directory."""
    return Path(os.environ.get("TURNCRAFT_CACHE") or user_cache_path("turncraft")).expanduser()


def load_entry(key: str) -> bytes | None:
    """Return the content stored under `key`, or None if it is missing, truncated or corrupt."""
    try:
        return zlib.decompress((get_cache_directory() / key).read_bytes())
    except OSError, zlib.error:
        return None


def store_entry(key: str, content: bytes) -> None:
    """Store `content` under `key` if the directory is writable. Otherwise do nothing."""
    with suppress(OSError), write_atomically(get_cache_directory() / key) as path:
        # Uncompressed, but the zlib container has the checksum that `load_entry` relies on.
        path.write_bytes(zlib.compress(content, 0))
