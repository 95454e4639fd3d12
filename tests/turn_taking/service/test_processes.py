"""`turncraft serve` as a real server: the example, killed workers, and an installed wheel."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import httpx2
import psutil
import pytest


def test_example_back_end_gets_replies(
    repository, policy_file, sqlite_database, run_server, export_rows, monkeypatch
):
    monkeypatch.setenv("TURNCRAFT_TOKEN", "0123456789abcdef")
    with run_server(policy_file, "--database", sqlite_database) as (_, url):
        subprocess.run([sys.executable, repository / "examples/chat_backend.py", url], check=True)
        assert httpx2.put(f"{url}/sessions/a").status_code == 401
        rows = export_rows(sqlite_database)
    assert sum(row["event"] == "decision" for row in rows) == 100
    assert sum(row["speak"] and row["reason"] == "reply" for row in rows if row["reason"]) == 2


@pytest.mark.slow
def test_killed_workers_lose_and_repeat_nothing(
    policy, policy_file, database, run_server, play_session, export_rows
):
    options = ["--database", database, "--workers", "2", "--keep-code", "--keep-messages"]
    is_done, failure_count, deadline = threading.Event(), 0, time.monotonic() + 600
    # One connection for each request, so that either worker may accept it.
    client = httpx2.Client(headers={"Connection": "close"}, timeout=60)

    def send_request(method, path, body):
        nonlocal failure_count
        while time.monotonic() < deadline:
            with suppress(httpx2.TransportError):
                response = client.request(method, url + path, json=body)
                if response.status_code != 503:
                    return response.raise_for_status().json()
            failure_count += 1
        raise TimeoutError(path)

    def run_sessions(index):
        rows, random = [], Random(index)
        while not is_done.is_set():
            rows += play_session(policy, send_request, f"{index}-{len(rows)}", random, 20)
        return rows

    def find_busy_workers():
        return [
            child
            for child in psutil.Process(server.pid).children()
            if any(
                connection.status == "ESTABLISHED" and url.endswith(f":{connection.laddr.port}")
                for connection in child.net_connections()
            )
        ]

    with run_server(policy_file, *options) as (server, url), client, ThreadPoolExecutor(6) as pool:
        futures, random, kill_count = (
            [pool.submit(run_sessions, i) for i in range(6)],
            Random(0),
            0,
        )
        try:
            while (kill_count < 8 or failure_count < 8) and not any(f.done() for f in futures):
                time.sleep(random.uniform(0, 0.5))
                with suppress(psutil.Error):
                    if workers := find_busy_workers():
                        random.choice(workers).kill()
                        kill_count += 1
        finally:
            is_done.set()
        expected = [row for future in futures for row in future.result()]
        actual = export_rows(database)
    print(f"{kill_count} kills, {failure_count} failed requests, {len(actual)} rows")
    assert sorted(actual, key=lambda row: row["session"]) == sorted(
        expected, key=lambda row: row["session"]
    )
