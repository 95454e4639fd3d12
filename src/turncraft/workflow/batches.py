"""Partitions a corpus's files into batches, each of which one job parses."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypedDict

from turncraft.tabular.files import list_files_recursively
from turncraft.turn_taking.ingest.formats import LogFile
from turncraft.turn_taking.ingest.settings import EventSource, ParserConfig
from turncraft.turn_taking.ingest.sharding.names import (
    compute_shard_key,
    get_shard_name,
    round_up_to_power_of_two,
)
from turncraft.workflow.checksums import compute_checksums

FILES_PER_BATCH = 256
BYTES_PER_BATCH = 256 * 2**20
MAX_BATCHES = 1024


class FileBatch(TypedDict):
    """A rule's param, so of built-in types. It changes only if the parser's input does."""

    parser_config: dict[str, Any]
    files: list[LogFile]
    checksums: dict[str, str]


def plan_batches(
    parser_config: ParserConfig, files: Sequence[LogFile], shards: int | Literal["auto"]
) -> dict[str, FileBatch]:
    """Return the batches by name. A file's batch depends only on its path and the batch count."""
    stripped = strip_paths(parser_config)
    sources = [stripped.sources.index(_strip_path(source)) for source in parser_config.sources]
    files = sorted((sources[source], os.path.normpath(path)) for source, path in files)
    checksums = compute_checksums(path for _, path in files)
    if shards == "auto":
        # A few large files each get their own job; one large file cannot use more than one.
        count_by_size = min(measure_megabytes(checksums) * 2**20 / BYTES_PER_BATCH, len(files))
        shards = round_up_to_power_of_two(max(len(files) / FILES_PER_BATCH, count_by_size))
    batches = defaultdict(list)
    for file in files:
        batches[get_shard_name(compute_shard_key(file[1]), min(shards, MAX_BATCHES))].append(file)
    return {
        name: FileBatch(
            parser_config=stripped.model_dump(mode="json"),
            files=batches[name],
            checksums={
                file: checksums[file]
                for _, path in batches[name]
                for file in list_files_recursively(path)
            },
        )
        for name in sorted(batches)
    }


def strip_paths(parser_config: ParserConfig) -> ParserConfig:
    """Return `parser_config` without its paths, so that how files are listed changes no param."""
    distinct = {
        json.dumps(source.model_dump(), sort_keys=True): source
        for source in map(_strip_path, parser_config.sources)
    }
    return parser_config.model_copy(update={"sources": [distinct[key] for key in sorted(distinct)]})


def measure_megabytes(paths: Iterable[str]) -> float:
    """Return the total size of files and directories. A path that does not exist counts as 0."""
    files = filter(
        os.path.exists, (file for path in paths for file in list_files_recursively(str(path)))
    )
    return sum(map(os.path.getsize, files)) / 2**20


def _strip_path(source: EventSource) -> EventSource:
    return source.model_copy(update={"path": ""})
