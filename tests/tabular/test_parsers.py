from types import SimpleNamespace

import numpy as np
import pytest

from turncraft.errors import InputError
from turncraft.tabular import delimited, raw_batch
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.numbers import parse_numbers
from turncraft.tabular.options import ReadOptions
from turncraft.tabular.reader import read_batches
from turncraft.tabular.times import DAY, SECOND, parse_times


@pytest.fixture
def read_column(tmp_path):
    """Return a function that saves cells as the column `value` of a CSV file, and reads it."""

    def read_column(cells, **options):
        path = tmp_path / "table.csv"
        path.write_text("id;value\n" + "".join(f"a;{cell}\n" for cell in cells))
        columns = ColumnSpec(["id", "value"], [["value"]], {})
        return list(read_batches(str(path), path.name, ReadOptions(**options), columns))

    return read_column


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 128)
    monkeypatch.setattr(raw_batch, "BATCH_BYTES", 128)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2"], [1.5, 2]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["1.234,5", "1\u00a0234,5", "1,234.5"], [1234.5] * 3),
        (["−1", " 1E+2 ", "１２", "50 %"], [-1, 100, 12, 50]),
        (["n/a", "NaN", "", "3"], [np.nan, np.nan, np.nan, 3]),
    ],
)
def test_numbers_are_parsed_in_any_locale(read_column, cells, expected):
    [batch] = read_column(cells)
    np.testing.assert_array_equal(parse_numbers(batch, "value", percent_of=100), expected)


@pytest.mark.parametrize(("cell", "decimal"), [("1,234", ","), ("1.234", ".")])
def test_ambiguous_number_requires_the_decimal_option(read_column, cell, decimal):
    with pytest.raises(InputError, match=r"row 2: value .* decimals or thousands.*decimal:"):
        parse_numbers(read_column([cell])[0], "value")
    for mark in ".,":
        [batch] = read_column([cell], decimal=mark)
        assert parse_numbers(batch, "value")[0] == (1.234 if mark == decimal else 1234)


def test_decimal_mark_is_inferred_from_a_later_batch(read_column, small_batches):
    first_batch, *later_batches = read_column(["1,234"] * 50 + ["2,5"])
    assert later_batches
    assert parse_numbers(first_batch, "value")[0] == 1.234


def test_date_order_is_inferred_from_a_later_batch(read_column, small_batches):
    days = [1] * 50 + [13]
    batches = read_column(f"{day}/2/2025 10:00:{second:02}" for second, day in enumerate(days))
    assert len(batches) > 1
    options = SimpleNamespace(time_unit=None, date_order=None, timezone=None)
    micros = np.concatenate([parse_times(batch, "value", options).micros for batch in batches])
    assert micros[-1] - micros[0] == 12 * DAY + 50 * SECOND
