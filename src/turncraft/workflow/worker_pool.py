"""Runs the jobs of a local run in long-lived workers, instead of one Python process each.

Snakemake runs a `script:` job with the shell command `python <script>`. `WorkerPool.shell_prefix`
turns that command into a request on a named pipe, and returns the script's exit status.
"""

import os
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread

# Until a run has lasted this long, its jobs queue for one worker. A small corpus is done by then,
# and a second worker would repeat every import.
SERIAL_SECONDS = 8.0
SUBMIT_SCRIPT = Path(__file__).with_name("submit_job.sh")


class WorkerPool:
    """Starts workers on demand. Snakemake limits how many jobs, and so workers, run at once."""

    def __init__(self) -> None:
        self._temporary_directory = TemporaryDirectory(prefix="turncraft-")
        self._directory = Path(self._temporary_directory.name)
        self._serial_lock, self._serial_deadline = Lock(), time.monotonic() + SERIAL_SECONDS
        self._idle_workers: dict[frozenset[tuple[str, str]], list[_Worker]] = defaultdict(list)
        self.shell_prefix = shlex.join(["source", str(SUBMIT_SCRIPT), str(self._directory)])
        os.mkfifo(self._directory / "requests")
        Thread(target=self._accept_jobs, daemon=True).start()

    def close(self) -> None:
        """Wait for the idle workers to exit, and remove the pipes."""
        for workers in self._idle_workers.values():
            for worker in workers:
                worker.close()
        self._temporary_directory.cleanup()

    def _accept_jobs(self) -> None:
        # Opened for writing too, so that the pipe has no end of file between two requests.
        with (self._directory / "requests").open("r+b", buffering=0) as requests:
            for line in requests:
                Thread(target=self._serve_job, args=[int(line)], daemon=True).start()

    def _serve_job(self, job_id: int) -> None:
        environment_path = self._directory / f"{job_id}.env"
        status_path = self._directory / f"{job_id}.status"
        # The pipe closes on any error here, and when this process dies. That fails the job.
        with suppress(BrokenPipeError), status_path.open("w") as status_file:
            entries = os.fsdecode(environment_path.read_bytes()).split("\0")[:-1]
            environment = dict(entry.split("=", 1) for entry in entries)
            environment_path.unlink()
            status_path.unlink()
            with self._acquire_serial_lock():
                # Raises if the job was cancelled while it waited. The shell ignores the space.
                print(end=" ", file=status_file, flush=True)
                status = self._run_script(environment.pop("TURNCRAFT_SCRIPT"), environment)
            print(status, file=status_file)

    @contextmanager
    def _acquire_serial_lock(self) -> Iterator[None]:
        """Hold the lock, or proceed without it once `SERIAL_SECONDS` have passed."""
        with ExitStack() as stack:
            if self._serial_lock.acquire(timeout=max(self._serial_deadline - time.monotonic(), 0)):
                stack.callback(self._serial_lock.release)
            yield

    def _run_script(self, script: str, environment: dict[str, str]) -> int:
        # Snakemake sets a job's `tmpdir` and `threads` through its environment.
        idle_workers = self._idle_workers[frozenset(environment.items())]
        try:
            worker = idle_workers.pop()
        except IndexError:
            worker = _Worker(environment)
        if (status := worker.run_script(script)) is None:
            idle_workers.append(worker)
        return status or 0


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        self._connection, worker_end = Pipe()
        # -P keeps the user's working directory out of `sys.path`, as it is for a script.
        command = shlex.join([sys.executable, "-P", "-m", "turncraft.workflow.worker"])
        with worker_end:
            self._process = subprocess.Popen(
                f"trap '' INT; exec {command}",
                shell=True,
                stdin=worker_end.fileno(),
                env=environment,
            )

    def run_script(self, script: str) -> int | None:
        """Return None if `script` succeeded and the worker is idle, or else the exit status."""
        try:
            self._connection.send(script)
            self._connection.recv()
        except EOFError, ConnectionError:
            return self.close()
        return None

    def close(self) -> int:
        """Return the worker's exit status as a shell reports it: 128 + n after signal n."""
        self._connection.close()
        status = self._process.wait()
        return status if status >= 0 else 128 - status
