"""The document model of the report. Sections build these blocks; `export` renders them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

lazy from matplotlib.figure import Figure

from turncraft.report.formatting import format_value

type Row = Mapping[str, Any]
type Block = Heading | Text | Picture | Table | CollapsibleSection


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    """A paragraph that starts with `lead` in bold."""

    text: str
    lead: str = ""
    style: Literal["plain", "verdict", "caution", "quotable", "verbatim"] = "plain"


@dataclass(frozen=True)
class Picture:
    """A captioned figure. `name` is the stem of its files."""

    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Column:
    """A table column that shows each row's value of `key`.

    `spec` is that of `format_value`, and empty for text. `interval` holds the keys of the lower
    and upper confidence limits. Adjacent columns with the same `group` share it as a header.
    """

    key: str
    label: str
    spec: str = ""
    interval: tuple[str, ...] = ()
    group: str = ""

    def format_cell(self, row: Row) -> str:
        """Return the column's value in `row`, followed by its interval if both limits exist."""
        value, *limits = (row.get(key) for key in (self.key, *self.interval))
        text = format_value(value, self.spec)
        if limits and None not in (value, *limits):
            text += f" [{', '.join(format_value(limit, self.spec) for limit in limits)}]"
        return text


@dataclass(frozen=True)
class Table:
    """A captioned table. `name` is the stem of its files."""

    name: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Row]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper header row as (text, column span) pairs. Empty if no column has a group."""
        names = [column.group for column in self.columns]
        return [(name, len(list(run))) for name, run in groupby(names)] if any(names) else []

    def as_collapsible(self, summary: str) -> CollapsibleSection:
        """Return the table collapsed under the line `summary`."""
        return CollapsibleSection(summary, [self])


@dataclass(frozen=True)
class CollapsibleSection:
    """Blocks that are hidden until the reader clicks `summary`."""

    summary: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Part:
    """The report on one corpus or on the grid. `headline` is its line in the page's overview."""

    title: str
    headline: str
    blocks: Sequence[Block]
    simulated: bool = False
