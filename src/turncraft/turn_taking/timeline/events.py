"""Event kinds and the time base. Times are integer microseconds, so comparisons are exact."""

SECOND = 1_000_000
# Sentinels that lie before and after every event. Their difference still fits in an int64.
MIN_TIME, MAX_TIME = -(2**61), 2**61

EDIT, STUDENT_TYPING, STUDENT_MESSAGE, TUTOR_TYPING, TUTOR_MESSAGE, STATUS, DECISION = range(7)
TUTOR_KINDS = (TUTOR_TYPING, TUTOR_MESSAGE)
EVENT_KINDS = {
    ("student", "edit"): EDIT,
    ("student", "typing"): STUDENT_TYPING,
    ("student", "message"): STUDENT_MESSAGE,
    ("tutor", "typing"): TUTOR_TYPING,
    ("tutor", "message"): TUTOR_MESSAGE,
    ("student", "status"): STATUS,
    ("tutor", "status"): STATUS,
    # A tutor's edit is not a task action. It appears in the student's next snapshot.
    ("tutor", "edit"): STATUS,
    ("tutor", "decision"): DECISION,
}


def to_microseconds(seconds: float) -> int:
    """Return `seconds` rounded to integer microseconds."""
    return round(seconds * SECOND)
