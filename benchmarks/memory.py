"""Each job's peak memory on two corpora of many short sessions, extrapolated to a million sessions.

    python benchmarks/memory.py [SMALL_SESSION_COUNT LARGE_SESSION_COUNT]

A job on a whole corpus holds something for each session and reads one shard at a time. Short
sessions show that slope at little cost. The random data says nothing about tutoring.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from scale import JobUsage, read_usage_by_rule, run_workflow
from timing import print_table

EVENTS_PER_SESSION = 12
# Shards of equal size at both sizes, as a larger corpus has more shards and not larger ones.
SESSIONS_PER_SHARD = 30_000
CONFIG = """
corpora: [{name: scale, events: logs, sessions: sessions.csv}]
turn_taking: {simulations: 100}
"""


def write_corpus(directory: Path, session_count: int) -> None:
    rng = np.random.default_rng(0)
    names = pa.array([f"session-{index:028}" for index in range(session_count)])
    programs = pa.array([f"x = 1{' + y' * length}" for length in range(40)] + ["hello"])
    (directory / "logs").mkdir()
    for start in range(0, session_count, 5000):
        shape = (min(5000, session_count - start), EVENTS_PER_SESSION)
        kinds = rng.choice(3, shape, p=[0.7, 0.1, 0.2]).ravel()
        log = {
            "session": names.take(start + np.arange(shape[0]).repeat(shape[1])),
            "time": rng.uniform(1, 9, shape).cumsum(axis=1).ravel(),
            "actor": pa.array(["student", "student", "tutor"]).take(kinds),
            "event": pa.array(["edit", "message", "message"]).take(kinds),
            "text": programs.take(np.where(kinds, 40, rng.integers(40, size=len(kinds)))),
        }
        pq.write_table(pa.table(log), directory / f"logs/{start}.parquet")
    grades = {"session": names, "student": names, "outcome": rng.normal(size=session_count)}
    pyarrow.csv.write_csv(pa.table(grades), directory / "sessions.csv")
    shard_count = max(session_count // SESSIONS_PER_SHARD, 1)
    (directory / "scale.yaml").write_text(f"{CONFIG}shards: {shard_count}")


def measure_jobs(session_count: int) -> dict[str, list[JobUsage]]:
    with tempfile.TemporaryDirectory() as name:
        # In a separate process, because a job's peak memory includes that of its ancestors.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_corpus, Path(name), session_count).result()
        # Without hooks there are no shared workers, so each peak is that of one job.
        run_workflow(Path(name), "--no-hooks")
        return read_usage_by_rule(Path(name))


def main(small_count: int = 60_000, large_count: int = 240_000) -> None:
    small, large = measure_jobs(small_count), measure_jobs(large_count)
    rows = []
    for rule in large:
        seconds = [sum(job[0] for job in usage[rule]) for usage in (small, large)]
        low, high = (max(job[1] for job in usage[rule]) for usage in (small, large))
        slope = max(high - low, 0) / (large_count - small_count)
        rows.append([rule, *seconds, low, high, high + slope * (1_000_000 - large_count)])
    sizes = [f"{count:,}" for count in (small_count, large_count)]
    header = [f"{metric} at {size}" for metric in ("CPU s", "MB") for size in sizes]
    print_table(["rule", *header, "MB at 1,000,000, extrapolated"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
