"""Schemas of the tables that the selection procedure produces."""

from typing import Any

import pyarrow as pa

type TableRow = dict[str, Any]

METRICS = ("ecr", "sr")

# One row per session that enters the MDP, ordered by session. `high` is the median split of the
# whole corpus. For a `decisions` table, `outcome` and the columns after it are null.
EPISODES = pa.schema(
    [
        ("session", pa.string()),
        ("student", pa.string()),
        ("fold", pa.int32()),
        ("steps", pa.int64()),
        ("outcome", pa.float64()),
        ("high", pa.bool_()),
        ("task_actions", pa.int64()),
        ("distance_removed", pa.float64()),
    ]
)

# One row per metric and iteration. `selected` is true up to the sparse-state stop, and `ecr_rising`
# while every iteration has raised the ECR. `logged_return` is the sessions' mean observed return at
# the discount of `ecr`, and `logged_total` is the undiscounted mean.
SELECTION = pa.schema(
    [
        ("metric", pa.string()),
        ("iteration", pa.int32()),
        ("feature", pa.string()),
        ("ecr", pa.float64()),
        ("logged_return", pa.float64()),
        ("logged_total", pa.float64()),
        ("sr", pa.float64()),
        ("states", pa.int64()),
        ("sparse_share", pa.float64()),
        ("selected", pa.bool_()),
        ("ecr_rising", pa.bool_()),
    ]
)

# `SELECTION` with each fold held out. `value` and `logged_value` are the values of the learned and
# the logged policy in the held-out fold's model. `unseen_share` is the fraction of the fold's steps
# in whose state the learned action is unavailable, so that the logged policy is substituted.
FOLD_SELECTION = pa.schema(
    [
        *SELECTION.insert(1, pa.field("fold", pa.int32())),
        *((name, pa.float64()) for name in ("value", "logged_value", "unseen_share")),
    ]
)

# One row per metric, fold and policy. `task_actions` is null if `unfinished_share` exceeds
# `max_unfinished_share`, and `stalled` is true if it or `cutoff_share` does. A `decisions` table
# has `value` and `real_return` in place of dialogues.
EVALUATION = pa.schema(
    [
        ("metric", pa.string()),
        ("fold", pa.int32()),
        ("policy", pa.string()),
        ("task_actions", pa.float64()),
        ("unfinished_share", pa.float64()),
        ("unseen_share", pa.float64()),
        ("dialogues", pa.int64()),
        ("real_task_actions", pa.float64()),
        ("value", pa.float64()),
        ("real_return", pa.float64()),
        ("cutoff_share", pa.float64()),
        ("stalled", pa.bool_()),
    ]
)

# `levels` holds one bin index per selected feature. The schema metadata describes those features as
# JSON under `FEATURES_KEY`. Each action adds `q_<action>` (null if unseen) and `visits_<action>`.
LEARNED_POLICY = pa.schema(
    [
        ("state", pa.string()),
        ("levels", pa.list_(pa.int32())),
        ("action", pa.string()),
        ("separation_ratio", pa.float64()),
        ("sessions", pa.int64()),
        ("visits", pa.int64()),
    ]
)
FEATURES_KEY = b"turncraft.features"
