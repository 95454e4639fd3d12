"""Applies a batch of requests to their sessions in one transaction. No session stays in memory.

A batch reads its sessions, resumes their tutors, and writes the new states only if their versions
are unchanged. Otherwise another batch was first, and this one runs again on its result.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Engine, bindparam, select
from sqlalchemy.exc import IntegrityError

from turncraft.errors import InputError
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.runtime.tutor import Tutor
from turncraft.turn_taking.service.session import (
    JsonObject,
    Session,
    SessionConflictError,
    SessionRequest,
    call_tutor,
    format_start_options,
)
from turncraft.turn_taking.service.tables import POLICIES, REQUESTS, SESSIONS

# Appends log rows on entry, and removes them again if the block raises.
type RowWriter = Callable[[list[JsonObject]], AbstractContextManager[object]]

_MAX_CACHED_POLICIES = 32

_IS_RETRY = (REQUESTS.c.session == SESSIONS.c.name) & REQUESTS.c.digest.in_(bindparam("digests"))
_SELECT_SESSIONS = (
    select(SESSIONS, REQUESTS.c.digest, REQUESTS.c.response)
    .outerjoin_from(SESSIONS, REQUESTS, _IS_RETRY)
    .where(SESSIONS.c.name.in_(bindparam("names")))
)
_UPDATE_SESSION = SESSIONS.update().where(
    SESSIONS.c.name == bindparam("session"), SESSIONS.c.version == bindparam("old_version")
)
_INSERT_SESSION, _INSERT_REQUEST = SESSIONS.insert(), REQUESTS.insert()


@dataclass
class _Transaction:
    """What a batch has read, and what it is going to write."""

    connection: Connection
    sessions: dict[str, Session] = field(default_factory=dict)
    stored_versions: dict[str, int] = field(default_factory=dict)
    # The JSON responses to applied requests, by session and digest.
    responses: dict[tuple[str, str], str] = field(default_factory=dict)
    request_rows: list[JsonObject] = field(default_factory=list)
    log_rows: list[JsonObject] = field(default_factory=list)


def register_policy(engine: Engine, policy: Policy) -> None:
    """Store `policy`, so that its sessions can continue after another one is deployed."""
    with suppress(IntegrityError), engine.begin() as connection:
        connection.execute(POLICIES.insert(), {"id": policy.id, "content": policy.to_json()})


class SessionStore:
    """The sessions in a database. It is thread-safe, and any number of processes may share them.

    Args:
        engine: A database with the current schema.
        policy_id: The registered policy of new sessions.
        defaults: Arguments of `Policy.start`, for those that a session does not give.
        keeps_code: Whether the log has each edit's text, instead of its distance.
        keeps_messages: Whether the log has the text of other events.
        write_rows: Takes the log rows in place of the database, which then keeps no history: a
            retry is not detected, and the name of an ended session may be used again.
    """

    def __init__(
        self,
        engine: Engine,
        policy_id: str,
        defaults: Mapping[str, Any],
        keeps_code: bool = False,
        keeps_messages: bool = False,
        write_rows: RowWriter | None = None,
    ) -> None:
        self._engine, self._policy_id, self._defaults = engine, policy_id, defaults
        self._keeps_code, self._keeps_messages = keeps_code, keeps_messages
        self._write_rows = write_rows
        self._policies: dict[str, Policy] = {}

    def apply_requests(self, requests: Sequence[SessionRequest]) -> list[JsonObject | InputError]:
        """Commit `requests` in order, and return the response to each one, or its error.

        A request with an error changes nothing. One that equals an earlier request of its session
        gets the earlier response.
        """
        digests = ["" if self._write_rows else request.compute_digest() for request in requests]
        # Each repetition means that another batch has committed, so the sessions make progress.
        while True:
            with self._engine.connect() as connection:
                transaction = _read_sessions(connection, requests, digests)
                results: list[JsonObject | InputError] = []
                for request, digest in zip(requests, digests, strict=True):
                    try:
                        results.append(self._apply_request(transaction, request, digest))
                    except InputError as error:
                        results.append(error)
                if _write_sessions(transaction):
                    self._commit_rows(transaction)
                    return results

    def end_logged_sessions(self) -> None:
        """End every session that has had an event or a decision."""
        is_logged = (SESSIONS.c.version > 0) | SESSIONS.c.options.is_(None)
        statement = SESSIONS.update().values(state=None, version=SESSIONS.c.version + 1)
        with self._engine.begin() as connection:
            connection.execute(statement.where(is_logged))

    def _apply_request(
        self, transaction: _Transaction, request: SessionRequest, digest: str
    ) -> JsonObject:
        name = request.session
        if earlier_response := transaction.responses.get((name, digest)):
            return dict(from_json(earlier_response))
        if request.kind == "end" and (session := transaction.sessions.get(name)):
            session.state = session.tutor = None
            session.version += 1
        if request.kind == "end" or request.body == []:
            return {}
        session, tutor = self._open_session(transaction, request)
        tutor.logs_code, tutor.logs_messages = self._keeps_code, self._keeps_messages
        if request.kind == "events" and len(request.body) > 1 and session.tutor:
            # If a later event is invalid, the next request resumes from this state.
            session.state, session.tutor = _encode_state(session), None
        response = call_tutor(tutor, request)
        session.tutor, transaction.sessions[name] = tutor, session
        session.version += 1
        rows = tutor.log(clear=True)
        if self._write_rows:
            transaction.log_rows += rows
            return response
        transaction.responses[name, digest] = content = _encode_json(response)
        log_rows = _encode_json([{k: v for k, v in row.items() if v is not None} for row in rows])
        transaction.request_rows.append(
            {"session": name, "digest": digest, "response": content, "log_rows": log_rows}
        )
        return response

    def _open_session(
        self, transaction: _Transaction, request: SessionRequest
    ) -> tuple[Session, Tutor]:
        """Return the session of `request` and its tutor, which are new unless it is in progress."""
        name, options = request.session, format_start_options(request)
        session = transaction.sessions.get(name)
        if session and not session.has_ended:
            if options not in (None, session.options):
                raise SessionConflictError(
                    f'session "{name}" has already started, with other arguments. Send them '
                    "before its first event or decision."
                )
            if session.tutor:
                return session, session.tutor
            policy = self._get_policy(transaction.connection, session.policy_id)
            return session, Tutor.from_dict(policy, from_json(session.state or ""))
        if session and not self._write_rows:
            raise SessionConflictError(f'session "{name}" has ended. Use a new session name.')
        # A name that is used again keeps its seed, because a session in the log has one style.
        default_seed = session.default_seed if session else secrets.randbits(63)
        arguments = {**self._defaults, **(request.body if options else {})}
        if arguments.get("seed") is None:
            arguments["seed"] = default_seed
        policy = self._get_policy(transaction.connection, self._policy_id)
        session = Session(
            name, session.version if session else -1, policy.id, default_seed, options
        )
        return session, policy.start(session=name, **arguments)

    def _get_policy(self, connection: Connection, policy_id: str) -> Policy:
        if (policy := self._policies.get(policy_id)) is None:
            if len(self._policies) >= _MAX_CACHED_POLICIES:
                self._policies.clear()
            query = select(POLICIES.c.content).where(POLICIES.c.id == policy_id)
            content = connection.execute(query).scalar_one()
            policy = self._policies[policy_id] = Policy.from_json(content, f"policy {policy_id}")
        return policy

    def _commit_rows(self, transaction: _Transaction) -> None:
        if transaction.request_rows:
            transaction.connection.execute(_INSERT_REQUEST, transaction.request_rows)
        with self._write_rows(transaction.log_rows) if self._write_rows else nullcontext():
            transaction.connection.commit()


def _encode_json(value: object) -> str:
    # Several times faster than the json module, on the path of every request.
    return to_json(value).decode()


def _encode_state(session: Session) -> str | None:
    return _encode_json(session.tutor.to_dict()) if session.tutor else session.state


def _read_sessions(
    connection: Connection, requests: Sequence[SessionRequest], digests: Sequence[str]
) -> _Transaction:
    """Read the sessions of `requests`, with their earlier responses to any of `digests`."""
    transaction = _Transaction(connection)
    keys = {"names": list({request.session for request in requests}), "digests": [*{*digests}]}
    for *columns, digest, response in connection.execute(_SELECT_SESSIONS, keys).all():
        session = Session(*columns)
        transaction.sessions[session.name] = session
        transaction.stored_versions[session.name] = session.version
        if response:
            transaction.responses[session.name, digest] = response
    return transaction


def _write_sessions(transaction: _Transaction) -> bool:
    """Write the changed sessions. Return False if another batch has changed one of them."""
    connection, updates, inserts = transaction.connection, [], []
    # All batches lock rows in the same order, so that they cannot deadlock.
    for name, session in sorted(transaction.sessions.items()):
        if (old_version := transaction.stored_versions.get(name)) == session.version:
            continue
        columns = {
            "version": session.version,
            "policy_id": session.policy_id,
            "options": session.options,
            "state": _encode_state(session),
        }
        if old_version is None:
            inserts.append(columns | {"name": name, "default_seed": session.default_seed})
        else:
            updates.append(columns | {"session": name, "old_version": old_version})
    if updates and connection.execute(_UPDATE_SESSION, updates).rowcount < len(updates):
        return False
    try:
        if inserts:
            connection.execute(_INSERT_SESSION, inserts)
    except IntegrityError:
        return False
    return True
