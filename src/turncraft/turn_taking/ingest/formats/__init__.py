"""The registry of input formats: each public module here defines the `FORMAT` of its name.

The Snakefile loads a format whenever it validates the config, so a format module must use
`lazy import` for array libraries and for the modules that import them.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

lazy import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular import files
lazy from turncraft.turn_taking.ingest.settings import EventSource, ParserConfig

# An index into `ParserConfig.sources`, and a path.
type LogFile = tuple[int, str]
type FileParser = Callable[[ParserConfig, EventSource, str], Iterator[pa.Table]]

# Corpus keys that are defaults for each of the corpus's tables.
TABLE_KEYS = ("sheet", "table", "records")
TEXT_KEYS = ("encoding", "decimal", "quoting")
TIME_KEYS = ("time_unit", "date_order", "timezone")
# The modules are loaded by name, so a code fingerprint must include them explicitly.
FORMAT_MODULES = {
    module.name: f"{__name__}.{module.name}"
    for module in pkgutil.iter_modules(__path__)
    if not module.name.startswith("_")
}


@dataclass(frozen=True)
class InputFormat:
    """Everything that depends on a corpus's `format`.

    Attributes:
        parse_file: `(config, source, path)` to tables from `parsed_rows.build_rows`. None for a
            format that holds steps instead of events, and so has no timeline.
        list_files: A source's `path` to the paths that can be parsed independently.
        required_key: The corpus key that locates the logs.
        optional_keys: The other keys of `CorpusSettings` that the format accepts.
        default_settings: Overrides of `turn_taking`, which a corpus's `settings` override in turn.
        allows_distances: Whether an edit may have a distance instead of a text.
        has_user_tables: Whether the logs are tables that the user combines. Unread files are then
            counted, and session ids and clocks are compared between chat and edits.
        has_incremental_edits: Whether rows have the columns in `parsed_rows.INCREMENTAL_FIELDS`.
        outcome_description: The summary's name for the outcome in the `RowKind.SCORE` rows.
        missing_outcome_reason: The exclusion reason for a session without such a row.
        expects_outcomes: Whether that reason applies even if no session has such a row.
    """

    parse_file: FileParser | None
    list_files: Callable[[str], list[str]] = files.list_table_files
    required_key: str | None = "path"
    optional_keys: tuple[str, ...] = ("sessions",)
    default_settings: Mapping[str, Any] = field(default_factory=dict)
    allows_distances: bool = False
    has_user_tables: bool = False
    has_incremental_edits: bool = False
    outcome_description: str = "best score"
    missing_outcome_reason: str = "no score"
    expects_outcomes: bool = False

    @property
    def has_timeline(self) -> bool:
        return self.parse_file is not None


def get_input_format(name: str) -> InputFormat:
    """Return the format called `name`, a key of `FORMAT_MODULES`."""
    input_format: InputFormat = importlib.import_module(FORMAT_MODULES[name]).FORMAT
    return input_format


def list_log_files(config: ParserConfig, sessions_path: str | None = None) -> list[LogFile]:
    """Return the files to parse, without the tables that `sessions_path` matches."""
    session_files = files.list_table_files(sessions_path) if sessions_path else []
    return [
        (index, path)
        for index, source in enumerate(config.sources)
        for path in _list_source_files(config, source, session_files)
        if path == files.expand_path(source.path) or not files.contains_file(session_files, path)
    ]


def list_skipped_extensions(config: ParserConfig) -> list[str]:
    """Return the extension of each unread file. Whole names are omitted: they may be personal."""
    if not get_input_format(config.format).has_user_tables:
        return []
    sources = [source for source in config.sources if Path(files.expand_path(source.path)).is_dir()]
    paths = {path for source in sources for path in files.walk_files(source.path)}
    if any(files.get_extension(path) not in files.TABLE_EXTENSIONS for path in paths):
        for source in config.sources:
            # A rule may be yet to write the source.
            with suppress(InputError):
                paths -= set(_list_source_files(config, source))
    extensions = (path for path in paths if files.get_extension(path) not in files.TABLE_EXTENSIONS)
    return sorted(Path(path).suffix.lower() for path in extensions)


def _list_source_files(
    config: ParserConfig, source: EventSource, ignored: Sequence[str] = ()
) -> list[str]:
    input_format = get_input_format(config.format)
    if not input_format.has_user_tables:
        return input_format.list_files(source.path)
    names = [name for key in ("session", "time") for name in source.columns.get(key, [key])]
    # `_file`, `_directory` and `_key` are not written in the file.
    return files.list_table_files(source.path, [name for name in names if name[:1] != "_"], ignored)
