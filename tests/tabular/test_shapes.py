"""The same rows, as document stores, databases and query engines export them."""

import csv
import gzip
import io
import json
import random
import sqlite3
import uuid
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from turncraft.errors import InputError
from turncraft.tabular import delimited, files
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.options import ReadOptions
from turncraft.tabular.preview import list_tables, read_preview
from turncraft.tabular.reader import read_batches

NAMES = ("id", "time", "text")
ROWS = [("a", "1", "é"), ("a", "2", "y"), ("b", "3", "z")]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
GROUPS = {
    name: [{"time": time, "text": text} for key, time, text in ROWS if key == name] for name in "ab"
}
CONVERSATIONS = [{"id": name, "chat": {"turns": turns}} for name, turns in GROUPS.items()]


def read_rows(path, columns=None, **options):
    spec = ColumnSpec(NAMES, [["id"], ["time"]], columns or {}, group_keys=["id"])
    return [
        row
        for batch in read_batches(str(path), path.name, ReadOptions(**options), spec)
        for row in zip(*(batch.get_text(name).to_pylist() for name in NAMES), strict=True)
    ]


@pytest.fixture
def write_file(tmp_path):
    def write_content(name, content, encoding="utf-8"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        data = (content if isinstance(content, str) else json.dumps(content)).encode(encoding)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write_content


def create_database(path, **tables):
    with closing(sqlite3.connect(path)) as database, database:
        for name, records in tables.items():
            database.execute(f"CREATE TABLE {name} ({', '.join(records[0])})")
            placeholders = ", ".join(f":{column}" for column in records[0])
            database.executemany(f"INSERT INTO {name} VALUES ({placeholders})", records)
    return path


@pytest.mark.parametrize("name", ["log.json", "log.jsonl", "log.json.gz"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [json.dumps(RECORDS), json.dumps(RECORDS, indent=2), "\r\n".join(map(json.dumps, RECORDS))],
    ids=["array", "indented", "lines"],
)
def test_json_layout_is_read_under_any_json_extension(write_file, name, encoding, content):
    assert read_rows(write_file(name, content, encoding)) == ROWS


@pytest.mark.parametrize(
    ("document", "options"),
    [
        (dict(zip("xyz", RECORDS, strict=True)), {}),
        ({"count": 3, "rows": RECORDS}, {"records": "rows"}),
        (GROUPS, {"columns": {"id": ["_key"]}}),
        ({k: dict(enumerate(rows)) for k, rows in GROUPS.items()}, {"columns": {"id": ["_key"]}}),
        (CONVERSATIONS, {"records": "chat.turns"}),
        ([*CONVERSATIONS, {"id": "c", "chat": {"turns": []}}], {"records": "chat.turns"}),
        (
            {name: {"turns": turns} for name, turns in GROUPS.items()},
            {"records": "turns", "columns": {"id": ["_key"]}},
        ),
    ],
)
def test_keyed_and_nested_documents_give_the_same_rows(write_file, document, options):
    assert read_rows(write_file("log.json", document), **options) == ROWS


def test_nested_row_inherits_the_identifier_but_not_the_time_of_its_parent(write_file):
    turns = [{"id": "m1", "time": "1"}, {"id": "m2"}]
    path = write_file("log.json", {"id": "a", "time": "0", "text": "x", "turns": turns})
    assert read_rows(path, records="turns") == [("a", "1", "x"), ("a", None, "x")]
    assert read_rows(path, {"id": ["id"], "text": ["turns.id"]}, records="turns")[1][2] == "m2"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CONVERSATIONS, {}, r'no column "time".*set records: chat\.turns'),
        ({"id": "a", "turns": RECORDS}, {"records": "turn"}, 'no field "turn".*: turns'),
        ([1, 2], {}, "the value '1' where an object is expected"),
        (json.dumps(RECORDS, indent=1)[:-9], {}, "not valid JSON.*line 15"),
        ("[" * 100_000, {}, "not valid JSON"),
        ("", {}, "is empty"),
        (RECORDS, {"table": "log"}, "not an SQLite database"),
    ],
    ids=range(7),
)
def test_unreadable_document_raises_an_error_with_the_cause(write_file, content, options, message):
    with pytest.raises(InputError, match=message):
        read_rows(write_file("log.json", content), **options)


@pytest.mark.parametrize(
    ("wrapper", "expected"),
    [
        ({"$oid": "65ab"}, "65ab"),
        ({"$numberLong": "9007199254740993"}, "9007199254740993"),
        ({"$date": "2025-01-01T00:00:00Z"}, "2025-01-01T00:00:00Z"),
        ({"$date": {"$numberLong": "86400250"}}, "1970-01-02T00:00:00.250000+00:00"),
        ({"_seconds": 86400, "_nanoseconds": 250_000_000}, "1970-01-02T00:00:00.250000+00:00"),
        ({"seconds": "86400", "nanos": 1000}, "1970-01-02T00:00:00.000001+00:00"),
        ({"N": "1.5"}, "1.5"),
        ({"$date": None}, '{"$date": null}'),
        ({"other": 1}, '{"other": 1}'),
        ("cut \ud83d", "cut \ufffd"),
    ],
)
def test_wrapped_value_is_read_as_its_scalar(write_file, wrapper, expected):
    path = write_file("log.jsonl", {"id": "a", "time": "1", "text": wrapper})
    assert read_rows(path) == [("a", "1", expected)]


def test_path_columns_are_distinct_from_columns_with_similar_names(write_file):
    path = write_file("room 1/day.2.csv.gz", "time,file\n1,main.py\n,\n")
    columns = {"id": ["_directory", "_file"], "text": ["file"]}
    assert read_rows(path, columns) == [("room 1/day.2", "1", "main.py")]


def test_partition_directories_are_columns_unless_the_file_has_them(tmp_path):
    (directory := tmp_path / "time=9" / "ID=a%2Fb").mkdir(parents=True)
    pq.write_table(pa.table({"time": ["1"]}), path := directory / "part-0.parquet")
    assert read_rows(path) == [("a/b", "1", None)]


@pytest.mark.parametrize("data_type", [pa.uuid(), pa.binary(16)])
def test_uuid_column_is_read_in_canonical_form(tmp_path, data_type):
    identifier = uuid.UUID(int=2**127 + 9)
    ids = pa.array([identifier.bytes], pa.binary(16)).cast(data_type)
    pq.write_table(pa.table({"id": ids, "time": ["1"]}), path := tmp_path / "log.parquet")
    assert read_rows(path) == [(str(identifier), "1", None)]


def test_records_are_read_from_parquet_and_from_json_text_in_sqlite(tmp_path):
    pq.write_table(pa.Table.from_pylist(CONVERSATIONS), path := tmp_path / "log.parquet")
    assert read_rows(path, records="chat.turns") == ROWS
    chats = [{"id": name, "turns": json.dumps(turns)} for name, turns in GROUPS.items()]
    assert read_rows(create_database(tmp_path / "log.db", chats=chats), records="turns") == ROWS


def test_sqlite_table_is_selected_by_its_columns_or_by_name(tmp_path):
    path = create_database(tmp_path / "log #1.data", users=[{"id": 1}], chat=RECORDS)
    assert read_rows(path) == ROWS
    create_database(path, edits=RECORDS[:1])
    content = path.read_bytes()
    with pytest.raises(InputError, match="set table: to one of its tables: chat, edits"):
        read_rows(path)
    assert read_rows(path, table="Edits") == ROWS[:1]
    assert list_tables(str(path)) == [{"table": name} for name in ("users", "chat", "edits")]
    assert path.read_bytes() == content


def test_write_ahead_log_is_read_and_listed_with_its_database(tmp_path):
    path = create_database(tmp_path / "log.db", chat=RECORDS[:2])
    with closing(sqlite3.connect(path, autocommit=True)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("INSERT INTO chat VALUES (?, ?, ?)", ROWS[2])
        assert read_rows(path) == ROWS
        assert files.list_files_recursively(str(path)) == [str(path), f"{path}-wal"]


@pytest.mark.parametrize(
    ("line", "quoting", "expected"),
    [
        (r'a,1,"f(\"x\n\", \\d);"', "backslash", r'f("x\n", \d);'),
        ('a,1,"x" is null?', "none", '"x" is null?'),
    ],
)
def test_undoubled_quotes_require_the_quoting_option(write_file, line, quoting, expected):
    path = write_file("log.csv", f"id,time,text\nb,0,y\n{line}\n")
    with pytest.raises(InputError, match=f"row 3: .*quoting: {quoting}"):
        read_rows(path)
    assert read_rows(path, quoting=quoting)[1] == ("a", "1", expected)


@pytest.mark.parametrize(("cell", "other"), [('"x"', "y"), ('"x, y"', "y, z"), ('"x"', 'f("y")')])
def test_needlessly_quoted_tsv_cell_requires_the_quoting_option(write_file, cell, other):
    path = write_file("log.tsv", f"Title\nid\ttime\ttext\nb\t0\t{other}\na\t1\t{cell}\n")
    with pytest.raises(InputError, match=f"row 4: the quotes of {cell} .*quoting: none"):
        read_rows(path)
    assert read_rows(path, quoting="none")[1] == ("a", "1", cell)
    assert read_rows(path, quoting="double")[1] == ("a", "1", cell[1:-1])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"id"\t"time"\t"text"\n1\t1\t"x"\n', "x"),
        ('id\ttime\ttext\n"a"\t1\t"x"\n', "x"),
        ('id\ttime\ttext\na\t1\t"x"\na\t2\t"y\nz"\n', "x"),
        ('id\ttime\ttext\na\t1\t"""x"""\n', '"x"'),
        ('id\ttime\ttext\na\t1\t"x, y"\na\t2\tz\n', "x, y"),
        ('id\ttime\ttext\tnote\na\t1\tx\t"unread"\n', "x"),
    ],
)
def test_tsv_that_evidently_quotes_its_cells_needs_no_option(write_file, content, expected):
    assert read_rows(write_file("log.tsv", content))[0][2] == expected


def test_gzipped_file_truncated_inside_quotes_is_rejected(write_file):
    with pytest.raises(InputError, match="row 2: a cell's quotes are not closed"):
        read_rows(write_file("log.csv.gz", 'id,time,text\na,1,"x = 1\n'))


@pytest.mark.parametrize("block_bytes", [100, 4096])
def test_random_quotes_are_read_as_the_strict_csv_module_reads_them(
    write_file, monkeypatch, block_bytes
):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    generator = random.Random(0)
    for _ in range(60):
        buffer = io.StringIO(newline="")
        texts = [
            "".join(generator.choices('"",\n\\xé ', k=size)) for size in [*range(1, 40, 6)] * 6
        ]
        csv.writer(buffer).writerows([NAMES, *(["a", "1", text] for text in texts)])
        content = buffer.getvalue()
        index = generator.randrange(15, len(content))
        content = content[:index] + generator.choice(['"', "x", ""]) + content[index:]
        path = write_file("log.csv", content)
        try:
            rows = list(csv.reader(io.StringIO(content, newline=""), strict=True))[1:]
        except csv.Error:
            with pytest.raises(InputError):
                read_rows(path)
        else:
            if all(len(row) == 3 for row in rows):
                assert read_rows(path) == list(map(tuple, rows))


def test_directory_lists_other_extensions_only_with_the_columns(write_file, tmp_path):
    tables = [write_file("a.json", RECORDS), write_file("b.log", "Time\tID\n1\ta\n")]
    others = [write_file("notes.txt", "id and time\n"), write_file("users.json", [{"id": 1}])]
    assert files.list_table_files(str(tmp_path), ["id", "time"]) == list(map(str, tables))
    assert files.list_table_files(str(tmp_path)) == list(map(str, [tables[0], *others]))
    path = write_file("c.csv", "id\n")
    assert files.list_table_files(str(tmp_path)) == [str(path)]


def test_preview_has_every_column_of_a_table_with_unknown_names(write_file):
    preview = read_preview(
        str(write_file("log.csv", "Week 3, lab\n\nroom,sent,by\na,1,\nb,2,c\n")), 1
    )
    assert preview.to_pylist() == [{"room": "a", "sent": "1", "by": ""}]
    turns = [{"by": {"role": "user"}, "at": {"$numberLong": "5"}}]
    path = str(write_file("log.json", [{"room": "a", "title": "x", "turns": turns}]))
    assert list_tables(path) == [{}, {"records": "turns"}]
    [row] = read_preview(path, records="turns").to_pylist()
    assert row.keys() == {"room", "title", "by", "by.role", "at"}
    assert (row["by.role"], row["at"]) == ("user", "5")
