"""Files as spreadsheets and editors save them give the same corpus as a clean file."""

import gzip
from pathlib import Path

import pytest

from turncraft.errors import InputError
from turncraft.turn_taking.ingest.corpus import read_events

HEADER = "session,time,actor,event,text\n"
CLEAN = f"""{HEADER}007,0.5,student,edit,"print(""a, b"");
x = 1"
007,2.25,tutor,message,Voilà
NA,1,student,edit,y
"""
SEMICOLON_SEPARATED = CLEAN.replace(",", ";").replace("a; b", "a, b")
COLUMNS = ("session", "time", "actor", "event", "text")
EXPECTED_EVENTS = [
    ("007", 0.0, "student", "edit", 'print("a, b");\nx = 1'),
    ("007", 1.75, "tutor", "message", "Voilà"),
    ("NA", 0.0, "student", "edit", "y"),
]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def get_rows(table, *columns):
    return [tuple(row.values()) for row in table.select(columns).to_pylist()]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip("\n"),
        SEMICOLON_SEPARATED.replace("0.5", "0,5").replace("2.25", "2,25"),
        "sep=;\n" + SEMICOLON_SEPARATED,
        SEMICOLON_SEPARATED.replace("text\n", "text;Remarks, if any\n"),
        SEMICOLON_SEPARATED.replace(");", ")!").replace(";", "\t").replace("!", ";"),
        CLEAN.replace(",", ", ").replace("a,  b", "a, b"),
        CLEAN.replace(HEADER, " Session ,TIME,Actor,event ,Text\n"),
        CLEAN.replace("tutor,message", " Tutor ,MESSAGE "),
        "Week 3, as exported\n\n" + CLEAN,
        "\ufeffWeek 3\r\n\r\n" + CLEAN,
        CLEAN.replace("NA,", "\n   \n,,,,\nNA,") + "\n\n",
        CLEAN.replace("text\n", 'text,"Remarks\n(optional)"\n'),
    ],
)
def test_every_csv_dialect_gives_the_same_events(content):
    corpus = read_events(write_file("log.csv", content))
    assert get_rows(corpus.events, *COLUMNS) == EXPECTED_EVENTS
    assert corpus.exclusions.num_rows == 0


@pytest.mark.parametrize("encoding", ["cp1252", "cp850"])
def test_non_utf8_file_requires_the_encoding_option(encoding):
    path = write_file("log.csv", CLEAN.encode(encoding))
    with pytest.raises(InputError, match=r"log\.csv is not utf-8 text.*encoding: cp1252"):
        read_events(path)
    corpus = read_events({"path": path, "encoding": encoding})
    assert get_rows(corpus.events, *COLUMNS) == EXPECTED_EVENTS


@pytest.mark.parametrize("events", ["logs [1]", "logs*/**/*.GZ", "~/logs [1]", "~/logs*/**/*.GZ"])
def test_directory_is_read_without_hidden_files_or_the_sessions_table(events, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    write_file("logs [1]/week 1/LOG.CSV.GZ", gzip.compress(CLEAN.encode()))
    for name in ("README.txt", "~$log.xlsx", ".log.csv", "__MACOSX/log.csv"):
        write_file(f"logs [1]/{name}", "not a log")
    write_file("logs [1]/grades.csv", "session,outcome\n007,1\nNA,2\n")
    corpus = read_events(events, "~/logs [1]/grades.csv")
    assert get_rows(corpus.events, *COLUMNS) == EXPECTED_EVENTS
    assert get_rows(corpus.sessions, "session", "outcome") == [("007", 1), ("NA", 2)]


def test_symlinked_directories_are_read_once(tmp_path):
    write_file("archive/log.csv", CLEAN)
    write_file("logs/README.txt", "")
    (tmp_path / "logs/week1").symlink_to(tmp_path / "archive")
    (tmp_path / "logs/cycle").symlink_to(tmp_path / "logs")
    corpus = read_events("logs")
    assert (corpus.events.num_rows, corpus.exclusions["detail"].to_pylist()) == (3, [".txt"])


def test_skipped_files_are_counted_by_extension_without_their_names():
    write_file("logs/week1.csv", CLEAN)
    for name in ("Ada.json", "Bo.JSON", "logs.zip", ".DS_Store"):
        write_file(f"logs/{name}", "{}")
    exclusions = get_rows(read_events("logs").exclusions, "excluded", "detail", "count")
    assert exclusions == [("files", ".json", 2), ("files", ".zip", 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER, "no events"),
        (CLEAN.replace("tutor", "TA"), r'log\.csv, row 3: actor "TA" is n.*actors'),
        ("Title\n\n" + CLEAN.replace("2.25", "soon"), 'row 5: time "soon" is not a time'),
        (CLEAN.replace("NA,1", "\nNA,"), 'row 5: time "" is not a time'),
        (CLEAN.replace("NA,", ","), 'row 4: session "" is empty'),
        (
            HEADER + 'a,1,tutor,message,"Go\na,2,student,edit,x\na,3,tutor,message,so"\n',
            "row 2: text .* later rows",
        ),
    ],
)
def test_invalid_log_raises_an_error_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_events(write_file("log.csv", content))
