"""Databases and servers for the service's tests. Each listens on the loopback address only."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx2
import psycopg
import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient

from turncraft import Policy
from turncraft.cli.main import main
from turncraft.turn_taking.service.app import ServiceSettings, create_app
from turncraft.turn_taking.service.database import open_database, upgrade_schema
from turncraft.turn_taking.service.store import register_policy


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="session")
def policy(repository):
    """A policy of the balanced design, with reference solutions."""
    directory = repository / "tests/release/0.1.0/results/turn_taking"
    policy = Policy.load(directory / "simulated_randomised/policy.json")
    return replace(
        policy,
        exploration_design="balanced",
        max_move_rate=2 * policy.move_rate,
        reply_probabilities=[0.3] * len(policy.support),
    )


@pytest.fixture(scope="session")
def policy_file(policy, tmp_path_factory):
    policy.save(path := tmp_path_factory.mktemp("policy") / "policy.json")
    return path


class PostgreSQLServer:
    def __init__(self, program_directory, directory):
        self._program_directory, self._directory = program_directory, directory
        self._port = find_free_port()
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(directory, self._user)
        self._run_program("initdb", "--username=tutor", "--auth=trust", "--no-sync", "--no-locale")

    def _run_program(self, name, *arguments):
        command = [self._program_directory / name, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._directory, user=self._user, check=True, timeout=120)

    def start_server(self):
        options = f"-h 127.0.0.1 -p {self._port} -c unix_socket_directories= -c fsync=off"
        self._run_program("pg_ctl", "start", "--log=server.log", f"--options={options}")

    def stop_server(self):
        self._run_program("pg_ctl", "stop", "--mode=immediate")

    def create_database(self):
        url, name = f"postgresql://tutor@127.0.0.1:{self._port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"


@pytest.fixture(scope="session")
def postgresql():
    debian_directories = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    program = shutil.which(
        "pg_ctl", path=os.pathsep.join([*debian_directories, *os.get_exec_path()])
    )
    if not program:
        pytest.skip("PostgreSQL's pg_ctl is not installed")
    with tempfile.TemporaryDirectory() as directory:
        server = PostgreSQLServer(Path(program).parent, directory)
        server.start_server()
        yield server
        server.stop_server()


@pytest.fixture
def sqlite_database(tmp_path):
    return str(tmp_path / "tutor.db")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, sqlite_database):
    if request.param == "sqlite":
        return sqlite_database
    return request.getfixturevalue("postgresql").create_database()


@pytest.fixture
def create_client(policy):
    """Return a function that starts a worker in this process, and returns its client."""
    with ExitStack() as stack:

        def create_worker_client(database, policy=policy, **settings):
            with open_database(database) as engine:
                upgrade_schema(engine)
                register_policy(engine, policy)
            app = create_app(ServiceSettings(database=database, policy_id=policy.id, **settings))
            return stack.enter_context(TestClient(app, base_url="http://127.0.0.1:8000"))

        yield create_worker_client


@pytest.fixture
def export_rows(tmp_path):
    """Return a function that runs `turncraft export` to log.parquet, and returns the rows."""

    def export_database(database):
        assert main(["export", "--database", database, "--out", str(tmp_path / "log.parquet")]) == 0
        return pq.read_table(tmp_path / "log.parquet").to_pylist()

    return export_database


@pytest.fixture(scope="session")
def run_server():
    """Return a context manager that runs `turncraft serve`, and yields its process and URL."""

    @contextmanager
    def run_server_process(*arguments, command=(sys.executable, "-m", "turncraft"), **options):
        port = find_free_port()
        command = [*command, "serve", *arguments, "--port", str(port)]
        with subprocess.Popen(command, process_group=0, **options) as process:
            try:
                url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 180
                while True:
                    assert process.poll() is None and time.monotonic() < deadline
                    with suppress(httpx2.TransportError):
                        httpx2.get(f"{url}/health", trust_env=False).raise_for_status()
                        break
                    time.sleep(0.05)
                yield process, url
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    return run_server_process


@pytest.fixture(scope="session")
def play_session():
    """Return a function that plays a seeded student against a tutor and, equally, the service.

    It calls `send_request(method, path, body)`, and returns the tutor's log.
    """

    def compare_with_local_tutor(policy, send_request, session, random, tick_count=30, **options):
        options = {"seed": 3, "explore": True, "student": f"student {session}"} | options
        tutor, path = policy.start(session=session, **options), f"/sessions/{session}"
        send_request("PUT", path, options)
        for tick in range(tick_count):
            now = 1.8e9 + 3 * tick
            kinds = random.choices(["edit", "message", "typing"], [6, 1, 1], k=random.randrange(3))
            events = [
                {"time": now + 0.5 + 0.7 * index, "actor": "student", "event": kind}
                | {"text": "int secret = 1;\n" * random.randrange(1, 25)}
                for index, kind in enumerate(kinds)
            ]
            for event in events:
                tutor.observe(**event)
            send_request("POST", f"{path}/events", events)
            body = {"time": now + 3, "available": random.random() < 0.9}
            decision = send_request("POST", f"{path}/decisions", body)
            assert decision == tutor.decide(**body)._asdict()
            if decision["speak"]:
                tutor.observe(**(event := {"time": now + 3, "actor": "tutor", "event": "message"}))
                send_request("POST", f"{path}/events", [event])
        return tutor.log()

    return compare_with_local_tutor
