"""The Python API and the commands as users call them, start-up included, at two sizes.

Usage: python benchmarks/interfaces.py [--scale 1] [--only analyse decide ...]
Each call is a new process, with compiled kernels in the cache. The inputs are simulated, and the
logs have an event for each keystroke. `turncraft serve` has its own benchmark, service.py.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import batched
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq
from timing import measure_cpu_seconds, print_table

import turncraft
from turncraft.turn_taking.excursion.simulation import simulate_trial
from turncraft.turn_taking.service.database import open_database, upgrade_schema
from turncraft.turn_taking.service.session import SessionRequest
from turncraft.turn_taking.service.store import SessionStore, register_policy

SEED = 1000
# Linux's VmHWM starts afresh in a child, unlike ru_maxrss, which inherits the parent's peak.
PROGRAM = """
import atexit, re, resource, sys
@atexit.register
def print_peak_memory():
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    print(max(peak, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
import turncraft
from turncraft.cli.main import main
{}
"""
ANALYSE = "analysis = turncraft.analyse('logs/events.csv', 'logs/grades.csv'); "
TRIAL = "turncraft.analyse_trial('trial.csv', outcome='progress', moderators=['stuck']).effects"


def format_command(arguments: str) -> str:
    """Return the statement that runs `turncraft` with `arguments`."""
    return f"sys.exit(main({arguments.split()}))"


def write_logs(directory: Path, session_count: int) -> None:
    if not (logs := directory / "logs").exists():
        logs.mkdir()
        corpus = turncraft.simulate(seed=SEED, sessions=session_count)
        pyarrow.csv.write_csv(corpus.events, logs / "events.csv")
        pyarrow.csv.write_csv(corpus.sessions, logs / "grades.csv")
        pq.write_table(corpus.events, directory / "events.parquet")
        turncraft.analyse(*corpus).policy.save(directory / "policy.json")


def write_trial(directory: Path, row_count: int) -> None:
    table = simulate_trial(row_count // 25, SEED).slice(0, row_count)
    pyarrow.csv.write_csv(table, directory / "trial.csv")


def write_requests(directory: Path, line_count: int) -> None:
    """Write sessions' events in time order, with a decision request at every tick."""
    corpus = turncraft.simulate(seed=SEED, sessions=max(20, line_count // 1000))
    turncraft.analyse(*corpus).policy.save(directory / "live.json")
    rows = corpus.events.select(["session", "time", "actor", "event", "text"]).to_pylist()
    for session, end in {row["session"]: row["time"] for row in rows}.items():
        rows += [{"session": session, "time": t, "event": "decide"} for t in range(0, int(end), 3)]
    rows.sort(key=lambda row: row["time"])
    (directory / "stdin").write_text("\n".join(map(json.dumps, rows[:line_count])))


def write_database(directory: Path, request_count: int) -> None:
    """Write the service's log of sessions that have 100 requests with 10 events each."""
    policy = turncraft.Policy.create(1.0)
    with open_database(str(directory / "tutor.db"), syncs_commits=False) as engine:
        upgrade_schema(engine)
        register_policy(engine, policy)
        store = SessionStore(engine, policy.id, {})
        events = [{"time": time, "actor": "student", "event": "typing"} for time in range(1000)]
        for session in map(str, range(request_count // 100)):
            bodies = batched(events, 10, strict=True)
            store.apply_requests([SessionRequest(session, "events", body) for body in bodies])


def write_results(directory: Path, session_count: int) -> None:
    write_logs(directory, session_count)
    corpus = {"name": "logs", "events": "logs/events.csv", "sessions": "logs/grades.csv"}
    (directory / "turncraft.yaml").write_text(json.dumps({"corpora": [corpus]}))
    command = [sys.executable, "-m", "turncraft", "run", "--cores", "1"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)


def write_nothing(directory: Path, size: int) -> None:
    pass


# By name: the smaller size, its unit, the function that writes the input, and the statement.
CASES: dict[str, tuple[int, str, Callable[[Path, int], None], str]] = {
    "analyse: verdict": (50, "sessions", write_logs, ANALYSE + "analysis.verdict"),
    "analyse: evaluation": (50, "sessions", write_logs, ANALYSE + "analysis.evaluation"),
    "analyse_trial": (100_000, "rows", write_trial, TRIAL),
    "plan": (15, "minutes", write_nothing, format_command("plan --dry-run --session-minutes SIZE")),
    "init": (50, "sessions", write_logs, format_command("init logs --output my.yaml")),
    "check": (
        *(50, "sessions", write_logs),
        format_command("check logs/events.csv --sessions logs/grades.csv"),
    ),
    "replay": (50, "sessions", write_logs, format_command("replay policy.json events.parquet")),
    "decide": (5000, "lines", write_requests, format_command("decide live.json")),
    "export": (1000, "requests", write_database, format_command("export")),
    "report": (
        *(50, "sessions", write_results),
        format_command("run --cores 1 --quiet all --forcerun summarise_corpus"),
    ),
}


def measure_statement(statement: str, directory: Path) -> tuple[float, float]:
    """Return the CPU seconds and the peak MiB of a process that runs `statement`."""
    (directory / "my.yaml").unlink(missing_ok=True)
    (stdin := directory / "stdin").touch()
    command = [sys.executable, "-c", PROGRAM.format(statement)]
    with stdin.open() as file:
        run_program = partial(subprocess.check_output, command, stdin=file, cwd=directory)
        seconds, output = measure_cpu_seconds(run_program, 1)
    return seconds, int(output.split()[-1]) / 1024


def measure_case(name: str, scale: int, root: Path) -> list[object]:
    size, unit, write_input, statement = CASES[name]
    results = []
    for factor in (scale, 10 * scale):
        (directory := root / str(factor)).mkdir(exist_ok=True)
        write_input(directory, size * factor)
        sized_statement = statement.replace("SIZE", str(size * factor))
        if not results:
            measure_statement(sized_statement, directory)  # Fills the cache of kernels.
        results.append(measure_statement(sized_statement, directory))
    (seconds, memory), (large_seconds, large_memory) = results
    times = seconds, large_seconds, large_seconds / seconds
    return [name, f"{size * scale:,} {unit}", *times, memory, large_memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="multiplies both sizes")
    parser.add_argument("--only", nargs="+", default=CASES, help="prefixes of the calls' names")
    parser.add_argument("--directory", help="keeps the inputs (default: a temporary directory)")
    arguments = parser.parse_args()
    names = [name for name in CASES if name.startswith(tuple(arguments.only))]
    with tempfile.TemporaryDirectory() as directory:
        root = Path(arguments.directory or directory)
        header = ["call", "input", "CPU s", "at 10×", "ratio", "peak MiB", "at 10×"]
        print_table(header, (measure_case(name, arguments.scale, root) for name in names))


if __name__ == "__main__":
    main()
