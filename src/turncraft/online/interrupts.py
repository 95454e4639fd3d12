"""Lets Ctrl-C end work that runs compiled code, during which Python handles no signal."""

import ctypes
from collections.abc import Callable
from concurrent.futures import Future
from functools import wraps
from threading import Thread

# The time that interrupted work gets to unwind, and so to release its locks and temporary files.
UNWIND_TIMEOUT_SECONDS = 1.0


def make_interruptible[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Return `function` running in a daemon thread, while its caller waits and handles signals.

    Its kernels must release the GIL. After a signal, it stops when the current kernel returns. A
    kernel that never returns cannot be stopped, but does not keep the process from exiting.
    """

    @wraps(function)
    def call_in_thread(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        future: Future[Result] = Future()

        def store_result() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        thread = Thread(target=store_result, daemon=True)
        try:
            thread.start()
            return future.result()
        finally:
            if thread.ident and not future.done():
                interrupt = ctypes.py_object(KeyboardInterrupt)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), interrupt)
                thread.join(UNWIND_TIMEOUT_SECONDS)

    return call_in_thread
