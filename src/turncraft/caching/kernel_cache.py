"""A disk cache of compiled kernels that is never stale and can be shared.

Numba's own cache watches only the kernel's file, so it returns old code after a callee in another
file is edited. It also numbers its entries, and two jobs that compile different signatures at once
can take the same number. Here the key of an entry is a digest of everything that determines it.
"""

import hashlib
import inspect
import logging
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numba
import numba.cpython.hashing  # Defines symbols that compiled sets and dicts link to.
from numba.core import compiler, serialize, types
from numba.core.caching import NullCache
from numba.core.runtime import rtsys
from numba.core.types.containers import BaseNamedTuple, BaseTuple

from turncraft.caching import user_cache
from turncraft.caching.fingerprint import compute_fingerprint, find_transitive_imports


class SourceKeyedCache(NullCache):  # type: ignore[misc]
    """The cache of `function`, which has njit `options` and was defined at Unix `import_time`."""

    def __init__(
        self, function: Callable[..., Any], options: Mapping[str, Any], import_time: float
    ) -> None:
        self._function, self._options, self._import_time = function, options, import_time
        self._keys: dict[Any, str | None] = {}

    def load_overload(self, signature: Any, context: Any) -> Any:
        key = self._keys[signature] = self._compute_key(signature, context.codegen())
        if entry := key and user_cache.load_entry(key):
            # Machine code needs only the runtime. `context.refresh()` would import the compiler.
            rtsys.initialize(context)
            return compiler.CompileResult._rebuild(context, *pickle.loads(entry))
        if key:
            logging.getLogger(__name__).info(
                "compiling %s for this machine", self._function.__name__
            )
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        key = self._keys[signature]
        if key and not result.lifted and not result.library.has_dynamic_globals:
            user_cache.store_entry(key, serialize.dumps(result._reduce()))

    def _compute_key(self, signature: Any, codegen: Any) -> str | None:
        """Return None if the source files do not determine the compiled code."""
        # A named tuple or a kernel among the arguments adds code from files that the kernel's own
        # module need not import.
        definitions = [self._function, *_iter_definitions(signature)]
        files = [getattr(inspect.getmodule(each), "__file__", None) for each in definitions]
        if not all(files) or any("<locals>" in each.__qualname__ for each in definitions):
            return None
        paths = [Path(str(file)) for file in files]
        fingerprint = compute_fingerprint(*paths)
        # After an edit since the import, the fingerprint describes code that is not loaded.
        if any(
            path.stat().st_ctime > self._import_time
            for path in find_transitive_imports(paths[0])[0]
        ):
            return None
        names = [f"{each.__module__}.{each.__qualname__}" for each in definitions]
        target = (codegen.magic_tuple(), numba.config.BOUNDSCHECK, sys.version)
        parts = repr((names, self._options, fingerprint, str(signature), target))
        return f"kernels/{self._function.__name__}-{hashlib.sha256(parts.encode()).hexdigest()}"


def _iter_definitions(argument_types: Any) -> Iterator[Any]:
    for argument in argument_types:
        if isinstance(argument, types.Dispatcher):
            yield argument.dispatcher.py_func
        if isinstance(argument, BaseNamedTuple):
            yield argument.instance_class
        if isinstance(argument, BaseTuple):
            yield from _iter_definitions(argument)
