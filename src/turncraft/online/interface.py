"""The interface that built-in algorithms and plugins implement.

An agent is a `NamedTuple` of arrays and numbers, decorated with `@agent`, with two methods:

    act(self, state, context) -> int        return an available action
    learn(self, step, context) -> None      update the arrays in place

States are indexed from 0. The index `task.states` is the terminal state.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from turncraft.mdp.model import BoolArray, FloatArray, IntArray
from turncraft.online.jit import register_methods
from turncraft.online.randomness import Stream

type Parameters = Mapping[str, float]
type ActionMasks = NDArray[np.integer]

# Out of bounds for any table, so accidental use raises. −1 would index the last action.
NO_ACTION = 1 << 30
# A state's available actions are the bits of one non-negative int64, or of a narrower integer.
MAX_ACTIONS = 56


class Step(NamedTuple):
    """One transition, as passed to `learn`."""

    state: int
    action: int
    reward: float
    next_state: int
    next_action: int  # NO_ACTION unless the agent's `needs_next_action` returns True
    terminal: bool  # `next_state` is the terminal state
    last: bool  # the episode terminated, or was truncated at the step limit
    imagined: bool = False  # replayed from a model, so not part of the episode


class Context(NamedTuple):
    """The values that are constant during one episode."""

    alpha: float
    beta: float
    epsilon: float
    exploring: bool  # False while the final policy is extracted
    available: BoolArray  # by state and action; all True in the terminal state
    available_bits: ActionMasks  # by state: `available` as a bit mask
    stream: Stream


def pack_action_masks(available: BoolArray) -> ActionMasks:
    """Return each row of `available` as a bit mask, in the narrowest type, which is the fastest."""
    bits = 1 << np.arange(available.shape[1])
    return np.asarray(available @ bits, np.min_scalar_type(bits.sum()))


class Agent(Protocol):
    """The methods that the episode loop calls."""

    def act(self, state: int, context: Context) -> int: ...

    def learn(self, step: Step, context: Context) -> None: ...


def agent[Class: type](cls: Class) -> Class:
    """Register the `NamedTuple` `cls` as an agent, and return it.

    If its optional method `needs_next_action` returns True, the next action is selected before
    `learn`, as in SARSA. Otherwise it is selected after `learn`, from the updated values.
    """
    if not hasattr(cls, "needs_next_action"):
        cls.needs_next_action = lambda self: False  # type: ignore[attr-defined]
    return register_methods(cls)


class Features(NamedTuple):
    """Binary state features in compressed sparse row form. The terminal state has none."""

    offsets: IntArray
    indexes: IntArray
    size: int  # the number of features


def build_features(matrix: BoolArray) -> Features:
    """Return the sparse form of `matrix`, which has shape (state_count, feature_count)."""
    states, indices = np.nonzero(matrix)
    offsets = np.searchsorted(states, np.arange(len(matrix) + 2))
    return Features(offsets, indices.copy(), matrix.shape[1])


@dataclass(frozen=True)
class Task:
    """What an algorithm knows about an environment in advance. This excludes the dynamics."""

    states: int
    """The number of non-terminal states."""
    actions: int
    """The number of actions."""
    max_run_steps: int
    """An upper bound on the number of steps in a run."""
    rewards: tuple[float, float]
    """The minimum and maximum reward, which bound the search range of initial values."""
    features: Features
    """For linear learners. One-hot if the environment defines no features."""
    slot_bits: int = 0
    """If not 0, a state index is a mask of this many bits, each set when its slot is filled."""
    baseline_preferences: FloatArray | None = None
    """The preferences of the `ask_everything` baseline, by state and action."""

    def table(self, initial: float = 0.0) -> FloatArray:
        """Return a (states + 1, actions) array of `initial`, with zeros in the terminal row."""
        values = np.full((self.states + 1, self.actions), float(initial))
        values[-1] = 0
        return values


class NotApplicable(Exception):
    """Raised by `Algorithm.create`, with the reason, to exclude the algorithm from a task."""


type Range = Callable[[float, Task], float]
"""A search range: maps a number in [0, 1] to a parameter value."""


def between(low: float, high: float) -> Range:
    """Return the search range that is uniform from `low` to `high`."""
    return lambda unit, _: low + unit * (high - low)


def log_between(low: float, high: float) -> Range:
    """Return the search range that is log-uniform from `low` to `high`."""
    return lambda unit, _: float(low * (high / low) ** unit)


def near_one(low: float, high: float) -> Range:
    """Return the search range from `low` to `high` in which 1 − value is log-uniform."""
    return lambda unit, task: 1 - log_between(1 - low, 1 - high)(unit, task)


def within_rewards(unit: float, task: Task) -> float:
    """Map `unit` in [0, 1] to an initial value in `task.rewards`, densest near the maximum."""
    low, high = task.rewards
    return high - (high - low) * unit**3


@dataclass(frozen=True)
class Algorithm:
    """An agent factory with its default parameters and search ranges."""

    create: Callable[[Task, Parameters, Stream], Agent]
    """Returns a new agent for one run. It may draw from the run's random stream."""
    defaults: Parameters = field(default_factory=dict)
    """`alpha`, `beta` and `epsilon` are passed in `Context`, multiplied by `decay` per episode."""
    search: Mapping[str, Range] = field(default_factory=dict)
    """The search range of each parameter to tune."""
