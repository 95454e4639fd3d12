"""Time and memory of the turn-taking workflow on one file of simulated keystrokes, at two sizes.

python benchmarks/scale.py [SMALL_SESSION_COUNT LARGE_SESSION_COUNT]
"""

import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
from timing import measure_cpu_seconds, print_table

from turncraft.config.simulation import Simulation
from turncraft.turn_taking.simulation.corpus import write_corpus

SEED = 1000
CONFIG = "corpora: [{name: scale, events: log.parquet, sessions: sessions.csv}]"

# CPU seconds and peak megabytes.
type JobUsage = tuple[float, int]


def write_log(directory: Path, session_count: int) -> tuple[int, float]:
    """Write a config and a single-file log. Return its event count and its gigabytes in memory."""
    write_corpus(Simulation(sessions=session_count, world="timing_matters"), SEED, directory)
    (directory / "scale.yaml").write_text(CONFIG)
    paths = sorted(directory.glob("events/*.parquet"))
    schema, event_count, byte_count = pq.read_schema(paths[0]), 0, 0
    with pq.ParquetWriter(directory / "log.parquet", schema, compression="zstd") as writer:
        for table in map(pq.read_table, paths):
            writer.write_table(table)
            event_count, byte_count = event_count + len(table), byte_count + table.nbytes
    return event_count, byte_count / 1e9


def run_workflow(directory: Path, *arguments: str) -> tuple[float, float]:
    """Return the run's CPU seconds and wall-clock seconds."""
    command = [sys.executable, "-m", "turncraft", "run", "--cores", "all"]
    command += ["--configfile", "scale.yaml", *arguments]
    start = time.monotonic()
    cpu_seconds, process = measure_cpu_seconds(
        lambda: subprocess.run(command, cwd=directory, capture_output=True), 1
    )
    assert process.returncode == 0, process.stderr.decode()
    return cpu_seconds, time.monotonic() - start


def read_usage_by_rule(directory: Path) -> dict[str, list[JobUsage]]:
    usage = defaultdict(list)
    for log in sorted(directory.glob("results/logs/**/*.log"), key=lambda p: p.stat().st_mtime):
        for seconds, megabytes in re.findall(
            r"Used (\S+) CPU s and at most (\d+) MB", log.read_text()
        ):
            usage[log.name.partition(".")[0]].append((float(seconds), int(megabytes)))
    return usage


def measure_workflow(session_count: int) -> tuple[list[float], dict[str, list[JobUsage]]]:
    """Return the row of totals, and each rule's jobs."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        # In a separate process, because a job's peak memory includes that of its ancestors.
        with ProcessPoolExecutor(1) as pool:
            log_size = pool.submit(write_log, directory, session_count).result()
        seconds, usage = run_workflow(directory), read_usage_by_rule(directory)
        peak_megabytes = max(megabytes for jobs in usage.values() for _, megabytes in jobs)
        # By inode, so that hard links count once.
        sizes = {path.stat().st_ino: path.stat().st_size for path in directory.glob("results/**/*")}
        # Without hooks there are no shared workers, so the peaks of these jobs are their own.
        run_workflow(directory, "--no-hooks", "--forcerun", "assign_folds", "test_timing_effects")
        usage = read_usage_by_rule(directory)
    return [session_count, *log_size, *seconds, peak_megabytes, sum(sizes.values()) / 1e6], usage


def summarize_jobs(jobs: list[JobUsage]) -> list[float]:
    seconds, megabytes = zip(*jobs, strict=True)
    return [len(jobs), sum(seconds), max(megabytes)]


def main(small_count: int = 500, large_count: int = 5000) -> None:
    measure_workflow(30)  # Fills the kernel cache, so that compilation does not bias the ratio.
    small, small_usage = measure_workflow(small_count)
    large, large_usage = measure_workflow(large_count)
    print_table(
        ["sessions", "events", "GB of log", "CPU s", "wall-clock s", "peak MB", "MB of results"],
        [small, large, [b / a for a, b in zip(small, large, strict=True)]],
    )
    metrics = ("jobs", "CPU s", "peak MB")
    print_table(
        ["rule", *(f"{name} at {n:,}" for n in (small_count, large_count) for name in metrics)],
        [
            [rule, *summarize_jobs(small_usage[rule]), *summarize_jobs(jobs)]
            for rule, jobs in large_usage.items()
        ],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
