"""Read the logs and print a summary, the first rows and the exclusions.

Pass a config, as in `turncraft check my.yaml`, or logs whose columns have the standard names,
as in `turncraft check logs/ --sessions grades.csv`. Nothing is written to the results.
"""

import argparse
import json
import sys
from pathlib import Path
lazy from tempfile import TemporaryDirectory

lazy import numpy as np
lazy import pyarrow as pa

from turncraft.cli.init import DEFAULT_CONFIG_NAME
from turncraft.errors import InputError
from turncraft.progress import log_elapsed_time
lazy from turncraft.config.turn_taking import TurnTakingConfig
lazy from turncraft.online.factory import create_environment
lazy from turncraft.turn_taking.excursion.trial import summarise_trial
lazy from turncraft.turn_taking.inference.skipped_sessions import find_skipped_sessions
lazy from turncraft.turn_taking.ingest.corpus import read_sharded_corpus
lazy from turncraft.turn_taking.ingest.exclusions import count_exclusions
lazy from turncraft.turn_taking.ingest.formats.decisions import read_decisions
lazy from turncraft.turn_taking.ingest.sessions import (
    SessionTables,
    add_skipped_sessions,
    validate_outcomes,
)
lazy from turncraft.turn_taking.ingest.settings import CorpusSettings
lazy from turncraft.turn_taking.pipeline import CorpusPipeline
lazy from turncraft.workflow.config import Config

MAX_PRINTED_EXCLUSIONS = 30
PREVIEW_ROW_COUNT = 6
PREVIEW_COLUMN_COUNT = 10
PREVIEW_CELL_WIDTH = 48


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", help=f"logs or a config (default {DEFAULT_CONFIG_NAME})")
    parser.add_argument("--configfile", nargs="+", help="configs, as for `turncraft run`")
    parser.add_argument("--format", default="events", help="the input format, if path names logs")
    parser.add_argument("--sessions", help="the sessions table, if path names logs")
    parser.add_argument("--corpus", help="check only the config's corpus of this name")


@log_elapsed_time("checking")
def run_command(arguments: argparse.Namespace) -> int:
    """Check every experiment and corpus. Return 1 if a corpus is invalid, and otherwise 0."""
    config = _load_config(arguments)
    corpora = [corpus for corpus in config.corpora if arguments.corpus in (None, corpus.name)]
    if "experiments" in config.model_fields_set and arguments.corpus is None:
        for experiment in config.experiments:
            create_environment(experiment)
            print(f"Experiment {experiment.name}: its environment can be built.\n")
        corpora = corpora if config.includes_turn_taking else []
    elif not corpora:
        names = ", ".join(corpus.name for corpus in config.corpora) or "none"
        raise InputError(f"The config has no such corpus to check. Its corpora: {names}.")
    status = 0
    for corpus in corpora:
        print(f"Corpus {corpus.name}", flush=True)
        if corpus.format == "simulated":
            print(f"  {corpus.simulation.sessions} simulated sessions; no logs to read.\n")
            continue
        try:
            if corpus.format == "trial":
                print(*_format_summary(summarise_trial(corpus)), "", sep="\n", flush=True)
                continue
            settings = corpus.resolve_settings(config.turn_taking)
            tables, previews = _read_corpus(corpus, settings)
            lines = _format_summary(tables.summary)
            for name, table in previews.items():
                lines += ["", f"  First {name}:", *_format_rows(table)]
            print(*lines, "", *_format_exclusions(tables.exclusions), "", sep="\n", flush=True)
            validate_outcomes(tables.sessions, settings.folds)
        except InputError as error:
            print(error, file=sys.stderr)
            status = 1
    return status


def _load_config(arguments: argparse.Namespace) -> Config:
    path, name = arguments.path, arguments.format
    if path and not path.lower().endswith((".yaml", ".yml")):
        corpus = {"name": name, "format": name, "sessions": arguments.sessions}
        corpus["events" if name == "events" else "path"] = path
        return Config.parse_values({"corpora": [corpus]})
    if arguments.sessions:
        raise InputError("--sessions requires a path of logs. In a config, set sessions: instead.")
    files = [*filter(None, [path]), *(arguments.configfile or [])]
    return Config.load(*files or [DEFAULT_CONFIG_NAME])


def _read_corpus(
    corpus: CorpusSettings, settings: TurnTakingConfig
) -> tuple[SessionTables, dict[str, pa.Table]]:
    """Return the tables as a run would write them, and the rows to preview, by title."""
    if not corpus.input_format.has_timeline:
        steps, tables = read_decisions(corpus)
        return tables, {"steps": steps.drop_columns("student")}
    with TemporaryDirectory(prefix="turncraft-") as name:
        shards, tables = read_sharded_corpus(corpus, settings, Path(name, "events"))
        pipeline = CorpusPipeline.from_events(shards, tables.sessions, settings, 0, Path(name))
        reasons = find_skipped_sessions(
            pipeline.ticks, pipeline.conversations, tables.sessions, settings
        )
        # Unlike a slice, `take` does not keep the whole shard in memory.
        events = pa.concat_tables(
            shard.take(np.arange(len(shard))[:PREVIEW_ROW_COUNT]) for shard in shards
        )
    previews = {"events (time in seconds from the session's start)": events.sort_by("session")}
    if tables.sessions["outcome"].null_count < len(tables.sessions):
        previews["sessions"] = tables.sessions
    return add_skipped_sessions(tables, reasons), previews


def _format_summary(summary: pa.Table) -> list[str]:
    rows = [list(map(_escape_text, row.values())) for row in summary.to_pylist()]
    width = max(len(measure) for measure, _ in rows)
    return [f"  {measure:{width}}  {value}" for measure, value in rows]


def _format_rows(table: pa.Table) -> list[str]:
    """Return the header and the first rows of `table`, aligned and without empty columns."""
    columns = []
    for name, values in table[:PREVIEW_ROW_COUNT].to_pydict().items():
        if any(cells := list(map(_format_cell, values))):
            cells.insert(0, _format_cell(name))
            columns.append([cell.ljust(max(map(len, cells))) for cell in cells])
    rows = zip(*columns[:PREVIEW_COLUMN_COUNT], strict=True)
    return [f"    {'  '.join(row)}".rstrip() for row in rows]


def _format_cell(value: object) -> str:
    text = (
        f"{round(value, 6):.12g}"
        if isinstance(value, float)
        else ""
        if value is None
        else str(value)
    )
    return _escape_text(text[:PREVIEW_CELL_WIDTH]) + "..." * (len(text) > PREVIEW_CELL_WIDTH)


def _format_exclusions(exclusions: pa.Table) -> list[str]:
    first_sessions = {
        (row["excluded"], row["reason"], row["detail"]): row["session"]
        for row in reversed(exclusions.to_pylist())
    }
    counts = count_exclusions(exclusions).most_common()
    lines = ["  Excluded:" if counts else "  Nothing was excluded."]
    omitted_count = 0
    for rank, (key, count) in enumerate(counts):
        excluded, reason, detail = key
        if rank >= MAX_PRINTED_EXCLUSIONS and excluded != "column":
            omitted_count += 1
            continue
        value = f' "{_escape_text(detail)}"' if detail else ""
        example = f" (first: {_escape_text(first_sessions[key])})" if first_sessions[key] else ""
        lines.append(f"  {count:>9}  {excluded}: {reason}{value}{example}")
    if omitted_count:
        lines.append(f"  and {omitted_count} rarer kinds; a run lists them all.")
    if any(key[0] == "column" for key in first_sessions):
        lines.append("  To include a column, list it and all other features under features:.")
    return lines


def _escape_text(text: str) -> str:
    """Escape terminal control codes, and characters that stdout cannot encode."""
    is_utf8 = (sys.stdout.encoding or "utf-8").lower() == "utf-8"
    return "".join(
        character
        if character.isprintable() and (is_utf8 or character.isascii())
        else json.dumps(character)[1:-1]
        for character in text
    )
