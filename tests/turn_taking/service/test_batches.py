"""Requests that share a transaction have the results that they would have alone."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from turncraft import InputError
from turncraft.turn_taking.service.database import open_database, upgrade_schema
from turncraft.turn_taking.service.request_queue import MAX_BATCH_SIZE, RequestQueue
from turncraft.turn_taking.service.session import SessionConflictError, SessionRequest
from turncraft.turn_taking.service.store import SessionStore, register_policy


@pytest.fixture
def engine(database, policy):
    with open_database(database) as engine:
        upgrade_schema(engine)
        register_policy(engine, policy)
        yield engine


@pytest.fixture
def store(engine, policy):
    return SessionStore(engine, policy.id, {"seed": 1})


def create_decision(session, time):
    return SessionRequest(session, "decision", {"time": time})


def create_messages(session, *times):
    events = [{"time": time, "actor": "student", "event": "message"} for time in times]
    return SessionRequest(session, "events", events)


def apply_queued_requests(store, requests, cancelled_indices=()):
    """Return the futures of `requests`, which all arrive while the only thread is busy."""
    with ThreadPoolExecutor(1) as executor:
        executor.submit((is_queued := threading.Event()).wait)
        futures = list(map(RequestQueue(store, executor).submit_request, requests))
        for index in cancelled_indices:
            futures[index].cancel()
        is_queued.set()
    return futures


def test_errors_and_retries_within_a_batch_change_nothing(policy, store, database, export_rows):
    results = store.apply_requests(
        [
            create_decision("a", 0),
            create_messages("a", 20, 1),
            create_messages("b", 20, 1),
            create_messages("a", 1, 2),
            create_decision("a", 3),
            create_decision("a", 0),
            SessionRequest("b", "start", {"student": "u7"}),
            SessionRequest("a", "end"),
            create_decision("a", 6),
        ]
    )
    errors = {index: type(r) for index, r in enumerate(results) if isinstance(r, Exception)}
    assert errors == {1: InputError, 2: InputError, 8: SessionConflictError}
    tutor = policy.start(seed=1, session="a")
    assert results[0] == results[5] == tutor.decide(0)._asdict()
    for time in (1, 2):
        tutor.observe(time, "student", "message")
    assert results[4] == tutor.decide(3)._asdict()
    assert export_rows(database) == tutor.log()


@pytest.mark.parametrize("existing_sessions", ["a", "ab"])
def test_batch_runs_again_if_another_one_changed_any_of_its_sessions(
    policy, engine, store, database, export_rows, existing_sessions
):
    store.apply_requests([SessionRequest(name, "start", {}) for name in existing_sessions])
    pending_requests = [create_decision("b", 0)]

    @event.listens_for(engine, "before_execute")
    def commit_other_batch(connection, statement, *_):
        if statement.is_dml and pending_requests:
            with open_database(database) as other_engine:
                SessionStore(other_engine, policy.id, {}).apply_requests([pending_requests.pop()])

    store.apply_requests([create_decision(name, 3) for name in "ab"])
    actual = [(row["session"], row["time"], row["order"]) for row in export_rows(database)]
    assert actual == [("b", 0, 0), ("a", 3, 0), ("b", 3, 1)]


def test_waiting_requests_share_commits_and_a_cancelled_one_is_not_applied(
    engine, store, database, export_rows
):
    commits, names = [], [str(index) for index in range(3 * MAX_BATCH_SIZE)]
    event.listen(engine, "commit", commits.append)
    apply_queued_requests(store, [create_decision(name, 0) for name in names], [0])
    assert len(commits) == 3
    assert [row["session"] for row in export_rows(database)] == names[1:]


def test_unexpected_error_fails_only_its_own_request(store):
    requests = [create_decision("a", 0), SessionRequest("b", "decision"), create_decision("c", 0)]
    errors = [future.exception() for future in apply_queued_requests(store, requests)]
    assert errors[0] is errors[2] is None and isinstance(errors[1], TypeError)
