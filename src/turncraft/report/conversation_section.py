"""The descriptive tables of a corpus: reply latency, messages per student and help-seeking."""

from collections.abc import Iterator

from turncraft.report.blocks import Block, Column, Heading, Row, Table, Text
from turncraft.report.formatting import format_name

_QUANTILE_COLUMNS = (
    Column("p10", "10th percentile", "value"),
    Column("median", "Median", "value"),
    Column("p90", "90th percentile", "value"),
)


def build_conversation_section(conversation: Row) -> Iterator[Block]:
    """Yield the tables for the `conversation` object of a verdict, omitting those without data."""
    yield Heading("What the conversations show")
    yield Text(
        f"The students sent {conversation['student_messages']:,} messages. The tutor made "
        f"{conversation['moves']:,} moves, of which {conversation['initiatives']:,} were neither "
        "a reply, its continuation nor a greeting."
    )
    if conversation["reply_latency"]["p90"] == 0:
        yield Text(
            "Nearly every reply has the same time as the student's message, as when the two share "
            "a row of the log or the clock is coarse.",
            "A reply latency of 0 s is not a measurement.",
            "caution",
        )
    if conversation["replies"]:
        yield Table(
            "reply_latency",
            "Reply latency: the seconds from a student's first unanswered message to the start "
            "of the tutor's next move.",
            [Column("replies", "Replies", ",d"), *_QUANTILE_COLUMNS],
            [conversation["reply_latency"] | {"replies": conversation["replies"]}],
        )
    if not conversation["student_messages"]:
        return
    yield Table(
        "messages_per_student",
        "Messages per student, over all of a student's sessions.",
        [Column("students", "Students", ",d"), Column("mean", "Mean", "value"), *_QUANTILE_COLUMNS],
        [conversation["messages_per_student"] | {"students": conversation["students"]}],
    )
    if not conversation["help_seeking"]:
        return
    columns = [
        Column("feature", "Feature"),
        Column("state", "Value"),
        Column("minutes", "Minutes", "value"),
        Column("messages", "Messages", ",d"),
        Column("messages_per_minute", "Messages a minute", ".2f"),
    ]
    rows = [
        row | {key: format_name(row[key]) for key in ("feature", "state")}
        for row in conversation["help_seeking"]
    ]
    caption = (
        "Help-seeking: the student messages that follow a tick in each state, and the time spent "
        "in that state. It omits a message with no tick just before it, such as one that opens a "
        "session or ends an absence. It describes when students ask, not whether the answer helps."
    )
    table = Table("help_seeking", caption, columns, rows)
    yield table if conversation["only_replies"] else table.as_collapsible("Help-seeking by state")
