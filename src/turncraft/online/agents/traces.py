"""Replacing eligibility traces (Singh and Sutton 1996), stored as a list of the nonzero ones."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turncraft.mdp.model import FloatArray, IntArray
from turncraft.online.interface import Step, Task
from turncraft.online.jit import register_methods

MIN_TRACE = 1e-4


@register_methods
class Traces(NamedTuple):
    """The traces e(s, a) above `MIN_TRACE`, as parallel arrays."""

    states: NDArray[np.uint32]
    actions: NDArray[np.uint32]
    weights: FloatArray
    length: IntArray  # one element: the number of entries in use
    fade: float  # γλ

    def credit(self, values: FloatArray, step: Step, change: float) -> None:
        """Set e(s, a) = 1, then `values` += `change` · e, then e ×= γλ.

        An imagined `step` updates only its own pair. The last step of an episode clears e.
        """
        values[step.state, step.action] += change
        if step.imagined:
            return
        size = 0
        for index in range(self.length[0]):
            state, action = self.states[index], self.actions[index]
            weight = self.weights[index] * self.fade
            if weight > MIN_TRACE and (state != step.state or action != step.action):
                values[state, action] += change * weight
                self.states[size], self.actions[size], self.weights[size] = state, action, weight
                size += 1
        self.states[size], self.actions[size], self.weights[size] = step.state, step.action, 1.0
        self.length[0] = 0 if step.last else size + 1

    def cut(self) -> None:
        """Set all traces to 0."""
        self.length[0] = 0


def no_traces(task: Task, fade: float) -> Traces:
    """Return zero traces for `task` that decay by the factor `fade` = γλ per step."""
    capacity = task.states * task.actions
    if 0 <= fade < 1:
        # One entry for each step until a trace is negligible, and a margin for rounding.
        capacity = min(capacity, int(math.log(MIN_TRACE, max(fade, MIN_TRACE))) + 3)
    # Unsigned indices need no check for negative values.
    states, actions = np.zeros(capacity, np.uint32), np.zeros(capacity, np.uint32)
    return Traces(states, actions, np.zeros(capacity), np.zeros(1, np.int64), fade)
