"""The resolution of a log's clock, which the summary reports and the timing tests require."""

import numpy as np
from numpy.typing import NDArray

from turncraft.turn_taking.timeline.events import SECOND

MINUTE = 60 * SECOND
# A common divisor is the resolution if it would arise by chance with a lower probability than this.
_SIGNIFICANCE_LEVEL = 1e-3
_DECIMAL_UNITS = [SECOND // 10**exponent for exponent in range(7)]


def infer_resolutions(
    micros: NDArray[np.int64], starts: NDArray[np.int64], mask: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Return each session's resolution in microseconds, or 0 if too few events show it.

    `micros` are the sorted times of consecutive sessions, which begin at the indices `starts`. Only
    the events in `mask` count.
    """
    indices = np.flatnonzero(mask)
    bounds = np.append(np.searchsorted(indices, starts), len(indices))
    has_events = np.diff(bounds) > 0
    first_events = bounds[:-1][has_events]
    intervals = np.diff(micros[indices], prepend=0)
    intervals[first_events] = 0
    divisors, counts = np.zeros((2, len(starts)), np.int64)
    divisors[has_events] = np.gcd.reduceat(intervals, first_events)
    counts[has_events] = np.add.reduceat(intervals > 0, first_events)
    # Its probability on a clock of whole seconds, or of milliseconds for a smaller divisor.
    units = np.where(divisors > SECOND, SECOND, SECOND // 1000)
    probabilities = (units / np.maximum(divisors, units)) ** (counts - 1)
    decimal_units = np.select([divisors % unit == 0 for unit in _DECIMAL_UNITS], _DECIMAL_UNITS)
    return np.select(
        [
            divisors == 0,
            divisors % MINUTE == 0,
            probabilities < _SIGNIFICANCE_LEVEL,
            divisors <= SECOND,
        ],
        [0, MINUTE, divisors, decimal_units],
    )
