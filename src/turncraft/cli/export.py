"""Write the log of `turncraft serve` to a Parquet file that the workflow reads as `events`.

The service may keep running. The file has every row that was committed when the export began.
"""

import argparse
from pathlib import Path

from turncraft.cli.serve import add_database_argument
lazy from turncraft.turn_taking.service.database import open_database
lazy from turncraft.turn_taking.service.export import export_log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_database_argument(parser)
    parser.add_argument(
        "--out", type=Path, default="log.parquet", help="the output file (default: %(default)s)"
    )


def run_command(arguments: argparse.Namespace) -> int:
    """Export the log, and return the exit status."""
    with open_database(arguments.database) as engine:
        row_count = export_log(engine, arguments.out.expanduser())
    print(f"Wrote {row_count:,} rows to {arguments.out}.")
    return 0
