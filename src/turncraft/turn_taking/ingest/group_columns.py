"""Find the columns of a sessions table that group students, such as a class or a section."""

import re
from itertools import count

import numpy as np
import pyarrow as pa

from turncraft.tabular.numbers import MISSING_VALUES
from turncraft.tabular.raw_batch import Integers, encode_dictionary

# The sessions table's schema metadata holds the unused group columns as a JSON list of names.
UNUSED_GROUP_COLUMNS_KEY = b"turncraft.unused_group_columns"
MIN_MEAN_GROUP_SIZE = 2
MIN_SINGLE_GROUP_FRACTION = 0.9

_GROUP_NAME = re.compile(
    r"\b(class|classroom|section|cohort|school|group|course|teacher|instructor|period|site|campus"
    r"|room|lab|team|semester|term|condition|arm|cluster|district|block|batch)"
    r"( (id|number|no|nr|num|code))?$"
)
# Adjusting for a result of the session would bias the test, so such a column is never suggested.
_RESULT_NAME = re.compile(r"\b(score|grade|mark|points|result|passed|posttest|outcome|final)s?$")


def separate_words(name: str) -> str:
    """Return a column name as lower-case words and numbers: `ClassID` gives `class id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_group_name(name: str) -> bool:
    """Return whether the column `name` denotes a group, so that its numbers are labels."""
    return bool(_GROUP_NAME.search(separate_words(name)))


def find_group_columns(students: Integers, columns: pa.Table) -> list[str]:
    """Return the names of the text `columns` that partition the students into several groups.

    `students` has the index of each row's student, or -1 for a row that does not count.
    """
    first_rows = {}
    for name, column in zip(columns.column_names, columns.columns, strict=True):
        values, codes = encode_dictionary(column.filter(students >= 0))
        folded = [(value or "").casefold() for value in values.to_pylist()]
        labels = dict(zip(dict.fromkeys(folded), count(), strict=False))
        is_present = np.array([label not in MISSING_VALUES for label in folded], bool)[codes]
        indices = np.array([labels[label] for label in folded], np.int64)[codes]
        pairs = np.unique((students[students >= 0] * len(labels) + indices)[is_present])
        label_counts = np.unique_counts(pairs // max(len(labels), 1)).counts
        if _is_partition(name, labels.keys() - MISSING_VALUES, label_counts):
            first_rows[name] = is_present.argmax()
    return sorted(first_rows, key=first_rows.__getitem__)


def _is_partition(name: str, labels: set[str], label_counts: Integers) -> bool:
    """`label_counts` has the number of distinct labels of each student who has any."""
    student_count = len(label_counts)
    if not 1 < len(labels) <= student_count / MIN_MEAN_GROUP_SIZE:
        return False
    if is_group_name(name):
        return True
    single_group_count = int(np.count_nonzero(label_counts == 1))
    # Under any other name, numbers are more likely to be measurements than codes.
    number_count = sum(bool(re.fullmatch(r"[-+\d.,% ]+", label)) for label in labels)
    return (
        single_group_count >= MIN_SINGLE_GROUP_FRACTION * student_count
        and number_count < len(labels) / 2
        and not _RESULT_NAME.search(separate_words(name))
    )
