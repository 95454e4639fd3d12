"""Run a policy over JSON Lines on standard input and output, for many sessions at once.

Each line is an object with `session` and `event`. The events typing, message, edit and status take
`time` in seconds, `actor` and optionally `text`, `distance` and extra features. `decide` takes
`time` and optionally `available`, and gets one line in response. `start` may set a session's
`task`, `student`, `seed`, `explore` and `reply_within`, and `end` discards its state. An invalid
line gets an `error` line in response and changes nothing.
"""

import argparse
import json
import sys
from contextlib import ExitStack
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import Any, cast
lazy from tempfile import TemporaryDirectory

lazy from turncraft.turn_taking.runtime.policy import Policy
lazy from turncraft.turn_taking.service.database import open_database, upgrade_schema
lazy from turncraft.turn_taking.service.line_protocol import handle_lines, iter_line_batches
lazy from turncraft.turn_taking.service.log_file import append_rows, open_log
lazy from turncraft.turn_taking.service.session import START_OPTIONS
lazy from turncraft.turn_taking.service.store import SessionStore, register_policy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_session_arguments(parser)
    parser.add_argument("--student", help="the student of sessions that name none")
    parser.add_argument("--log", type=Path, help="append events and decisions to this .jsonl file")
    parser.add_argument(
        "--state",
        type=Path,
        help="an SQLite file that keeps the sessions across restarts (default: .LOG.state)",
    )


def add_session_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the policy and the defaults of `Policy.start`, which `turncraft serve` also takes."""
    parser.add_argument("policy", help="a policy file")
    parser.add_argument("--task", help="the task of sessions that name none")
    parser.add_argument("--seed", type=int, help="with the session's name, determines its draws")
    parser.add_argument("--explore", action="store_true", help="draw timing styles, for a trial")
    parser.add_argument(
        "--reply-within",
        type=lambda text: None if text.lower() == "none" else float(text),
        default=argparse.SUPPRESS,
        metavar="SECONDS",
        help='answer a student within this time (default: the policy\'s), or "none"',
    )


def read_session_arguments(arguments: argparse.Namespace) -> tuple[Policy, dict[str, Any]]:
    """Return the policy and the defaults of `Policy.start`. Raise `InputError` if they conflict."""
    defaults = {name: value for name, value in vars(arguments).items() if name in START_OPTIONS}
    policy = Policy.load(arguments.policy)
    policy.start(**defaults)
    return policy, defaults


def run_command(arguments: argparse.Namespace) -> int:
    """Serve standard input until it ends, and return the exit status."""
    policy, defaults = read_session_arguments(arguments)
    with ExitStack() as stack:
        log = arguments.log and stack.enter_context(open_log(arguments.log))
        state_path = arguments.state or _prepare_default_state(arguments.log, stack)
        engine = stack.enter_context(open_database(str(state_path), syncs_commits=False))
        upgrade_schema(engine)
        register_policy(engine, policy)
        write_rows = partial(append_rows, log)
        store = SessionStore(
            engine, policy.id, defaults, keeps_code=True, keeps_messages=True, write_rows=write_rows
        )
        if log and not arguments.state and not arguments.log.stat().st_size:
            # The log is new, or was removed to start again.
            store.end_logged_sessions()
        for lines in iter_line_batches(cast(BufferedIOBase, sys.stdin.buffer)):
            try:
                responses = handle_lines(store, lines)
            except Exception:
                print(f"Line {lines[0][0]} and later lines were not applied.", file=sys.stderr)
                raise
            print(
                "".join(f"{json.dumps(response)}\n" for response in responses), end="", flush=True
            )
    return 0


def _prepare_default_state(log_path: Path | None, stack: ExitStack) -> Path:
    """Return the path of the sessions' database: beside a log file, and otherwise temporary."""
    if not (log_path and log_path.is_file()):
        return Path(stack.enter_context(TemporaryDirectory(prefix="turncraft-")), "state")
    log_path = log_path.resolve()
    # The workflow skips hidden files when it reads a directory of logs.
    return log_path.with_name(f".{log_path.name}.state")
