"""Settings of one experiment of the grid, with a model for each environment."""

import glob
from collections import Counter
from math import comb
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    Tag,
    model_validator,
)

from turncraft.config.base import Settings
from turncraft.config.table_source import Encoding
from turncraft.tabular.files import expand_path, list_table_files
from turncraft.tabular.options import Quoting

MAX_DIMENSION = 16
MAX_DATABASE_SLOTS = 12
MAX_DIALOGUE_SLOTS = 100
MAX_EPISODES_PER_CELL = 10_000_000
MAX_CHANGING_PAIRS = 20_000_000

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=60)]
Fraction = Annotated[float, Field(ge=0, le=1)]
ErrorRate = Annotated[float, Field(ge=0, lt=1)]
MatchCount = Annotated[int, Field(ge=1, le=100)]
StepLimit = Annotated[int, Field(ge=1, le=1_000_000)]
ParameterSets = Annotated[list[Literal["paper", "tuned"]], Field(min_length=1)]


def reject_duplicates(kind: str, names: list[str]) -> None:
    """Raise `ValueError` if two of `names`, which are of this `kind`, differ at most in case."""
    # Names become file names, and some file systems ignore case.
    for name, count in Counter(name.lower() for name in names).items():
        if count > 1:
            raise ValueError(f'the {kind} "{name}" is listed {count} times. List each once.')


class TuningBudget(Settings):
    """The budget that each algorithm gets on each experiment."""

    candidates: Annotated[int, Field(ge=1, le=100_000)] = 60
    """Parameter settings to try."""
    runs: Annotated[int, Field(ge=1, le=1000)] = 20
    """Runs for each candidate that passes screening; the others get a fifth as many."""


class _BaseExperiment(Settings):
    name: Name
    """Names the experiment in every table, and seeds its runs."""
    episodes: Annotated[int, Field(ge=1)] = 300
    """Episodes in a run."""
    runs: Annotated[int, Field(ge=1, le=10_000)] = 100
    """Independent runs of each algorithm."""
    max_steps: StepLimit | None = None
    """Steps after which an episode is truncated; by default the environment's own limit."""
    parameters: ParameterSets | None = None
    """Overrides the top-level `parameters`."""
    tuning: TuningBudget | None = None
    """Replaces the top-level `tuning`."""

    @model_validator(mode="after")
    def _check_episode_count(self) -> Self:
        if self.episodes * self.runs > MAX_EPISODES_PER_CELL:
            raise ValueError(
                f"{self.runs:,} runs of {self.episodes:,} episodes exceed the limit of "
                f"{MAX_EPISODES_PER_CELL:,} episodes per algorithm. Lower runs or episodes."
            )
        return self


class SlotFillingConfig(_BaseExperiment):
    """The slot-filling problem of Papangelis (2012)."""

    environment: Literal["slot_filling"] = "slot_filling"
    dimension: Annotated[int, Field(ge=2)] = 6
    """N gives N − 1 slots to request, the answer, and 2^N states. At most 16."""
    query: Annotated[list[int], Field(min_length=1)] | None = None
    """The slots, numbered from 1, that a correct answer needs; by default all of them."""
    query_size: Annotated[int, Field(ge=1)] | None = None
    """Instead of `query`: draw this many slots for each run."""
    change_at: Annotated[int, Field(ge=1)] | None = None
    """After this many episodes the query becomes another of the same size."""
    success: Fraction = 1
    """The probability that a request has its effect, and not a jump to any other state."""
    drift: Fraction = 0
    """Each episode, `success` moves by a fresh draw between −drift and drift."""
    uncertainty: Fraction = 0
    """A slot's confidence is drawn between 1 − uncertainty and 1; below 0.5 it stays empty."""
    density: Fraction = 1
    """The fraction of state-action pairs that are available."""
    mask_changes: NonNegativeInt = 0
    """Requests that become unavailable after each episode, while as many become available."""

    @property
    def slot_count(self) -> int:
        return self.dimension - 1

    @property
    def query_slot_count(self) -> int:
        return len(self.query) if self.query else self.query_size or self.slot_count

    @property
    def unavailable_pair_count(self) -> int:
        return round((1 - self.density) * self.dimension * (1 << self.dimension))

    @model_validator(mode="after")
    def _check_table_size(self) -> Self:
        if self.dimension > MAX_DIMENSION:
            raise ValueError(
                f"dimension {self.dimension} has 2^{self.dimension} states, and its tables would "
                f"not fit in a job's memory. The largest is {MAX_DIMENSION}."
            )
        pair_count = self.episodes * self.dimension << self.dimension
        if self.mask_changes and pair_count > MAX_CHANGING_PAIRS:
            raise ValueError(
                f"with mask_changes each episode has its own tables, {pair_count:,} entries in a "
                f"run, and the limit is {MAX_CHANGING_PAIRS:,}. Lower dimension or episodes."
            )
        return self

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        slot_limit = f"dimension {self.dimension} has {self.slot_count} slots to request"
        if self.query and self.query_size:
            raise ValueError("give query or query_size, not both.")
        if self.query_slot_count > self.slot_count:
            raise ValueError(f"the query needs {self.query_slot_count} slots, but {slot_limit}.")
        if self.query and len(set(self.query) & set(range(1, self.dimension))) < len(self.query):
            raise ValueError(
                f"query {self.query} must list different slots from 1 up, and {slot_limit}."
            )
        if self.change_at and comb(self.slot_count, self.query_slot_count) == 1:
            raise ValueError(
                f"a query of every slot cannot change. Set query_size below {self.slot_count}."
            )
        if self.change_at and self.change_at >= self.episodes:
            raise ValueError(f"change_at {self.change_at} must be below episodes {self.episodes}.")
        return self

    @model_validator(mode="after")
    def _check_connectivity(self) -> Self:
        optional_count = (self.dimension - 2) * 2**self.dimension
        if self.unavailable_pair_count > optional_count:
            raise ValueError(
                f"density {self.density} disconnects the problem: every state must keep the answer "
                f"and one request, which takes a density of at least 2/{self.dimension}."
            )
        available_count = optional_count - self.unavailable_pair_count
        if self.mask_changes > min(self.unavailable_pair_count, available_count):
            raise ValueError(
                f"mask_changes {self.mask_changes} needs that many requests to open and to close, "
                f"but at density {self.density} there are {self.unavailable_pair_count} and "
                f"{available_count}. Change density or mask_changes."
            )
        return self


class ItemTableConfig(_BaseExperiment):
    """A user is looking for one item of a table, and the bot requests its slots."""

    max_slot_count: ClassVar[int]

    path: str
    """The items: a CSV, TSV, JSON, Parquet, SQLite or xlsx file; or a directory or glob."""
    table: str | None = None
    """The table of an SQLite database, or the sheet of a workbook, that has several."""
    records: str | None = None
    """The field that holds a nested array of items."""
    encoding: Encoding = "utf-8"
    """The encoding of a text file."""
    separator: Literal[",", ";", "\t", "|"] | None = None
    """The delimiter of a text file; by default it is inferred from the header."""
    quoting: Quoting = "double"
    """How delimited text writes a quote in a cell: doubled, after a backslash, or as it is."""
    columns: dict[str, str] = {}
    """A slot's column, where that has another name."""
    slots: Annotated[list[str], Field(min_length=1)] | None = None
    """The columns that the bot may ask for."""
    ontology: str | None = None
    """Instead of `slots`: a PyDial or Plato ontology, whose `system_requestable` lists them."""
    missed: ErrorRate | dict[str, ErrorRate] = 0.0
    """The probability that a reply is not heard: one for all slots, or by slot."""
    misheard: ErrorRate | dict[str, ErrorRate] = 0.0
    """The probability that a reply which is heard is taken for another value; likewise."""
    turn_cost: PositiveFloat = 1
    """The cost of a request or a confirmation."""
    wrong_cost: PositiveFloat = 100
    """The cost of a wrong answer."""

    def list_table_files(self) -> list[str]:
        """Return the files that `path` names, in the order of their items. One may not exist."""
        path = expand_path(self.path)
        is_single_file = not Path(path).is_dir() and glob.escape(path) == path
        return [path] if is_single_file else list_table_files(self.path, self.slots or ())

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        if (self.slots is None) == (self.ontology is None):
            raise ValueError("give either slots or ontology.")
        if (slot_count := len(self.slots or [])) > self.max_slot_count:
            raise ValueError(
                f"slots lists {slot_count} columns, and the limit is {self.max_slot_count}. "
                "Remove some."
            )
        reject_duplicates("slot", self.slots or [])
        return self


class DatabaseConfig(ItemTableConfig):
    """A table of items with at most 12 slots, whose states are enumerated and solved exactly."""

    max_slot_count = MAX_DATABASE_SLOTS

    environment: Literal["database"]
    matches: Annotated[int, Field(ge=1)] = 1
    """An answer is correct once true values leave at most this many items, or no slot is left."""
    episodes: Annotated[int, Field(ge=1)] = 5000
    """Episodes in a run."""
    runs: Annotated[int, Field(ge=1, le=10_000)] = 20
    """Independent runs of each algorithm."""


class SimulatedUser(Settings):
    """The behaviour of the simulated user of a `dialogue` experiment."""

    volunteer_probability: ErrorRate = 0.0
    """The probability of adding another slot unasked, at the start and after each reply."""
    dontcare_probability: ErrorRate = 0.0
    """The probability that the user accepts any value of a slot."""
    goal_change_probability: ErrorRate = 0.0
    """The probability that the user draws a new goal before a reply."""
    confidence_scores: bool = False
    """Whether each heard value has a confidence score, whose mean is 1 − `misheard`."""


class DialogueConfig(ItemTableConfig):
    """A table of items of any size, with a belief over its rows and sampled dialogues."""

    max_slot_count = MAX_DIALOGUE_SLOTS

    environment: Literal["dialogue"]
    matches: MatchCount = 1
    """The most rows in an answer. Rows that are equal on every slot are offered together."""
    user: SimulatedUser = SimulatedUser()
    """The simulated user."""
    episodes: Annotated[int, Field(ge=1)] = 4000
    """Training dialogues in a run."""
    test_episodes: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Held-out dialogues after each run; by default 500, or `episodes` if that is less."""
    runs: Annotated[int, Field(ge=1, le=10_000)] = 10
    """Independent runs of each algorithm."""
    max_steps: StepLimit | None = None
    """The most actions in a dialogue, of which the last is the answer; by default 40."""
    export: Name | None = None
    """The planner or learner to export; by default the best."""


class GymnasiumConfig(_BaseExperiment):
    """A Gymnasium environment that has a transition table."""

    environment: Literal["gymnasium"]
    id: str
    """The registered id, such as `CliffWalking-v1`."""
    options: dict[str, Any] = {}
    """Keyword arguments for `gymnasium.make`."""


def _get_environment_tag(entry: Any) -> Any:
    if isinstance(entry, dict):
        return entry.get("environment", "slot_filling")
    return getattr(entry, "environment", None)


ExperimentConfig = Annotated[
    Annotated[SlotFillingConfig, Tag("slot_filling")]
    | Annotated[DatabaseConfig, Tag("database")]
    | Annotated[DialogueConfig, Tag("dialogue")]
    | Annotated[GymnasiumConfig, Tag("gymnasium")],
    Discriminator(
        _get_environment_tag,
        custom_error_type="environment",
        custom_error_message="an experiment is a map whose environment is slot_filling, database, "
        "dialogue or gymnasium.",
    ),
]
