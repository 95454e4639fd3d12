"""Write a corpus's sessions, summary and exclusions tables."""

from collections.abc import Mapping

from turncraft.tabular.csv_writer import write_csv
from turncraft.tabular.storage import write_table
from turncraft.turn_taking.ingest.sessions import SessionTables, validate_outcomes


def write_session_tables(tables: SessionTables, folds: int, paths: Mapping[str, str]) -> None:
    """Call `write_named_tables`, unless `validate_outcomes` rejects the sessions."""
    validate_outcomes(tables.sessions, folds)
    write_named_tables(tables, paths)


def write_named_tables(tables: SessionTables, paths: Mapping[str, str]) -> None:
    """Write `tables` to those of a rule's output `paths` whose key is a field or `<field>_csv`."""
    for key, path in paths.items():
        if (name := key.removesuffix("_csv")) in SessionTables._fields:
            (write_table if name == key else write_csv)(getattr(tables, name), path)
