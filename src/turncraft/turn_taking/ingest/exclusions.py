"""Count what is excluded from a corpus, by reason and session."""

import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import encode_dictionary
from turncraft.turn_taking.ingest.ordering import find_group_starts
from turncraft.turn_taking.ingest.schemas import EXCLUSIONS

EXCLUDED_BY_CONFIG = "listed under exclude"
# The `excluded` of a session that only the timing tests skip. The paper's procedure still uses it.
TIMING_TESTS = "session from the timing tests"


class ExclusionCounter:
    """Accumulates an `EXCLUSIONS` table, starting from the rows of `initial`."""

    def __init__(self, initial: pa.Table | None = None) -> None:
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._tables = [] if initial is None else [initial.replace_schema_metadata()]

    def add_sessions(
        self, excluded: str, reason: str, sessions: Iterable[str], detail: str = ""
    ) -> None:
        """Count one exclusion for each item of `sessions`.

        The report prints `reason`, so a value from the logs belongs in `detail`.
        """
        self._counts.update((excluded, reason, detail, session) for session in sessions)

    def add_rows(self, excluded: str, rows: pa.Table) -> None:
        """Count one exclusion for each of `rows`: its `reason`, `session` and any `detail`."""
        columns = {"excluded": excluded, "detail": "", "count": 1}
        columns = {name: pa.repeat(value, len(rows)) for name, value in columns.items()}
        columns |= {name: rows[name].cast(pa.string()).fill_null("") for name in rows.column_names}
        self._tables.append(pa.table(columns, EXCLUSIONS))

    def build_table(self) -> pa.Table:
        """Return the counts, sorted by their other columns."""
        rows = ((*key, count) for key, count in self._counts.items())
        columns = list(zip(*rows, strict=True)) or [()] * len(EXCLUSIONS)
        table = pa.concat_tables([*self._tables, pa.table(columns, schema=EXCLUSIONS)])
        return _sum_counts(table, EXCLUSIONS.names[:-1])


def _sum_counts(table: pa.Table, keys: list[str]) -> pa.Table:
    """Return the sorted distinct `keys` and their total `count`. `group_by` would load pandas."""
    if not len(table := table.select([*keys, "count"])):
        return table
    table = table.sort_by([(key, "ascending") for key in keys])
    starts = np.flatnonzero(find_group_starts(*(encode_dictionary(table[key])[1] for key in keys)))
    totals = np.add.reduceat(table["count"].to_numpy(), starts)
    return table.select(keys).take(starts).append_column("count", pa.array(totals))


def matches_any_pattern(session: str, patterns: Iterable[str]) -> bool:
    """Return whether `session` matches one of `patterns`, whose only wildcard is `*`."""
    return any(fnmatchcase(session, re.sub(r"[\[?]", r"[\g<0>]", glob)) for glob in patterns)


def check_patterns(patterns: Iterable[str], excluded: Iterable[str], example: str | None) -> None:
    """Raise `InputError` for a pattern that matches none of the `excluded` session ids."""
    for pattern in patterns:
        if not any(matches_any_pattern(session, [pattern]) for session in excluded):
            hint = f' An example of a session id is "{example}".' if example else ""
            raise InputError(f'exclude: "{pattern}" matches no session.{hint}')


def count_exclusions(exclusions: pa.Table) -> Counter[tuple[str, str, str]]:
    """Return the totals over all sessions, keyed by `(excluded, reason, detail)`."""
    *keys, totals = _sum_counts(exclusions, ["excluded", "reason", "detail"]).to_pydict().values()
    return Counter(dict(zip(zip(*keys, strict=True), totals, strict=True)))
