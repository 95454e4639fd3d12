"""Equality of the values of an item table. Needs only the standard library."""

import re
from decimal import Context, Decimal

from turncraft.tabular.labels import normalize_label

# The value of an empty cell, which is a value like any other.
MISSING_VALUE = "(none)"

_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d{1,3})?")


def fold_value(value: object) -> str:
    """Return a key that is equal for all spellings of `value`.

    Letter case and spacing are ignored, and so is the notation of a number: `10`, `10.0` and
    `1e1` are equal. None, NaN and blank text give `MISSING_VALUE`.
    """
    if value is None or (isinstance(value, float) and value != value):
        return MISSING_VALUE
    text = normalize_label(str(value)).casefold()
    if _GROUPED_NUMBER.fullmatch(text):
        text = text.replace(",", "")
    if _NUMBER.fullmatch(text):
        # The precision keeps every digit of a long identifier.
        number = Decimal(text.replace(",", ".")).normalize(Context(prec=len(text)))
        return f"{number:f}" if number else "0"
    return text or MISSING_VALUE
