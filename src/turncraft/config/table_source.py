"""Settings of one input table, shared by both studies."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, model_serializer

from turncraft.config.base import Settings
from turncraft.tabular.options import Quoting


def _coerce_list(raw_value: Any) -> Any:
    return raw_value if isinstance(raw_value, list | tuple) else [raw_value]


def _coerce_names(raw_value: Any) -> Any:
    """Accept one name or a list. Integers become text, because table cells are compared as text."""
    return [str(name) if isinstance(name, int) else name for name in _coerce_list(raw_value)]


def _coerce_keys(raw_value: Any) -> Any:
    is_mapping = isinstance(raw_value, dict)
    return {str(key): value for key, value in raw_value.items()} if is_mapping else raw_value


def _validate_encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError:
        raise ValueError(f'"{name}" is not an encoding such as utf-8 or cp1252.') from None
    return name


Names = Annotated[
    list[str], BeforeValidator(_coerce_names, json_schema_input_type=str | int | list[str | int])
]
Encoding = Annotated[str, AfterValidator(_validate_encoding)]


class TableSource(Settings):
    """The location of a table and the options for reading it."""

    path: str
    """A CSV, TSV, JSON, Parquet, SQLite or xlsx file, plain or gzipped; or a directory or glob."""
    columns: dict[str, Names] = {}
    """Maps a standard column name to yours. `session` may be a list, `_file` or `_directory`."""
    sheet: str | None = None
    """The sheet of a workbook; by default the one that has the columns."""
    table: str | None = None
    """The table or view of an SQLite database; by default the one that has the columns."""
    records: str | None = None
    """The field that holds a nested array of rows. The other fields stay columns."""
    quoting: Quoting | None = None
    """How delimited text writes a quote: doubled (by default), after a backslash, or as it is."""
    encoding: Encoding = "utf-8"
    """The encoding of a text file that has no byte-order mark."""
    separator: Literal[",", ";", "\t", "|"] | None = None
    """The delimiter of a text file; by default it is inferred from the header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where a number such as 1,234 is ambiguous."""

    @model_serializer(mode="wrap")
    def _serialize_explicit_keys(self, serialize: Any) -> dict[str, Any]:
        # An unset key inherits the corpus's value, so it must stay unset after a JSON round trip.
        explicit_keys = self.model_fields_set
        return {key: value for key, value in serialize(self).items() if key in explicit_keys}


class SessionsSource(TableSource):
    """The table of outcomes, students, tutors and tasks."""

    missing_values: Annotated[
        list[float | str],
        BeforeValidator(_coerce_list, json_schema_input_type=float | str | list[float | str]),
    ] = []
    """Further cell values that mean a missing score or covariate, such as -9 or `absent`."""
    outcome_values: Annotated[dict[str, float], BeforeValidator(_coerce_keys)] = {}
    """Maps the words of `outcome`, `pretest` and `posttest` to numbers, as in `{A: 4, B: 3}`."""
