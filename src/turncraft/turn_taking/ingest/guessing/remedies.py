"""The settings that the readers' errors propose. The readers alone diagnose a file."""

import re
import zlib
from contextlib import suppress

from turncraft.errors import InputError
from turncraft.tabular.files import get_extension, open_text
from turncraft.tabular.raw_batch import BATCH_BYTES
from turncraft.turn_taking.ingest.guessing.entries import Entry, Guess

TABLE_REMEDIES = {
    "encoding": "cp1252",
    "text_format": "escaped",
    "time_unit": "milliseconds|days",
    "date_order": "day_first|month_first",
}
SETTING_REMEDIES = {"language": "[a-z]+", "folds": r"\d+"}
_REASONS = {
    "language": "from the syntax of the students' work",
    "folds": "there are only this many students with an outcome",
    "date_order": "every date fits both day_first and month_first",
}


def list_file_remedies(path: str) -> dict[str, str]:
    """Return `TABLE_REMEDIES`, and the one `quoting` that is plausible for the file `path`."""
    if get_extension(path) in (".tsv", ".tab", ".txt"):
        return TABLE_REMEDIES | {"quoting": "none"}
    # Any other stray quote is damage, which a setting must not hide.
    with (
        suppress(OSError, EOFError, zlib.error),
        open_text(path, "utf-8", errors="replace") as file,
    ):
        if '\\"' in file.read(BATCH_BYTES):
            return TABLE_REMEDIES | {"quoting": "backslash"}
    return TABLE_REMEDIES


def apply_remedy(error: InputError, remedies: dict[str, str], entry: Entry) -> bool:
    """Add to `entry` the first of `remedies` that `error` proposes. Return whether there is one."""
    for key, pattern in remedies.items():
        if key not in entry and (match := re.search(rf"\b{key}: ({pattern})\b", str(error))):
            value = int(match[1]) if match[1].isdecimal() else match[1]
            entry[key] = Guess(value, _REASONS.get(key, "the logs cannot be read without it"))
            return True
    return False
