"""Errors that users read as one line, without a traceback."""

import errno
import os

INTERRUPT_MESSAGE = "Interrupted. Run the same command again to continue."
DISK_FULL_MESSAGE = (
    "No space left on device: the disk is full, or its quota is exceeded. "
    "Free some space and run the same command again."
)


class InputError(ValueError):
    """Invalid input or settings. The message names the cause and the remedy."""


def is_disk_full_message(message: str) -> bool:
    """Return whether an error message reports ENOSPC or EDQUOT, which libraries wrap variously."""
    return any(os.strerror(code) in message for code in (errno.ENOSPC, errno.EDQUOT))
