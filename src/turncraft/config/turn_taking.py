"""Settings of the turn-taking analysis. A corpus may override any of them."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from turncraft.config.base import Settings
from turncraft.config.table_source import Names
from turncraft.tabular.files import expand_path
from turncraft.tabular.labels import fold_label

# The label of a categorical extra feature before its first value.
NO_CATEGORY = "none"


def _check_ascending(edges: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError(f"bin edges must be strictly ascending, but they are {edges}.")
    return edges


Edges = Annotated[list[float], Field(min_length=1, max_length=9), AfterValidator(_check_ascending)]
# `~` is expanded here, so that the readers and the input checksums use the same path.
UserPath = Annotated[str, AfterValidator(expand_path)]


class ExtraFeatureConfig(Settings):
    """A column of the log, whose latest value is part of the state."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
    """The column of the events."""
    bins: Edges | Literal["tertiles"] = "tertiles"
    """The lower edge of each bin after the first, or `tertiles`."""
    categories: Annotated[Names, Field(max_length=10)] = []
    """The values of a categorical feature. Without them, the feature is numeric."""
    initial: float | str = 0.0
    """The value until the log gives one. With `categories`, the default is a category `none`."""

    @model_validator(mode="before")
    @classmethod
    def _coerce_initial(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if values.get("categories"):
            return values | {"initial": str(values.get("initial", NO_CATEGORY))}
        initial = values.get("initial", 0)
        return values | {"initial": float(initial)} if isinstance(initial, str) else values

    @model_validator(mode="after")
    def _validate_categories(self) -> Self:
        keys = list(map(fold_label, self.categories))
        if "" in keys or len(set(keys)) < len(keys):
            raise ValueError("categories must be distinct in more than letter case, and not blank.")
        if keys and self.bins != "tertiles":
            raise ValueError("bins is for a numeric feature. Remove bins or categories.")
        if keys and fold_label(self.initial) not in (*keys, NO_CATEGORY):
            raise ValueError(f'initial: "{self.initial}" is not one of the categories.')
        return self

    @property
    def labels(self) -> list[str]:
        """The categories, followed by `none` if that is the initial value."""
        is_listed = fold_label(self.initial) in map(fold_label, self.categories)
        return self.categories + [NO_CATEGORY] * (bool(self.categories) and not is_listed)

    @property
    def initial_value(self) -> float:
        """The initial number, or the index of the initial category in `labels`."""
        if not self.categories:
            return float(self.initial)
        return float(list(map(fold_label, self.labels)).index(fold_label(self.initial)))


class TurnTakingConfig(Settings):
    """The keys of `turn_taking`."""

    language: (
        Literal["java", "c", "cpp", "csharp", "dart", "javascript", "python", "r", "sql", "words"]
        | None
    ) = None
    """Selects the lexical rules; `words` splits on white space. If null, the work must be Java."""
    starter: UserPath | None = None
    """A file with the code that students start from, or a directory with one file per task."""
    burst_gap: PositiveFloat = 1.5
    """Seconds without an edit that end a task action."""
    tick: Annotated[float, Field(ge=0.1)] = 3
    """Seconds between decisions."""
    away_after: PositiveFloat = 300
    """Seconds without a student event after which there are no decisions."""
    typing_timeout: PositiveFloat = 120
    """Seconds after its last typing event at which an unsent message counts as abandoned."""
    typing_lag: NonNegativeFloat = 0
    """The assumed typing time, in seconds, of a tutor message without a typing event."""
    bins: Literal["paper", "tertiles", "none"] | dict[str, Edges | Literal["tertiles"]] = "paper"
    """The paper's edges, the corpus's tertiles, or edges by feature. `none`: `decisions` only."""
    extra_features: list[ExtraFeatureConfig] = Field(default=[], max_length=4)
    """Further columns of the log to use as state features."""
    max_score: PositiveFloat | None = None
    """The maximum of `pretest` and `posttest`. If unset: 100, and a doubtful scale is an error."""
    covariates: list[str] = []
    """Columns of the sessions table, known before the session, to adjust for."""

    discount: Annotated[float, Field(gt=0, le=1)] = 0.99
    """Discount per step of the paper's MDP."""
    reward: PositiveFloat = 100
    """The reward for an outcome above the median; below it, its negative."""
    sparse_visits: PositiveFloat = 1
    """A state with fewer visits per session than this is sparse."""
    max_sparse_share: Annotated[float, Field(ge=0, le=1)] = 1 / 3
    """Selection keeps the last iteration with at most this fraction of sparse states."""
    max_features: PositiveInt = 10
    """The greedy ordering stops after this many features."""
    folds: Annotated[int, Field(ge=2)] = 5
    """Cross-validation folds, grouped by student."""
    simulations: PositiveInt = 5000
    """Simulated dialogues per fold and policy."""
    max_dialogue_factor: PositiveFloat = 10
    """A simulated dialogue is truncated at this many times the steps of the longest real one."""
    max_unfinished_share: Annotated[float, Field(ge=0, le=1)] = 0.05
    """A policy with a larger fraction of truncated dialogues gets no mean and no rank."""

    target: UserPath = "peers"
    """What a live tutor measures distance to: `peers`, `own`, or a directory of solutions."""
    bank_size: Annotated[int, Field(ge=2, le=200)] = 12
    """Students per task whose final solutions are the references for `target: peers`."""
    objective: Literal["outcome", "progress"] = "outcome"
    """The test whose `effect` makes `policy.json` depart from the baseline's timing."""
    alpha: Annotated[float, Field(ge=0.001, le=0.5)] = 0.025
    """Level of one test on ordinary logs. A trial's false `effect` rate is at most twice this."""
    planned_student_count: Annotated[int, Field(ge=20)] | None = None
    """The trial's planned number of students with an outcome. A plan needs fewer students."""
    max_moves_per_minute: PositiveFloat | None = None
    """The highest rate of unprompted moves that exploring draws; default: twice the baseline's."""
    progress_ticks: Annotated[int, Field(ge=1, le=100)] = 5
    """Progress is the distance removed over this many ticks."""
    max_tilt: PositiveFloat = 2
    """The largest shift, up or down, of the logged tutors' log-odds of speaking."""
    min_gap: NonNegativeFloat | None = None
    """Minimum seconds between the policy's moves; default: the 10th percentile of logged gaps."""
    min_support: PositiveInt = 10
    """In a state seen in fewer sessions than this, a policy keeps the logged tutors' timing."""
