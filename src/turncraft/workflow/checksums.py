"""Checksums of users' files, for the params of the rules that read them.

Snakemake compares modification times. That misses a file replaced by an older one, as `cp -p`,
rsync and unzip do, and treats a file that was only touched as changed.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from turncraft.errors import InputError
from turncraft.tabular.atomic import write_atomically
from turncraft.tabular.files import list_files_recursively
from turncraft.workflow.metadata_marker import STATE_DIRECTORY

# The status and checksum of each file, so that a file is read only when its status changes.
CACHE_PATH = STATE_DIRECTORY / "checksums.json"
# A newer file can be rewritten within the timestamp resolution of a coarse file system.
MIN_CACHED_AGE_SECONDS = 3


def compute_checksums(paths: Iterable[str | Path]) -> dict[str, str]:
    """Return a checksum by path for each file in `paths`, and each file in those directories."""
    files = {file for path in paths for file in list_files_recursively(os.path.normpath(path))}
    cached, checksums, is_cache_changed = _load_cache(), {}, False
    for file in sorted(files):
        try:
            stat = os.stat(file)  # noqa: PTH116 (a Path for each of many files is the main cost)
            # A program can set the mtime of a file back, but not its ctime.
            status = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
            cached_status, checksum = cached.get(file, ("", ""))
            if cached_status != status:
                is_cacheable = time.time() - stat.st_ctime > MIN_CACHED_AGE_SECONDS
                with Path(file).open("rb") as content:
                    checksum = hashlib.file_digest(content, "sha256").hexdigest()[:24]
                if is_cacheable:
                    cached[file], is_cache_changed = (status, checksum), True
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror}.") from None
        checksums[file] = checksum
    if is_cache_changed:
        with suppress(OSError), write_atomically(CACHE_PATH) as temporary_path:
            temporary_path.write_text(json.dumps(cached))
    return checksums


@cache
def _load_cache() -> dict[str, tuple[str, str]]:
    with suppress(OSError, ValueError):
        return dict(json.loads(CACHE_PATH.read_bytes()))
    return {}
