"""Reads the solution and starter files of each task."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from turncraft.errors import InputError


def list_tasks(location: str) -> list[str]:
    """Return the tasks named by the entries of the directory `location`, or by that file."""
    root = Path(location)
    paths = root.glob("[!.]*") if root.is_dir() else [root]
    return sorted({path.name if path.is_dir() else path.stem for path in paths})


def read_starter_code(starter: str | None, tasks: Collection[str]) -> dict[str, str]:
    """Return the starter code of each of `tasks` that has any under the path `starter`."""
    texts_by_task = read_files_by_task(starter, tasks) if starter else {}
    return {task: "\n".join(texts) for task, texts in texts_by_task.items()}


def read_files_by_task(location: str, tasks: Collection[str]) -> dict[str, list[str]]:
    """Return the contents of the files `<task>.*` and `<task>/*` in the directory `location`.

    A task with an empty name gets every file. If `location` is a file, every task gets it.
    """
    root = Path(location)
    if not root.exists():
        raise InputError(f"{location} does not exist. Correct the setting target or starter.")
    texts_by_task = defaultdict(list)
    for path in [root] if root.is_file() else sorted(root.rglob("*")):
        parts = path.relative_to(root).parts
        if not path.is_file() or any(part.startswith(".") for part in parts):
            continue
        try:
            text = path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        for task in tasks:
            if not parts or not task or task in (parts[0], Path(parts[0]).stem):
                texts_by_task[task].append(text)
    if tasks and not texts_by_task:
        raise InputError(
            f'{location} has no file for any task. Name each after its task, as "{min(tasks)}.*".'
        )
    return texts_by_task
