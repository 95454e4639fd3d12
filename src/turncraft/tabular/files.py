"""Lists table files. Imports only the standard library, because every Snakefile parse calls it.

Every function that takes a user's path expands a leading `~`.
"""

import codecs
import errno
import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from io import TextIOWrapper
from itertools import takewhile
from os.path import expanduser
from pathlib import Path
lazy import gzip
lazy from urllib.parse import unquote

from turncraft.errors import InputError

JSON_LINES_EXTENSIONS = (".jsonl", ".ndjson")
JSON_EXTENSIONS = (*JSON_LINES_EXTENSIONS, ".json")
SQLITE_EXTENSIONS = (".sqlite", ".sqlite3", ".db")
WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls")
TABLE_EXTENSIONS = (
    ".csv",
    ".tsv",
    ".tab",
    *JSON_LINES_EXTENSIONS,
    *WORKBOOK_EXTENSIONS,
    ".parquet",
)
# Beside tables, files with these extensions are often notes or metadata.
SECONDARY_EXTENSIONS = (".json", ".txt", *SQLITE_EXTENSIONS)
PATH_COLUMNS = ("_file", "_directory")
# The little-endian mark of UTF-32 begins with that of UTF-16.
_BYTE_ORDER_MARKS = {
    "utf-8-sig": (codecs.BOM_UTF8,),
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
# How many characters of a file are searched for column names. A JSON field may follow a long text.
_JSON_SEARCH_LENGTH, _TEXT_SEARCH_LENGTH = 2_000_000, 20_000
# Hidden files, Office lock files and the macOS directory of resource forks.
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")


def get_extension(path: str) -> str:
    """Return the lower-case extension of `path` with its dot, ignoring a trailing `.gz`."""
    return "." + path.lower().removesuffix(".gz").rpartition(".")[2]


def is_gzipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def resolve_encoding(path: str, default: str) -> str:
    """Return the encoding that the byte-order mark of `path` declares, or else `default`."""
    with (gzip.open if is_gzipped(path) else open)(path, "rb") as file:
        prefix = file.read(4)
    declared = (name for name, marks in _BYTE_ORDER_MARKS.items() if prefix.startswith(marks))
    return next(declared, codecs.lookup(default).name.removesuffix("-sig"))


def open_text(path: str, encoding: str, errors: str = "strict") -> TextIOWrapper:
    """Open a plain or gzipped text file. A byte-order mark overrides `encoding`, and is skipped."""
    open_file = gzip.open if is_gzipped(path) else open
    encoding = resolve_encoding(path, encoding)
    return open_file(path, "rt", encoding=encoding, errors=errors, newline="")


def parse_path_columns(path: str) -> dict[str, str]:
    """Return `_file`, `_directory`, and the value of each enclosing partition directory `a=b`."""
    absolute = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow links)
    stem = (absolute.with_suffix("") if is_gzipped(path) else absolute).stem
    columns = dict(zip(PATH_COLUMNS, (stem, absolute.parent.name), strict=True))
    for directory in takewhile(lambda part: "=" in part, reversed(absolute.parent.parts)):
        name, _, value = map(unquote, directory.partition("="))
        columns.setdefault(name, "" if value == "__HIVE_DEFAULT_PARTITION__" else value)
    return columns


def expand_path(path: str | os.PathLike[str]) -> str:
    """Return `path` with a leading `~` expanded, and otherwise exactly as the user wrote it."""
    # `Path.expanduser` normalises the path, and raises for a name such as `~old.csv`.
    return expanduser(path)  # noqa: PTH111


def require_path(path: str) -> Path:
    """Return the expanded `path`, or raise `InputError` if it does not exist."""
    expanded = Path(expand_path(path))
    if not expanded.exists():
        context = "" if expanded.is_absolute() else f" (relative to {Path.cwd()})"
        raise InputError(f"{path} does not exist{context}. Correct the path in the config.")
    return expanded


def list_table_files(
    pattern: str, column_names: Sequence[str] = (), ignored: Sequence[str] = ()
) -> list[str]:
    """Return the sorted paths of the tables that a file, directory or glob `pattern` names.

    Directories are searched recursively for `TABLE_EXTENSIONS`, and for JSON and tab-separated
    files that have all of `column_names`. If that finds nothing, they are searched for
    `SECONDARY_EXTENSIONS`. The files in `ignored` do not count. Raises `InputError` if there is
    no table.
    """
    expanded = expand_path(pattern)
    if Path(expanded).is_file():
        return [expanded]
    if Path(expanded).exists() or glob.escape(pattern) == pattern:
        matches = [str(require_path(pattern))]
    else:
        # The home directory's own name is not a pattern.
        head, separator, tail = pattern.partition(os.sep)
        head = head if expanded == pattern else glob.escape(expand_path(head))
        matches = glob.glob(head + separator + tail, recursive=True)  # noqa: PTH207
    paths = {path for path in matches if Path(path).is_file() and _is_visible(Path(path).name)}
    for directory in filter(os.path.isdir, matches):
        candidates = [path for path in walk_files(directory) if not contains_file(ignored, path)]
        tables = [
            path
            for path in candidates
            if get_extension(path) in TABLE_EXTENSIONS or _has_columns(path, column_names)
        ]
        paths.update(tables or (p for p in candidates if get_extension(p) in SECONDARY_EXTENSIONS))
    if not paths:
        extensions = ", ".join((*TABLE_EXTENSIONS, *SECONDARY_EXTENSIONS))
        raise InputError(f"{pattern} contains no table. Expected files ending in {extensions}.")
    return sorted(paths)


def list_files_recursively(path: str) -> list[str]:
    """Return the sorted files under the directory `path`, following no links, or the file `path`.

    A database's write-ahead log is part of its content, so it is returned with the database.
    """
    path = expand_path(path)
    if Path(path).is_dir():
        return sorted(walk_files(path, follow_links=False))
    log = None if get_extension(path) in (*TABLE_EXTENSIONS, ".json") else Path(f"{path}-wal")
    return [path, str(log)] if log and log.is_file() and log.stat().st_size else [path]


def walk_files(directory: str | Path, follow_links: bool = True) -> Iterator[str]:
    """Yield the path of each file under `directory`, skipping hidden files and link cycles."""
    for parent, subdirectories, names in os.walk(
        expand_path(directory), onerror=_raise_unreadable, followlinks=follow_links
    ):
        prefix = parent.rstrip(os.sep) + os.sep
        subdirectories[:] = [name for name in subdirectories if _should_descend(prefix, name)]
        yield from (prefix + name for name in filter(_is_visible, names))


def contains_file(paths: Iterable[str], path: str) -> bool:
    """Return whether one of `paths` has the name of `path` and is the same file."""
    name = path.rpartition(os.sep)[2]
    candidates = (Path(expand_path(other)) for other in paths if other.endswith(name))
    return any(candidate.samefile(expand_path(path)) for candidate in candidates)


def raise_if_disk_full(error: BaseException) -> None:
    """Re-raise `error` if it reports a full disk or quota, which is never the input's fault."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise error


def _has_columns(path: str, names: Sequence[str]) -> bool:
    """Return whether each of `names` is a key of a JSON file, or a cell of a tab-separated one."""
    if not names or not Path(path).is_file():
        return False
    is_json = get_extension(path) == ".json"
    try:
        with open_text(path, "utf-8", errors="replace") as file:
            text = file.read(_JSON_SEARCH_LENGTH if is_json else _TEXT_SEARCH_LENGTH)
    except OSError, EOFError:
        # The reader reports the cause.
        return get_extension(path) in SECONDARY_EXTENSIONS
    template = r'"{0}"\s*:' if is_json else r'(^|\t)"?{0}"?\t|\t"?{0}"?\r?$'
    for name in names:
        letters = re.sub(r"[\s_-]", "", name.rpartition(".")[2] if is_json else name)
        pattern = "[ _-]*".join(["", *map(re.escape, letters), ""])
        if not re.search(template.format(pattern), text, re.IGNORECASE | re.MULTILINE):
            return False
    return True


def _should_descend(prefix: str, name: str) -> bool:
    directory = Path(prefix + name)
    is_cycle = directory.is_symlink() and Path(prefix).resolve().is_relative_to(directory.resolve())
    # In a ProgSnap2 data set, this hidden directory is data.
    is_code_store = (prefix + name).endswith(f"CodeStates{os.sep}.git")
    return (_is_visible(name) or is_code_store) and not is_cycle


def _raise_unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be read: {error.strerror}.")


def _is_visible(name: str) -> bool:
    return not name.startswith(_HIDDEN_PREFIXES)
