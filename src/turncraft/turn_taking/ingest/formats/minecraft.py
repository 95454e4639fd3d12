"""The Minecraft Dialogue Corpus (Narayan-Chen, Jayannavar and Hockenmaier 2019).

An architect, who sees the target and so is the tutor, instructs a builder by chat. The outcome is
building accuracy: minus the blocks removed per block of the final build.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy import msgspec
lazy import numpy as np
lazy import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular.files import require_path, walk_files
from turncraft.turn_taking.ingest.formats import InputFormat
from turncraft.turn_taking.ingest.row_kinds import RowKind
lazy from turncraft.tabular.limits import MAX_DOCUMENT_BYTES
lazy from turncraft.tabular.times import Clock, ParsedTimes
lazy from turncraft.turn_taking.ingest.parsed_rows import build_rows
lazy from turncraft.turn_taking.ingest.settings import EventSource, ParserConfig

SPEAKERS = {"<Architect>": RowKind.TUTOR_MESSAGE, "<Builder>": RowKind.STUDENT_MESSAGE}
AUTOMATIC_MESSAGE = "Mission has started."
_SESSION_PATTERN = re.compile(r"(?P<student>B\d+)-(?P<tutor>A\d+)-(?P<task>C\d+)-\d+")

# The kind, timestamp, text, reason and distance.
type _Row = tuple[RowKind, str, str | None, str | None, float | None]


def _list_observation_files(directory: str) -> list[str]:
    paths = walk_files(require_path(directory))
    if log_paths := sorted(path for path in paths if path.endswith("raw-observations.json")):
        return log_paths
    raise InputError(
        f"{directory} holds no raw-observations.json. Set path to the unpacked Minecraft Dialogue "
        "Corpus, which contains data/logs."
    )


def _parse_session(config: ParserConfig, _: EventSource, path: str) -> Iterator[pa.Table]:
    session = Path(path).absolute().parent.name
    if not (match := _SESSION_PATTERN.fullmatch(session)):
        raise InputError(f"{path} is not in a directory named like B1-A3-C1-1522435497386.")
    if Path(path).stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES:,} bytes.")
    labels = match.groupdict()
    rows: list[_Row] = [(RowKind.LABEL, "1970", labels[name], name, None) for name in labels]
    try:
        rows += _parse_world_states(msgspec.json.decode(Path(path).read_bytes())["WorldStates"])
        kinds, timestamps, texts, reasons, distances = zip(*rows, strict=True)
        micros = np.array(timestamps, "datetime64[us]").astype(np.int64)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a log of the Minecraft Dialogue Corpus ({type(error).__name__}: "
            f"{error}). Download it again, or remove its directory."
        ) from None
    indices = np.arange(len(rows))
    columns: dict[str, Any] = {"session": session, "_kind": np.array(kinds, np.int8), "text": texts}
    columns |= {"reason": reasons, "distance": distances, "_order": indices.astype(float)}
    yield build_rows(config, path, indices, ParsedTimes.from_micros(Clock.LOCAL, micros), columns)


def _parse_world_states(states: list[dict[str, Any]]) -> Iterator[_Row]:
    grid: list[dict[str, Any]] = []
    blocks: set[str] = set()
    removed_count = 0
    for state in states:
        time = state["Timestamp"]
        for line in state.get("Chat", ()):
            speaker, _, text = line.partition(" ")
            if text == AUTOMATIC_MESSAGE:
                yield RowKind.DROPPED, time, text, "automatic message", None
            elif speaker in SPEAKERS:
                yield SPEAKERS[speaker], time, text or None, None, None
            else:
                yield RowKind.DROPPED, time, "", "message by neither architect nor builder", None
        if state.get("BuilderGridAbsolute", grid) != grid:
            grid = state["BuilderGridAbsolute"]
            if (new_blocks := set(map(_format_block, grid))) != blocks:
                removed_count += len(blocks - new_blocks)
                blocks = new_blocks
                yield RowKind.EDIT, time, " ".join(sorted(blocks)) or None, None, None
    if blocks:
        yield RowKind.SCORE, "1970", None, None, -removed_count / len(blocks)


def _format_block(block: dict[str, Any]) -> str:
    colour = block["Type"].removeprefix("cwc_minecraft_").removesuffix("_rn")
    return f"{block['X']},{block['Y']},{block['Z']},{colour}"


FORMAT = InputFormat(
    _parse_session,
    _list_observation_files,
    default_settings={"bins": "tertiles", "language": "words", "target": "own"},
    outcome_description="building accuracy (minus the blocks removed per block of the final build)",
    missing_outcome_reason="the build ends empty",
    expects_outcomes=True,
)
