"""The row range of each session in a table that is ordered by session."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


@dataclass(frozen=True)
class SessionOffsets:
    """Session `names[i]` has the rows `bounds[i]:bounds[i + 1]`."""

    names: pa.Array
    bounds: NDArray[np.int64]

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        """Return the offsets of the runs of equal values in the `session` column of `table`."""
        runs = pc.run_end_encode(table["session"].combine_chunks(), run_end_type=pa.int64())
        return cls(runs.values, np.concatenate([[0], runs.run_ends.to_numpy()]))

    def compute_session_indices(self) -> NDArray[np.int64]:
        """Return, for each row, the index of its session in `names`."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.bounds))
