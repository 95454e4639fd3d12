"""Finds the columns and labels of a decisions table that could identify or quote a student."""

import re
from collections.abc import Iterable
from itertools import count

import numpy as np
import pyarrow as pa

from turncraft.tabular.raw_batch import Floats, Mask, encode_dictionary
from turncraft.turn_taking.ingest.group_columns import separate_words

MIN_STUDENTS_PER_LABEL = 3
# A column is free text if it has more rare labels than this, and they are the majority.
MAX_RARE_LABEL_COUNT = 20
MIN_IDENTIFIER = 10_000

_PERSON = "student|stu|user|learner|pupil|participant|person|peer|partner"
_PERSONAL_NAME = re.compile(
    rf"(.* )?({_PERSON}|subject|account|roll|matric\w*) ?(id|number|no|nr|num|key)"
    rf"|(.* )?({_PERSON}|first|last|full|given|family|sur) ?name"
    rf"|(({_PERSON}) )?(e ?mail|(tele)?phone|ssn|dob|birth ?date|date of birth|zip|post ?code)"
    rf"( (address|number|code))?|{_PERSON}|[us]id"
)


def is_identifier_name(name: str, is_constant: bool) -> bool:
    """Return whether column `name` denotes a person. `is_constant` is within each session."""
    words = separate_words(name)
    return bool(_PERSONAL_NAME.fullmatch(words)) or (is_constant and words in ("id", "name"))


def has_identifier_values(values: Floats, is_first: Mask) -> bool:
    """Return whether `values` are long integers that change only where `is_first` is true."""
    is_present = ~np.isnan(values)
    values, sessions = values[is_present], is_first.cumsum()[is_present]
    is_constant = not ((np.diff(values) != 0) & (np.diff(sessions) == 0)).any()
    is_long = len(values) and np.median(values) >= MIN_IDENTIFIER
    return bool(is_constant and is_long and (values % 1 == 0).all())


def create_pseudonyms(
    labels: pa.ChunkedArray, identifiers: Iterable[pa.ChunkedArray]
) -> dict[str, str]:
    """Return a pseudonym for each of the `labels` that too few students share.

    Each of `identifiers` gives the student of every row. If the labels are free text, all of them
    get a pseudonym, because a common one is still a student's words.
    """
    dictionary, codes = encode_dictionary(labels)
    is_rare = np.zeros(len(dictionary), bool)
    for identifier in identifiers:
        students, student_codes = encode_dictionary(identifier)
        pairs = np.unique(codes.astype(np.int64) * len(students) + student_codes)
        student_counts = np.bincount(pairs // len(students), minlength=len(dictionary))
        is_rare |= student_counts < min(MIN_STUDENTS_PER_LABEL, len(students) / 2)
    if is_rare.sum() > max(MAX_RARE_LABEL_COUNT, len(dictionary) / 2):
        is_rare[:] = True
    used_names = set(dictionary.to_pylist())
    pseudonyms = (name for number in count(1) if (name := f"unnamed {number}") not in used_names)
    rare_labels = sorted(dictionary.filter(is_rare).drop_null().to_pylist())
    return dict(zip(rare_labels, pseudonyms, strict=False))
