"""Schemas of the tables that ingestion produces for every input format."""

import pyarrow as pa

# Ordered by session, then time. `EVENT_ORDER` follows, then a column for each extra feature:
# float64, or string for categories, and null where the row gives no value. A `status` event carries
# only such values, or the distance before any edit.
EVENTS = pa.schema(
    [
        ("session", pa.string()),
        ("time", pa.float64()),
        ("actor", pa.string()),
        ("event", pa.string()),
        ("text", pa.large_string()),
        ("distance", pa.float64()),
        ("speak", pa.bool_()),
        ("probability", pa.float64()),
        ("reason", pa.string()),
        ("style", pa.string()),
        ("policy_id", pa.string()),
        ("design", pa.string()),
        ("baseline_probability", pa.float64()),
    ]
)
# An event's index in its session, so that events with equal times are read back in their order.
EVENT_ORDER = pa.field("order", pa.int64())

# One row for each session that has events, ordered by session; a column follows for each covariate.
# `student` defaults to the session, `tutor` and `task` to "". `outcome` is null where it has none.
SESSIONS = pa.schema(
    [
        ("session", pa.string()),
        ("student", pa.string()),
        ("tutor", pa.string()),
        ("task", pa.string()),
        ("pretest", pa.float64()),
        ("posttest", pa.float64()),
        ("outcome", pa.float64()),
    ]
)

# One row for each session that has events, ordered by session. The labels and `outcome`
# are null unless the logs contain them. `start` is null for times that are not dates.
SESSION_STATISTICS = pa.schema(
    [
        ("session", pa.string()),
        ("student", pa.string()),
        ("tutor", pa.string()),
        ("task", pa.string()),
        ("outcome", pa.float64()),
        ("start", pa.timestamp("us")),
        ("duration", pa.float64()),
        ("tutor_messages", pa.int64()),
        ("student_messages", pa.int64()),
        ("typing_events", pa.int64()),
        ("edits", pa.int64()),
        ("decisions", pa.int64()),
        ("status_events", pa.int64()),
        ("edits_with_distance", pa.int64()),
        # The extra features that have a value in the session.
        ("features", pa.list_(pa.string())),
        # The language of its final snapshot: "" if that is unclear, null if it was not inspected.
        ("suspected_language", pa.string()),
        # The inferred unit of its times; null if all are equal.
        ("suspected_unit", pa.string()),
        # Seconds between the time ranges of its messages and its edits; negative if they overlap.
        ("chat_apart", pa.float64()),
        # Seconds from the midpoint of the first range to that of the second.
        ("chat_offset", pa.float64()),
        # The clock's resolution in seconds; null if too few events show it.
        ("message_resolution", pa.float64()),
        ("edit_resolution", pa.float64()),
    ]
)

# `excluded` is the kind of item: `files` of a directory, `rows` of a log, a `session`, a session's
# `outcome`, a row of the sessions table (`grade`), a step's `reward`, or a `column` of a decisions
# table. `detail` is the name of a `column`. For other kinds it is the offending value, which may
# be personal data and must stay out of the report.
EXCLUSIONS = pa.schema(
    [
        ("excluded", pa.string()),
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("session", pa.string()),
        ("count", pa.int64()),
    ]
)

SUMMARY = pa.schema([("measure", pa.string()), ("value", pa.string())])

# A row is the state in which `action` was taken, and `reward` came on the way out of it. It leads
# to the session's next row, or from its last row to the final state. Ordered by session, then step.
# A column follows for each feature: float64 (null where missing) if all are numbers, else string.
DECISIONS = pa.schema(
    [
        ("session", pa.string()),
        ("student", pa.string()),
        ("action", pa.string()),
        ("reward", pa.float64()),
    ]
)
