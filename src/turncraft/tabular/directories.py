"""Output directories whose file names are known only at run time.

Snakemake deletes a `directory()` output recursively, including files that a user put there. A rule
declares `<directory>/.complete` instead, and writes through `update_directory`.
"""

import filecmp
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from turncraft.tabular.atomic import reserve_temporary_path, write_atomically

COMPLETION_MARKER = ".complete"
MANIFEST = ".manifest.json"


@contextmanager
def update_directory(directory: str | Path, owned_glob: str | None = None) -> Iterator[Path]:
    """Yield an empty staging directory whose files replace the previous output in `directory`.

    A file with unchanged content keeps its modification time. The only files deleted are obsolete
    outputs: those that an earlier call wrote, and those that match `owned_glob`, which a reader
    would mistake for part of the output. Nothing changes if the block raises.
    """
    directory = Path(directory)
    manifest = directory / MANIFEST
    with reserve_temporary_path(directory / "staging") as staging:
        staging.mkdir()
        yield staging
        names = _list_files(staging, "**/*")
        obsolete = _list_files(directory, owned_glob) if owned_glob else set()
        obsolete.update(list_outputs(directory))
        # Written first, so that a job killed below leaves no output that the manifest omits.
        _write_manifest(manifest, names | obsolete)
        # Deleted first, since a file system may ignore a change of case in a name.
        for name in obsolete - names:
            (directory / name).unlink(missing_ok=True)
        for name in names:
            source, destination = staging / name, directory / name
            if not (destination.exists() and filecmp.cmp(source, destination, shallow=False)):
                destination.parent.mkdir(parents=True, exist_ok=True)
                source.replace(destination)
        _write_manifest(manifest, names)
    # Snakemake compares small inputs by content, so each update needs a distinct marker.
    (directory / COMPLETION_MARKER).write_text(staging.name)


def list_outputs(directory: str | Path) -> list[str]:
    """Return the sorted relative paths of the files that `update_directory` wrote there."""
    manifest = Path(directory, MANIFEST)
    return list(json.loads(manifest.read_bytes())) if manifest.exists() else []


def link_files(paths: Iterable[str], directory: Path) -> None:
    """Hard-link `paths` into `directory`, or copy them on a file system without hard links."""
    for path in map(Path, paths):
        try:
            (directory / path.name).hardlink_to(path)
        except OSError:
            path.copy_into(directory)


def _list_files(directory: Path, pattern: str) -> set[str]:
    paths = filter(Path.is_file, directory.glob(pattern))
    return {path.relative_to(directory).as_posix() for path in paths}


def _write_manifest(path: Path, names: set[str]) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(sorted(names)))
