"""The `trial` format: one row per randomised decision. `turn_taking.excursion` reads it."""

from turncraft.turn_taking.ingest.formats import TABLE_KEYS, TEXT_KEYS, InputFormat

ANALYSIS_KEYS = ("outcome", "estimator", "moderators", "controls", "numerator_probability")
FORMAT = InputFormat(
    parse_file=None,
    optional_keys=("columns", *ANALYSIS_KEYS, *TABLE_KEYS, *TEXT_KEYS),
    allows_distances=True,
)
