"""Label normalisation. Imports only the standard library, so a deployed policy can use it."""

import re
import unicodedata


def normalize_label(label: str | None) -> str:
    """Return `label` in NFKC form, without NUL characters and with whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFKC", label or "").replace("\0", "").split())


def normalize_identifier(label: str | None) -> str:
    """Return `normalize_label(label)`, with an integer that was saved as `101.0` as `101`."""
    label = normalize_label(label)
    # Three zeros could be a thousands group.
    match = label.endswith("0") and re.fullmatch(r"(-?\d+)[.,]00?", label)
    return match[1] if match else label


def fold_label(value: object) -> str:
    """Return the key by which `value` matches a category: its text, normalised and case-folded."""
    return normalize_identifier(str(value)).casefold()


def replace_lone_surrogates(text: str) -> str:
    """Return `text` with U+FFFD for each half of a surrogate pair, which UTF-8 cannot encode."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
