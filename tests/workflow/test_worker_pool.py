import os
import shlex
import subprocess
import sys
import time
from itertools import count

import pytest

from turncraft.workflow import worker_pool
from turncraft.workflow.worker import MAX_IDLE_BYTES

PRINT_PROCESS_ID = "import os; print(os.getpid())"


@pytest.fixture
def start_job(request, tmp_path, monkeypatch):
    """Start a job as Snakemake does. The fixture's optional param is `SERIAL_SECONDS`."""
    monkeypatch.setattr(worker_pool, "SERIAL_SECONDS", getattr(request, "param", 60))
    monkeypatch.chdir(tmp_path)
    pool, job_indices = worker_pool.WorkerPool(), count()

    def start_script(source, **environment):
        script = tmp_path / f"job's script {next(job_indices)}.py"
        script.write_text(source)
        arguments = shlex.join([sys.executable, str(script)])
        command = ["bash", "-euc", f"{pool.shell_prefix} {arguments}"]
        return subprocess.Popen(command, env=os.environ | environment)

    yield start_script
    pool.close()


def wait_for_file(path):
    deadline = time.monotonic() + 30
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} was not created"
        time.sleep(0.01)


def create_blocking_script(started_file, awaited_file):
    return f"""
import os, time
open({started_file!r}, "w").close()
for _ in range(3000):
    if os.path.exists({awaited_file!r}):
        break
    time.sleep(0.01)
else:
    raise TimeoutError
"""


def test_concurrent_jobs_of_a_short_run_share_one_process_and_no_globals(start_job, capfd):
    source = f"assert 'value' not in globals(); value = 1; {PRINT_PROCESS_ID}; "
    jobs = [start_job(source + "import sys; sys.stdout.flush()") for _ in range(4)]
    assert [job.wait() for job in jobs] == [0] * 4
    process_ids = capfd.readouterr().out.split()
    assert process_ids == process_ids[:1] * 4


@pytest.mark.parametrize("start_job", [0.2], indirect=True)
def test_jobs_of_a_long_run_overlap(start_job):
    jobs = [start_job(create_blocking_script(*files)) for files in ("ab", "ba")]
    assert [job.wait() for job in jobs] == [0, 0]


@pytest.mark.parametrize(
    ("source", "expected"),
    [("raise SystemExit(28)", 28), ("1 / 0", 1), ("import os; os.kill(os.getpid(), 9)", 137)],
)
def test_failed_job_gives_its_exit_status_and_the_next_job_runs(source, expected, start_job, capfd):
    assert start_job(source).wait() == expected
    assert ("ZeroDivisionError" in capfd.readouterr().err) == (source == "1 / 0")
    assert start_job("").wait() == 0


def test_job_has_its_own_environment(start_job):
    for value in ("first", "a=b\nc"):
        source = f"import os; assert os.environ['JOB_VALUE'] == {value!r}"
        assert start_job(source, JOB_VALUE=value).wait() == 0


def test_file_in_the_working_directory_shadows_no_module(start_job, tmp_path):
    (tmp_path / "colorsys.py").write_text("raise RuntimeError")
    assert start_job("import colorsys").wait() == 0


def test_worker_exits_after_a_job_that_retains_much_memory(start_job, capfd):
    allocate = f"; os.retained = b'x' * {MAX_IDLE_BYTES}"
    for source in (PRINT_PROCESS_ID + allocate, PRINT_PROCESS_ID + "; raise SystemExit"):
        assert start_job(source).wait() == 0
    assert len(set(capfd.readouterr().out.split())) == 2


def test_job_cancelled_in_the_queue_never_runs(start_job, tmp_path):
    running = start_job(create_blocking_script("started", "released"))
    wait_for_file(tmp_path / "started")
    cancelled = start_job("open('output', 'w').close()")
    time.sleep(0.3)
    cancelled.kill()
    cancelled.wait()
    (tmp_path / "released").touch()
    assert (running.wait(), start_job("").wait()) == (0, 0)
    assert not (tmp_path / "output").exists()
