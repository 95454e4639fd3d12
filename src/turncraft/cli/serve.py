"""Serve a policy over HTTP, with the sessions and their log in SQLite or PostgreSQL.

If the environment variable TURNCRAFT_TOKEN is set, requests need it as a bearer token. It is
required for any --host other than a loopback address. GET /openapi.json describes the API.
"""

import argparse
import os
import sys
from importlib.util import find_spec
lazy from ipaddress import ip_address

lazy import uvicorn

from turncraft.cli.decide import add_session_arguments, read_session_arguments
from turncraft.errors import InputError
lazy from turncraft.turn_taking.service import app
lazy from turncraft.turn_taking.service.database import (
    TIMEOUT_SECONDS,
    format_database_name,
    open_database,
    upgrade_schema,
)
lazy from turncraft.turn_taking.service.store import register_policy

_MIN_TOKEN_LENGTH = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_session_arguments(parser)
    add_database_argument(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the address (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="the port (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=1, help="processes (default: %(default)s)")
    parser.add_argument(
        "--allowed-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a host name by which clients call the service; may be repeated",
    )
    parser.add_argument("--keep-code", action="store_true", help="log the text of edits")
    parser.add_argument("--keep-messages", action="store_true", help="log the text of messages")


def add_database_argument(parser: argparse.ArgumentParser) -> None:
    """Add --database, which `turncraft export` also takes."""
    parser.add_argument(
        "--database",
        default="tutor.db",
        help="an SQLite file, or a URL such as postgresql://user@host/name (default: %(default)s)",
    )


def run_command(arguments: argparse.Namespace) -> int:
    """Serve requests until the process is interrupted, and return the exit status."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('turncraft serve needs the server extra: pip install ".[server]"')
    if arguments.workers < 1:
        raise InputError(f"--workers {arguments.workers} must be at least 1.")
    if not 0 <= arguments.port < 2**16:
        raise InputError(f"--port {arguments.port} must be from 0 to 65535.")
    token = _read_token(arguments.host)
    policy, defaults = read_session_arguments(arguments)
    with open_database(arguments.database) as engine:
        upgrade_schema(engine)
        register_policy(engine, policy)
    print(
        f"Policy {policy.id}: one decision every {policy.tick:g} s, exploration "
        f"{'on' if arguments.explore else 'off'} by default. Log: {format_database_name(engine)}",
        file=sys.stderr,
    )
    settings = app.ServiceSettings(
        database=arguments.database,
        policy_id=policy.id,
        defaults=defaults,
        keeps_code=arguments.keep_code,
        keeps_messages=arguments.keep_messages,
        allowed_hosts=arguments.allowed_host,
        token=token,
    )
    os.environ[app.SETTINGS_VARIABLE] = settings.model_dump_json()
    uvicorn.run(
        f"{app.__name__}:create_worker_app",
        factory=True,
        host=arguments.host,
        port=arguments.port,
        workers=arguments.workers,
        # Paths contain session names.
        access_log=False,
        # Longer than a tick, so that a client's connection is not closed as it sends a request.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=TIMEOUT_SECONDS,
        # On a loaded machine, a worker that is starting can miss the default of 5 s.
        timeout_worker_healthcheck=60,
    )
    return 0


def _read_token(host: str) -> str | None:
    """Return the bearer token. Raise `InputError` if it is weak, or missing where it is needed."""
    token = os.environ.get("TURNCRAFT_TOKEN", "").strip()
    remedy = "Set TURNCRAFT_TOKEN to a secret, such as the output of `openssl rand -hex 32`."
    if not token and not _is_loopback(host):
        raise InputError(f"--host {host} is not a loopback address, so it needs a token. {remedy}")
    if token and (len(token) < _MIN_TOKEN_LENGTH or not token.isascii()):
        raise InputError(f"The token needs at least {_MIN_TOKEN_LENGTH} ASCII characters. {remedy}")
    return token or None


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
