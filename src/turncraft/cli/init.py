"""Write a config for your logs, or a commented starter config.

If PATH is a file of logs, or a directory that holds logs, the config maps them and marks each
guess. A directory receives its config; for a file it goes to the working directory. Any other PATH
names the file or directory to write the starter config to.
"""

import argparse
import shlex
from pathlib import Path
lazy from importlib.resources import files

from turncraft.errors import InputError
from turncraft.progress import log_elapsed_time
from turncraft.tabular.files import expand_path, get_extension, raise_if_disk_full, require_path
lazy from turncraft.turn_taking.ingest.guessing.corpus import (
    DATA_EXTENSIONS,
    infer_corpus,
    verify_corpus,
)
lazy from turncraft.turn_taking.ingest.guessing.entries import Entry, Guess, format_entry

DEFAULT_CONFIG_NAME = "turncraft.yaml"
CONFIG_EXTENSIONS = (".yaml", ".yml")
MAX_PRINTED_FILES = 10
PRINTED_MEASURES = (
    *("sessions", "tutor messages", "student messages", "edits", "steps"),
    *("sessions with an outcome", "excluded rows"),
)
HEADER = """\
# Written by `turncraft init`. Confirm each line marked "guess": `turncraft check` shows the first
# rows as they were understood. docs/input-formats.md and docs/config.md describe every key.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        nargs="?",
        default=DEFAULT_CONFIG_NAME,
        metavar="PATH",
        help="your logs, or where to write the starter config (default: %(default)s)",
    )
    parser.add_argument("--output", help="the config file to write")


def run_command(arguments: argparse.Namespace) -> int:
    """Write the config, and print it if it was guessed. An existing file is never replaced."""
    path = Path(expand_path(arguments.path))
    extension = get_extension(path.name)
    is_input = extension not in CONFIG_EXTENSIONS and (
        path.exists() or extension in (*DATA_EXTENSIONS, ".zip") or arguments.path.endswith("/")
    )
    default = (
        path / DEFAULT_CONFIG_NAME if path.is_dir() else DEFAULT_CONFIG_NAME if is_input else path
    )
    output = Path(expand_path(arguments.output or default))
    if output.exists():
        raise InputError(f"{output} exists already. Name another file to write, with --output.")
    text = None
    if is_input:
        require_path(arguments.path)
        # A config in another directory must also work when the user runs it from there.
        is_local = output.absolute().parent == Path.cwd()
        text = _build_config(path if is_local else path.absolute(), output)
    _write_config(
        output, text or files("turncraft.cli").joinpath("starter.yaml").read_text("utf-8")
    )
    name = shlex.quote(str(output))
    print(
        f"Wrote {output}. {'Confirm its guesses' if text else 'Name your logs in it'}, then:\n"
        f"  turncraft check {name}\n"
        f"  turncraft run --cores all --configfile {name}"
    )
    return 0


@log_elapsed_time("reading the logs")
def _build_config(path: Path, output: Path) -> str | None:
    """Return and print the config of the logs at `path`, or None if a directory has none."""
    guess = infer_corpus(str(path))
    messages = list(guess.unused.values())
    lines = [f"Not used: {message}" for message in messages[:MAX_PRINTED_FILES]]
    if len(messages) > MAX_PRINTED_FILES:
        lines.append(f"Not used: {len(messages) - MAX_PRINTED_FILES:,} more files.")
    if not guess.entry:
        if path.is_file():
            remedy = "Run `turncraft init` without a path, and map its columns in that config."
            raise InputError(f"{messages[0]} {remedy}")
        print(*lines, f"Found no logs in {path.absolute()}.", sep="\n")
        return None
    try:
        summary = verify_corpus(guess.entry)
        counts = (f"{name}: {summary[name]}" for name in PRINTED_MEASURES if name in summary)
        lines.append(f"This config reads {'; '.join(counts)}.")
        if summary.get("tutor messages") == "0":
            lines.append("No tutor was found. If the logs have one, map its actor and its events.")
    except InputError as error:
        lines.append(f"This config needs an edit, because reading the logs failed: {error}")
    config: Entry = {"corpora": [guess.entry]}
    # The workflow refuses to write its results into an input directory.
    if "path" in guess.entry:
        directory = Path(guess.entry["path"]).resolve()
        if any(each.is_relative_to(directory) for each in (Path.cwd(), output.resolve())):
            config["results"] = Guess(f"{directory}-results", "it must lie outside the data set")
    text = "".join(f"{line}\n" for line in format_entry(config))
    print(text, *lines, sep="\n")
    return f"{HEADER}\n{text}"


def _write_config(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise_if_disk_full(error)
        raise InputError(
            f"{path} cannot be written: {error.strerror}. Name another file, with --output."
        ) from None
