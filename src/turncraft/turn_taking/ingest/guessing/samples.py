"""Read the first rows of the user's tables, and group the files that hold one kind of table."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular import files
from turncraft.tabular.labels import normalize_label
from turncraft.tabular.preview import list_tables, read_preview
from turncraft.turn_taking.ingest.guessing.entries import Entry, strip_guesses
from turncraft.turn_taking.ingest.guessing.remedies import apply_remedy, list_file_remedies
from turncraft.turn_taking.ingest.guessing.vocabulary import find_column

MAX_SAMPLE_ROWS = 20_000
MAX_CELL_LENGTH = 200


@dataclass
class TableSample:
    """The first rows of similar tables.

    Attributes:
        paths: The files that hold the tables.
        options: The config keys that select and decode the table in each file.
        rows: Normalised, truncated cells. Besides the table's own, `_file` and `_directory`.
        names: The table's own columns that have a value.
    """

    paths: list[str]
    options: Entry
    rows: list[dict[str, str]]
    names: list[str]

    def get_column(self, name: str | None) -> list[str]:
        """Return the cell of column `name` in each row, empty where there is none."""
        return [row.get(name or "", "") for row in self.rows]

    def get_values(self, name: str | None) -> set[str]:
        """Return the distinct non-empty cells of column `name`."""
        return set(self.get_column(name)) - {""}

    def list_patterns(self) -> list[str]:
        """Return one glob if it matches exactly `paths`, and otherwise `paths`."""
        if len(self.paths) == 1:
            return self.paths
        components = zip(*(Path(path).parts for path in self.paths), strict=True)
        pattern = str(Path(*map(_build_glob_component, components)))
        is_exact = set(map(Path, files.list_table_files(pattern))) == set(map(Path, self.paths))
        return [pattern] if is_exact else self.paths


def sample_tables(paths: Sequence[str], errors: dict[str, str]) -> list[TableSample]:
    """Return a sample of each kind of table in `paths`. `errors` gets each unreadable file's."""
    samples: dict[object, TableSample] = {}
    for path in paths:
        try:
            previews = list(_read_previews(path))
        except InputError as error:
            errors[path] = str(error)
            continue
        for options, table in previews:
            roles = ("session", "time", "actor", "code", "text", "pretest", "outcome")
            columns = tuple(find_column(role, table.column_names) for role in roles)
            key = (columns, str(options), files.get_extension(path), len(Path(path).parts))
            sample = samples.setdefault(key, TableSample([], options, [], []))
            sample.paths.append(path)
            # Every file contributes, so that a rare actor or event is likely to be seen.
            row_count = max(MAX_SAMPLE_ROWS // len(paths), 20)
            rows = [_normalize_row(row) for row in table[:row_count].to_pylist()]
            filled = (name for name in table.column_names if any(row[name] for row in rows))
            sample.names = list(dict.fromkeys([*sample.names, *filled]))
            path_columns = files.parse_path_columns(path)
            sample.rows += [path_columns | row for row in rows]
    return list(samples.values())


def _read_previews(path: str) -> Iterator[tuple[Entry, pa.Table]]:
    """Yield each readable table of `path` with its options. Raise `InputError` if there is none."""
    errors, tables = [], list_tables(path)
    for keys in tables:
        options: Entry = dict(keys)
        while True:
            try:
                yield options, read_preview(path, MAX_SAMPLE_ROWS, **strip_guesses(options))
            except InputError as error:
                if apply_remedy(error, list_file_remedies(path), options):
                    continue
                errors.append(error)
            break
    if errors and len(errors) == len(tables):
        raise errors[0]


def _normalize_row(row: dict[str, str | None]) -> dict[str, str]:
    return {name: normalize_label((cell or "")[:MAX_CELL_LENGTH]) for name, cell in row.items()}


def _build_glob_component(names: Sequence[str]) -> str:
    """Return a pattern for `names` that keeps no digit, so that it matches later exports too."""
    if len(set(names)) == 1:
        return glob.escape(names[0])
    prefix = _find_common_prefix(names)
    suffix = _find_common_prefix([name.removeprefix(prefix)[::-1] for name in names])[::-1]
    return f"{glob.escape(prefix)}*{glob.escape(suffix)}"


def _find_common_prefix(names: Sequence[str]) -> str:
    columns = map(set, zip(*names, strict=False))
    shared = takewhile(lambda column: len(column) == 1 and not min(column).isdigit(), columns)
    return "".join(map(min, shared))
