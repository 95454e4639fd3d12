"""Detects an agent that diverged: one whose arrays gained a NaN during a run.

An infinity is no evidence, since agents use it to mask actions. Nor is a NaN that the agent was
created with, which may be a sentinel or uninitialised memory.
"""

from collections.abc import Sequence
from itertools import repeat
from math import isnan
from typing import Any

import numpy as np

from turncraft.mdp.model import FloatArray, IntArray
from turncraft.online.interface import NotApplicable


class Diverged(NotApplicable):
    """Raised after a run in which the agent diverged. Its returns are not ranked."""


class DivergenceCheck:
    """Counts the NaNs of new `agents`, for comparison after their runs."""

    def __init__(self, agents: Sequence[Any]) -> None:
        self._agent_count = len(agents)
        self._arrays: list[tuple[int, str, FloatArray]] = []
        for index, agent in enumerate(agents):
            self._collect_arrays(index, "agent", agent)
        self._initial_counts = self._count_nans()

    def find_causes(self) -> list[str]:
        """Return by agent a description of an array that has gained a NaN, or an empty string."""
        causes = [""] * self._agent_count
        for array_index in np.flatnonzero(self._count_nans() > self._initial_counts)[::-1]:
            index, name, _ = self._arrays[array_index]
            causes[index] = f'its array "{name}" holds NaN'
        return causes

    def _count_nans(self) -> IntArray:
        # `argmax` stops at the first NaN, and is the fastest test for one.
        counts = [
            np.isnan(array).sum() if array.size and isnan(array.item(array.argmax())) else 0
            for _, _, array in self._arrays
        ]
        return np.array(counts, np.int64)

    def _collect_arrays(self, index: int, name: str, value: Any) -> None:
        if isinstance(value, np.ndarray):
            if value.dtype.kind == "f":
                self._arrays.append((index, name, value))
            for field in value.dtype.names or ():
                self._collect_arrays(index, name, value[field])
        elif isinstance(value, tuple):
            for field, item in zip(getattr(value, "_fields", repeat(name)), value, strict=False):
                self._collect_arrays(index, field, item)
