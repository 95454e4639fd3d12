"""Detects identifiers that a spreadsheet or a floating-point column has rounded."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

ROUNDED_IDENTIFIER = (
    "was rounded by a spreadsheet or by a floating-point column, so different identifiers may have "
    "become equal. Export the table again with this column as text."
)
_SCIENTIFIC_NOTATION = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
_SPREADSHEET_DIGITS = 15
# Random identifiers end in this many zeros, in total, with probability 1e-8.
_MIN_ZERO_COUNT = 8


def find_rounded_identifier(labels: Sequence[str], data_type: pa.DataType) -> int | None:
    """Return the index of a rounded one among the distinct `labels` of a column, or None."""
    is_float = pa.types.is_floating(data_type)
    exact_limit = 2 ** (np.finfo(data_type.to_pandas_dtype()).nmant + 1) if is_float else None
    long_numbers = {}
    for index, label in enumerate(labels):
        if label.isdecimal():
            if exact_limit and int(label) >= exact_limit:
                return index
            if len(label) > _SPREADSHEET_DIGITS:
                long_numbers[index] = label
        elif "+" in label and _SCIENTIFIC_NOTATION.fullmatch(label):
            return index
    # An epoch time in nanoseconds also ends in zeros, but not after exactly 15 digits.
    digit_counts = [len(label.rstrip("0")) for label in long_numbers.values()]
    zero_count = sum(len(label) - _SPREADSHEET_DIGITS for label in long_numbers.values())
    if zero_count >= _MIN_ZERO_COUNT and max(digit_counts) == _SPREADSHEET_DIGITS:
        return min(long_numbers)
    return None
