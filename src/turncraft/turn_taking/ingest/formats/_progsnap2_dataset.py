"""Open a ProgSnap2 directory, zip or database, and reject any path that resolves outside it."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from turncraft.config.table_source import TableSource
from turncraft.errors import InputError
from turncraft.tabular.files import (
    SQLITE_EXTENSIONS,
    TABLE_EXTENSIONS,
    get_extension,
    raise_if_disk_full,
)
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.limits import MAX_ARCHIVE_BYTES, check_archive_size
from turncraft.tabular.raw_batch import RawBatch
from turncraft.tabular.reader import read_batches
from turncraft.tabular.sqlite import is_sqlite_file, list_sqlite_tables


@dataclass(frozen=True)
class Table:
    """A table of a data set: a file, or `database_table` in the database at `path`."""

    path: Path
    # How error messages refer to it.
    name: str
    database_table: str | None = None

    def read_batches(self, source: TableSource, columns: ColumnSpec) -> Iterator[RawBatch]:
        """Return the rows, decoded with the options of `source`."""
        options = source.model_copy(update={"table": self.database_table})
        return read_batches(str(self.path), self.name, options, columns)


@dataclass(frozen=True)
class Dataset:
    root: Path
    # The root in error messages: the user's path, not the temporary directory of a zip.
    name: str
    # The SQLite file that holds the main table, if it is not a file of its own.
    database: Path | None = None
    # Whether the user's path is `database`. Its neighbours are then no input of the workflow.
    is_database_only: bool = False

    def format_path(self, path: Path) -> str:
        """Return `path` as error messages show it."""
        return f"{self.name}/{path.relative_to(self.root)}"

    def require_inside(self, path: Path) -> Path:
        """Return `path`, or raise `InputError` if it resolves outside `root`."""
        if not path.resolve().is_relative_to(self.root):
            raise InputError(
                f"{self.name}: {path.name} leads outside the data set, by a link or a path. "
                "Copy the file into the data set."
            )
        return path

    def find_table(self, *stems: str, directories: tuple[str, ...] = ("",)) -> Table | None:
        """Return the first table named one of `stems`, in the database or in `directories`."""
        if self.database and (names := _list_database_tables(self.database, stems)):
            return Table(self.database, f"{self.format_path(self.database)}, {names[0]}", names[0])
        for directory in () if self.is_database_only else directories:
            for path in _list_tables(self.require_inside(self.root / directory), stems):
                return Table(self.require_inside(path), self.format_path(path))
        return None

    def read_metadata(self, encoding: str) -> dict[str, str]:
        """Return the properties of the table DatasetMetadata, which published sets may lack."""
        table = self.find_table("DatasetMetadata")
        metadata: dict[str, str] = {}
        columns = ColumnSpec(("Property", "Value"), [], {})
        source = TableSource(path=self.name, encoding=encoding)
        for batch in table.read_batches(source, columns) if table else ():
            names, values = (batch.get_labels(name).to_pylist() for name in ("Property", "Value"))
            metadata |= dict(zip(names, values, strict=True))
        return metadata


@contextmanager
def open_dataset(path: str) -> Iterator[Dataset]:
    """Yield the data set in the directory, zip or SQLite database at `path`."""
    if Path(path).is_dir():
        yield _find_root(Path(path), path)
        return
    if is_sqlite_file(path):
        database = Path(path).absolute()
        if not _list_database_tables(database, ("MainTable",)):
            raise InputError(f"{path} holds no table MainTable, so it is not a ProgSnap2 data set.")
        yield Dataset(database.parent, str(Path(path).parent), database, is_database_only=True)
        return
    with tempfile.TemporaryDirectory(prefix="turncraft-") as directory:
        try:
            _extract_archive(path, directory)
        except (zipfile.BadZipFile, zlib.error, OSError, RuntimeError) as error:
            raise_if_disk_full(error)
            raise InputError(
                f"{path} cannot be unpacked ({error}). Set path to a zip, an SQLite database, or "
                "the directory that contains MainTable.csv."
            ) from None
        yield _find_root(Path(directory), path)


def _extract_archive(path: str, output_directory: str) -> None:
    with zipfile.ZipFile(path) as archive:
        check_archive_size(path, archive, MAX_ARCHIVE_BYTES)
        for member in archive.infolist():
            member.filename = member.filename.replace("\\", "/")
            name = PurePosixPath(member.filename)
            if name.is_absolute() or ".." in name.parts:
                raise InputError(f'{path} holds "{name}", which leads outside it. Zip it again.')
            archive.extract(member, output_directory)


def _find_root(directory: Path, name: str) -> Dataset:
    """Search breadth first for the main table, which a zip often has in a subdirectory."""
    level = [directory]
    for _ in range(4):
        roots = [path for path in level if _list_tables(path, ("MainTable",))]
        roots = roots or [path for parent in level for path in _list_main_databases(parent)]
        root_names = [str(root.relative_to(directory)) for root in roots]
        if len(roots) > 1:
            raise InputError(
                f"{name} holds several data sets: {', '.join(root_names)}. Set path to one of them."
            )
        if roots and roots[0].is_file():
            root, root_name = roots[0].parent.resolve(), str(Path(name, root_names[0]).parent)
            return Dataset(root, root_name, root / roots[0].name)
        if roots:
            return Dataset(roots[0].resolve(), str(Path(name, root_names[0])))
        children = (child for parent in level for child in sorted(parent.iterdir()))
        level = [child for child in children if child.is_dir(follow_symlinks=False)]
    raise InputError(f"{name} holds no MainTable.csv, so it is not a ProgSnap2 data set.")


def _list_main_databases(directory: Path) -> list[Path]:
    return [
        path
        for path in sorted(directory.iterdir())
        if get_extension(path.name) in SQLITE_EXTENSIONS
        and path.is_file(follow_symlinks=False)
        and is_sqlite_file(str(path))
        and _list_database_tables(path, ("MainTable",))
    ]


def _list_database_tables(path: Path, stems: tuple[str, ...]) -> list[str]:
    names = list_sqlite_tables(str(path))
    return [name for name in names if name.lower() in map(str.lower, stems)]


def _list_tables(directory: Path, stems: tuple[str, ...]) -> list[Path]:
    return sorted(
        path
        for path in (directory.iterdir() if directory.is_dir() else ())
        if path.name.partition(".")[0].lower() in map(str.lower, stems)
        and get_extension(path.name) in TABLE_EXTENSIONS
    )
