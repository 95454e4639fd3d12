"""`turncraft init PATH` on one invented course, exported in many shapes."""

import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import yaml

from turncraft.cli.main import main
from turncraft.turn_taking.ingest.corpus import read_corpus
from turncraft.turn_taking.ingest.guessing.entries import Guess, format_entry
from turncraft.workflow.config import Config
from turncraft.workflow.overwrite_check import validate_input_paths

SESSION_COUNT = 6
EVENTS = pd.DataFrame(
    {
        "session": f"r{session}",
        "student": f"p{session}",
        "time": pd.Timestamp(2026, 2, 14 + session, 9) + pd.Timedelta(seconds=11.3 * index),
        "actor": "tutor" if kind == "t" else "student",
        "event": "edit" if kind == "e" else "message",
        "text": f"def area(side):\n    return {index}" if kind == "e" else f"see line {index}",
    }
    for session in range(SESSION_COUNT)
    for index, kind in enumerate("esteteste")
)
CHAT, EDITS = (EVENTS[EVENTS["event"] == kind] for kind in ("message", "edit"))
STUDENTS = EVENTS["student"].unique()


def select_columns(frame, roles=("tutor", "student"), **names):
    """Return the columns `names` (theirs=ours) of `frame`, with the actors called `roles`."""
    tutor, student = roles
    actors = frame["student"] if student is None else student
    frame = frame.assign(actor=frame["actor"].where(frame["actor"] == "tutor", actors))
    frame["actor"] = frame["actor"].replace("tutor", tutor)
    frame["time"] = frame["time"].map(pd.Timestamp.isoformat)
    return pd.DataFrame({theirs: frame[ours] for theirs, ours in names.items()})


def export_two_systems():
    chat = select_columns(
        CHAT, ("TA", "learner"), room="session", sent_at="time", sender="actor", body="text"
    )
    chat.to_csv("chat.csv", index=False, sep=";")
    edits = select_columns(EDITS, workspace="session", savedAt="time", code="text", login="student")
    edits.to_json("snapshots.jsonl", orient="records", lines=True)
    grades = {
        "Name": "X",
        "Username": STUDENTS,
        "Pre-quiz": 4,
        "Post-quiz": [9, 12, -99, 17, 19, 6],
    }
    pd.DataFrame(grades).to_excel("marks.xlsx", index=False)


def export_database():
    rows = select_columns(
        EVENTS,
        ("mentor7", None),
        lesson_id="session",
        ts="time",
        who="actor",
        kind="event",
        payload="text",
    )
    with closing(sqlite3.connect("app.db")) as database:
        rows.replace({"kind": {"edit": "file_saved", "message": "chatSent"}}).to_sql(
            "log", database
        )
        grades = {"lesson": rows["lesson_id"].unique(), "grade": ["A", "B+", "F", "C", "B", "EX"]}
        pd.DataFrame(grades).to_sql("grades", database)


def export_nested_conversations():
    for session, rows in CHAT.groupby("session"):
        turns = select_columns(
            rows, ("assistant", "user"), role="actor", created="time", content="text"
        )
        document = {
            "title": "help",
            "created_at": "2026-01-01T00:00:00",
            "turns": turns.to_dict("records"),
        }
        Path(f"{session}.json").write_text(json.dumps(document))


def export_directories_with_opaque_ids():
    for session, rows in CHAT.groupby("session"):
        Path("export", session).mkdir(parents=True)
        rows = select_columns(rows, ("U0XK", None), author="actor", timestamp="time", msg="text")
        rows.to_csv(f"export/{session}/messages.csv", index=False)


def export_foreign_names():
    rows = select_columns(
        CHAT, ("Tutor", "Student"), Raum="session", Zeit="time", Rolle="actor", Inhalt="text"
    )
    rows.to_parquet("verlauf.parquet")


def export_flag():
    rows = select_columns(CHAT, thread_id="session", posted="time", comment="text")
    rows.assign(isStaff=CHAT["actor"] == "tutor").to_csv("forum.tsv", sep="\t", index=False)


def load_written_corpus(path="turncraft.yaml"):
    return read_corpus(Config.load(path).corpora[0])


@pytest.mark.parametrize(
    ("export", "expected", "outcome_count"),
    [
        (export_two_systems, EVENTS, 5),
        (export_database, EVENTS, 5),
        (export_nested_conversations, CHAT, 0),
        (export_directories_with_opaque_ids, CHAT, 0),
        (export_foreign_names, CHAT, 0),
        (export_flag, CHAT, 0),
    ],
)
def test_guessed_config_reads_the_exported_events(write_file, export, expected, outcome_count):
    export()
    assert main(["init", "."]) == 0
    corpus, columns = load_written_corpus(), ["session", "actor", "event", "text"]
    assert corpus.events.select(columns).to_pylist() == expected[columns].to_dict("records")
    assert len(corpus.sessions["outcome"].drop_null()) == outcome_count


def test_each_guess_is_marked(write_file):
    export_two_systems()
    main(["init", "."])
    lines = Path("turncraft.yaml").read_text().splitlines()
    guesses = {line.split("#")[0].strip() for line in lines if "# guess: " in line}
    assert guesses >= {"time: sent_at", "tutor: [TA]", "event: edit", "language: python"}
    assert guesses >= {"student: Username", "missing_values: [-99]", "max_score: 20"}


def test_directory_receives_a_config_that_works_from_inside_it(write_file, monkeypatch):
    write_file("course/log.csv", EVENTS.to_csv(index=False))
    write_file("course/results/turn_taking/old/events.csv", CHAT.assign(text="x").to_csv())
    assert main(["init", "course"]) == 0
    monkeypatch.chdir("course")
    assert len(load_written_corpus().events) == len(EVENTS)


@pytest.mark.parametrize(
    ("path", "output"),
    [("my.yaml", "my.yaml"), ("notes", "notes/turncraft.yaml"), ("config", "config")],
)
def test_path_without_logs_receives_the_starter_config(write_file, path, output):
    write_file("notes/rooms.csv", "room,floor\na,1\n")
    assert main(["init", path]) == 0
    assert Config.load(output).corpora[0].format == "simulated"


@pytest.mark.parametrize(
    ("path", "message"), [("lost.csv", "does not exist"), ("rooms.csv", "no recognisable events")]
)
def test_file_without_logs_is_an_error_and_nothing_is_written(write_file, capsys, path, message):
    write_file("rooms.csv", "room,floor\na,1\n")
    assert main(["init", path]) == 1
    assert message in capsys.readouterr().err
    assert [file.name for file in Path().iterdir()] == ["rooms.csv"]


def test_error_that_no_guess_resolves_is_printed(write_file, capsys):
    log = EVENTS.to_csv(index=False).replace("2026-02-15 09:00:00.000", "noon")
    assert main(["init", write_file("log.csv", log), "--output", "my.yaml"]) == 0
    assert (
        'needs an edit, because reading the logs failed: log.csv, row 11: time "noon"'
        in capsys.readouterr().out
    )
    assert Config.load("my.yaml").corpora[0].events[0].path == "log.csv"


def test_other_formats_are_recognised(write_file):
    steps = "".join(f"e{index},hint,{index},{index % 2}\n" for index in range(6))
    write_file("steps.csv", "episode_id,treatment,reward,stuck\n" + steps)
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr("set/MainTable.csv", "EventType\n")
    for path, expected in (("steps.csv", "decisions"), ("set.zip", "progsnap2")):
        assert main(["init", path, "--output", f"{expected}.yaml"]) == 0
        assert Config.load(f"{expected}.yaml").corpora[0].format == expected
    assert main(["check", "decisions.yaml"]) == 0


@pytest.mark.parametrize("text", ["a: b # c", "x\ny: 1", "010", "no", "*", 'it\'s "ä"', "\x1b", ""])
def test_users_text_stays_one_yaml_string(text):
    lines = list(format_entry({"key": Guess([text], "reason")}))
    assert len(lines) == 1
    assert yaml.safe_load(lines[0]) == {"key": [text]}


@pytest.mark.parametrize(
    ("name", "separator", "cell"),
    [("log.csv", ",", r'"say \"hi\" twice"'), ("log.tsv", "\t", '"hi" twice')],
)
def test_quoting_is_guessed_only_where_the_default_fails(write_file, name, separator, cell):
    rows = [("session", "time", "actor", "event", "text"), ("a", "0", "tutor", "message", cell)]
    write_file(name, "".join(separator.join(row) + "\n" for row in rows))
    assert main(["init", name]) == 0
    assert load_written_corpus().events["text"][0].as_py().endswith('"hi" twice')


@pytest.mark.parametrize("directory", ["", "set/"])
def test_results_lie_outside_a_data_set_directory(write_file, directory):
    write_file(f"{directory}MainTable.csv", "EventType\n")
    assert main(["init", "."]) == 0
    config = Config.load("turncraft.yaml")
    validate_input_paths(config.corpora[0].input_paths, config.results, lambda path: False)
    assert (config.results == "results") == bool(directory)
