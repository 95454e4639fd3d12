"""Loads a user's algorithm from a Python file, and reports its errors by source line."""

import hashlib
import random
import re
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.machinery import ModuleSpec, SourceFileLoader
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError

from turncraft.caching.kernels import compile_kernel
from turncraft.errors import InputError
from turncraft.online.episodes import EPISODE_DTYPE, run_episodes, run_episodes_with_allocation
from turncraft.online.interface import Algorithm, NotApplicable, Parameters, Task
from turncraft.online.plugin_source import build_source_error, list_plugin_files
from turncraft.online.randomness import Stream, derive_seed
from turncraft.online.runs import AlgorithmRunner, RunBatch, RunSetup


def create_plugin_runner(name: str, path: Path) -> AlgorithmRunner:
    """Return a runner for the `ALGORITHM` that the file at `path` defines at this moment."""
    algorithm = getattr(_load_module(path), "ALGORITHM", None)
    if not isinstance(algorithm, Algorithm):
        raise InputError(f"{path} must set ALGORITHM to a turncraft.online.interface.Algorithm.")
    for parameter, search_range in algorithm.search.items():
        if parameter not in algorithm.defaults:
            raise InputError(f'{path}: "{parameter}" is in ALGORITHM\'s search but has no default.')
        if not callable(search_range):
            raise InputError(f'{path}: search["{parameter}"] must be a range, as between(0, 1).')
    for parameter, value in algorithm.defaults.items():
        if not isinstance(value, Real):
            raise InputError(f'{path}: defaults["{parameter}"] must be a number.')

    def create_checked_agent(task: Task, parameters: Parameters, stream: Stream) -> Any:
        agent = algorithm.create(task, parameters, stream)
        if not all(hasattr(agent, method) for method in ("act", "learn", "needs_next_action")):
            raise TypeError("create must return a NamedTuple marked @agent, with act and learn.")
        return agent

    checked_algorithm = replace(algorithm, create=create_checked_agent)
    return _PluginRunner(
        name, checked_algorithm, _run_with_bounds_checks, path=path, original_algorithm=algorithm
    )


def _load_module(path: Path) -> ModuleType:
    _, *helper_paths = paths = list_plugin_files(path)
    sources = [source_path.read_bytes() for source_path in paths]
    # Numba identifies modules and named tuples by name, so an edited file needs new names.
    version = hashlib.sha256(b"".join(sources)).hexdigest()[:16]
    name = f"turncraft_plugin_{version}"
    if name in sys.modules and sys.modules[name].__file__ == str(path):
        return sys.modules[name]
    # An import would otherwise return the version of a helper module from before an edit.
    for helper in _find_loaded_modules(helper_paths):
        del sys.modules[helper.__name__]
    if helper_paths and (directory := str(path.parent.resolve())) not in sys.path:
        sys.path.append(directory)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    module.__spec__ = ModuleSpec(name, SourceFileLoader(name, str(path)))
    try:
        exec(compile(sources[0], str(path), "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        line_number = error.lineno if isinstance(error, SyntaxError) else _find_line(path, error)
        raise build_source_error(path, line_number, _format_cause(error)) from None
    for loaded_module in (module, *_find_loaded_modules(helper_paths)):
        for value in vars(loaded_module).values():
            if isinstance(value, type) and value.__module__ == loaded_module.__name__:
                value.__name__ += f"_{version}"
    return module


def _find_loaded_modules(paths: list[Path]) -> list[ModuleType]:
    names = {path.stem for path in paths} | {path.parent.name for path in paths}
    return [
        module
        for name, module in sys.modules.items()
        if name.rpartition(".")[2] in names
        and Path(getattr(module, "__file__", None) or "").resolve() in paths
    ]


def _run_with_bounds_checks(*arguments: Any) -> None:
    """Without bounds checks, an invalid index would corrupt memory and results silently."""
    previous, numba.config.BOUNDSCHECK = numba.config.BOUNDSCHECK, 1
    try:
        run_episodes_with_allocation(*arguments)
    finally:
        numba.config.BOUNDSCHECK = previous


@compile_kernel
def _set_numba_seeds(seed: int) -> None:
    """Compiled code has its own generators for `np.random` and for `random`."""
    np.random.seed(seed)
    random.seed(seed)


@dataclass(frozen=True, kw_only=True)
class _PluginRunner(AlgorithmRunner):
    path: Path
    original_algorithm: Algorithm

    def run_batch(
        self,
        setups: Sequence[RunSetup],
        parameters: Sequence[Parameters],
        *args: Any,
        **kwargs: Any,
    ) -> RunBatch:
        # One run at a time, because a plugin may use global state, such as `np.random`.
        pairs = zip(setups, parameters, strict=True)
        batches = [self._run_isolated(*pair, *args, **kwargs) for pair in pairs]
        return RunBatch(
            [batch.agents[0] for batch in batches],
            np.concatenate([batch.episodes for batch in batches], dtype=EPISODE_DTYPE),
            np.concatenate([batch.policies for batch in batches]),
            [batch.divergences[0] for batch in batches],
            sum(batch.cpu_seconds for batch in batches),
        )

    def _run_isolated(
        self, setup: RunSetup, parameters: Parameters, *args: Any, **kwargs: Any
    ) -> RunBatch:
        _set_numba_seeds(derive_seed(setup.seed, self.name) >> 32)
        try:
            return super().run_batch([setup], [parameters], *args, **kwargs)
        except NotApplicable:
            raise
        except Exception as error:
            raise self._locate_error(error, setup, parameters) from None

    def _locate_error(
        self, error: Exception, setup: RunSetup, parameters: Parameters
    ) -> InputError:
        """Repeat the failed run in the interpreter, since compiled code leaves no traceback."""
        functions: list[Any] = [self.original_algorithm.create]

        def run_interpreted(agent: Any, *arguments: Any) -> None:
            functions.append(agent.act)
            run_episodes(agent, *arguments)

        interpreter = AlgorithmRunner(self.name, self.algorithm, run_interpreted)
        try:
            with np.errstate(divide="raise"):
                interpreter.run_batch([setup], [parameters], extract_policy=True)
        except Exception as python_error:
            line_number = _find_line(self.path, python_error)
            # Without a plugin frame in the traceback, `create` or `act` returned an invalid value.
            code = getattr(functions[-1], "__code__", None)
            if not line_number and code and code.co_filename == str(self.path):
                line_number = code.co_firstlineno
            return build_source_error(self.path, line_number, _format_cause(python_error))
        match = re.search(rf'{re.escape(self.path.name)}", line (\d+)', str(error))
        return build_source_error(self.path, int(match[1]) if match else None, _format_cause(error))


def _find_line(path: Path, error: Exception) -> int | None:
    """Return the line number of the innermost frame in `path` of the error's traceback."""
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame.lineno for frame in reversed(frames) if frame.filename == str(path)), None)


def _format_cause(error: Exception) -> str:
    if not isinstance(error, NumbaError):
        return f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"
    # Each enclosing call wraps the cause, which follows the innermost heading.
    innermost = str(error).rpartition("Failed in nopython mode pipeline")[2].splitlines()
    lines = [line.strip() for line in innermost[1:] if line.strip()][:2]
    return "numba cannot compile this. " + " ".join(lines).partition("During:")[0].strip()
