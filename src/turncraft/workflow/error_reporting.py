"""Ends a failed run with one message for each cause, whichever jobs and hosts encountered it."""

import hashlib
import logging
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn
lazy import shutil

lazy import psutil

from turncraft.errors import DISK_FULL_MESSAGE, INTERRUPT_MESSAGE, is_disk_full_message
from turncraft.workflow.metadata_marker import STATE_DIRECTORY

ERROR_DIRECTORY = STATE_DIRECTORY / "errors"
# On a full disk a job may be unable to save its message, so the exit status reports it too.
DISK_FULL_EXIT_STATUS = 28
TERMINATION_TIMEOUT_SECONDS = 2


def save_error(log: str, message: str) -> None:
    """Save the message of the failed job whose log file is `log`, for the main process."""
    ERROR_DIRECTORY.mkdir(parents=True, exist_ok=True)
    _get_error_path(log).write_bytes(message.encode(errors="replace"))


class ErrorReporter:
    """Replaces Snakemake's output on failures with a known cause, in the main process.

    `disable_retries` is called when a job fails for a cause that more resources cannot remove.
    """

    def __init__(self, disable_retries: Callable[[], None]) -> None:
        self.has_failed = False
        self._disable_retries = disable_retries
        self._messages: set[str] = set()
        shutil.rmtree(ERROR_DIRECTORY, ignore_errors=True)

    def filter_log_record(self, record: logging.LogRecord) -> bool:
        """Return False for an error record that would bury the cause."""
        if record.levelno < logging.ERROR:
            return True
        self.has_failed, text = True, record.getMessage()
        if is_disk_full_message(text) or f"exit status {DISK_FULL_EXIT_STATUS}." in text:
            self._messages.add(DISK_FULL_MESSAGE)
        if self._messages or ERROR_DIRECTORY.exists():
            self._disable_retries()
            if logs := getattr(record, "log", None):
                return not (self._messages or _get_error_path(logs[0]).exists())
            return not (self._messages or "CalledProcessError" in text)
        return True

    def handle_interrupt(self, *_: object) -> NoReturn:
        """Terminate the local jobs on SIGINT, which they ignore so as to print no traceback."""
        self.has_failed = True
        self._messages.add(INTERRUPT_MESSAGE)
        jobs = psutil.Process().children(recursive=True)
        for stop_process in (psutil.Process.terminate, psutil.Process.kill):
            for job in jobs:
                with suppress(psutil.NoSuchProcess):
                    stop_process(job)
            _wait_until_stopped(jobs)
        sys.exit(130)

    def print_errors(self) -> None:
        """Print each distinct message once."""
        saved = {file.read_bytes().decode() for file in ERROR_DIRECTORY.glob("*")}
        for message in sorted(filter(None, saved | self._messages)):
            print(f"\n{message}", file=sys.stderr)


def _wait_until_stopped(jobs: list[psutil.Process]) -> None:
    # Not psutil.wait_procs: it would reap the jobs, and Snakemake would then read exit status 0.
    deadline = time.monotonic() + TERMINATION_TIMEOUT_SECONDS
    for job in jobs:
        with suppress(psutil.NoSuchProcess):
            while job.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.02)


def _get_error_path(log: str) -> Path:
    return ERROR_DIRECTORY / hashlib.sha256(str(log).encode()).hexdigest()
