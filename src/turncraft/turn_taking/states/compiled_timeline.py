"""`Timeline` and the feature table, compiled with numba."""

from collections.abc import Callable, Mapping
from typing import Any

import numba
from numba.experimental import jitclass
from numba.extending import overload, register_jitable

from turncraft.turn_taking.timeline import features
from turncraft.turn_taking.timeline.state_machine import Timeline, classify_trajectory

_compile_inline = numba.njit(inline="always")

type _FunctionsByIndex = Mapping[int, Callable[..., float]]


def _compile_unrolled(functions: _FunctionsByIndex, index: int) -> Any:
    """Return a compiled `(values, x, y) -> (functions[i](values[i], x, y) for i <= index)`.

    A value without a function is unchanged. numba cannot iterate over Python functions, so the
    recursion unrolls the loop.
    """
    compute = _compile_inline(functions.get(index, lambda value, x, y: value))
    if index == 0:
        return _compile_inline(lambda values, x, y: (float(compute(values[0], x, y)),))
    compute_head = _compile_unrolled(functions, index - 1)
    return _compile_inline(
        lambda values, x, y: compute_head(values, x, y) + (float(compute(values[index], x, y)),)  # noqa: RUF005
    )


def _register_overload(function: object, functions: _FunctionsByIndex) -> None:
    """Make compiled calls of `function` use the unrolled `functions`."""
    unrolled = _compile_unrolled(functions, len(features.FEATURE_TABLE) - 1)
    register = overload(function, inline="always")
    register(lambda values, x, y: lambda values, x, y: unrolled(values, x, y))


register_jitable(classify_trajectory)
_register_overload(features.compute_values, features.VALUE_FUNCTIONS)
_register_overload(features.update_accumulators, features.UPDATE_FUNCTIONS)
CompiledTimeline = jitclass(
    Timeline, [("accumulators", numba.typeof(features.INITIAL_ACCUMULATORS))]
)
