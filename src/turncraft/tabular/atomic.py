"""Atomic writes: a file appears complete or not at all. Uses only the standard library."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
lazy import shutil

from turncraft.tabular.files import expand_path


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds."""
    path = Path(expand_path(path))
    with reserve_temporary_path(path) as temporary_path:
        yield temporary_path
        temporary_path.replace(path)


@contextmanager
def reserve_temporary_path(path: Path) -> Iterator[Path]:
    """Yield an unused path beside `path`, and remove the file or directory there afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Readers of a Parquet dataset skip names that begin with a dot.
    temporary_path = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield temporary_path
    finally:
        if temporary_path.is_dir():
            shutil.rmtree(temporary_path)
        else:
            temporary_path.unlink(missing_ok=True)
