"""ProgSnap2's three representations of code states: a table, one directory each, or Git."""

import os
import re
import shutil
import sqlite3
import stat
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path

from turncraft.config.table_source import TableSource
from turncraft.errors import InputError
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.limits import MAX_ROW_BYTES
from turncraft.turn_taking.ingest.formats._progsnap2_dataset import Dataset, Table
from turncraft.turn_taking.ingest.limits import MAX_STATE_FILES, MAX_TEXT_BYTES
from turncraft.turn_taking.ingest.snapshot_reconstruction import join_files

# Maps a CodeStateID, a SubjectID and a ProjectID to a snapshot; None if there is no such state.
type Lookup = Callable[[str, str, str], str | None]
# A file's name, its size in bytes, and a function that reads it.
type _File = tuple[str, int, Callable[[], bytes]]

# The temporary database of states reaches the disk only beyond this size.
_CACHE_KIBIBYTES = 100_000


@contextmanager
def open_states(
    dataset: Dataset, example_states: Mapping[str, str], encoding: str
) -> Iterator[Lookup | None]:
    """Yield a lookup of the code states of `dataset`, or None if it has none.

    `example_states` has one CodeStateID for each SubjectID.
    The representation is detected from the files, because published metadata is often wrong.
    """
    directories = ("CodeStates", "", "LinkTables")
    if table := dataset.find_table("CodeStates", "CodeState", directories=directories):
        with closing(sqlite3.connect("")) as database:
            yield _load_table(database, table, encoding)
    elif not dataset.is_database_only and (dataset.root / "CodeStates").is_dir():
        with ExitStack() as git_process:
            yield _StateDirectory(dataset, example_states, encoding, git_process).read_state
    else:
        yield None


class _StateDirectory:
    """The directory CodeStates, whose states may be grouped by subject and by project."""

    def __init__(
        self,
        dataset: Dataset,
        example_states: Mapping[str, str],
        encoding: str,
        git_process: ExitStack,
    ) -> None:
        self._dataset, self._encoding, self._git_process = dataset, encoding, git_process
        self._root = dataset.require_inside(dataset.root / "CodeStates")
        examples = (pair for pair in example_states.items() if all(pair))
        self._is_by_subject = any(self._find_path(*example) for example in examples)
        # One repository is open at a time, because a data set may have thousands.
        self._git_objects: dict[Path, _GitObjects] = {}
        self._find_repository = cache(self._locate_repository)

    def read_state(self, state: str, subject: str, project: str) -> str | None:
        files: Iterator[_File] | None = None
        if repository := self._find_repository(subject, project):
            if repository not in self._git_objects:
                self._git_process.close()
                opened = _open_git_objects(self._dataset, repository / "objects")
                self._git_objects = {repository: self._git_process.enter_context(opened)}
            files = self._git_objects[repository].list_files(state)
        elif path := self._find_path(subject if self._is_by_subject else "", state):
            files = _walk_directory(self._dataset, path, "")
        return _read_snapshot(self._dataset, state, files, self._encoding)

    def _locate_repository(self, subject: str, project: str) -> Path | None:
        for parts in ((subject, project), (subject,), (project,), ()):
            for name in ("", ".git"):
                head = self._find_path(*parts, name, "HEAD")
                if head and head.is_file() and head.with_name("objects").is_dir():
                    return head.parent
        return None

    def _find_path(self, *parts: str) -> Path | None:
        if any("\0" in part or len(part.encode()) > 250 for part in parts):
            return None
        path = self._dataset.require_inside(self._root.joinpath(*parts))
        return path if path.exists() else None


def _load_table(database: sqlite3.Connection, table: Table, encoding: str) -> Lookup:
    """Copy the states to the temporary `database`, because they may not fit in memory."""
    id_columns = ("CodeStateID", "ID")
    columns = ColumnSpec((*id_columns, "Code", "CodeStateSection"), [id_columns, ("Code",)], {})
    database.executescript(f"PRAGMA cache_size = -{_CACHE_KIBIBYTES}; PRAGMA journal_mode = OFF")
    database.execute("CREATE TABLE states (id TEXT, part TEXT, code TEXT, row INTEGER)")
    for batch in table.read_batches(TableSource(path=table.name, encoding=encoding), columns):
        ids = batch.get_labels("CodeStateID" if "CodeStateID" in batch else "ID").to_pylist()
        parts = batch.get_labels("CodeStateSection").fill_null("").to_pylist()
        texts = batch.get_text("Code").fill_null("").to_pylist()
        rows = zip(ids, parts, texts, batch.row_numbers.tolist(), strict=True)
        database.executemany("INSERT INTO states VALUES (?, ?, ?, ?)", rows)
    database.execute("CREATE INDEX by_id ON states (id)")

    def query_state(state: str, subject: str, project: str) -> str | None:
        contents: dict[str, str] = {}
        query = "SELECT part, code, row FROM states WHERE id = ?"
        for part, code, row in database.execute(query, (state,)):
            if contents.setdefault(part, code) != code:
                raise InputError(
                    f'{table.name}, row {row}: state "{state}" differs from an earlier row.'
                )
        return join_files(contents) if contents else None

    return query_state


def _read_snapshot(
    dataset: Dataset, state: str, files: Iterable[_File] | None, encoding: str
) -> str | None:
    if files is None:
        return None
    contents, text_bytes = {}, 0
    for file_count, (name, size, read_bytes) in enumerate(files, 1):
        if file_count > MAX_STATE_FILES or size > MAX_ROW_BYTES or text_bytes > MAX_TEXT_BYTES:
            raise InputError(
                f'{dataset.name}: code state "{state}" passes the limit of {MAX_STATE_FILES:,} '
                f"files or {MAX_TEXT_BYTES:,} bytes of text. Keep only source files in it."
            )
        # Binary files, such as images and compiled code, are skipped.
        if b"\0" not in (content := read_bytes()):
            contents[name] = content.decode(encoding, "replace").removeprefix("\ufeff")
            text_bytes += size
    return join_files(contents)


def _walk_directory(dataset: Dataset, path: Path, name: str) -> Iterator[_File]:
    status = path.lstat()
    # Links to directories within a state are not followed, because they may form a cycle.
    if stat.S_ISLNK(status.st_mode) and (dataset.require_inside(path).is_file() or not name):
        yield from _walk_directory(dataset, path.resolve(), name)
    elif stat.S_ISREG(status.st_mode):
        yield name, status.st_size, path.read_bytes
    elif stat.S_ISDIR(status.st_mode):
        for child in path.iterdir():
            if not child.name.startswith("."):
                yield from _walk_directory(dataset, child, f"{name}/{child.name}")


@contextmanager
def _open_git_objects(dataset: Dataset, objects: Path) -> Iterator[_GitObjects]:
    """Read `objects` from an empty repository: the data set's Git config could run commands."""
    if (git := shutil.which("git")) is None:
        raise InputError(f"{dataset.name} stores its code in a Git repository. Install git.")
    for path in (objects, *objects.rglob("*")):
        if dataset.require_inside(path).name in ("alternates", "http-alternates"):
            raise InputError(
                f"{dataset.format_path(path)} leads outside the data set. Run git repack -a there, "
                "and remove that file."
            )
    with tempfile.TemporaryDirectory(prefix="turncraft-") as git_directory:
        environment = {"GIT_DIR": git_directory, "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run([git, "init", "--quiet", "--bare"], env=environment, check=True)
        environment["GIT_OBJECT_DIRECTORY"] = str(objects)
        command, pipe = [git, "cat-file", "--batch"], subprocess.PIPE
        with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe) as process:
            yield _GitObjects(dataset.name, process)


class _GitObjects:
    """A client of a `git cat-file --batch` process."""

    def __init__(self, dataset_name: str, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.dataset_name, self.stdin, self.stdout = dataset_name, process.stdin, process.stdout

    def list_files(self, commit: str) -> Iterator[_File] | None:
        """Return the files of `commit`, or None if it is not the hash of a commit."""
        is_hash = re.fullmatch(r"[0-9a-fA-F]{4,40}", commit)
        tree = self._read_object(f"{commit}^{{tree}}") if is_hash else None
        return None if tree is None else self._walk_tree(tree)

    def _walk_tree(self, root: bytes) -> Iterator[_File]:
        pending = [("", root)]
        while pending:
            prefix, tree = pending.pop()
            for entry in re.finditer(rb"(\d+) ([^\0]+)\0(.{20})", tree, re.DOTALL):
                mode, name = entry[1], prefix + os.fsdecode(entry[2])
                if entry[2].startswith(b".") or not mode.startswith((b"100", b"40000")):
                    continue
                if (content := self._read_object(entry[3].hex())) is None:
                    raise InputError(f"{self.dataset_name}: Git lacks {name}. Fetch it again.")
                if mode == b"40000":
                    pending.append((f"{name}/", content))
                    # A directory counts as a binary file, so that MAX_STATE_FILES bounds the walk.
                    content = b"\0"
                yield name, len(content), content.__bytes__

    def _read_object(self, name: str) -> bytes | None:
        self.stdin.write(f"{name}\n".encode())
        self.stdin.flush()
        header = self.stdout.readline().split()
        if len(header) == 2:
            return None
        if not header or int(header[2]) > MAX_ROW_BYTES:
            raise InputError(
                f"{self.dataset_name}: Git object {name} is corrupt, or passes the limit of "
                f"{MAX_ROW_BYTES:,} bytes."
            )
        return self.stdout.read(int(header[2]) + 1)[:-1]
