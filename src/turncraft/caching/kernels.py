"""`@compile_kernel`: numba's `njit`, loaded on the first call and cached on disk.

Importing a module of kernels therefore costs no more than importing plain functions.
"""

import time
from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, cast, overload

lazy import numba

lazy from turncraft.caching.kernel_cache import SourceKeyedCache


@overload
def compile_kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def compile_kernel[Function: Callable[..., Any]](
    **options: Any,
) -> Callable[[Function], Function]: ...
def compile_kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile on first use, with `options` as for `njit`. Closures are compiled but not cached."""

    def wrap_function[Function: Callable[..., Any]](function: Function) -> Function:
        return cast(Function, _Kernel(function, {"no_cfunc_wrapper": True, **options}))

    return wrap_function(function) if function else wrap_function


class _Kernel:
    """A proxy for numba's dispatcher, which it creates on first use."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.py_func, self._options, self._import_time = function, options, time.time()
        self._callees: dict[int | None, Any] = {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._dispatcher(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dispatcher, name)

    def __reduce__(self) -> Any:
        return self._dispatcher.__reduce__()

    @property
    def _numba_type_(self) -> Any:
        """The type of a callee, which omits the slow-to-compile conversion of Python arguments."""
        # A caller with bounds checks must not link to a callee that was compiled without them.
        if (checks_bounds := numba.config.BOUNDSCHECK) not in self._callees:
            options = self._options | {"no_cpython_wrapper": True}
            self._callees[checks_bounds] = numba.njit(**options)(self.py_func)
        return numba.typeof(self._callees[checks_bounds])

    @cached_property
    def _dispatcher(self) -> Any:
        dispatcher = numba.njit(**self._options)(self.py_func)
        if dispatcher is not self.py_func and not self.py_func.__closure__:
            dispatcher._cache = SourceKeyedCache(self.py_func, self._options, self._import_time)
        return dispatcher
