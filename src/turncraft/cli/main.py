"""Learn when a tutor should speak, and compare online learners for dialogue management."""

import argparse
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from turncraft import cli
from turncraft.errors import DISK_FULL_MESSAGE, INTERRUPT_MESSAGE, InputError, is_disk_full_message


def main(argv: Sequence[str] | None = None) -> int:
    """Run the subcommand in `argv`, by default the process's arguments, and return its status."""
    parser = argparse.ArgumentParser(prog="turncraft", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(cli.__path__):
        if module.name != "main":
            command = import_module(f"{cli.__name__}.{module.name}")
            description = command.__doc__ or ""
            subparser = commands.add_parser(
                module.name, help=description.partition("\n")[0], description=description
            )
            command.add_arguments(subparser)
            subparser.set_defaults(run_command=command.run_command)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run_command(arguments))
    except (InputError, OSError) as error:
        print(DISK_FULL_MESSAGE if is_disk_full_message(str(error)) else error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(INTERRUPT_MESSAGE, file=sys.stderr)
        return 130
