"""Schemas of the algorithm grid's tables.

Runs and episodes count from 1, and rows are in config order. A null marks an event that never
occurred or a measure that does not apply. Confidence intervals are at 95%.
"""

import pyarrow as pa

_TEXT, _NUMBER, _COUNT, _FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()


def _build_schema(*groups: tuple[pa.DataType, str]) -> pa.Schema:
    """Each group is a type and the space-separated names of consecutive columns of that type."""
    return pa.schema((name, data_type) for data_type, names in groups for name in names.split())


# `parameters` is `paper` (Table 2's values, or an algorithm's defaults) or `tuned`.
_CELL = (_TEXT, "experiment algorithm parameters")
# The measures that only a `dialogue` experiment has. Its returns, in every table, are those of
# held-out dialogues without exploration, except for `training_return`. It has no optimum or regret.
_DIALOGUE_MEASURES = (_NUMBER, "success_rate success_low success_high turns turns_low turns_high")

RETURNS = _build_schema(_CELL, (pa.int32(), "run episode"), (_NUMBER, "return"))
# The same columns in memory, before they are written.
ENCODED_RETURNS = pa.schema(
    field.with_type(pa.dictionary(pa.int32(), _TEXT)) if field.type == _TEXT else field
    for field in RETURNS
)

RUNS = _build_schema(
    _CELL,
    (_COUNT, "run"),
    (_NUMBER, "optimal_return mean_return late_return policy_return"),
    (_FLAG, "collapsed disturbed"),
    (_COUNT, "first_optimal_episode converged_episode"),
    (_COUNT, "reconverged_episode recovered_episode"),
    (_NUMBER, "success_rate turns training_return"),
)

# `late_return` is the mean over the last tenth of the episodes. `policy_return` is the exact value
# of the final policy, for a database or Gymnasium. An `*_episode` column is the mean over the runs
# that reached the event, and `*_share` is their fraction (of the disturbed runs, for `recovered`).
# `rank`, `best` (never a baseline) and `tied_with_best` (by the pairwise test) apply within an
# experiment and parameter set. With one run no test is possible, so `tied_with_best` is null.
SUMMARY = _build_schema(
    _CELL,
    (_TEXT, "family label"),
    (_COUNT, "runs episodes rank"),
    (_FLAG, "best tied_with_best"),
    (_NUMBER, "mean_return ci_low ci_high optimal_return"),
    (_NUMBER, "regret regret_low regret_high late_return policy_return"),
    (_NUMBER, "converged_episode converged_share collapsed_share"),
    (_NUMBER, "first_optimal_episode first_optimal_share"),
    (_NUMBER, "reconverged_episode reconverged_share"),
    (_NUMBER, "disturbed_share recovered_episode recovered_share"),
    _DIALOGUE_MEASURES,
    (_NUMBER, "training_return"),
)

# Means over runs. A long run is averaged in blocks of episodes, and `episode` is a block's last.
# In a `dialogue` experiment, a point evaluates the policies after `episode` training dialogues.
CURVES = _build_schema(
    _CELL, (_COUNT, "episode"), (_NUMBER, "mean low high optimum"), _DIALOGUE_MEASURES
)

# `difference` is `algorithm`'s mean return minus `other`'s, and never negative.
PAIRWISE_TESTS = _build_schema(
    _CELL,
    (_TEXT, "other"),
    (_NUMBER, "difference ci_low ci_high p_value p_adjusted"),
    (_FLAG, "significant"),
)

# `table` is 3 to 6, and `measure` a column of SUMMARY. Only the paper's experiments appear.
PAPER_TABLES = _build_schema((_COUNT, "table"), _CELL, (_TEXT, "measure"), (_NUMBER, "ours paper"))

PARAMETERS = _build_schema(_CELL, (_TEXT, "parameter"), (_NUMBER, "value"))

LEFT_OUT = _build_schema((_TEXT, "experiment algorithm reason"))

# The exported policy of each database: its exact return and its expected turns per dialogue. The
# solver computes it, so `algorithm` is "optimum", and `parameters` and `run` are null.
QUESTIONS = _build_schema(
    _CELL,
    (_COUNT, "run"),
    (_NUMBER, "policy_return optimal_return requests confirmations"),
    (_TEXT, "tree"),
)

# The exported manager of each `dialogue` experiment. `selection_return` is its mean on the
# dialogues that chose it, and the other measures are on the held-out ones. A planner has no
# `parameters` and no `run`.
EXPORTS = _build_schema(
    _CELL,
    (_TEXT, "label"),
    (_COUNT, "run"),
    (_NUMBER, "selection_return mean_return ci_low ci_high"),
    _DIALOGUE_MEASURES,
)

# CPU times are measured, so this table differs between two runs of the same config.
COSTS = _build_schema(_CELL, (_COUNT, "steps memory_bytes"), (_NUMBER, "cpu_seconds ns_per_step"))

# One row per experiment that has an optimum. `tied` is null with one run.
# `best` is false if only baselines ran. `tied` lists the labels that the
# pairwise test does not separate from the recommended algorithm. `baseline_wins` is true if the
# best baseline has significantly less regret.
RECOMMENDATIONS = _build_schema(
    _CELL,
    (_TEXT, "label"),
    (_FLAG, "best"),
    (_NUMBER, "regret regret_low regret_high"),
    (pa.list_(_TEXT), "tied"),
    (_TEXT, "baseline"),
    (_NUMBER, "baseline_regret"),
    (_FLAG, "baseline_wins"),
)

# One row per learner, with means over `experiments`. `regret` and `microseconds` are per episode,
# and `kilobytes` is the peak memory. The times are measured, so they differ between runs.
COST_COMPARISON = _build_schema(
    (_TEXT, "algorithm parameters label family"),
    (pa.list_(_TEXT), "experiments"),
    (_NUMBER, "regret microseconds ns_per_step kilobytes"),
)
