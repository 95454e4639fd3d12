"""The schema of the calibration's `trials.parquet`."""

import pyarrow as pa

# One row for each simulated corpus and method: the tests `outcome`, `progress` and `rate`, `any` of
# those three, and the paper's `ecr` and `sr`. `claimed` means an `association` or an `effect`.
#
# Gains are in SDs of the outcome, and those of `outcome` belong to the default export. `true_gain`
# is over the logged tutors, and `gain_over_baseline` over the corpus's own baseline policy.
# `move_rate` is the policy's actual rate over its stated one. `covered` says whether an interval
# holds the true value: that of a tilted policy's gain, or that of the rate's effect. The design
# `exploration_cost` has the one method `exploration`, which gives only the column of that name.
TRIALS = pa.schema(
    {"world": pa.string(), "randomised": pa.bool_(), "has_effect": pa.bool_()}
    | {"sessions": pa.int64(), "corpus": pa.int64(), "method": pa.string()}
    | dict.fromkeys(["claimed", "found_features"], pa.bool_())
    | dict.fromkeys(["true_gain", "best_gain", "move_rate"], pa.float64())
    | {"covered": pa.bool_(), "design": pa.string(), "strength": pa.float64()}
    | {"finding": pa.string()}
    | dict.fromkeys(["gain_over_baseline", "exploration_cost"], pa.float64())
)
