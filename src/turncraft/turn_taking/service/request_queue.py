"""Queues a worker's requests, and commits those that have waited in one transaction."""

from collections import deque
from concurrent.futures import Executor, Future
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from turncraft.errors import InputError
from turncraft.turn_taking.service.session import JsonObject, SessionRequest
from turncraft.turn_taking.service.store import SessionStore

# The search for retries takes time in the square of this.
MAX_BATCH_SIZE = 32

type _Entry = tuple[SessionRequest, Future[JsonObject]]


class RequestQueue:
    """Applies requests to `store` in order of arrival, on the threads of `executor`.

    A commit waits for the disk. With one commit for each request, that wait would limit the
    throughput. No request waits for a batch to fill.
    """

    def __init__(self, store: SessionStore, executor: Executor) -> None:
        self._store, self._executor = store, executor
        self._entries: deque[_Entry] = deque()

    def submit_request(self, request: SessionRequest) -> Future[JsonObject]:
        """Return the future response. Cancelling it withdraws a request that has not begun."""
        future: Future[JsonObject] = Future()
        self._entries.append((request, future))
        self._executor.submit(self._apply_next_batch)
        return future

    def _apply_next_batch(self) -> None:
        batch: list[_Entry] = []
        with suppress(IndexError):
            while len(batch) < MAX_BATCH_SIZE:
                request, future = self._entries.popleft()
                if future.set_running_or_notify_cancel():
                    batch.append((request, future))
        if batch:
            self._apply_batch(batch)

    def _apply_batch(self, batch: list[_Entry]) -> None:
        try:
            results = self._store.apply_requests([request for request, _ in batch])
        except Exception as error:
            for request, future in batch:
                if len(batch) == 1 or isinstance(error, SQLAlchemyError):
                    future.set_exception(error)
                else:
                    # An unexpected error must fail only the request that causes it.
                    self._apply_batch([(request, future)])
            return
        for (_, future), result in zip(batch, results, strict=True):
            if isinstance(result, InputError):
                future.set_exception(result)
            else:
                future.set_result(result)
