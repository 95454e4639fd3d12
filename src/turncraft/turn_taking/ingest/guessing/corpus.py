"""Guess the format and the mapping of the corpus in a file or a directory."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from os.path import commonpath
from pathlib import Path
from tempfile import TemporaryDirectory

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.tabular import files
from turncraft.turn_taking.ingest.corpus import read_sharded_corpus
from turncraft.turn_taking.ingest.formats.decisions import read_decisions
from turncraft.turn_taking.ingest.guessing.entries import Entry, Guess, strip_guesses
from turncraft.turn_taking.ingest.guessing.events import (
    EventMapping,
    build_column_guesses,
    infer_event_mapping,
)
from turncraft.turn_taking.ingest.guessing.gradebook import infer_gradebook
from turncraft.turn_taking.ingest.guessing.remedies import (
    SETTING_REMEDIES,
    TABLE_REMEDIES,
    apply_remedy,
)
from turncraft.turn_taking.ingest.guessing.samples import TableSample, sample_tables
from turncraft.turn_taking.ingest.guessing.vocabulary import find_column
from turncraft.turn_taking.ingest.sessions import validate_outcomes
from turncraft.turn_taking.ingest.settings import CorpusSettings

CORPUS_NAME = "logs"
DATA_EXTENSIONS = (*files.TABLE_EXTENSIONS, *files.SECONDARY_EXTENSIONS)
# The results of an earlier run, and installed packages.
_GENERATED_PATH = re.compile(
    r"(^|/)(results/(turn_taking|algorithm_grid|report|logs)|site-packages|node_modules)/"
)


@dataclass
class CorpusGuess:
    """A corpus's config `entry`, empty without logs, and a message for each `unused` file."""

    entry: Entry = field(default_factory=dict)
    unused: dict[str, str] = field(default_factory=dict)


def infer_corpus(path: str) -> CorpusGuess:
    """Return the corpus in the file or directory `path`, from the first rows of its tables."""
    paths = [path]
    if Path(path).is_dir():
        paths = sorted(str(Path(file)) for file in files.walk_files(path))
        paths = [
            file for file in paths if not _GENERATED_PATH.search(str(Path(file).relative_to(path)))
        ]
    if entry := _infer_data_set(paths):
        return CorpusGuess({"name": CORPUS_NAME, **entry, "settings": {}})
    guess = CorpusGuess()
    tables = [
        file for file in paths if file == path or files.get_extension(file) in DATA_EXTENSIONS
    ]
    samples = sample_tables(tables, guess.unused)
    entry, used = _infer_table_corpus(samples)
    guess.entry = entry and {"name": CORPUS_NAME, **entry}
    for file in sorted({file for sample in samples for file in sample.paths} - set(used)):
        guess.unused[file] = (
            f"{file} has no recognisable events, and is not the chosen sessions table."
        )
    return guess


def verify_corpus(entry: Entry) -> dict[str, str]:
    """Read the corpus `entry`, and return its summary's values by measure.

    Each setting that an error proposes is added to `entry`. Raises the first other `InputError`.
    """
    while True:
        try:
            return _read_summary(CorpusSettings.parse_values(strip_guesses(entry)))
        except InputError as error:
            sources = entry.get("events", [])
            # An error that names no table is about all of them.
            named = [s for s in sources if str(error).startswith(s["path"].partition("*")[0])]
            is_changed = [apply_remedy(error, TABLE_REMEDIES, s) for s in named or sources]
            if not any(is_changed) and not _apply_corpus_remedy(error, entry):
                raise


def _apply_corpus_remedy(error: InputError, entry: Entry) -> bool:
    settings = entry["settings"]
    if apply_remedy(error, SETTING_REMEDIES, settings):
        if strip_guesses(settings.get("language")) == "words":
            settings["target"] = Guess("own", "peers would put students' words in the policy")
        return True
    # A wrong zone then shows as an offset between the tables, which is another error.
    if "a date and time without a zone" in str(error) and "timezone" not in entry:
        entry["timezone"] = Guess("UTC", "some times state no zone. Please confirm")
        return True
    return False


def _read_summary(corpus: CorpusSettings) -> dict[str, str]:
    settings = corpus.resolve_settings(TurnTakingConfig())
    if corpus.input_format.has_timeline:
        with TemporaryDirectory(prefix="turncraft-") as directory:
            tables = read_sharded_corpus(corpus, settings, Path(directory))[1]
    else:
        tables = read_decisions(corpus)[1]
    validate_outcomes(tables.sessions, settings.folds)
    return {row["measure"]: row["value"] for row in tables.summary.to_pylist()}


def _infer_data_set(paths: list[str]) -> Entry:
    """Return the keys of a data set that its file names identify, or else none."""
    if logs := [Path(file).parent for file in paths if file.endswith("raw-observations.json")]:
        return {
            "format": Guess("minecraft", "from the file names"),
            "path": commonpath(logs) or ".",
        }
    for file in paths:
        members, location = [file], str(Path(file).parent)
        if files.get_extension(file) == ".zip" and zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                members, location = archive.namelist(), file
        if any(Path(name).name.lower().startswith("maintable.") for name in members):
            return {"format": Guess("progsnap2", "it has a MainTable"), "path": location}
    return {}


def _infer_table_corpus(samples: list[TableSample]) -> tuple[Entry, list[str]]:
    """Return the corpus's keys, and the files that it reads."""
    for sample in samples:
        if sample.options.get("table", "").lower() == "maintable":
            entry = {"format": Guess("progsnap2", "it has a MainTable"), "path": sample.paths[0]}
            return entry | {"settings": {}}, sample.paths[:1]
        if mapping := _infer_decisions(sample):
            patterns = sample.list_patterns()
            entry = {
                "format": Guess("decisions", "it has actions and rewards"),
                "path": patterns[0],
            }
            return entry | mapping | {"settings": {}}, sample.paths if len(
                patterns
            ) == 1 else patterns[:1]
    logs = list(_infer_logs(samples))
    if not logs:
        return {}, []
    sources = [
        {"path": pattern, **log.entry} for log in logs for pattern in log.sample.list_patterns()
    ]
    entry, used = (
        {"format": "events", "events": sources},
        [p for log in logs for p in log.sample.paths],
    )
    for sample in samples:
        if all(sample is not log.sample for log in logs) and (
            grades := infer_gradebook(sample, logs)
        ):
            patterns = sample.list_patterns()
            entry["sessions"] = {"path": Guess(patterns[0], "it has scores"), **grades[0]}
            used += sample.paths if len(patterns) == 1 else patterns[:1]
            return entry | {"settings": grades[1]}, used
    return entry | {"settings": {}}, used


def _infer_logs(samples: list[TableSample]) -> Iterator[EventMapping]:
    known_sessions: set[str] = set()
    nested_paths: set[str] = set()

    def get_priority(sample: TableSample) -> tuple[bool, bool]:
        return "records" not in sample.options, not find_column("session", sample.names)

    for sample in sorted(samples, key=get_priority):
        # A record that holds rows of events is not an event itself.
        is_parent = not sample.options and nested_paths.issuperset(sample.paths)
        if not is_parent and (log := infer_event_mapping(sample, known_sessions)):
            # Beside tables that name their sessions, a table without any is rarely a log.
            if known_sessions and log.columns["session"] == ["_file"] and len(sample.paths) == 1:
                continue
            nested_paths.update(sample.paths if "records" in sample.options else ())
            if (
                len(session := log.columns["session"]) == 1
                and len(sample.get_values(session[0])) > 1
            ):
                known_sessions |= sample.get_values(session[0])
            yield log


def _infer_decisions(sample: TableSample) -> Entry:
    """Return the keys of a `decisions` corpus, or none if `sample` lacks one of its columns."""
    columns = {
        role: find_column(role, sample.names) for role in ("session", "student", "action", "reward")
    }
    # A column that numbers each student's own sessions does not identify them.
    student, session = columns["student"], columns["session"]
    if student and len(sample.get_values(session)) < len(sample.get_values(student)):
        columns["session"], columns["student"] = student, None
    if not (columns["session"] and (action := columns["action"]) and columns["reward"]):
        return {}
    parts = {role: [name] for role, name in columns.items() if name}
    entry = {**sample.options, "columns": build_column_guesses(parts, {})}
    if re.match(r"(?i)prior|prev|last", action) or not sample.get_column(action)[0]:
        entry["action_leads"] = Guess("into_row", "a row's action seems to precede its state")
    return entry
