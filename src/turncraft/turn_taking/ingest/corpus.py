"""Read a corpus in one process, by the three stages that the workflow runs as separate jobs."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import StoredShards, write_table
from turncraft.turn_taking.ingest.assembly import assemble_events
from turncraft.turn_taking.ingest.formats import list_log_files, list_skipped_extensions
from turncraft.turn_taking.ingest.formats.events import parse_events
from turncraft.turn_taking.ingest.parsed_rows import concat_rows, get_row_schema
from turncraft.turn_taking.ingest.parsing import enforce_size_limits, parse_file
from turncraft.turn_taking.ingest.sessions import SessionTables, join_sessions
from turncraft.turn_taking.ingest.settings import CorpusSettings, ParserConfig
from turncraft.turn_taking.ingest.sharding.plan import iter_shards


class CorpusTables(NamedTuple):
    events: pa.Table
    sessions: pa.Table
    exclusions: pa.Table
    summary: pa.Table


def read_corpus(corpus: CorpusSettings, shared: TurnTakingConfig | None = None) -> CorpusTables:
    """Return the tables of a corpus with a timeline. `shared` is the config's `turn_taking`."""
    settings = corpus.resolve_settings(shared or TurnTakingConfig())
    rows = parse_files(corpus.build_parser_config(settings), corpus)
    return _build_tables(corpus, settings, rows)


def read_sharded_corpus(
    corpus: CorpusSettings, settings: TurnTakingConfig, directory: Path
) -> tuple[StoredShards, SessionTables]:
    """Return the shards of events, stored in `directory`, and the other tables of `corpus`.

    `settings` is the result of `resolve_settings`. One shard of events is in memory at a time.
    """
    config = corpus.build_parser_config(settings)
    paths: list[Path] = []
    shards = []
    for rows in iter_shards(parse_files(config, corpus)):
        events, *shard = assemble_events(config, rows)
        paths.append(directory / f"{len(paths)}.parquet")
        write_table(events, paths[-1])
        shards.append(shard)
    return StoredShards(paths), _join_shards(corpus, settings, shards)


def parse_files(config: ParserConfig, corpus: CorpusSettings) -> Iterator[pa.Table]:
    """Yield the parsed rows of all the log files of `corpus`."""
    for file in list_log_files(config, corpus.sessions.path if corpus.sessions else None):
        yield from parse_file(config, file)


def read_events(
    events: Any, sessions: Any = None, settings: TurnTakingConfig | None = None
) -> CorpusTables:
    """Return the tables of a corpus in the `events` format, from files or from memory.

    `events` and `sessions` are each a DataFrame, an Arrow table, a list of dicts, a path, or a
    mapping as in the config whose `path` is any of those. `events` may also be a list of tables.
    """
    named_tables = {"events": events}
    if isinstance(events, list | tuple) and not all(map(_is_record, events)):
        named_tables = {f"events[{index}]": table for index, table in enumerate(events)}
    sources, event_data = zip(*map(_split_source, named_tables.items()), strict=True)
    source, grades = (None, None) if sessions is None else _split_source(("sessions", sessions))
    corpus = CorpusSettings.parse_values({"name": "events", "events": sources, "sessions": source})
    settings = corpus.resolve_settings(settings or TurnTakingConfig())
    config = corpus.build_parser_config(settings)
    file_corpus = corpus if grades is None else corpus.model_copy(update={"sessions": None})

    def parse_sources() -> Iterator[pa.Table]:
        for source, data in zip(config.sources, event_data, strict=True):
            if data is None:
                yield from parse_files(config.model_copy(update={"sources": [source]}), file_corpus)
            else:
                yield from enforce_size_limits(parse_events(config, source, data))

    return _build_tables(corpus, settings, parse_sources(), grades)


def _build_tables(
    corpus: CorpusSettings, settings: TurnTakingConfig, rows: Iterable[pa.Table], grades: Any = None
) -> CorpusTables:
    config = corpus.build_parser_config(settings)
    table = concat_rows(list(rows) or [get_row_schema(config).empty_table()])
    events, *shard = assemble_events(config, table)
    return CorpusTables(events, *_join_shards(corpus, settings, [shard], grades))


def _join_shards(
    corpus: CorpusSettings, settings: TurnTakingConfig, shards: Iterable[Any], grades: Any = None
) -> SessionTables:
    """Each of `shards` is the statistics and the exclusions from `assemble_events`."""
    statistics, exclusions = map(pa.concat_tables, zip(*shards, strict=True))
    config = corpus.build_outcome_config(settings)
    skipped_extensions = list_skipped_extensions(corpus.build_parser_config(settings))
    return join_sessions(config, statistics, exclusions, skipped_extensions, grades)


def _is_record(value: Any) -> bool:
    return isinstance(value, Mapping) and "path" not in value


def _split_source(named_table: tuple[str, Any]) -> tuple[dict[str, Any], Any]:
    """Return a table's settings and its in-memory data, if any. Its name is then its `path`."""
    name, table = named_table
    source = dict(table) if isinstance(table, Mapping) and "path" in table else {"path": table}
    data = source["path"]
    if isinstance(data, str | os.PathLike):
        return source | {"path": os.fspath(data)}, None
    if isinstance(data, Mapping):
        data = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    return source | {"path": name}, list(data) if isinstance(data, tuple) else data
