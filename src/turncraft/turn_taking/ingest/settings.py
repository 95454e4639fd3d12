"""Settings of a corpus: the location of its logs, and the names of their columns and values."""

from pathlib import PurePath
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from turncraft.config.base import Settings
from turncraft.config.simulation import Simulation
from turncraft.config.table_source import Encoding, Names, SessionsSource, TableSource
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.tabular.options import DateOrder, Quoting, TimeUnit
from turncraft.turn_taking.ingest import formats
from turncraft.turn_taking.timeline.features import FEATURE_NAMES

# Columns of the events, steps and ticks, other than the state features.
_RESERVED_COLUMNS = (
    *("session", "time", "actor", "event", "text", "distance", "order", "file", "student", "tutor"),
    *("task", "typing_start", "typing_duration", "speak", "probability", "reason", "style", "self"),
    *("policy_id", "action", "distance_change", "task_actions", "moves", "gap", "since_move"),
    *("asked", "tutor_typing", "free", "has_reference", "recorded", "tutor_moves_begun"),
    *("design", "baseline_probability", "replies", "reply_due"),
)
PEER_WORDS_ERROR = (
    "target: peers with language: words would put students' words into the policy file. "
    "Set target: own, set target to a directory of solutions, or log a distance for each edit."
)


def _coerce_source(raw_value: Any) -> Any:
    return {"path": str(raw_value)} if isinstance(raw_value, str | PurePath) else raw_value


def _coerce_sources(raw: Any) -> Any:
    return [_coerce_source(entry) for entry in (raw if isinstance(raw, list | tuple) else [raw])]


def _validate_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f'"{name}" is not a time zone such as UTC or Europe/Helsinki.') from None
    return name


def _validate_directory_name(name: str) -> str:
    if len(name) > 64 or not name[:1].isalnum() or not all(c.isalnum() or c in "_-." for c in name):
        raise ValueError(
            f'"{name}" is not a valid directory name. Use up to 64 letters, digits, "_", "-" and '
            '".", beginning with a letter or digit.'
        )
    return name


Timezone = Annotated[str, AfterValidator(_validate_timezone)]


class Actors(Settings):
    tutor: Names = []
    """Your names for the tutor."""
    student: Names = []
    """Your names for the student. In any name, `*` matches any text."""
    ignore: Names = []
    """Other actors, such as a bot, whose rows are excluded and counted."""


class EventNames(Settings):
    typing: Names = []
    """Your names for beginning a message."""
    message: Names = []
    """Your names for sending a message."""
    edit: Names = []
    """Your names for changing the work."""
    status: Names = []
    """Your names for rows that only give values of `extra_features`."""


class EventSource(TableSource):
    """A table of events."""

    actors: Actors = Actors()
    """Additional values of the `actor` column."""
    event_names: EventNames = EventNames()
    """Additional values of the `event` column."""
    actor: Literal["tutor", "student"] | None = None
    """The actor of every row, for a table without that column."""
    event: Literal["typing", "message", "edit", "status"] | None = None
    """The event of every row, for a table without that column."""
    time_unit: TimeUnit | None = None
    """The unit of numeric times; `days` is a spreadsheet's serial date. Epoch times need none."""
    date_order: DateOrder | None = None
    """How to read 03/04/2025 if every date in the file is ambiguous."""
    timezone: Timezone | None = None
    """The time zone of timestamps without an offset, such as Europe/Helsinki."""
    time_offset: Annotated[float, Field(gt=-1e10, lt=1e10)] | None = None
    """Seconds to add to this table's times. 0 confirms that its clock is correct."""
    text_format: Literal["plain", "escaped"] | None = None
    """`escaped` decodes texts that are string literals. If unset, such snapshots are an error."""
    typing_unit: Literal["seconds", "milliseconds"] = "seconds"
    """The unit of the column `typing_duration`."""
    full_score: float | None = None
    """If set, an edit's distance is this value minus the column `score`."""


class ParserConfig(Settings):
    """The settings that parsing depends on. Changing any other does not parse the logs again."""

    format: str
    sources: list[EventSource]
    tutor_moves: dict[str, list[str]] = {}
    extra_features: list[str] = []
    # The labels of each categorical extra feature.
    categories: dict[str, list[str]] = {}
    exclude: list[str] = []


class OutcomeConfig(Settings):
    """The settings that the sessions table depends on."""

    format: str
    source: SessionsSource | None = None
    max_score: float | None = None
    covariates: list[str] = []
    extra_features: list[str] = []
    exclude: list[str] = []
    needs_distances: bool = False
    has_language: bool = True
    has_confirmed_clocks: bool = False
    has_student_pattern: bool = False


class CorpusSettings(Settings):
    """One set of logs that is analysed together."""

    name: Annotated[str, AfterValidator(_validate_directory_name)]
    """The name of the corpus's results directory."""
    format: Annotated[str, Field(json_schema_extra={"enum": [*formats.FORMAT_MODULES]})] = "events"
    """The input format of the logs."""
    events: Annotated[
        list[EventSource],
        BeforeValidator(
            _coerce_sources, json_schema_input_type=str | EventSource | list[str | EventSource]
        ),
    ] = []
    """`events`: a file, directory or glob, or a list of tables with their mappings."""
    sessions: Annotated[
        SessionsSource | None,
        BeforeValidator(_coerce_source, json_schema_input_type=str | SessionsSource | None),
    ] = None
    """The table of outcomes, students, tutors and tasks."""
    path: str | None = None
    """`progsnap2`: a directory or zip. `minecraft`: a directory. `decisions`, `trial`: a table."""
    exclude: Names = []
    """Ids of sessions to exclude; `*` matches any text."""
    settings: dict[str, Any] = {}
    """Overrides `turn_taking` for this corpus."""
    simulation: Simulation = Simulation()
    """`simulated`: the size of the corpus and its ground truth."""
    columns: dict[str, Names] = {}
    """Maps a standard column name to yours, in every table of the logs."""
    actors: Actors = Actors()
    """`events`: the default `actors` of every table."""
    event_names: EventNames = EventNames()
    """`events`, `progsnap2`: the default `event_names` of every table."""
    time_unit: TimeUnit | None = None
    """The default `time_unit` of every table of events."""
    date_order: DateOrder | None = None
    """The default `date_order` of every table of events."""
    timezone: Timezone | None = None
    """The default `timezone` of every table of events."""
    encoding: Encoding = "utf-8"
    """The default `encoding` of every table."""
    decimal: Literal[".", ","] | None = None
    """The default `decimal` of every table."""
    tutor_moves: dict[str, Names] = {}
    """`progsnap2`: a column, and its values that mark a tutor move just after that row's event."""
    action_leads: Literal["out_of_row", "into_row"] = "out_of_row"
    """`decisions`: whether a row's action and reward follow its state or led to it."""
    features: Names = []
    """`decisions`: all the candidate features; by default every other numeric column."""
    ignore: Names = []
    """`decisions`: columns that are not features."""
    sheet: str | None = None
    """`decisions`, `trial`: the sheet of a workbook."""
    table: str | None = None
    """`decisions`, `trial`: the table or view of an SQLite database."""
    records: str | None = None
    """`decisions`, `trial`: the field that holds a nested array of rows."""
    quoting: Quoting | None = None
    """The default `quoting` of every table."""
    outcome: str = "outcome"
    """`trial`: the column of the outcome."""
    estimator: Literal["wcls", "emee", "dcee"] = "wcls"
    """`trial`: `wcls` (numeric outcome), `emee` (binary) or `dcee` (one value for each student)."""
    moderators: Names = []
    """`trial`: columns, known before the decision, on which the effect may depend."""
    controls: Names = []
    """`trial`: columns, known before the decision, that predict the outcome."""
    numerator_probability: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """`trial`: the numerator of the weights. The mean probability of the action is efficient."""

    @property
    def input_format(self) -> formats.InputFormat:
        return formats.get_input_format(self.format)

    @property
    def input_paths(self) -> list[str]:
        """The files, directories and globs of the logs and the sessions table, as configured."""
        paths = [source.path for source in (*self.events, self.sessions) if source]
        return [self.path, *paths] if self.path else paths

    @model_validator(mode="after")
    def _validate_format_keys(self) -> Self:
        if self.format not in formats.FORMAT_MODULES:
            names = ", ".join(formats.FORMAT_MODULES)
            raise ValueError(f'format "{self.format}" is not one of {names}.')
        required_key = self.input_format.required_key
        keys = list(filter(None, (required_key, *self.input_format.optional_keys)))
        for key, field in type(self).model_fields.items():
            is_accepted = key in ("name", "format", "exclude", "settings", *keys)
            if not is_accepted and getattr(self, key) != field.default:
                raise ValueError(
                    f'format {self.format} has no key "{key}". It takes {", ".join(keys)}.'
                )
        if required_key and not getattr(self, required_key):
            raise ValueError(f'format {self.format} needs the key "{required_key}".')
        try:
            TurnTakingConfig.parse_values(self.settings)
        except ValueError as error:
            raise ValueError(str(error).replace("config", "settings", 1)) from None
        return self

    def resolve_settings(self, shared: TurnTakingConfig) -> TurnTakingConfig:
        """Return `shared`, overridden by the format's defaults and then by `self.settings`."""
        overrides = {**self.input_format.default_settings, **self.settings}
        settings = TurnTakingConfig.parse_values(shared.model_dump() | overrides)
        if settings.bins == "none" and self.input_format.has_timeline:
            raise InputError(f"corpus {self.name}: bins: none is only for format: decisions.")
        used_names = {name.replace("_", "") for name in (*_RESERVED_COLUMNS, *FEATURE_NAMES)}
        for feature in settings.extra_features:
            if (name := feature.name.lower().replace("_", "")) in used_names:
                raise InputError(
                    f'extra_features: "{feature.name}" is already in use. Choose another name, and '
                    f"map it to your column, as in columns: {{my_{feature.name}: {feature.name}}}."
                )
            used_names.add(name)
        has_distances = (
            self.input_format.allows_distances or self.simulation.snapshots == "distance"
        )
        if _needs_distances(settings) and not has_distances:
            raise InputError(f"corpus {self.name}: {PEER_WORDS_ERROR}")
        return settings

    def resolve_simulated_paths(self, directory: str | PurePath) -> Self:
        """Return a copy that reads the files which the simulator writes to `directory`."""
        events = EventSource(path=str(PurePath(directory, "events")))
        sessions = SessionsSource(path=str(PurePath(directory, "sessions.csv")))
        return self.model_copy(update={"events": [events], "sessions": sessions})

    def build_parser_config(self, settings: TurnTakingConfig) -> ParserConfig:
        """Return the parser's options. `settings` is the result of `resolve_settings`."""
        keys: tuple[str, ...] = ("columns", "actors", "event_names", *formats.TABLE_KEYS)
        keys += (*formats.TEXT_KEYS, *formats.TIME_KEYS)
        sources = self.events if self.path is None else [EventSource(path=self.path)]
        return ParserConfig(
            format=self.format,
            sources=[self._apply_defaults(source, keys) for source in sources],
            tutor_moves=self.tutor_moves,
            extra_features=[feature.name for feature in settings.extra_features],
            categories={f.name: f.labels for f in settings.extra_features if f.categories},
            exclude=self.exclude,
        )

    def build_outcome_config(self, settings: TurnTakingConfig) -> OutcomeConfig:
        """Return the options of `join_sessions`. `settings` is the result of `resolve_settings`."""
        sources = self.build_parser_config(settings).sources
        return OutcomeConfig(
            format=self.format,
            source=self.sessions and self._apply_defaults(self.sessions, formats.TEXT_KEYS),
            max_score=settings.max_score,
            covariates=settings.covariates,
            extra_features=[feature.name for feature in settings.extra_features],
            exclude=self.exclude,
            needs_distances=_needs_distances(settings),
            has_language=settings.language is not None,
            has_confirmed_clocks=any(source.time_offset == 0 for source in sources),
            has_student_pattern=any("*" in s.actors.student and s.actors.tutor for s in sources),
        )

    def _apply_defaults[Source: TableSource](self, source: Source, keys: tuple[str, ...]) -> Source:
        """Return `source` with every field set. Those of `keys` that it omits are the corpus's."""
        defaults = self.model_dump(include=set(keys))
        columns = {"columns": defaults.get("columns", {}) | source.columns}
        return source.parse_values(dict(source) | defaults | source.model_dump() | columns)


def _needs_distances(settings: TurnTakingConfig) -> bool:
    """Whether reference solutions would hold students' words unless the logs give distances."""
    return settings.target == "peers" and settings.language == "words"
