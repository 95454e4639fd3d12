"""The JSON Lines protocol of `turncraft decide`."""

import json
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from itertools import batched
from typing import Any

from turncraft.errors import InputError
from turncraft.turn_taking.runtime.arguments import sanitize_text
from turncraft.turn_taking.service.session import JsonObject, SessionRequest
from turncraft.turn_taking.service.store import SessionStore

_READ_BYTES = 4 * 2**20
# Each session of a batch is a parameter of one statement, and SQLite allows 32,766.
_MAX_BATCH_LINE_COUNT = 10_000

type NumberedLine = tuple[int, bytes]


def iter_line_batches(stream: BufferedIOBase) -> Iterator[Sequence[NumberedLine]]:
    """Yield the lines that have arrived, numbered from 1. No complete line waits for more input."""
    line_count, partial_line = 0, bytearray()
    while block := stream.read1(_READ_BYTES):
        *lines, remainder = block.split(b"\n")
        if lines:
            lines[0], partial_line = bytes(partial_line) + lines[0], bytearray()
        partial_line += remainder
        yield from batched(enumerate(lines, line_count + 1), _MAX_BATCH_LINE_COUNT, strict=False)
        line_count += len(lines)
    if partial_line:
        yield [(line_count + 1, bytes(partial_line))]


def handle_lines(store: SessionStore, lines: Sequence[NumberedLine]) -> list[JsonObject]:
    """Apply `lines` in one transaction. Return a response for each decision and invalid line."""
    responses: dict[int, JsonObject] = {}
    requests: dict[int, SessionRequest] = {}
    for number, line in lines:
        if line.strip():
            responses[number] = response = {}
            try:
                message = _parse_message(line)
                response["session"] = message["session"]
                requests[number] = _build_request(message)
            except InputError as error:
                response["error"] = str(error)
    results = store.apply_requests(list(requests.values()))
    for (number, request), result in zip(requests.items(), results, strict=True):
        if isinstance(result, InputError):
            responses[number]["error"] = str(result)
        elif request.kind == "decision":
            responses[number] |= {"time": request.body["time"]} | result
        else:
            del responses[number]
    return [response | {"line": number} for number, response in responses.items()]


def _parse_message(line: bytes) -> JsonObject:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the line is not JSON: {error}.") from None
    if not isinstance(message, dict) or not isinstance(message.get("session"), str | int):
        raise InputError('each line must be an object with a "session".')
    return message


def _build_request(message: JsonObject) -> SessionRequest:
    session = sanitize_text(str(message.pop("session")))
    event: Any = message.pop("event", None)
    if event in ("start", "end"):
        return SessionRequest(session, event, message)
    if event not in ("decide", "decision"):
        arguments = {"time": None, "actor": None, "event": event} | message
        return SessionRequest(session, "events", [arguments])
    message.pop("actor", None)
    if unknown := message.keys() - {"time", "available"}:
        raise InputError(
            f'decide takes only time and available. Send "{min(unknown)}" as a status.'
        )
    return SessionRequest(session, "decision", {"time": None} | message)
