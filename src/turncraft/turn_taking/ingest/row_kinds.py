"""Constants of parsed rows. A format module imports them without loading an array library."""

from enum import IntEnum

LABEL_COLUMNS = ("student", "tutor", "task")
# The `reason` of an edit that a live tutor logged with neither text nor distance.
NO_REFERENCE = "no_reference"
# Values of the `_change` column. Where it is null, an edit's text replaces its file's content.
KEYSTROKE, DELETE, RENAME, COPY, IF_CHANGED = "keystroke", "delete", "rename", "copy", "if changed"


class RowKind(IntEnum):
    """The actor and event of a row. Simultaneous events sort in this order by default.

    Compare an array with `.value`: NumPy would first convert it to 64 bits for a member.
    """

    STUDENT_TYPING = 0
    EDIT = 1
    STATUS = 2
    STUDENT_MESSAGE = 3
    DECISION = 4
    TUTOR_TYPING = 5
    TUTOR_MESSAGE = 6
    # Metadata rows, which are sharded with their session's events.
    DROPPED = 7  # A row that was excluded for `reason`; `text` is the offending value.
    LABEL = 8  # `reason` is one of `LABEL_COLUMNS`, and `text` is the session's value for it.
    SCORE = 9  # `distance` is an outcome; the session's maximum is used.


MESSAGE_KINDS = (RowKind.STUDENT_MESSAGE, RowKind.TUTOR_MESSAGE)
TYPING_KINDS = (RowKind.STUDENT_TYPING, RowKind.TUTOR_TYPING)
# Indexed by `RowKind`.
ACTOR_NAMES = ("student", "student", "student", "student", "tutor", "tutor", "tutor")
EVENT_NAMES = ("typing", "edit", "status", "message", "decision", "typing", "message")
