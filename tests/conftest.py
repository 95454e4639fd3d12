import multiprocessing
import os
import re
import runpy
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest
import yaml

ROOT = Path(__file__).parents[1]
TIMEOUT_SECONDS = 1800
# Importing these takes most of a short workflow run, so runs fork from a process that has them.
PRELOADED_MODULES = [
    "pytest",
    "smart_open",
    "snakemake.cli",
    "snakemake.report.html_reporter",
    "turncraft.workflow.batches",
    "turncraft.workflow.config",
]
multiprocessing.set_forkserver_preload(PRELOADED_MODULES)

# Tests run side by side, so each keeps to one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def repository():
    return ROOT


@pytest.fixture(scope="session")
def real_data():
    """The directory of public data sets, which are no part of the repository."""
    directory = Path(os.environ.get("TURNCRAFT_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip(f"the public data sets are not in {directory}; set TURNCRAFT_DATA")
    return directory


@dataclass
class WorkflowRun:
    """One invocation of the workflow."""

    returncode: int
    terminal: str
    results: Path

    @property
    def jobs(self):
        """How many jobs of each rule finished, the named targets aside."""
        rules = re.findall(r"^Finished jobid: \d+ \(Rule: (\w+)\)", self.terminal, re.MULTILINE)
        targets = ("all", "turn_taking", "algorithm_grid")
        return dict(Counter(rule for rule in rules if rule not in targets))


def run_forked_command(arguments, directory):
    """Return the exit status and the output of `turncraft` with `arguments`."""
    with NamedTemporaryFile("r") as output:
        request = (arguments, directory, dict(os.environ), Path(output.name))
        process = multiprocessing.get_context("forkserver").Process(
            target=runpy.run_path,
            args=(str(ROOT / "tests/forked_command.py"), {"request": request}),
        )
        process.start()
        try:
            process.join(TIMEOUT_SECONDS)
        finally:
            process.kill()
        return process.exitcode, output.read()


def run_new_command(arguments, directory, env, prefix):
    """As `run_forked_command`, in a new interpreter with the extra variables `env`."""
    process = subprocess.run(
        [*prefix, sys.executable, "-m", "turncraft", *arguments],
        cwd=directory,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    return process.returncode, process.stdout


@pytest.fixture(scope="session")
def run_workflow():
    """Run the workflow in `directory`, with `config` as the user's config file."""

    def run_config(
        directory, config, *targets, cores=1, options=(), check=True, env=None, prefix=()
    ):
        (directory / "my.yaml").write_text(yaml.safe_dump(config))
        arguments = ["run", "--cores", cores, *options, "--configfile", "my.yaml", "--", *targets]
        arguments = list(map(str, arguments))
        if env or prefix:
            returncode, terminal = run_new_command(arguments, directory, env, prefix)
        else:
            returncode, terminal = run_forked_command(arguments, directory)
        assert not check or returncode == 0, terminal
        return WorkflowRun(returncode, terminal, directory / config.get("results", "results"))

    return run_config
