"""The item table and the model of the user, in the form that the kernels read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from turncraft.caching.kernels import compile_kernel
from turncraft.config.base import Settings
from turncraft.config.experiments import ErrorRate, MatchCount, StepLimit
from turncraft.mdp.model import FloatArray, IntArray

# No kernel allocates, and reference counting would dominate the cost of a turn on a small table.
dialogue_kernel = compile_kernel(_nrt=False, error_model="numpy")

# Marks the absence of an item, a slot or a value.
NO_INDEX = -1

# By slot and item: the index of the item's value.
type ValueMatrix = NDArray[np.uint32]
# Unsigned, so that indexing with an item needs no check for a negative index.
type Items = NDArray[np.uint32]
# Callers cast to int64 where numba would otherwise compile a kernel for a second integer type.
type Index = int | np.int64


@dataclass(frozen=True, eq=False)
class ItemTable:
    """A table in which rows that are equal on every slot form one item.

    Values are indexed across slots: those of slot s are `offsets[s]` up to `offsets[s + 1]`.
    """

    slots: dict[str, list[str]]
    """Each slot's values."""
    row_codes: NDArray[np.int32]
    """By slot and row: the index of the row's value within its slot."""

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[str]]) -> Self:
        """Return the table with these `columns`, each with one value per row."""
        slots, row_codes = {}, []
        for slot, column in columns.items():
            codes = {value: code for code, value in enumerate(dict.fromkeys(column))}
            slots[slot] = list(codes)
            row_codes.append(np.fromiter(map(codes.__getitem__, column), np.int32))
        return cls(slots, np.array(row_codes))

    @cached_property
    def offsets(self) -> IntArray:
        return np.cumsum([0, *map(len, self.slots.values())])

    @cached_property
    def row_items(self) -> IntArray:
        """The item of each row."""
        items = np.zeros(self.row_codes.shape[1], np.int64)
        for codes, values in zip(self.row_codes, self.slots.values(), strict=True):
            items = np.unique(items * len(values) + codes, return_inverse=True)[1]
        return items

    @cached_property
    def row_counts(self) -> IntArray:
        """The number of rows of each item."""
        return np.bincount(self.row_items)

    @cached_property
    def item_values(self) -> ValueMatrix:
        values = np.empty((len(self.slots), len(self.row_counts)), np.uint32)
        values[:, self.row_items] = self.row_codes + self.offsets[:-1, None]
        return values


class DialogueSettings(Settings):
    """The settings of a `dialogue` experiment that a deployed manager needs. Rates are by slot."""

    matches: MatchCount
    max_steps: StepLimit
    turn_cost: PositiveFloat
    wrong_cost: PositiveFloat
    missed: Annotated[list[ErrorRate], Field(min_length=1)]
    misheard: list[ErrorRate]
    dontcare_probability: ErrorRate
    goal_change_probability: ErrorRate


class Domain(NamedTuple):
    """What the bot assumes about the items, the recogniser and the user."""

    item_values: ValueMatrix
    item_rows: NDArray[np.uint32]  # its transpose, for passes over all the slots of an item
    offsets: IntArray
    item_sizes: IntArray  # how much of `matches` an item takes: its row count, at most `matches`
    popularity: FloatArray  # by item: the probability that it is a user's goal
    missed: FloatArray  # by slot
    misheard: FloatArray  # by slot
    dontcare_probability: float
    goal_change_probability: float
    matches: int
    max_steps: int
    failure_turns: float  # the cost of a wrong answer, in turns


def build_domain(table: ItemTable, settings: DialogueSettings) -> Domain:
    """Return the domain in which every row of `table` is equally popular."""
    return Domain(
        item_values=table.item_values,
        item_rows=np.ascontiguousarray(table.item_values.T),
        offsets=table.offsets,
        item_sizes=np.minimum(table.row_counts, settings.matches),
        popularity=table.row_counts / table.row_counts.sum(),
        missed=np.array(settings.missed, float),
        # A slot with a single value cannot be misheard as another.
        misheard=np.array(settings.misheard, float) * (np.diff(table.offsets) > 1),
        dontcare_probability=float(settings.dontcare_probability),
        goal_change_probability=float(settings.goal_change_probability),
        matches=settings.matches,
        max_steps=settings.max_steps,
        failure_turns=settings.wrong_cost / settings.turn_cost,
    )
