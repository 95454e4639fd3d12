"""A batch of unparsed rows that keeps each row's file and row number for error messages."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cache
from typing import Any, NoReturn
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from turncraft.errors import InputError
from turncraft.tabular.header import ColumnLocation
from turncraft.tabular.identifiers import ROUNDED_IDENTIFIER, find_rounded_identifier
from turncraft.tabular.labels import normalize_identifier, normalize_label, replace_lone_surrogates
from turncraft.tabular.options import TableOptions
from turncraft.tabular.wrappers import unwrap_value

type Mask = NDArray[np.bool_]
type Integers = NDArray[np.int64]
type Floats = NDArray[np.float64]

BATCH_BYTES = 16_000_000
KEY_SEPARATOR = "/"
# Printable ASCII with no space, comma or point, which normalisation leaves unchanged.
_PLAIN_LABEL = r"^[!-+\-/-~]+$"


@dataclass
class SourceInfo:
    """The table that batches come from.

    Attributes:
        name: How error messages refer to the table.
        options: How to decode the table.
        reread: Reads the table again, to infer a format that one batch leaves ambiguous.
        separator: The field separator of a delimited file.
        column_count: The number of columns in the table, including those that are not read.
        inferred_formats: Cached inferences, by (option name, column name).
    """

    name: str
    options: TableOptions
    reread: Callable[[], Iterator[RawBatch]]
    separator: str | None = None
    column_count: int = 0
    inferred_formats: dict[tuple[str, str], str] = field(default_factory=dict)


@dataclass(frozen=True)
class RawBatch:
    """Rows of a table, before their values are parsed.

    Attributes:
        source: The table that the rows come from.
        row_numbers: Each row's number, as a spreadsheet would show it.
        columns: The columns by canonical name, as text or in the type that the file gave them.
        files: Each row's file name, in a batch that was concatenated from several.
    """

    source: SourceInfo
    row_numbers: Integers
    columns: Mapping[str, pa.ChunkedArray]
    files: NDArray[np.object_] | None = None
    _encoded_labels: dict[str, tuple[list[str], NDArray[np.int32]]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @classmethod
    def from_columns(
        cls,
        source: SourceInfo,
        row_numbers: Integers,
        locations: Mapping[str, Sequence[ColumnLocation]],
        get_column: Callable[[int], pa.ChunkedArray],
    ) -> RawBatch:
        """Build a batch without its blank rows, by calling `get_column` on each index.

        Several locations form one composite key.
        """
        get_column, columns = cache(get_column), {}
        is_blank = np.ones(len(row_numbers), bool)

        def load_part(name: str, location: ColumnLocation) -> RawBatch:
            if isinstance(location, str):
                constant = pa.repeat(replace_lone_surrogates(location), len(row_numbers))
                return cls(source, row_numbers, {name: pa.chunked_array([constant])})
            part = cls(source, row_numbers, {name: get_column(location)})
            if is_blank.any():
                is_blank[:] &= part.is_blank(name)
            return part

        for name, part_locations in locations.items():
            parts = [load_part(name, location) for location in part_locations]
            if len(parts) > 1:
                columns[name] = build_composite_key([part.get_identifiers(name) for part in parts])
            else:
                columns[name] = parts[0].columns[name]
        return cls(source, row_numbers, columns).filter_rows(~is_blank)

    @classmethod
    def concat_batches(cls, batches: Sequence[RawBatch]) -> RawBatch:
        """Concatenate batches with the same columns. A column of mixed types becomes text."""
        columns = {}
        for name in batches[0].columns:
            parts = [batch.columns[name] for batch in batches]
            if len({part.type for part in parts}) > 1:
                parts = [convert_to_text(part).cast(pa.string()) for part in parts]
            columns[name] = pa.chunked_array([chunk for part in parts for chunk in part.chunks])
        names = np.array([batch.source.name for batch in batches], object)
        source = replace(batches[0].source, reread=lambda: iter(batches))
        row_numbers = np.concatenate([batch.row_numbers for batch in batches])
        return cls(source, row_numbers, columns, np.repeat(names, list(map(len, batches))))

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def select_columns(self, *names: str) -> RawBatch:
        """Return the batch with only those of `names` that it has."""
        columns = {name: column for name, column in self.columns.items() if name in names}
        return replace(self, columns=columns)

    def filter_rows(self, mask: Mask) -> RawBatch:
        """Return the rows where `mask` is true."""
        if mask.all():
            return self
        arrow_mask = pa.array(mask)
        columns = {name: column.filter(arrow_mask) for name, column in self.columns.items()}
        files = None if self.files is None else self.files[mask]
        return RawBatch(self.source, self.row_numbers[mask], columns, files)

    def take_rows(self, indices: Integers) -> RawBatch:
        """Return the rows at `indices`, in that order."""
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        files = None if self.files is None else self.files[indices]
        return RawBatch(self.source, self.row_numbers[indices], columns, files)

    def get_text(self, name: str) -> pa.ChunkedArray:
        """Return column `name` as unmodified text; all null if the batch lacks it."""
        if name not in self.columns:
            return pa.chunked_array([pa.nulls(len(self), pa.string())])
        return convert_to_text(self.columns[name])

    def get_labels(self, name: str) -> pa.ChunkedArray:
        """Return column `name` as normalised identifiers. Blank is null, but `NA` is a label."""
        if name not in self.columns:
            return self.get_text(name)
        return _normalize_labels(self.get_text(name), normalize_label)

    def get_identifiers(self, name: str) -> pa.ChunkedArray:
        """Return `get_labels(name)` with `101.0` as `101`. Raise `InputError` for a rounded one."""
        return pa.chunked_array([self.encode_identifiers(name).dictionary_decode()])

    def encode_identifiers(self, name: str) -> pa.DictionaryArray:
        """Return `get_identifiers(name)` dictionary-encoded."""
        text = self.get_text(name)
        values, codes = encode_dictionary(text)
        labels = list(map(normalize_identifier, values.to_pylist()))
        if (code := find_rounded_identifier(labels, self.columns.get(name, text).type)) is not None:
            self.raise_for_invalid_rows(codes == code, name, ROUNDED_IDENTIFIER)
        return (
            pa.array([label or None for label in labels], pa.string())
            .dictionary_encode()
            .take(codes)
        )

    def encode_labels(self, name: str) -> tuple[list[str], NDArray[np.int32]]:
        """Return the distinct values of column `name`, normalised, and each row's index in them."""
        if name not in self.columns:
            return [""], np.zeros(len(self), np.int32)
        if name not in self._encoded_labels:
            values, codes = encode_dictionary(self.get_text(name))
            self._encoded_labels[name] = list(map(normalize_label, values.to_pylist())), codes
        return self._encoded_labels[name]

    def is_blank(self, name: str) -> Mask:
        """Return the mask of rows where column `name` is absent, null, NaN or whitespace."""
        column = self.columns.get(name)
        if column is None:
            return np.ones(len(self), bool)
        if is_text(column):
            is_empty = pc.or_kleene(pc.equal(column, ""), pc.utf8_is_space(column))
            return convert_to_mask(is_empty, null=True)
        return convert_to_mask(pc.is_null(column, nan_is_null=True))

    def search_table(self, search: Callable[[RawBatch], set[str]]) -> set[str]:
        """Return `search(self)`, or if that is empty, its union over the whole source table."""
        return search(self) or set().union(*map(search, self.source.reread()))

    def raise_for_invalid_rows(self, is_invalid: Mask, name: str, message: str) -> None:
        """Call `raise_for_row` on the first row where `is_invalid` is true, if there is one."""
        if is_invalid.any():
            self.raise_for_row(int(is_invalid.argmax()), name, message)

    def raise_for_row(self, index: int, name: str, message: str) -> NoReturn:
        """Raise `InputError` with the row's file, number and value of `name`, then `message`."""
        value = " ".join((self.get_text(name)[index].as_py() or "")[:200].split())
        excerpt = value[:60] + "..." * (len(value) > 60)
        file = self.source.name if self.files is None else self.files[index]
        raise InputError(f'{file}, row {self.row_numbers[index]}: {name} "{excerpt}" {message}')


def group_by_size[T](items: Iterable[T], get_size: Callable[[T], int]) -> Iterator[list[T]]:
    """Yield `items` in lists of about `BATCH_BYTES`, where `get_size` gives an item's bytes.

    The last list is yielded only after `items` is exhausted, so an error that is raised at the end
    of a file suppresses it.
    """
    group: list[T] = []
    byte_count = 0
    for item in items:
        if byte_count > BATCH_BYTES:
            yield group
            group, byte_count = [], 0
        group.append(item)
        byte_count += get_size(item)
    if group:
        yield group


def concat_record_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Return `batches` concatenated into tables of about `BATCH_BYTES`."""
    return map(pa.Table.from_batches, group_by_size(batches, pa.RecordBatch.get_total_buffer_size))


def convert_to_mask(booleans: pa.ChunkedArray, null: bool = False) -> Mask:
    """Return Arrow `booleans` as a NumPy mask in which each null has the value `null`."""
    filled = booleans.fill_null(null) if booleans.null_count else booleans
    array = filled.combine_chunks() if isinstance(filled, pa.ChunkedArray) else filled
    # Arrow's own conversion handles one bit at a time.
    bits = np.unpackbits(np.frombuffer(array.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def encode_dictionary(column: pa.ChunkedArray) -> tuple[pa.Array, NDArray[np.int32]]:
    """Return the distinct values of `column`, including null, and each row's index in them.

    A column that is already dictionary-encoded keeps its values, even those that no row has.
    """
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary, encoded.indices.to_numpy()


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def convert_to_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return `column` as text. Durations become seconds, and nested values become JSON."""
    if is_text(column):
        return column
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("us"), safe=False)
    elif not (pa.types.is_floating(column.type) or pa.types.is_nested(column.type)):
        return column.cast(pa.string())
    return pa.chunked_array([list(map(_format_value, column.to_pylist()))], pa.string())


def build_composite_key(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Join columns into one identifier, such as `S148/A79`; null where all `parts` are blank."""
    labels = (_normalize_labels(convert_to_text(part), normalize_identifier) for part in parts)
    escaped = [pc.replace_substring(part, KEY_SEPARATOR, "%2F").fill_null("") for part in labels]
    joined = pc.binary_join_element_wise(*escaped, KEY_SEPARATOR)
    return pc.if_else(pc.equal(joined, KEY_SEPARATOR * (len(parts) - 1)), None, joined)


def build_column(values: Sequence[Any]) -> pa.ChunkedArray:
    """Return Python `values` as a typed column if all are numbers or all booleans, else as text."""
    types = set(map(type, values)) - {type(None)}
    if dict in types:
        values = list(map(unwrap_value, values))
        types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return _build_text_column(values)
    # A float would round a long identifier.
    integers = (value for value in values if type(value) is int) if int in types else ()
    is_exact = types <= {int, float} and max(map(abs, integers), default=0) < 2**53
    if is_exact or types == {bool}:
        return pa.chunked_array([pa.array(values, from_pandas=True)])
    return _build_text_column(list(map(_format_value, values)))


def map_to_most_common_case(labels: Iterable[str]) -> dict[str, str]:
    """Map each label to the most frequent of the `labels` that differ from it only in case."""
    counts = Counter(labels)
    ascending = sorted(counts, key=lambda label: (counts[label], label))
    most_common = {label.casefold(): label for label in ascending}
    return {label: most_common[label.casefold()] for label in counts}


def _build_text_column(values: Sequence[str | None]) -> pa.ChunkedArray:
    try:
        return pa.chunked_array([values], pa.string())
    except UnicodeEncodeError:
        return _build_text_column([value and replace_lone_surrogates(value) for value in values])


def _format_value(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    if isinstance(value, bytes):
        return _format_bytes(value)
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        if value != value:
            return None
        text = str(int(value) if value.is_integer() else float(value))
        # Exactly three decimals could be parsed as a thousands group.
        return text + "0" * (text[-4:-3] == ".")
    # calamine returns a midnight timestamp as a date.
    return f"{value} 00:00:00" if type(value) is date else str(value)


def _format_bytes(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return str(UUID(bytes=value)) if len(value) == 16 else value.hex()


def _normalize_labels(
    text: pa.ChunkedArray, normalize: Callable[[str | None], str]
) -> pa.ChunkedArray:
    values, codes = encode_dictionary(text.cast(pa.string()))
    is_irregular = ~convert_to_mask(pc.match_substring_regex(values, _PLAIN_LABEL), null=True)
    if not is_irregular.any():
        return text.cast(pa.string())
    labels = [normalize(label) or None for label in values.filter(is_irregular).to_pylist()]
    values = pc.replace_with_mask(values, is_irregular, pa.array(labels, pa.string()))
    return pa.chunked_array([values.take(codes)])
