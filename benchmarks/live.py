"""The live tutor's latency as a session grows, and its start-up time against importing pandas."""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import measure_cpu_seconds, print_table

import turncraft
from turncraft.turn_taking.simulation.program import JavaProgram

TICK_COUNT = 20_000


def generate_snapshots(rng: np.random.Generator) -> list[str]:
    """Return versions of a 300-token program, each with one line that no other version has."""
    lines = "".join(JavaProgram(300, rng).tokens).split("\n")
    snapshots = []
    for tick in range(TICK_COUNT):
        edited_lines = lines.copy()
        edited_lines[rng.integers(len(lines))] = f"int v{tick} = {tick} + x;"
        snapshots.append("\n".join(edited_lines))
    return snapshots


def build_policy(rng: np.random.Generator) -> turncraft.Policy:
    """Return a policy with twelve reference solutions of 300 tokens."""
    solutions = ["".join(JavaProgram(300, rng).tokens) for _ in range(12)]
    events = [
        {"session": str(index), "time": 0, "actor": "student", "event": "edit", "text": text}
        for index, text in enumerate(solutions)
    ]
    policy = turncraft.analyse(*turncraft.simulate(sessions=30, snapshots="burst")).policy
    return replace(policy, references=turncraft.analyse(events).bank.references)


def print_latency(policy: turncraft.Policy, snapshots: list[str]) -> None:
    # The worst case: each tick ends a burst, which is then compared with all twelve solutions.
    tutor, micros = policy.start(seed=0), []
    for tick, text in enumerate(snapshots):
        start = time.perf_counter()
        tutor.observe(3 * tick, "student", "edit", text)
        tutor.decide(3 * tick + 2)
        micros.append((time.perf_counter() - start) * 1e6)
    ranges = {
        "first 1,000": micros[:1000],
        f"last 1,000 of {TICK_COUNT:,}": micros[-1000:],
        "all": micros,
    }
    print_table(
        ["ticks", "observe + decide, median µs", "99th percentile, µs"],
        [[name, *np.percentile(values, [50, 99]).tolist()] for name, values in ranges.items()],
    )


def measure_script_seconds(code: str, *arguments: Path) -> float:
    command = [sys.executable, "-c", code, *arguments]
    return measure_cpu_seconds(lambda: subprocess.run(command, check=True), 7)[0]


def print_startup_time(policy: turncraft.Policy) -> None:
    interpreter_seconds = measure_script_seconds("")
    with tempfile.TemporaryDirectory() as directory:
        policy.save(path := Path(directory, "policy.json"))
        code = "import sys, turncraft; turncraft.Policy.load(sys.argv[1])"
        seconds = measure_script_seconds(code, path) - interpreter_seconds
    pandas_seconds = measure_script_seconds("import pandas") - interpreter_seconds
    print_table(
        ["import turncraft and Policy.load, ms", "import pandas, ms", "ratio"],
        [[seconds * 1000, pandas_seconds * 1000, seconds / pandas_seconds]],
    )


def main() -> None:
    rng = np.random.default_rng(0)
    policy = build_policy(rng)
    print_latency(policy, generate_snapshots(rng))
    print_startup_time(policy)


if __name__ == "__main__":
    main()
