"""A run in which all results are up to date, against Snakemake on an empty workflow.

    python benchmarks/rerun.py [DIRECTORY [SNAKEMAKE ARGUMENTS...]]

First updates the results in DIRECTORY, which by default is the repository with its default config.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from timing import measure_cpu_seconds, print_table

from turncraft.cli.run import snakefile

ROUND_COUNT = 7


def run_snakemake(directory: str, *arguments: str) -> str:
    """Run Snakemake in `directory`, and return its standard error."""
    command = [sys.executable, "-m", "snakemake", "--cores", "all", *arguments]
    return subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True).stderr


def measure_rerun_seconds(directory: str, *arguments: str) -> float:
    seconds, output = measure_cpu_seconds(lambda: run_snakemake(directory, *arguments), 1)
    assert "Nothing to be done" in output, output
    return seconds


def main(directory: str = str(snakefile().parent), *arguments: str) -> None:
    arguments = ("--snakefile", str(snakefile()), *arguments)
    run_snakemake(directory, *arguments)
    with tempfile.TemporaryDirectory() as empty_directory:
        Path(empty_directory, "Snakefile").write_text("rule all:\n    input: 'Snakefile'\n")
        rounds = [
            (measure_rerun_seconds(directory, *arguments), measure_rerun_seconds(empty_directory))
            for _ in range(ROUND_COUNT)
        ]
    seconds, baseline_seconds = map(min, zip(*rounds, strict=True))
    print_table(
        ["up-to-date run, CPU s", "empty workflow, CPU s", "ratio"],
        [[seconds, baseline_seconds, seconds / baseline_seconds]],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
