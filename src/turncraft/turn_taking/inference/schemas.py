"""The schema of `effects.parquet`."""

import pyarrow as pa

# The effect of one move in a state, relative to the average logged move: in SDs of the outcome, or
# in distance removed. `found` marks the features that a passed test selected.
EFFECTS = pa.schema(
    dict.fromkeys(["objective", "features", "state"], pa.string())
    | dict.fromkeys(["effect", "ci_low", "ci_high"], pa.float64())
    | {"sessions": pa.int64(), "ticks": pa.int64(), "found": pa.bool_()}
)
