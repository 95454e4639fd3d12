"""Size limits on tutoring logs. Each is far above the size of real logs."""

from turncraft.errors import InputError

MAX_TEXT_BYTES = 1_000_000
MAX_STATE_FILES = 5_000
MAX_SESSION_EVENTS = 1_000_000
MAX_SESSION_BYTES = 1_000_000_000
MAX_SESSION_YEARS = 10
MAX_DECISION_CELLS = 100_000_000


def check_session_size(session: str, event_count: int, byte_count: float) -> None:
    """Raise `InputError` if `session` has too many events or too many bytes of text."""
    if event_count > MAX_SESSION_EVENTS or byte_count > MAX_SESSION_BYTES:
        raise InputError(
            f'Session "{session}" exceeds the limit of {MAX_SESSION_EVENTS:,} events or '
            f"{MAX_SESSION_BYTES / 1e6:,.0f} MB of text. If several sessions share this "
            "identifier, use a composite key, as in columns: {session: [student, task]}."
        )
