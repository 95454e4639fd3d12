"""Detects a tab-separated cell such as `"x"` whose quotes may be part of its text.

Many programs write tab-separated files without quoting any cell, unlike comma-separated ones.
"""

import re
from collections.abc import Iterable, Sequence

from turncraft.errors import InputError

_QUOTED_CELL = re.compile(r'"[^"]*"')


def check_quoted_cells(
    source_name: str, rows: Iterable[tuple[int, str]], indices: Sequence[int]
) -> None:
    """Raise `InputError` for a quoted cell at `indices`, unless the file shows that it quotes.

    `rows` are the row numbers and the lines of the file, from its header on.
    """
    # A spreadsheet quotes each cell with a comma, even between tabs.
    with_comma = without_comma = None
    has_unquoted_comma = False
    for position, (row_number, line) in enumerate(rows):
        if '"' not in line:
            has_unquoted_comma |= "," in line
            continue
        cells = line.rstrip("\r\n").split("\t")
        quoted = [cell for cell in cells if cell.startswith('"')]
        # Such a cell encloses a tab, a line break or a doubled quote. Otherwise the parser fails.
        if not all(map(_QUOTED_CELL.fullmatch, quoted)):
            return
        if quoted and (position == 0 or 2 * len(quoted) > len(cells)):
            return
        for index, cell in enumerate(cells):
            if not cell.startswith('"'):
                has_unquoted_comma |= "," in cell
            elif index in indices and "," in cell:
                with_comma = with_comma or (row_number, cell)
            elif index in indices and cell != '""':
                without_comma = without_comma or (row_number, cell)
    if ambiguous := without_comma or (with_comma if has_unquoted_comma else None):
        raise InputError(
            f"{source_name}, row {ambiguous[0]}: the quotes of {ambiguous[1][:60]} could be part "
            "of the text, because no cell of this tab-separated file needs them. Set quoting: none "
            "in the config to keep them, or quoting: double to remove them."
        )
