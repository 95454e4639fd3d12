"""Translates a bot's slot names, values and rows to indices, and rejects invalid ones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from operator import itemgetter
from typing import Any

from turncraft.errors import InputError
from turncraft.online.dialogue.domain import ItemTable
from turncraft.online.dialogue.evidence import Observation
from turncraft.online.item_values import fold_value

DONTCARE_VALUE = "dontcare"
# Scores that were rounded may sum to slightly more than 1.
MAX_CONFIDENCE_SUM = 1.02


class Vocabulary:
    """The names of the slots and values of `table`, in any letter case or number notation."""

    def __init__(self, table: ItemTable) -> None:
        self._table = table
        self.slot_names = list(table.slots)
        self.value_names = [value for values in table.slots.values() for value in values]
        self._slot_indices = {fold_value(name): slot for slot, name in enumerate(table.slots)}
        self._value_indices = [
            {fold_value(value): index for index, value in enumerate(values, offset)}
            for values, offset in zip(table.slots.values(), table.offsets.tolist(), strict=False)
        ]

    def find_slot(self, name: object) -> int:
        """Return the index of the slot `name`."""
        if (key := fold_value(name)) not in self._slot_indices:
            raise InputError(f"slot={name!r} is not one of: {', '.join(self.slot_names)}.")
        return self._slot_indices[key]

    def find_value(self, slot: int, value: object) -> int:
        """Return the index of a `value` of `slot`."""
        indices = self._value_indices[slot]
        if (key := fold_value(value)) not in indices:
            nearest = get_close_matches(key, indices, cutoff=0)
            names = ", ".join(repr(self.value_names[indices[each]]) for each in nearest)
            raise InputError(
                f"No item has {self.slot_names[slot]}={value!r}. The nearest values are {names}. "
                "Pass one that manager.slots lists, or call observe_silence()."
            )
        return indices[key]

    def find_item(self, row: object, parameter: str) -> int:
        """Return the item of the table's `row`, which the caller passed as `parameter`."""
        row_items = self._table.row_items
        if (
            isinstance(row, bool)
            or not isinstance(row, Integral)
            or not 0 <= int(row) < len(row_items)
        ):
            raise InputError(
                f"{parameter}={row!r} must be an integer from 0 to {len(row_items) - 1}."
            )
        return int(row_items[int(row)])

    def parse_statement(self, slot: int, value: object, confidence: float | None) -> Observation:
        """Return the observation of a value, with or without `confidence`, or of an n-best list."""
        if isinstance(value, Mapping | list | tuple):
            if confidence is not None:
                raise InputError("An n-best list holds its own scores. Omit confidence.")
            return self._parse_hypotheses(
                slot, value.items() if isinstance(value, Mapping) else value
            )
        if confidence is not None:
            return self._parse_hypotheses(slot, [(value, confidence)])
        if self._is_dontcare(slot, value):
            return Observation("dontcare", slot)
        return Observation("heard", slot, (self.find_value(slot, value),))

    def _is_dontcare(self, slot: int, value: object) -> bool:
        return (
            fold_value(value) == DONTCARE_VALUE and DONTCARE_VALUE not in self._value_indices[slot]
        )

    def _parse_hypotheses(self, slot: int, hypotheses: Iterable[Any]) -> Observation:
        confidences: dict[int | None, float] = defaultdict(float)
        for hypothesis in hypotheses:
            if not isinstance(hypothesis, list | tuple) or len(hypothesis) != 2:
                raise InputError(
                    f"The n-best entry {hypothesis!r} must be a pair (value, confidence)."
                )
            value, confidence = hypothesis
            if not (isinstance(confidence, Real) and 0 <= float(confidence) <= 1):
                raise InputError(f"confidence={confidence!r} must be a probability from 0 to 1.")
            index = None if self._is_dontcare(slot, value) else self.find_value(slot, value)
            confidences[index] += float(confidence)
        if not confidences:
            raise InputError("The n-best list is empty. Call observe_silence() instead.")
        if (total := sum(confidences.values())) > MAX_CONFIDENCE_SUM:
            raise InputError(f"The n-best confidences sum to {total:g}. Scale them to at most 1.")
        ranking = sorted(confidences.items(), key=itemgetter(1), reverse=True)
        if ranking[0][0] is None:
            return Observation("dontcare", slot)
        pairs = [(index, score / max(total, 1)) for index, score in ranking if index is not None]
        return Observation("heard", slot, *zip(*pairs, strict=True))
