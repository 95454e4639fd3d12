import subprocess
import sys

import pyarrow as pa
import pytest

from turncraft.errors import InputError
from turncraft.tabular import files, storage
from turncraft.tabular.csv_writer import write_csv
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.options import ReadOptions
from turncraft.tabular.reader import read_batches


@pytest.fixture
def table_path(tmp_path, monkeypatch):
    """The absolute path of `~/logs/a.csv`, in a home directory whose name has glob characters."""
    path = tmp_path / "home [1]" / "logs" / "a.csv"
    path.parent.mkdir(parents=True)
    path.write_text("id\n007\n")
    monkeypatch.setenv("HOME", str(path.parents[1]))
    monkeypatch.chdir(tmp_path)
    return str(path)


@pytest.mark.parametrize("pattern", ["~", "~/logs", "~/logs/a.csv", "~/logs/*.csv", "~/**/a.csv"])
def test_table_pattern_expands_the_home_directory(table_path, pattern):
    assert files.list_table_files(pattern) == [table_path]


def test_listing_and_reading_expand_the_home_directory(table_path):
    assert files.list_files_recursively("~/logs") == [table_path]
    assert files.list_files_recursively("~/logs/a.csv") == [table_path]
    assert list(files.walk_files("~/logs")) == [table_path]
    assert files.contains_file(["~/logs/a.csv"], table_path)
    [batch] = read_batches("~/logs/a.csv", "a.csv", ReadOptions(), ColumnSpec(["id"], [["id"]], {}))
    assert batch.get_text("id").to_pylist() == ["007"]


def test_writers_expand_the_home_directory(table_path, tmp_path):
    table = pa.table({"id": ["007"]})
    storage.write_table(table, "~/out/a.parquet")
    storage.write_json([1], "~/out/a.json")
    write_csv(table, "~/out/a.csv")
    assert len(list((tmp_path / "home [1]" / "out").iterdir())) == 3
    assert storage.read_table("~/out/a.parquet").equals(table)
    assert storage.read_json("~/out/a.json") == [1]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("logs/week3.csv", r"logs/week3\.csv does not exist"),
        ("~no-such-user/a.csv", r"~no-such-user/a\.csv does not exist"),
        ("*.csv", r"\*\.csv contains no table"),
    ],
)
def test_missing_table_raises_an_error_with_its_path(tmp_path, monkeypatch, pattern, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        files.list_table_files(pattern)


def test_listing_files_imports_no_array_library(tmp_path):
    (tmp_path / "a.csv").touch()
    code = (
        "import sys; from turncraft.tabular import files, labels, options; "
        "files.list_table_files(sys.argv[1]); print({'numpy', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "set()\n"
