"""A process that runs one job's script after another, so that they share its imports and kernels.

Standard input is its connection to the `WorkerPool`. A script that fails ends the process, with the
exit status and the traceback that it would have in a process of its own.
"""

import gc
import runpy
from multiprocessing.connection import Connection

import psutil

# A worker that holds more after a job exits, which returns its memory to the system.
MAX_IDLE_BYTES = 500 * 2**20


def run_scripts(connection: Connection) -> None:
    """Run each script whose path is received, and acknowledge it if another may follow."""
    gc.set_threshold(100_000)
    while path := _receive_path(connection):
        runpy.run_path(path, run_name="__main__")
        # What survives the collection are modules, which later collections need not traverse.
        gc.collect()
        gc.freeze()
        if psutil.Process().memory_info().rss > MAX_IDLE_BYTES:
            return
        connection.send(None)


def _receive_path(connection: Connection) -> str | None:
    try:
        return str(connection.recv())
    except EOFError:
        return None


if __name__ == "__main__":
    run_scripts(Connection(0))
