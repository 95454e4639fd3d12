import gzip
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from turncraft.errors import InputError
from turncraft.tabular import delimited, limits, raw_batch
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.options import ReadOptions
from turncraft.tabular.reader import read_batches

NAMES = ("id", "time", "text")
COLUMNS = ColumnSpec(NAMES, [["id"], ["time"]], {})
HEADER = "id,time,text\n"
CONTENT = HEADER + '007,0.5,"Voilà ""a, b"";\nx = 1"\nNA,2,y\n'
EXPECTED_ROWS = [("007", "0.5", 'Voilà "a, b";\nx = 1'), ("NA", "2", "y")]


def read_rows(path, **options):
    return [
        row
        for batch in read_batches(str(path), path.name, ReadOptions(**options), COLUMNS)
        for row in zip(*(batch.get_text(name).to_pylist() for name in NAMES), strict=True)
    ]


def test_workbook_is_read_from_the_only_sheet_with_the_columns(tmp_path):
    path, workbook = tmp_path / "log.xlsx", openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet("Log")
    rows = [("007", 0.5, EXPECTED_ROWS[0][2]), ("NA", 2, "y")]
    for row in (["Week 3"], [], [None, *NAMES], *([None, *row] for row in rows)):
        sheet.append(row)
    workbook.save(path)
    assert read_rows(path) == EXPECTED_ROWS
    workbook.copy_worksheet(sheet)
    workbook.save(path)
    with pytest.raises(InputError, match=r"several sheets: Log, Log Copy.*sheet:"):
        read_rows(path)
    assert read_rows(path, sheet="Log") == EXPECTED_ROWS


def test_merged_cell_applies_to_each_of_its_rows(tmp_path):
    path, workbook = tmp_path / "log.xlsx", openpyxl.Workbook()
    for row in (NAMES, ["a", 1, "merged"], ["b", 2]):
        workbook.active.append(row)
    workbook.active.merge_cells("C2:C3")
    workbook.save(path)
    assert read_rows(path) == [("a", "1", "merged"), ("b", "2", "merged")]


def test_sheet_with_a_distant_cell_is_rejected(tmp_path):
    path, workbook = tmp_path / "log.xlsx", openpyxl.Workbook()
    workbook.active["XFD1048576"] = "x"
    workbook.save(path)
    with pytest.raises(InputError, match="reaches column XFD and row 1048576"):
        read_rows(path)


def test_irregular_row_after_several_batches_loses_and_repeats_no_row(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)
    monkeypatch.setattr(raw_batch, "BATCH_BYTES", 512)
    lines = [f'a,{time},"x\n{time}"\n' + "\n" * (time % 7 == 0) for time in range(200)]
    lines[150] = "a,150\n"
    (path := tmp_path / "log.csv").write_text(HEADER + "".join(lines))
    assert [int(time) for _, time, _ in read_rows(path)] == list(range(200))


@pytest.mark.parametrize("row_count", [0, 10_000])
def test_parquet_row_numbers_continue_across_batches(tmp_path, monkeypatch, row_count):
    monkeypatch.setattr(raw_batch, "BATCH_BYTES", 512)
    values = pa.array(range(1, row_count + 1), pa.int64())
    pq.write_table(pa.table({"time": values, "id": values}), path := tmp_path / "log.parquet")
    batches = list(read_batches(str(path), path.name, ReadOptions(), COLUMNS))
    assert (len(batches) > 1) == bool(row_count)
    assert sum(map(len, batches)) == row_count
    for batch in batches:
        assert batch.row_numbers.tolist() == batch.columns["id"].to_pylist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_file_truncated_inside_quotes_is_rejected_in_any_encoding(tmp_path, encoding):
    (path := tmp_path / "log.csv").write_text(CONTENT, encoding)
    assert read_rows(path, encoding=encoding) == EXPECTED_ROWS
    path.write_text(CONTENT[: CONTENT.index("x = 1")], encoding)
    with pytest.raises(InputError, match="row 2: a cell's quotes are not closed"):
        read_rows(path, encoding=encoding)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("log.csv", "", r"log\.csv is empty"),
        ("log.csv", CONTENT.replace("time", "times"), r'no column "time".*\{time: times\}'),
        ("log.csv", CONTENT.replace("text", "time"), 'several columns named "time"'),
        ("log.csv", CONTENT.replace(",y", ",Well, well"), "row 3: 4 cells under a header of 3"),
        ("log.csv.gz", gzip.compress(CONTENT.encode(), mtime=0)[:-12], r"csv\.gz cannot be read"),
        ("log.jsonl", '{"id": 1}\n[', "row 2: this is not a JSON object"),
        ("log.jsonl", '{"id": 1}\n', 'no column "time"'),
        ("log.xlsx", CONTENT, "cannot be opened as a workbook"),
        ("log.parquet", CONTENT, r"log\.parquet cannot be read"),
    ],
)
def test_malformed_file_raises_an_error_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=message):
        read_rows(tmp_path / name)


@pytest.mark.parametrize("name", ["log.csv.gz", "log.jsonl.gz"])
def test_line_over_the_size_limit_is_rejected(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"x" * (limits.MAX_ROW_BYTES + 1), 1))
    with pytest.raises(InputError, match="a line of more than"):
        read_rows(tmp_path / name)


@pytest.mark.parametrize("name", ["log.csv.gz", "log.jsonl.gz", "log.parquet.gz", "log.xlsx"])
def test_file_over_the_compression_ratio_is_rejected(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "RATIO_EXEMPT_BYTES", 100_000)
    content = (HEADER.encode() if "csv" in name else b"") + b"\n" * 1_000_000
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(content))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("sheet1.xml", content)
    with pytest.raises(InputError, match=f"{name} decompresses to more than"):
        read_rows(tmp_path / name)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_json_lines_keep_their_row_numbers_across_blocks(tmp_path, line_end):
    line = f'{{"id": "a", "time": 1, "text": "{"x" * 100_000}"}}'
    lines = [*[line] * 8, "", line.replace("1", "NaN", 1), *[line] * 8, line + line]
    (tmp_path / "log.jsonl").write_text(line_end.join(lines), newline="")
    with pytest.raises(InputError, match="row 19: this is not a JSON object"):
        read_rows(tmp_path / "log.jsonl")


@pytest.mark.parametrize("name", ["log.json", "log.jsonl"])
def test_invalid_utf8_in_json_names_the_encoding_option(tmp_path, name):
    record = f'{{"id": "{"a" * 20_000}", "time": 1, "text": "é"}}'
    (tmp_path / name).write_bytes(
        (f"[{record}]" if name == "log.json" else record).encode("cp1252")
    )
    with pytest.raises(InputError, match="encoding: cp1252"):
        read_rows(tmp_path / name)
