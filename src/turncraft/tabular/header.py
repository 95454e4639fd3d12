"""Matches the columns that a reader requests to the names in a table's header."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
lazy from difflib import get_close_matches

from turncraft.errors import InputError
from turncraft.tabular.files import PATH_COLUMNS

# A title and notes may precede the header, so this many rows are searched for it.
HEADER_SEARCH_ROWS = 30
# The key of a row in a JSON object that is keyed by identifier.
KEY_COLUMN = "_key"

# A column's index in the header, or its value if that is the same in every row.
type ColumnLocation = int | str


@lru_cache(4096)
def normalize_name(name: str) -> str:
    """Return a column name or keyword case-folded, without spaces, underscores and hyphens."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class ColumnSpec:
    """The columns to read from a table.

    Attributes:
        names: The canonical names of the columns.
        required_groups: Groups of canonical names. A table needs at least one column of each.
        mapping: The table's own names for some canonical names. Several names form a composite
            key, and an empty list disables the column.
        include_others: Whether to read the remaining columns too, under their own names.
        group_keys: The canonical names that identify a group of rows. Where a nested row and its
            parent both have such a field, the parent's is read.
        flatten: Whether nested fields are columns even if `mapping` names none.
        hint: A sentence to append to the error for a missing column.
        constants: The values that the file's path gives, from `files.parse_path_columns`. A column
            of the same name takes precedence.
    """

    names: Sequence[str]
    required_groups: Sequence[Sequence[str]]
    mapping: Mapping[str, Sequence[str]]
    include_others: bool = False
    group_keys: Sequence[str] = ()
    flatten: bool = False
    hint: str = ""
    constants: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.mapping:
            if name not in self.names:
                raise InputError(
                    f'columns: "{name}" is not one of {", ".join(self.names)}. Write the '
                    "standard name first and the table's name second, as in {session: room}."
                )

    def locate_columns(
        self, source_name: str, header: Sequence[str]
    ) -> dict[str, list[ColumnLocation]]:
        """Return the location of each part of each requested column that is present."""
        located: dict[str, list[ColumnLocation]] = {}
        for name in self.names:
            parts = [
                self._locate_column(source_name, header, n) for n in self.mapping.get(name, [name])
            ]
            if parts and None not in parts:
                located[name] = [part for part in parts if part is not None]
        if self.include_others:
            used_indices = set(chain.from_iterable(located.values()))
            for index, name in enumerate(header):
                if name.strip() and index not in used_indices and name.strip() not in self.names:
                    _find_index(source_name, header, name)  # Rejects a duplicate name.
                    located[name.strip()] = [index]
            if self.flatten:
                located |= {
                    n: [v] for n, v in self.constants.items() if n not in (*PATH_COLUMNS, *located)
                }
        return located

    def _locate_column(
        self, source_name: str, header: Sequence[str], name: str
    ) -> ColumnLocation | None:
        # Normalisation would confuse `_file` with a column called `file`.
        if name in PATH_COLUMNS and name in self.constants and name not in header:
            return self.constants[name]
        index = _find_index(source_name, header, name)
        return self._get_partitions().get(normalize_name(name)) if index is None else index

    def _get_partitions(self) -> dict[str, str]:
        return {normalize_name(n): v for n, v in self.constants.items() if n not in PATH_COLUMNS}

    def list_missing(self, header: Sequence[str]) -> list[str]:
        """Return the mapped and required names that `header` lacks."""
        present = {*map(normalize_name, header), *self._get_partitions()}
        mapped_names = (n for n in chain(*self.mapping.values()) if n not in self.constants)
        missing = [name for name in mapped_names if normalize_name(name) not in present]
        for group in self.required_groups:
            unmapped = {normalize_name(name) for name in group if name not in self.mapping}
            if not any(map(self.mapping.get, group)) and present.isdisjoint(unmapped):
                missing.append(group[0])
        return missing

    def check_header(self, source_name: str, header: Sequence[str]) -> None:
        """Raise `InputError` if `header` lacks a mapped or required column."""
        if self.list_missing(header):
            raise self.build_header_error(source_name, [header])

    def build_header_error(
        self, source_name: str, candidates: Iterable[Sequence[str]]
    ) -> InputError:
        """Return the error for a table in which no row of `candidates` is a valid header."""
        rows = [[name.strip() for name in row if name.strip()] for row in candidates]
        if not any(rows):
            return InputError(f"{source_name} is empty. Export it again, or remove it.")
        header = min(filter(None, rows), key=lambda r: (len(self.list_missing(r)), len(r) < 2))
        name = self.list_missing(header)[0]
        canonical = next((key for key, names in self.mapping.items() if name in names), name)
        suggestion = (get_close_matches(name, header, n=1, cutoff=0.6) or ["your_name"])[0]
        listing = ", ".join(cell[:40] for cell in header[:20]) + ", ..." * (len(header) > 20)
        return InputError(
            f'{source_name} has no column "{name}"; it has {listing}. '
            f"Map the column in the config, as in columns: {{{canonical}: {suggestion[:40]}}}."
            + f" {self.hint}"
            * bool(self.hint)
        )


def _find_index(source_name: str, header: Sequence[str], name: str) -> int | None:
    """Return the index of `name`. Among names that normalise alike, only an exact match counts."""
    indices = [i for i, cell in enumerate(header) if normalize_name(cell) == normalize_name(name)]
    if len(indices) > 1:
        indices = [index for index in indices if header[index].strip() == name.strip()]
        if len(indices) != 1:
            raise InputError(
                f'{source_name} has several columns named "{name}". Rename all but one.'
            )
    return indices[0] if indices else None
