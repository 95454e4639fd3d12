"""The arrays that hold an agent's state."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def iter_arrays(value: Any) -> Iterator[NDArray[Any]]:
    """Yield the arrays of an agent, or of any nested tuple, in order."""
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from iter_arrays(item)


def count_array_bytes(agent: Any) -> int:
    """Return the total size of the arrays of `agent`."""
    return sum(array.nbytes for array in iter_arrays(agent))
