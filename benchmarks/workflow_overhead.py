"""The `turn_taking` target against the same analysis in one process, start-up included.

    python benchmarks/workflow_overhead.py [SESSION_COUNT]

Both read the same simulated keystroke logs with the default settings and cached kernels, and both
write the verdict, the four policies and the tables.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from timing import measure_cpu_seconds, print_table

from turncraft.config.simulation import Simulation
from turncraft.turn_taking.simulation.corpus import write_corpus

SEED = 1000
ROUND_COUNT = 3
TABLES = ["task_actions", "steps", "effects", "selection", "evaluation"]
POLICIES = ["policy", "policy_candidate", "policy_ecr", "policy_sr"]
CONFIG = "corpora: [{name: corpus, events: events, sessions: sessions.csv}]"
ONE_PROCESS = f"""
import json, pathlib, turncraft
analysis = turncraft.analyse("events", "sessions.csv")
pathlib.Path("verdict.json").write_text(json.dumps(analysis.verdict))
for name in {TABLES}:
    getattr(analysis, name).to_parquet(name + ".parquet")
for name in {POLICIES}:
    getattr(analysis, name).save(name + ".json")
"""


def measure_python(directory: Path, *arguments: str) -> float:
    """Return the CPU seconds of a new interpreter and all its child processes."""
    seconds, process = measure_cpu_seconds(
        lambda: subprocess.run([sys.executable, *arguments], cwd=directory, capture_output=True), 1
    )
    assert process.returncode == 0, process.stderr.decode()
    return seconds


def measure_round(directory: Path) -> tuple[float, float]:
    for name in ("results", ".snakemake"):
        shutil.rmtree(directory / name, ignore_errors=True)
    return (
        measure_python(directory, "-m", "turncraft", "run", "--cores", "all", "turn_taking"),
        measure_python(directory, "-c", ONE_PROCESS),
    )


def assert_equal_results(*directories: Path) -> None:
    for name in ("verdict", *POLICIES):
        actual, expected = (json.loads((d / f"{name}.json").read_bytes()) for d in directories)
        assert actual == expected, name
    for name in TABLES:
        actual, expected = (pd.read_parquet(d / f"{name}.parquet") for d in directories)
        pd.testing.assert_frame_equal(actual, expected, check_exact=True, obj=name)


def main(session_count: int = 66) -> None:
    # As in a job. More BLAS threads would add CPU time to the baseline and change its last bits.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_corpus(Simulation(sessions=session_count), SEED, directory)
        (directory / "turncraft.yaml").write_text(CONFIG)
        # The minimum excludes a round that compiles kernels.
        rounds = [measure_round(directory) for _ in range(ROUND_COUNT)]
        assert_equal_results(directory / "results/turn_taking/corpus", directory)
    seconds, baseline_seconds = map(min, zip(*rounds, strict=True))
    print_table(
        ["sessions", "`turn_taking` target, CPU s", "one process, CPU s", "ratio"],
        [[session_count, seconds, baseline_seconds, seconds / baseline_seconds]],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
