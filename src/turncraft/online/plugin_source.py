"""The source files of an algorithm plugin, and errors that quote them. Loads no numba."""

from pathlib import Path

from turncraft.caching.fingerprint import PACKAGE, find_transitive_imports
from turncraft.errors import InputError


def list_plugin_files(path: Path) -> list[Path]:
    """Return `path`, then the resolved paths of the user's modules that it imports at any depth.

    Raises `InputError` if a file cannot be read or has a syntax error.
    """
    try:
        files = find_transitive_imports(path)[0] - {path}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Correct file: under algorithms.") from None
    except SyntaxError as error:
        source_path = Path(error.filename or path)
        raise build_source_error(source_path, error.lineno, f"SyntaxError: {error.msg}") from None
    return [path, *sorted(file.resolve() for file in files if PACKAGE not in file.parents)]


def build_source_error(path: Path, line_number: int | None, cause: str) -> InputError:
    """Return an error that states `cause` and quotes the 1-based `line_number` of `path`."""
    if not line_number:
        return InputError(f"{path}: {cause}")
    line = b"".join(path.read_bytes().splitlines()[line_number - 1 : line_number])
    text = line.decode(errors="replace").strip()
    return InputError(f"{path}, line {line_number}: {cause}\n    {text}")
