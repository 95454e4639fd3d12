"""Progress of slow work: INFO records of the `turncraft` logger, or standard error without one."""

import logging
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

INTERVAL_SECONDS = 5.0
MAX_INTERVAL_SECONDS = 60.0

_logger = logging.getLogger("turncraft")
_last_log_time = 0.0


def log_progress[Item](
    items: Iterable[Item], unit: str, total: int | None = None
) -> Iterator[Item]:
    """Yield `items`, and log the completed count once the loop has run for `INTERVAL_SECONDS`.

    `unit` is the plural noun for the items. With `total`, the record also estimates the remaining
    time.
    """
    start_time = last_log_time = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - last_log_time >= _compute_interval(now - start_time):
            last_log_time = now
            message = f"{count:,} {unit}"
            if total:
                remaining_seconds = (now - start_time) * (total - count) / count
                message = f"{count:,} of {total:,} {unit}, about {remaining_seconds:.0f} s left"
            _log_message(message)


@contextmanager
def log_elapsed_time(activity: str) -> Iterator[None]:
    """Log `activity` and its duration while the block, or decorated function, logs nothing else.

    It is for work that has no loop to count. `activity` is a phrase such as "reading the logs".
    """
    start_time, is_finished = time.monotonic(), threading.Event()

    def log_until_finished() -> None:
        timeout = INTERVAL_SECONDS
        while not is_finished.wait(timeout):
            now = time.monotonic()
            # The extra second gives the count of a loop inside the block precedence.
            timeout = _last_log_time + _compute_interval(now - start_time) + 1 - now
            if timeout <= 0:
                _log_message(f"{activity}, {now - start_time:.0f} s so far")
                timeout = INTERVAL_SECONDS

    thread = threading.Thread(target=log_until_finished, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_finished.set()
        thread.join()


def _compute_interval(elapsed_seconds: float) -> float:
    """Return the seconds between two records. They grow, so that a long job's log stays short."""
    return min(max(INTERVAL_SECONDS, elapsed_seconds / 5), MAX_INTERVAL_SECONDS)


def _log_message(message: str) -> None:
    global _last_log_time
    _last_log_time = time.monotonic()
    if _logger.hasHandlers():
        _logger.info(message)
    else:
        print(message, file=sys.stderr, flush=True)
