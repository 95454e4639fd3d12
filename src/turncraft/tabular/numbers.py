"""Parses numbers with decimal commas, thousands separators and percent signs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.tabular.raw_batch import Floats, Mask, RawBatch, convert_to_mask, is_text

MISSING_VALUES = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".")
BOOLEAN_VALUES = {"true": "1", "false": "0", "yes": "1", "no": "0"}

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"
# In 1,234 or 1.234, the mark could be a decimal mark or a thousands separator.
_AMBIGUOUS_NUMBER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED_NUMBERS = {
    ",": r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$",
    ".": r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$",
    " ": r"^[+-]?[1-9]\d{0,2}( \d{3})+([.,]\d+)?$",
}


def parse_numbers(batch: RawBatch, name: str, percent_of: float | None = None) -> Floats:
    """Return column `name` as floats, NaN where missing; raise `InputError` for any other text.

    Percentages are accepted only with `percent_of`, and "50%" is then half of that value.
    """
    values, is_invalid = try_parse_numbers(batch, name, percent_of)
    message = "is not a number. Correct it, or leave the cell empty."
    batch.raise_for_invalid_rows(is_invalid, name, message)
    return values


def try_parse_numbers(
    batch: RawBatch, name: str, percent_of: float | None = None
) -> tuple[Floats, Mask]:
    """Like `parse_numbers`, but return the mask of invalid cells as well instead of raising."""
    column = batch.columns.get(name)
    if column is None or column.null_count == len(column):
        return np.full(len(batch), np.nan), np.zeros(len(batch), bool)
    if (values := try_cast_numbers(batch, name)) is not None:
        return values, np.isinf(values)
    text = _normalize_text(batch, name)
    scale = np.ones(len(batch))
    if percent_of is not None:
        scale[convert_to_mask(pc.ends_with(text, "%"))] = percent_of / 100
        text = pc.utf8_rtrim(text, "% ")
    text = _normalize_marks(batch, name, text)
    is_number = pc.match_substring_regex(text, _NUMBER)
    values = _cast_to_floats(pc.if_else(is_number, text, None)) * scale
    is_missing = pc.is_in(text, pa.array(MISSING_VALUES))
    return values, ~convert_to_mask(pc.or_(is_number, is_missing)) | np.isinf(values)


def try_cast_numbers(batch: RawBatch, name: str) -> Floats | None:
    """Return column `name` as floats if it is numeric or locale-independent text, else None."""
    column = batch.columns[name]
    try:
        if is_text(column):
            if batch.source.separator == ";" or batch.source.options.decimal == ",":
                return None
            is_empty = pc.equal(pc.binary_length(column), 0)
            if pc.any(is_empty).as_py():
                column = pc.if_else(is_empty, None, column)
            # A cast that fails is slow, so try a few cells first.
            _cast_to_floats(column[:16])
        return None if pa.types.is_temporal(column.type) else _cast_to_floats(column)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def _cast_to_floats(column: pa.ChunkedArray) -> Floats:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(), np.float64)


def _normalize_text(batch: RawBatch, name: str) -> pa.ChunkedArray:
    text = batch.get_text(name).cast(pa.string()).fill_null("")
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    text = pc.ascii_lower(pc.ascii_trim_whitespace(text))
    booleans = pa.array(BOOLEAN_VALUES.values()).take(pc.index_in(text, pa.array(BOOLEAN_VALUES)))
    return pc.coalesce(booleans, text)


def _normalize_marks(batch: RawBatch, name: str, text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove thousands separators, and replace decimal commas by points."""
    is_ambiguous = convert_to_mask(pc.match_substring_regex(text, _AMBIGUOUS_NUMBER))
    decimal = _infer_decimal_mark(batch, name, text, is_ambiguous) if is_ambiguous.any() else None
    for mark, pattern in _GROUPED_NUMBERS.items():
        if pc.any(pc.match_substring(text, mark)).as_py():
            is_grouped = convert_to_mask(pc.match_substring_regex(text, pattern))
            if mark == decimal:
                is_grouped = is_grouped & ~is_ambiguous
            text = pc.if_else(is_grouped, pc.replace_substring(text, mark, ""), text)
    return pc.replace_substring(text, ",", ".")


def _infer_decimal_mark(
    batch: RawBatch, name: str, text: pa.ChunkedArray, is_ambiguous: Mask
) -> str:
    """Return the configured decimal mark, or the one that the column's unambiguous numbers use."""
    source, cache_key = batch.source, ("decimal", name)
    if source.options.decimal is None and cache_key not in source.inferred_formats:
        marks = batch.search_table(lambda rows: _find_decimal_marks(rows, name))
        has_comma = convert_to_mask(pc.match_substring(text, ","))[is_ambiguous].any()
        if not marks and not has_comma and source.separator != ";":
            return "."
        if len(marks) != 1:
            message = (
                'could have decimals or thousands. Set decimal: "." or decimal: "," in the config.'
            )
            batch.raise_for_invalid_rows(is_ambiguous, name, message)
        source.inferred_formats[cache_key] = marks.pop()
    return source.options.decimal or source.inferred_formats[cache_key]


def _find_decimal_marks(batch: RawBatch, name: str) -> set[str]:
    text = pc.utf8_rtrim(_normalize_text(batch, name), "% ")
    text = text.filter(pc.invert(pc.match_substring_regex(text, _AMBIGUOUS_NUMBER)))
    return {
        mark
        for mark in ".,"
        if pc.any(pc.match_substring_regex(text, rf"^[^{mark}]*\d[{mark}]\d+$")).as_py()
    }
