"""The JSON Lines log of `turncraft decide`. It holds only complete lines, even on a full disk."""

import json
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from turncraft.errors import InputError
from turncraft.tabular.files import raise_if_disk_full
from turncraft.turn_taking.service.session import JsonObject

# Every release has written these columns.
_REQUIRED_COLUMNS = {"session", "time", "actor", "event", "speak", "probability", "policy_id"}
# Enough for a row whose text has the maximum length, with every character escaped.
_MAX_LINE_BYTES = 2**24


def open_log(path: Path) -> FileIO:
    """Open `path` for appending, unless it is a file that holds anything but a tutor's log."""
    try:
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                is_log = _is_log_row(file.readline(_MAX_LINE_BYTES))
            if not is_log:
                message = f"{path} exists and is not a live tutor's log. Choose another --log."
                raise InputError(message)
            _repair_last_line(path)
        return FileIO(path, "a")
    except OSError as error:
        raise_if_disk_full(error)
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


@contextmanager
def append_rows(log: FileIO | None, rows: list[JsonObject]) -> Iterator[None]:
    """Append `rows` to `log`, if there is one. Remove them if the write or the block fails."""
    written_count = 0
    try:
        data = "".join(json.dumps(row) + "\n" for row in rows).encode() if log else b""
        while log and written_count < len(data):
            written_count += log.write(data[written_count:])
        yield
    except Exception:
        if log and written_count and log.seekable():
            log.truncate(log.tell() - written_count)
        raise


def _repair_last_line(path: Path) -> None:
    """Terminate or remove a last line without a line feed, which an interrupted write leaves."""
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            line_start = content.rfind(b"\n") + 1
            last_line = content[line_start:]
        if _is_log_row(last_line):
            file.seek(0, os.SEEK_END)
            file.write(b"\n")
        elif last_line:
            file.truncate(line_start)
            print(f"{path}: removed an incomplete last line.", file=sys.stderr)


def _is_log_row(line: bytes) -> bool:
    try:
        row = json.loads(line)
    except ValueError, RecursionError:
        return False
    return isinstance(row, dict) and row.keys() >= _REQUIRED_COLUMNS
