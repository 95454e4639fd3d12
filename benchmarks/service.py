"""`turncraft serve` against an empty endpoint with one database write, on the same stack.

Usage: python benchmarks/service.py [--database POSTGRESQL_URL] [--sessions 1000]
Both servers listen on 127.0.0.1 and take turns. Every load has a fixed number of requests. The
PostgreSQL database should be a disposable one, since the benchmark leaves its rows there.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

from fastapi import FastAPI
from sqlalchemy import Column, MetaData, Table, Text
from timing import print_table
lazy import numpy as np
lazy import psutil
lazy import uvloop
lazy from live import generate_snapshots

from turncraft import Policy
from turncraft.turn_taking.service.app import create_executor, wait_for_result
from turncraft.turn_taking.service.database import create_database_engine
from turncraft.turn_taking.timeline.edit_distance import TaskReference
from turncraft.turn_taking.timeline.tokenizer import Tokenizer
lazy from turncraft.turn_taking.simulation.program import JavaProgram

HOST = "127.0.0.1"
ROUND_COUNT, CONNECTION_COUNT, TICK_SECONDS = 3, 16, 3
LOAD_TIMEOUT_SECONDS = 900
BASELINE_TABLE = Table("benchmark_baseline", MetaData(), Column("session", Text))

# A route under /sessions/ and its body.
type Request = tuple[str, object]
# The process and the port.
type Server = tuple[psutil.Process, int]


def create_baseline_app() -> FastAPI:
    """Return an application that inserts one row per request, and reads no body."""
    engine, app = create_database_engine(os.environ["BASELINE_DATABASE"]), FastAPI()
    BASELINE_TABLE.create(engine, checkfirst=True)
    statement, executor = BASELINE_TABLE.insert(), create_executor(engine)

    def insert_row(session: str) -> None:
        with engine.begin() as connection:
            connection.execute(statement, {"session": session})

    @app.post("/sessions/{session}/{route}")
    async def write_row(session: str, route: str) -> dict[str, str]:
        await wait_for_result(executor.submit(insert_row, session))
        return {}

    return app


def create_policy(rng: np.random.Generator) -> Policy:
    """Return a policy with twelve reference solutions of 300 tokens."""
    tokenizer = Tokenizer("java", by_class=True)
    solutions = [tokenizer.tokenize_text("".join(JavaProgram(300, rng).tokens)) for _ in range(12)]
    policy = Policy.create(1.0, language="java", target="own")
    return replace(policy, references={"": TaskReference(solutions)})


@contextmanager
def run_server(*arguments: object, **environment: str) -> Iterator[Server]:
    """Run a Python module that takes --port, and yield its process and port once it listens."""
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", *map(str, arguments), "--host", HOST, "--port", str(port)]
    environment = os.environ | environment | {"TURNCRAFT_TOKEN": ""}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex((HOST, port)) == 0 or process.poll() is not None:
                        break
                time.sleep(0.2)
            yield psutil.Process(process.pid), port
        finally:
            process.terminate()


async def send_requests(port: int, requests: list[Request], times: list[float]) -> list[float]:
    """Send `requests` on one connection, none before its time. Return their latencies in seconds.

    A latency counts from the scheduled time, so it includes any wait for an earlier response.
    """
    reader, writer = await asyncio.open_connection(HOST, port)
    latencies = []
    for (route, body), scheduled_time in zip(requests, times, strict=True):
        if (delay := scheduled_time - time.monotonic()) > 0:
            await asyncio.sleep(delay)
        content, header = json.dumps(body).encode(), b""
        # As a client must, send the request again after a 503. The latency includes that.
        while not header.startswith(b"HTTP/1.1 200"):
            writer.write(
                f"POST /sessions/{route} HTTP/1.1\r\nHost: {HOST}\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n".encode()
                + content
            )
            header = await reader.readuntil(b"\r\n\r\n")
            length = int(header.split(b"content-length:")[1].split()[0])
            response = header + await reader.readexactly(length)
            if header.startswith(b"HTTP/1.1 503"):
                print(f"The server on port {port} responded with 503.", file=sys.stderr)
            elif not header.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"The server on port {port} responded with {response!r}.")
        latencies.append(time.monotonic() - scheduled_time)
    writer.close()
    return latencies


def run_load(port: int, schedules: list[tuple[list[Request], list[float]]]) -> list[list[float]]:
    """Run `send_requests` for all `schedules` at once."""

    async def send_all() -> list[list[float]]:
        async with asyncio.timeout(LOAD_TIMEOUT_SECONDS):
            return await asyncio.gather(*(send_requests(port, *each) for each in schedules))

    return uvloop.run(send_all())


def run_closed_loop(port: int, requests_by_session: list[list[Request]]) -> float:
    """Send the requests as fast as they are answered, and return the number per second."""
    groups = [requests_by_session[index::CONNECTION_COUNT] for index in range(CONNECTION_COUNT)]
    queues = [[request for step in zip(*g, strict=True) for request in step] for g in groups]
    start = time.monotonic()
    run_load(port, [(queue, [0] * len(queue)) for queue in queues])
    return sum(map(len, queues)) / (time.monotonic() - start)


def create_decisions(session: str, ticks: range) -> list[Request]:
    return [(f"{session}/decisions", {"time": TICK_SECONDS * tick}) for tick in ticks]


def measure_throughput(snapshots: list[str], server: Server) -> list[float]:
    """Return requests per second and per CPU second. With `snapshots`, half of them are edits."""
    process, port = server
    sessions = [uuid.uuid4().hex for _ in range(64)]
    run_closed_loop(port, [create_decisions(session, range(1)) for session in sessions])
    load = [create_decisions(session, range(1, 21)) for session in sessions]
    for index, (session, requests) in enumerate(zip(sessions, load, strict=True)):
        for step in range(0, 20 if snapshots else 0, 2):
            edit = {"time": TICK_SECONDS * (step + 1), "actor": "student", "event": "edit"}
            requests[step] = f"{session}/events", [edit | {"text": snapshots[20 * index + step]}]
    start_cpu_seconds = sum(process.cpu_times()[:2])
    rate = run_closed_loop(port, load)
    return [rate, sum(map(len, load)) / (sum(process.cpu_times()[:2]) - start_cpu_seconds)]


def measure_latency(session_count: int, server: Server) -> list[float]:
    """Return the 99th percentile in milliseconds, with each session deciding once per tick."""
    _, port = server
    sessions, random = [uuid.uuid4().hex for _ in range(session_count)], Random(0)
    run_closed_loop(port, [create_decisions(session, range(1)) for session in sessions])
    start, ticks, schedules = time.monotonic() + 1 - TICK_SECONDS, range(1, 4), []
    for session in sessions:
        phase = random.uniform(0, TICK_SECONDS)
        times = [start + phase + TICK_SECONDS * tick for tick in ticks]
        schedules.append((create_decisions(session, ticks), times))
    return [float(np.percentile(run_load(port, schedules), 99) * 1000)]


def compare_servers(
    names: list[str], servers: list[Server], measure: Callable[[Server], list[float]]
) -> Iterator[list[object]]:
    """Yield a table row for each of `names`, with medians over rounds that alternate `servers`."""
    rounds = np.array([[measure(server) for server in servers] for _ in range(ROUND_COUNT)])
    for name, (service, baseline) in zip(names, rounds.T, strict=True):
        ratios = service / baseline
        medians = np.median([service, baseline, ratios], axis=1).tolist()
        yield [name, *medians, f"{ratios.min():.2f} to {ratios.max():.2f}"]


def print_memory(process: psutil.Process, port: int, snapshots: list[str]) -> None:
    """Print the worker's CPU time and memory as sessions accumulate that never end."""
    rows, started_count, start_cpu_seconds = [], 0, sum(process.cpu_times()[:2])
    for session_count in (500, 5_000):
        edit = {"time": 0, "actor": "student", "event": "edit"}
        bodies = [[edit | {"text": text}] for text in snapshots[started_count:session_count]]
        run_closed_loop(port, [[(f"{uuid.uuid4().hex}/events", body)] for body in bodies])
        cpu_seconds = sum(process.cpu_times()[:2]) - start_cpu_seconds
        rows.append(
            [started_count := session_count, cpu_seconds, process.memory_info().rss / 2**20]
        )
    print_table(["sessions", "CPU seconds", "resident memory, MiB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", help="a PostgreSQL URL (default: a temporary SQLite file)")
    parser.add_argument("--sessions", type=int, default=1000, help="concurrent sessions")
    parts = ("throughput", "latency", "memory")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        create_policy(rng).save(policy_path := Path(directory, "policy.json"))
        snapshots = generate_snapshots(rng)
        database = arguments.database or f"{directory}/tutor.db"
        service = ["turncraft", "serve", policy_path, "--explore", "--database", database]
        baseline = ["uvicorn", "service:create_baseline_app", "--factory", "--no-access-log"]
        baseline += ["--app-dir", Path(__file__).parent, "--timeout-keep-alive", 75]
        with (
            run_server(*service) as first,
            run_server(*baseline, BASELINE_DATABASE=database) as second,
        ):
            servers, rows = [first, second], []
            print(f"Ports: service {first[1]}, empty endpoint {second[1]}.", file=sys.stderr)
            for name, texts in (("decisions", []), ("edits and decisions", snapshots)):
                names = [f"{name} per second", f"{name} per CPU second of the worker"]
                if "throughput" in arguments.parts:
                    rows += compare_servers(names, servers, partial(measure_throughput, texts))
            if "latency" in arguments.parts:
                names = [f"99th percentile at {arguments.sessions:,} sessions, ms"]
                rows += compare_servers(
                    names, servers, partial(measure_latency, arguments.sessions)
                )
            print_table(["measure", "service", "empty endpoint", "ratio", "range of ratios"], rows)
        if "memory" in arguments.parts:
            with run_server(*service) as server:
                print_memory(*server, snapshots)


if __name__ == "__main__":
    main()
