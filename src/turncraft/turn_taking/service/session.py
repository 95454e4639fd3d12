"""The requests of a live session, and one session while a transaction applies them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

from turncraft.errors import InputError
from turncraft.turn_taking.runtime.tutor import Tutor

type JsonObject = dict[str, Any]

START_OPTIONS = ("task", "seed", "explore", "reply_within", "student")


class SessionConflictError(InputError):
    """The request is valid, but the session has already started or ended."""


class SessionRequest(NamedTuple):
    """A request for `session`. Its `body` depends on its `kind`.

    For "start" and "decision" it holds the arguments of `Policy.start` and of `Tutor.decide`. For
    "events" it is a list of arguments of `Tutor.observe`, which are all applied, or none of them.
    """

    session: str
    kind: Literal["start", "events", "decision", "end"]
    body: Any = None

    def compute_digest(self) -> str:
        """Return the key by which a retry is recognised within the session."""
        content = json.dumps([self.kind, self.body], sort_keys=True)
        return blake2b(content.encode(), digest_size=16).hexdigest()


@dataclass
class Session:
    """A row of the table `SESSIONS`. Once `tutor` is resumed, it replaces `state`."""

    name: str
    version: int
    policy_id: str
    default_seed: int
    options: str | None
    state: str | None = None
    tutor: Tutor | None = None

    @property
    def has_ended(self) -> bool:
        return not (self.tutor or self.state)


def format_start_options(request: SessionRequest) -> str | None:
    """Return the validated options of a start request as JSON, and None for another request."""
    if request.kind != "start":
        return None
    if unknown := request.body.keys() - set(START_OPTIONS):
        raise InputError(f'start takes {", ".join(START_OPTIONS)}, not "{min(unknown)}".')
    return json.dumps(request.body, sort_keys=True)


def call_tutor(tutor: Tutor, request: SessionRequest) -> JsonObject:
    """Return the response to `request`. Only a list of events can fail after changing `tutor`."""
    if request.kind == "decision":
        return tutor.decide(**request.body)._asdict()
    if request.kind == "start":
        return {"policy_id": tutor.policy.id, "tick": tutor.policy.tick}
    events: Sequence[JsonObject] = request.body
    for index, event in enumerate(events):
        try:
            tutor.observe(**event)
        except InputError as error:
            raise InputError(f"events[{index}]: {error}") if len(events) > 1 else error from None
    return {}
