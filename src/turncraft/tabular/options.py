"""The options that the readers take. The config's table entries satisfy these protocols."""

from dataclasses import dataclass
from typing import Literal, Protocol

# Not `type` aliases, so that the config's JSON schema lists their values inline.
TimeUnit = Literal["seconds", "milliseconds", "microseconds", "minutes", "days"]
DateOrder = Literal["day_first", "month_first"]
Quoting = Literal["double", "backslash", "none"]


class TableOptions(Protocol):
    """How to decode a table. An option that is None is detected from the file."""

    @property
    def sheet(self) -> str | None: ...
    @property
    def table(self) -> str | None: ...
    @property
    def records(self) -> str | None: ...
    @property
    def quoting(self) -> Quoting | None: ...
    @property
    def encoding(self) -> str: ...
    @property
    def separator(self) -> str | None: ...
    @property
    def decimal(self) -> str | None: ...


class TimeOptions(Protocol):
    """How to parse a time column. An option that is None is inferred where it is unambiguous."""

    @property
    def time_unit(self) -> TimeUnit | None: ...
    @property
    def date_order(self) -> DateOrder | None: ...
    @property
    def timezone(self) -> str | None: ...


@dataclass(frozen=True)
class ReadOptions:
    """`TableOptions` for a table that has no config entry of its own."""

    sheet: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    table: str | None = None
    records: str | None = None
    quoting: Quoting | None = None
