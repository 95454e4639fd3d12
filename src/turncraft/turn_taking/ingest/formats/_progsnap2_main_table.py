"""Determine which columns and events of a ProgSnap2 main table hold its times and its code."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from turncraft.tabular.header import normalize_name
from turncraft.tabular.numbers import parse_numbers
from turncraft.tabular.raw_batch import Integers, Mask, RawBatch

# In order of preference: the client's timestamp has no network delay.
TIME_COLUMNS = ("time", "ClientTimestamp", "ServerTimestamp", "X-ElapsedTime")
CODE_COLUMNS = ("Code", "X-CodeState")
# Stands for the columns of keystrokes among the names of columns that hold code.
KEYSTROKES = "InsertText"
# These are the edits of a data set whose File.Edit events are absent or have no code.
SUBMISSIONS = ("Submit", "File.Submit", "File.Save", "Compile", "Run.Program", "Run.Test")


@dataclass
class MainTableCounts:
    """The number of values by column: in all rows, in the edits and in the submissions."""

    times: Counter[str] = field(default_factory=Counter)
    edits: Counter[str] = field(default_factory=Counter)
    submissions: Counter[str] = field(default_factory=Counter)
    # One CodeStateID for each SubjectID.
    example_states: dict[str, str] = field(default_factory=dict)

    def select_time_column(self) -> str:
        """Return the user's `time` column, or else the timestamp with the most values."""
        return "time" if self.times["time"] else max(TIME_COLUMNS, key=self.times.__getitem__)

    def select_code_column(self, has_states: bool) -> tuple[str | None, bool]:
        """Return the column that gives the code, and whether edits have it or only submissions."""
        columns = (*CODE_COLUMNS, "CodeStateID") if has_states else CODE_COLUMNS
        # Some data sets log every keystroke, and a snapshot only now and then.
        min_count = max(1, self.edits[KEYSTROKES] / 2)
        for name in (*columns, KEYSTROKES):
            if self.edits[name] >= min_count:
                return name, True
        return next((name for name in columns if self.submissions[name]), None), False


def count_values(batches: Iterable[RawBatch], edit_types: Iterable[str]) -> MainTableCounts:
    """Return the counts of the main table, whose edits are the events of `edit_types`."""
    counts = MainTableCounts()
    for batch in batches:
        is_edit = match_values(batch, "EventType", *edit_types)
        is_submission = match_values(batch, "EventType", *SUBMISSIONS)
        has_values = {name: ~batch.is_blank(name) for name in (*CODE_COLUMNS, "CodeStateID")}
        has_values[KEYSTROKES] = has_keystroke(batch)
        for name, has_value in has_values.items():
            counts.edits[name] += int((has_value & is_edit).sum())
            counts.submissions[name] += int((has_value & is_submission).sum())
        counts.times.update({name: int((~batch.is_blank(name)).sum()) for name in TIME_COLUMNS})
        states = batch.select_columns("SubjectID", "CodeStateID")
        states = states.filter_rows(has_values["CodeStateID"] & (is_edit | is_submission))
        pairs = (states.get_labels(name).to_pylist() for name in ("SubjectID", "CodeStateID"))
        counts.example_states.update(zip(*pairs, strict=True))
    return counts


def match_values(batch: RawBatch, name: str, *values: str) -> Mask:
    """Return the rows whose column `name` is one of `values`, ignoring case and punctuation."""
    labels, codes = batch.encode_labels(name)
    accepted = set(map(normalize_name, values))
    return np.array([normalize_name(label) in accepted for label in labels])[codes]


def has_keystroke(batch: RawBatch) -> Mask:
    """Return the rows that insert or delete text, which may be white space."""
    lengths = [pc.binary_length(batch.get_text(name)) for name in ("InsertText", "DeleteText")]
    has_text = [length.fill_null(0).to_numpy() > 0 for length in lengths]
    return np.asarray(has_text[0] | has_text[1] | (parse_delete_lengths(batch) > 0))


def parse_delete_lengths(batch: RawBatch) -> Integers:
    """Return each row's DeleteLength in characters, or 0 if it is blank."""
    lengths = np.nan_to_num(parse_numbers(batch, "DeleteLength"))
    is_invalid = (lengths < 0) | (lengths >= 2**31) | (lengths != np.floor(lengths))
    batch.raise_for_invalid_rows(is_invalid, "DeleteLength", "is not a number of characters.")
    return lengths.astype(np.int64)
