"""Refuses a config with an input at a path that the run would overwrite."""

import glob
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from turncraft.errors import InputError
from turncraft.tabular.directories import COMPLETION_MARKER
from turncraft.tabular.files import expand_path, list_files_recursively
from turncraft.workflow.stale_report import OUTDATED_PAGE


def validate_input_paths(
    inputs: Iterable[str], results: str, is_output: Callable[[str], bool]
) -> None:
    """Raise `InputError` if one of `inputs` is an output, lies in one, or contains `results`.

    `inputs` are files, directories or globs. `is_output` takes a path that starts with `results`.
    """
    root = os.path.realpath(results) + os.sep

    def is_overwritten(real_path: str) -> bool:
        if not real_path.startswith(root):
            return root.startswith(real_path.rstrip(os.sep) + os.sep)
        relative = Path(real_path.removeprefix(root))
        markers = (directory / COMPLETION_MARKER for directory in (relative, *relative.parents))
        return relative == Path(OUTDATED_PAGE) or any(
            is_output(f"{results}/{path.as_posix()}") for path in (relative, *markers)
        )

    for pattern in inputs:
        path = expand_path(pattern)
        for match in [path, *glob.iglob(path, recursive=True)]:  # noqa: PTH207
            for file in {match, *list_files_recursively(match)}:
                if is_overwritten(os.path.realpath(file)):
                    raise InputError(
                        f'The input "{pattern}" overlaps the outputs under results="{results}", '
                        f"at {file}, so the run would overwrite it or read its own output. "
                        "Move the input, or set results to another directory."
                    )
