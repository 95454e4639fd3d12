"""The immutable content of a policy: features, probabilities of speaking and the logged rate."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from hashlib import sha256
from itertools import product
from typing import Any

from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.events import to_microseconds
from turncraft.turn_taking.timeline.features import FEATURE_TABLE, NO_CHANGE, Feature

# Exploration by independent standard normal shifts, at the policy's own rate.
NORMAL_DESIGN = "normal"
# Exploration by shifts with zero sum and a fixed size in a random direction, so that every student
# is equally informative. The rate is drawn too.
BALANCED_DESIGN = "balanced"
# The odds that stand for probability 0, so that the guards can adjust a deterministic policy.
_MIN_ODDS = 1e-4
# The default reply deadline, in seconds.
REPLY_WITHIN = 30
DISTANCE_FEATURES = {entry.feature.name for entry in FEATURE_TABLE if entry.needs_distance}


@dataclass(frozen=True, repr=False)
class PolicyData:
    """The fields are the keys of the policy file. Durations are seconds.

    The per-state sequences are in row-major order: the last feature's bin changes fastest.
    """

    basis: str
    note: str
    features: Sequence[Feature]
    # The value of each extra feature until one is observed.
    initial: Mapping[str, float]

    tick: float
    burst_gap: float
    away_after: float
    typing_timeout: float
    language: str
    # By task. If it is empty, each edit must come with its distance.
    references: Mapping[str, TaskReference]

    probabilities: Sequence[float]
    logged_probabilities: Sequence[float]
    # The number of sessions that reached the state, and whether it is below `min_support`.
    support: Sequence[int]
    fallback: Sequence[bool]
    # The number of logged ticks in the state at which the tutor was free to speak.
    occupancy: Sequence[float]

    # Moves per tick.
    move_rate: float
    min_gap: float
    # The lower quartile of the logged sessions' lengths.
    session_ticks: float
    # Features that keep their bin for long periods, during which the rate may differ from the mean.
    slow_features: Sequence[str]
    # Whether the logs were simulated.
    simulated: bool = False

    # Version 1 files lack the fields below, and their defaults give that version's behaviour.

    # The probability of replying at a tick while a student's message is unanswered. Replies then
    # count towards neither `move_rate` nor `probabilities`. If it is empty, they do.
    reply_probabilities: Sequence[float] = ()
    reply_within: float = REPLY_WITHIN
    exploration_design: str = NORMAL_DESIGN
    # By feature, the mean shifts with which exploring keeps the policy's timing on average.
    style_offsets: Mapping[str, Sequence[float]] | None = None
    # A style loses moves to the guards. An exploring session aims this much higher to make them up.
    exploration_rate_factor: float = 1
    # Together with a student's identifier, it determines that student's draws.
    randomisation_seed: int = 0
    # Moves per tick: the rate of `logged_probabilities`, if a verdict changed `move_rate`, and the
    # highest rate that the balanced design draws.
    baseline_move_rate: float | None = None
    max_move_rate: float = 0
    # The version of the lexical rules that produced the tokens in `references`.
    token_rules: int = 1

    def __repr__(self) -> str:
        return f"{type(self).__name__}(basis={self.basis!r}, id={self.id!r})"

    @cached_property
    def id(self) -> str:
        """A digest of the content. It identifies the policy in logs and detects a damaged file."""
        return compute_digest(self.to_dict())

    @property
    def baseline_rate(self) -> float:
        """The baseline's moves per tick."""
        return self.move_rate if self.baseline_move_rate is None else self.baseline_move_rate

    @cached_property
    def states(self) -> list[tuple[int, ...]]:
        """For each state, the bin index of each feature."""
        return list(product(*(range(len(feature.labels)) for feature in self.features)))

    @cached_property
    def odds(self) -> list[float]:
        """For each state, the odds of speaking. They are positive and finite."""
        return [p / (1 - p) if 0 < p < 1 else _MIN_ODDS ** (1 - 2 * p) for p in self.probabilities]

    @cached_property
    def uses_distance(self) -> bool:
        """Whether it has solutions, or was made for edits that come with their distance."""
        if self.references or self.exploration_design == NORMAL_DESIGN:
            return True
        index = [feature.name for feature in self.features].index("task_trajectory")
        pairs = zip(self.states, self.occupancy, strict=True)
        return any(ticks and bins[index] != NO_CHANGE for bins, ticks in pairs)

    @cached_property
    def slow_group_indices(self) -> list[int]:
        """For each state, the index of its bins of `slow_features`, in order of appearance."""
        indices: dict[int, int] = {}
        return [indices.setdefault(g, len(indices)) for g in self.group_states(self.slow_features)]

    @cached_property
    def marginal_probabilities(self) -> list[float]:
        """`logged_probabilities`, averaged over the features that need a distance."""
        names = [feature.name for feature in self.features if feature.name not in DISTANCE_FEATURES]
        groups = self.group_states(names)
        moves, ticks = [0.0] * len(groups), [0.0] * len(groups)
        for group, p, count in zip(groups, self.logged_probabilities, self.occupancy, strict=True):
            moves[group] += p * count
            ticks[group] += count
        mean = sum(moves) / (sum(ticks) or 1)
        return [moves[group] / ticks[group] if moves[group] > 0 else mean for group in groups]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, less the later ones at their defaults, so that an `id` is stable."""
        defaults = {field.name: field.default for field in fields(self)} | {"simulated": None}
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}

    def get_reference(self, task: str | None) -> TaskReference | None:
        """Return the reference of `task`, ignoring case. None selects the only task, if any."""
        if task is None and len(self.references) == 1:
            return next(iter(self.references.values()))
        key = "" if task is None else str(task)
        matches = (name for name in self.references if name.casefold() == key.strip().casefold())
        return self.references.get(key) or self.references.get(next(matches, key))

    def get_controller_arguments(self, reply_within: float) -> tuple[int, int, int, float, bool]:
        """Return the arguments of `RateController` after the rate, for a deadline in seconds."""
        tick, min_gap, deadline = map(to_microseconds, (self.tick, self.min_gap, reply_within))
        return tick, min_gap, deadline, float(self.session_ticks), bool(self.reply_probabilities)

    def group_states(self, names: Sequence[str]) -> list[int]:
        """Return, for each state, the first state with the same bins of the features in `names`."""
        groups = [0]
        for feature in self.features:
            size, is_named = len(feature.labels), feature.name in names
            groups = [group * size + index * is_named for group in groups for index in range(size)]
        return groups


def compute_digest(content: Mapping[str, Any]) -> str:
    """Return 16 hex digits that ignore white space, key order, and 1.0 being written as 1."""
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return sha256(canonical.encode()).hexdigest()[:16]
