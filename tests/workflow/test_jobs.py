"""What a job asks for, and what it shows while it runs."""

import os
import re
import subprocess
import sys

import pytest

# As the scheduler does to a job that exceeds its memory.
KILL_JOBS = """
import os, sys
def kill_job(event, arguments):
    if event == "exec" and getattr(arguments[0], "co_filename", "").endswith("parse_logs.py"):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill_job)
"""
LONG_JOB = """
import time
from turncraft import progress
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(["course/measure.log"]):
    time.sleep(0.1)  # The job's own timer starts with the default interval.
    progress.INTERVAL_SECONDS = 0
    print("for the log alone")
    list(progress.log_progress("ab", "sessions", 2))
"""


def test_progress_reaches_the_terminal_and_the_log(tmp_path):
    (tmp_path / "course").mkdir()
    terminal = subprocess.check_output(
        [sys.executable, "-c", LONG_JOB], cwd=tmp_path, stderr=subprocess.STDOUT, text=True
    )
    log = (tmp_path / "course/measure.log").read_text()
    assert terminal.startswith("course/measure: 1 of 2 sessions, about")
    assert log.startswith(f"for the log alone\n{terminal}Used ")


@pytest.mark.parametrize(
    ("is_bad_input", "expected"),
    [(True, [("15", "2000")]), (False, [("15", "2000"), ("30", "4000")])],
)
def test_resources_double_on_a_retry_and_bad_input_is_not_retried(
    is_bad_input, expected, create_course, run_workflow, tmp_path
):
    course = create_course(tmp_path).write_sessions(2)
    with (tmp_path / "logs/unreadable.parquet").open("wb") as file:
        file.truncate(100 * 2**20)
    options = ["--retries", "1", "--quiet", "host"]
    (tmp_path / "sitecustomize.py").write_text("" if is_bad_input else KILL_JOBS)
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    run = run_workflow(tmp_path, course.config, options=options, check=False, env=env)
    resources = re.findall(
        r"rule parse_logs:.*?runtime=(\d+), mem_mb=(\d+)", run.terminal, re.DOTALL
    )
    assert resources == expected


def test_jobs_on_a_whole_corpus_ask_for_memory_by_its_sessions(
    create_course, run_workflow, tmp_path
):
    course = create_course(tmp_path).write_sessions(12)
    [name] = [corpus["name"] for corpus in course.config["corpora"]]
    directory = f"results/turn_taking/{name}"
    options = ["--quiet", "host"]
    run = run_workflow(tmp_path, course.config, f"{directory}/episodes.parquet", options=options)
    [resources] = re.findall(r"rule assign_folds:.*?mem_mb=(\d+)", run.terminal, re.DOTALL)
    size = (tmp_path / directory / "sessions.parquet").stat().st_size / 2**20
    assert int(resources) == round(1000 + 300 * size) > 1000
