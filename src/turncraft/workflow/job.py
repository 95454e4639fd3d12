"""What every rule's script needs: its log, its error handling and its subset of the settings."""

import atexit
import gc
import logging
import resource
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from turncraft.errors import DISK_FULL_MESSAGE, InputError, is_disk_full_message
from turncraft.progress import log_elapsed_time
from turncraft.workflow.error_reporting import DISK_FULL_EXIT_STATUS, save_error
lazy from turncraft.config.base import Settings

# A garbage collection at exit is wasted time.
atexit.register(gc.freeze)
# The CPU seconds of the earlier jobs in this process.
_reported_seconds = 0.0


@contextmanager
def redirect_job_output(log: Sequence[str]) -> Iterator[None]:
    """Send output to the job's log file `log[0]`, and progress to the terminal as well.

    An `InputError` or a full disk fails the job with a message. Other errors keep their traceback.
    """
    # Unwinding the stack removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _block_implicit_pandas_import()
    try:
        with _open_log(Path(log[0])), log_elapsed_time("running"):
            yield
    except InputError as error:
        save_error(log[0], str(error))
        sys.exit(1)
    except Exception as error:
        if not is_disk_full_message(str(error)):
            raise
        with suppress(OSError):
            save_error(log[0], DISK_FULL_MESSAGE)
        sys.exit(DISK_FULL_EXIT_STATUS)


def parse_rule_settings[Model: Settings](model: type[Model], values: Mapping[str, Any]) -> Model:
    """Return an instance of `model` that has only the fields in `values`.

    Reading another field raises `AttributeError`. Its default would silently replace the user's
    value, and a change to it would not re-run the rule.
    """
    settings = model.parse_values(dict(values))
    for name in model.model_fields.keys() - settings.model_fields_set:
        del settings.__dict__[name]
    return settings


@contextmanager
def _open_log(path: Path) -> Iterator[None]:
    global _reported_seconds
    with path.open("w", encoding="utf-8", buffering=1) as file:
        logging.raiseExceptions = False
        logging.basicConfig(
            format=f"{path.parent.name}/{path.stem}: %(message)s",
            handlers=[logging.StreamHandler(file), logging.StreamHandler(sys.stderr)],
            force=True,
        )
        logging.getLogger("turncraft").setLevel(logging.INFO)
        try:
            with redirect_stdout(file), redirect_stderr(file):
                yield
        except Exception as error:
            print(error if isinstance(error, InputError) else traceback.format_exc(), file=file)
            raise
        peak_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = peak_rss >> (20 if sys.platform == "darwin" else 10)
        seconds = time.process_time() - _reported_seconds
        _reported_seconds += seconds
        print(f"Used {seconds:.2f} CPU s and at most {megabytes} MB.", file=file)


def _block_implicit_pandas_import() -> None:
    """Save half the time of a short job.

    pyarrow imports pandas on its first array, to test for a Series. After one failed attempt it
    imports pandas only for an explicit conversion.
    """
    if "pyarrow" in sys.modules and "pandas" not in sys.modules:
        sys.meta_path.insert(0, _PandasBlocker())
        sys.modules["pyarrow"].array([0])
        del sys.meta_path[0]


class _PandasBlocker:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
