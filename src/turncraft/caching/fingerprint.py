"""A digest of the code that a file reaches, independent of comments, docstrings and layout.

Neither Snakemake nor numba follows imports. Rules and compiled kernels are keyed by this digest, so
that an edit to an imported module, or an upgrade of a library, invalidates their results.
"""

import hashlib
import os
import re
import sys
import zoneinfo
from functools import cache
from importlib import metadata
from pathlib import Path

from turncraft.caching.source_summary import ALL_NAMES, MODULE_BODY, SourceSummary, summarise_source

PACKAGE = Path(__file__).parents[1]
SOURCE_ROOT = PACKAGE.parent
# Known import names that differ from the distribution's. Looking one up scans every distribution.
DISTRIBUTIONS = {"dateutil": "python-dateutil", "yaml": "pyyaml", "zoneinfo": "tzdata"}
_UNVERSIONED_MODULES = sys.stdlib_module_names - DISTRIBUTIONS.keys()


def compute_fingerprint(*files: Path) -> str:
    """Return a digest of `files` and of everything that they import, at any depth.

    It covers source modules, the data files beside the package's modules, and the versions of the
    imported libraries and of their requirements.
    """
    modules, libraries = find_transitive_imports(*files)
    directories = filter(_is_in_package, {file.parent for file in modules})
    parts = [
        *(_get_summary(file).digest for file in modules),
        *(digest for directory in directories for digest in _hash_data_files(directory)),
        *_list_versions(libraries),
    ]
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()[:16]


def find_transitive_imports(*files: Path) -> tuple[set[Path], set[str]]:
    """Return the source files and the third-party import names that running `files` can load.

    A lazy import counts only if a function or class that is reached uses it.
    """
    visited: set[tuple[Path, str]] = set()
    libraries: set[str] = set()
    pending = [(file, ALL_NAMES) for file in files]
    while pending:
        if (item := pending.pop()) not in visited:
            visited.add(item)
            find = _find_uses_cached if _is_in_package(item[0]) else _find_uses
            used_items, used_libraries = find(*item)
            pending += used_items
            libraries |= used_libraries
    return {file for file, _ in visited}, libraries - _UNVERSIONED_MODULES


def find_module_file(name: str, root: Path = SOURCE_ROOT) -> Path:
    """Return the file under `root` that defines the dotted `name`, without importing it."""
    return _resolve_import(name, root)[-1][0]


def _find_uses(file: Path, name: str) -> tuple[list[tuple[Path, str]], set[str]]:
    """Return the top-level names, with their files, and the libraries that `name` uses directly."""
    summary, libraries = _get_summary(file), set()
    items = [(file, used) for used in (MODULE_BODY, *summary.references.get(name, ()))]
    for imported in summary.imports.get(name, ()):
        root, dotted_name = _find_import_root(imported, file)
        if root:
            items += _resolve_import(dotted_name, root)
        else:
            libraries.add(dotted_name.partition(".")[0])
    return items, libraries


_find_uses_cached = cache(_find_uses)


@cache
def _is_in_package(path: Path) -> bool:
    return PACKAGE in path.parents


def _resolve_import(name: str, root: Path) -> list[tuple[Path, str]]:
    """Return each file that importing `name` executes, with the top-level name that it needs."""
    find_files = _find_module_files_cached if root == SOURCE_ROOT else _find_module_files
    items: list[tuple[Path, str]] = []
    prefix = ""
    for part in filter(None, name.split(".")):
        prefix += f"{part}/"
        if (files := find_files(root, prefix)) is None:
            return [*items, (items[-1][0], part)] if items else []
        items += [(file, MODULE_BODY) for file in files]
    return [*items, (items[-1][0], ALL_NAMES)] if items else []


def _find_module_files(root: Path, relative_path: str) -> list[Path] | None:
    """Return the module's one file, no file for a namespace package, or None if it is neither."""
    path = root / relative_path
    files = list(filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py"))))
    return files[:1] if files or path.is_dir() else None


_find_module_files_cached = cache(_find_module_files)


def _find_import_root(name: str, importer: Path) -> tuple[Path | None, str]:
    """Return the source directory that `name` is relative to, or None for a library."""
    absolute_name = name.lstrip(".")
    if level := len(name) - len(absolute_name):
        package = importer.resolve().parents[level - 1]
        return package.parent, f"{package.name}.{absolute_name}"
    top = name.partition(".")[0]
    if top == PACKAGE.name:
        return SOURCE_ROOT, name
    if not _is_in_package(importer) and top not in sys.stdlib_module_names:
        # A user's helper module: beside the importer or its package, or on PYTHONPATH.
        roots = [importer.parent]
        while (roots[-1] / "__init__.py").is_file() and roots[-1] != roots[-1].parent:
            roots.append(roots[-1].parent)
        for root in (*roots, *map(Path, os.environ.get("PYTHONPATH", "").split(os.pathsep))):
            if _resolve_import(name, root):
                return root, name
    return None, name


def _list_versions(libraries: set[str]) -> set[str]:
    pending = [name for library in libraries for name in _find_distributions(library)]
    versions: dict[str, str] = {}
    while pending:
        name = pending.pop()
        if name not in versions:
            versions[name], requirements = _read_distribution(name)
            pending += requirements
    if "tzdata" in versions:
        # zoneinfo and pyarrow prefer the system's time zone database to the tzdata package.
        for path in filter(Path.is_file, (Path(root, "tzdata.zi") for root in zoneinfo.TZPATH)):
            versions["tzdata"] += path.read_text().partition("\n")[0]
    return {f"{name} {version}" for name, version in versions.items()}


@cache
def _find_distributions(library: str) -> list[str]:
    name = DISTRIBUTIONS.get(library, library)
    return (
        [name] if _read_distribution(name)[0] else metadata.packages_distributions().get(name, [])
    )


@cache
def _read_distribution(name: str) -> tuple[str, list[str]]:
    """Return the version, empty if `name` is not installed, and the non-optional requirements."""
    try:
        fields = metadata.metadata(name)
    except metadata.PackageNotFoundError:
        return "", []
    required = [line for line in fields.get_all("Requires-Dist", []) if "extra ==" not in line]
    return fields["Version"], [re.split(r"[^\w.-]", line)[0].lower() for line in required]


@cache
def _hash_data_files(directory: Path) -> list[str]:
    digests = []
    for path in directory.iterdir():
        if path.name.startswith((".", "__")) or path.suffix == ".py":
            continue
        if path.is_file():
            digests.append(path.name + hashlib.sha256(path.read_bytes()).hexdigest())
        elif not (path / "__init__.py").exists():
            digests += _hash_data_files(path)
    return digests


_summarise_source_cached = cache(summarise_source)


def _get_summary(file: Path) -> SourceSummary:
    # The package is loaded once in a process, but a user's file can be edited and reloaded.
    return (_summarise_source_cached if _is_in_package(file) else summarise_source)(file)
