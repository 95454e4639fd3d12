"""A full disk raises `OSError(ENOSPC)`. Every write to /dev/full fails with that error."""

import errno
import gzip
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pytest

from turncraft.tabular import csv_writer, storage
from turncraft.tabular.atomic import write_atomically
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.options import ReadOptions
from turncraft.tabular.reader import read_batches

FULL_DEVICE = Path("/dev/full")

pytestmark = pytest.mark.skipif(not FULL_DEVICE.exists(), reason="requires /dev/full")


@contextmanager
def write_to_full_disk(path):
    with write_atomically(path) as temporary_path:
        temporary_path.symlink_to(FULL_DEVICE)
        yield temporary_path


# A small file fails when it is closed, and a large one while it is written.
@pytest.mark.parametrize("row_count", [1, 50_000])
@pytest.mark.parametrize("write", [storage.write_table, storage.write_json, csv_writer.write_csv])
def test_writer_raises_enospc_and_keeps_the_previous_file(tmp_path, monkeypatch, write, row_count):
    for module in (storage, csv_writer):
        monkeypatch.setattr(module, "write_atomically", write_to_full_disk)
    (path := tmp_path / "output").write_text("previous")
    content = {"value": list(range(row_count))}
    with pytest.raises(OSError) as raised:
        write(content if write is storage.write_json else pa.table(content), path)
    assert raised.value.errno == errno.ENOSPC
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "previous"


@pytest.mark.parametrize("name", ["log.parquet.gz", "log.xlsx.gz"])
def test_full_disk_during_decompression_is_not_an_input_error(tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes(gzip.compress(b"content"))
    monkeypatch.setattr(tempfile, "NamedTemporaryFile", lambda: FULL_DEVICE.open("wb"))
    with pytest.raises(OSError) as raised:
        list(read_batches(str(tmp_path / name), name, ReadOptions(), ColumnSpec(["id"], [], {})))
    assert raised.value.errno == errno.ENOSPC
