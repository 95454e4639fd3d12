"""Exports that need a mapping, and exports that would be misread without a check."""

import json

import pandas as pd
import pytest

import turncraft
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.ingest.assembly import assemble_events
from turncraft.turn_taking.ingest.corpus import read_events
from turncraft.turn_taking.ingest.formats.events import parse_events
from turncraft.turn_taking.ingest.parsed_rows import concat_rows
from turncraft.turn_taking.ingest.settings import EventSource, ParserConfig

RESULT = {"name": "result", "categories": ["right", "wrong"]}


def build_rows(**columns):
    """Return edits of session a, one second apart, with `columns` replaced by lists of values."""
    defaults = {"session": "a", "actor": "student", "event": "edit"}
    return [
        {**defaults, "time": index, "text": f"x{index}", **dict(zip(columns, values, strict=True))}
        for index, values in enumerate(zip(*columns.values(), strict=True))
    ]


def get_column(corpus, name):
    return corpus.events[name].to_pylist()


@pytest.mark.parametrize(
    "ids",
    [
        ["4.11E+17", "4.12E+17"],
        ["4,11E+17", "4,12E+17"],
        [4.11e17, 4.12e17],
        ["4112345678901230000", "4112345678901310000"],
    ],
)
def test_rounded_identifiers_are_rejected(ids):
    for name in ("session", "student"):
        with pytest.raises(InputError, match=f"row 1: {name} .* was rounded by a spreadsheet"):
            read_events(build_rows(**{name: ids}))
    with pytest.raises(InputError, match="was rounded"):
        read_events({"path": build_rows(room=ids), "columns": {"session": ["actor", "room"]}})


@pytest.mark.parametrize(
    "ids",
    [
        ["1e18", "2e18"],
        [2**60 + 1, 2**60 + 2],
        [17 * 10**17, 18 * 10**17],
        ["1.000", "1.1", "1.10"],
    ],
)
def test_exact_identifiers_are_kept(ids):
    assert get_column(read_events(build_rows(session=ids)), "session") == list(map(str, ids))


def test_integer_identifier_matches_its_float_spelling_across_tables():
    chat = build_rows(session=["7.0"], actor=["12.0"], event=["message"], student=["3.0"])
    edits = build_rows(session=[7], student=[3], task=["2.0"])
    corpus = read_events([edits, {"path": chat, "actors": {"tutor": 12}}])
    assert corpus.sessions.select(["session", "student", "task"]).to_pylist() == [
        {"session": "7", "student": "3", "task": "2.0"}
    ]


@pytest.mark.parametrize("encode", [json.dumps, repr, lambda text: json.dumps(text)[1:-1]])
def test_escaped_snapshots_require_text_format(encode):
    texts = [f'say("é😀\\t");\nint y = {index};\n' for index in range(3)]
    rows = build_rows(text=list(map(encode, texts)))
    with pytest.raises(InputError, match=r"row 1: text .* JSON-quoted .* text_format: escaped"):
        read_events(rows)
    assert get_column(read_events({"path": rows, "text_format": "escaped"}), "text") == texts
    plain = read_events({"path": rows, "text_format": "plain"})
    assert get_column(plain, "text") == list(map(encode, texts))


def test_line_break_inside_a_string_is_not_an_escaped_snapshot():
    texts = [r'say("a;\n', r'say("a;\n"', r'say("a;\n");']
    assert get_column(read_events(build_rows(text=texts)), "text") == texts


def test_actor_patterns_match_the_names_that_are_not_listed(get_exclusions):
    rows = build_rows(actor=["Ann", "TA", "lint-bot", "tutor"], event=["message"] * 4)
    actors = {"tutor": "ta", "student": "*", "ignore": "*-bot"}
    corpus = read_events({"path": rows, "actors": actors})
    assert get_column(corpus, "actor") == ["student", "tutor", "tutor"]
    assert get_exclusions(corpus) == {("ignored actor", "lint-bot"): 1}
    with pytest.raises(InputError, match=r"Correct actors\.tutor"):
        read_events({"path": rows[:2], "actors": actors | {"tutor": "teacher"}})


def test_row_with_a_request_and_a_response_gives_two_messages(select_rows, get_exclusions):
    rows = [
        {"session": "a", "time": time, "ask": f"q{index}", "answer": answer, "end": time + 2}
        for index, (time, answer) in enumerate([(0, "r0"), (60, "r1"), (60, "r2"), (120, None)])
    ]
    columns = {"request": "ask", "response": "answer"}
    for ordered_rows in (rows, rows[::-1]):
        corpus = read_events({"path": ordered_rows, "columns": columns})
        assert get_column(corpus, "text") == ["q0", "r0", "q1", "r1", "q2", "r2", "q3"]
        assert get_exclusions(corpus) == {"empty response": 1}
    corpus = read_events({"path": rows[:1], "columns": columns | {"response_time": "end"}})
    assert select_rows(corpus.events, "time", "actor") == [(0, "student"), (2, "tutor")]
    with pytest.raises(InputError, match="request: your_name, response: your_name"):
        read_events(rows)


def test_directory_of_json_files_is_read_without_its_metadata(write_file, load_corpus):
    for room in "ab":
        write_file(f"export/{room}/day.json", json.dumps([{"ts": "1700000000.5", "user": "u"}]))
    write_file("export/users.json", json.dumps([{"id": "u"}]))
    source = {"path": "export", "event": "message", "actors": {"student": "u"}}
    columns = {"session": "_directory", "time": "ts", "actor": "user"}
    corpus = load_corpus(events=source, columns=columns)
    assert get_column(corpus, "session") == ["a", "b"]
    assert corpus.exclusions.select(["excluded", "detail", "count"]).to_pylist() == [
        {"excluded": "files", "detail": ".json", "count": 1}
    ]


def test_unmapped_json_file_beside_the_sessions_table_is_reported(write_file, load_corpus):
    write_file("logs/chat.json", json.dumps([{"room": "a", "sent": 1}]))
    with pytest.raises(InputError, match=r'chat\.json has no column "session"; it has room, sent'):
        load_corpus(events="logs", sessions=write_file("logs/grades.csv", "session,outcome\na,1"))


@pytest.mark.parametrize("step", [1, -1])
def test_messages_within_one_minute_keep_their_log_order(step):
    rows = build_rows(
        time=[f"2025-05-06 09:{minute}" for minute in (10, 10, 10, 11, 11)],
        actor=["tutor", "student", "tutor", "tutor", "student"],
        event=["message"] * 5,
    )
    assert get_column(read_events(rows[::step]), "text") == [row["text"] for row in rows]


def test_session_statistics_give_the_resolution_of_each_clock():
    rows = build_rows(time=[0.25, 0.5, 60, 180], event=["edit", "edit", "message", "message"])
    rows += build_rows(session=["b"] * 3, time=[3, 10, 12])
    config = ParserConfig(format="events", sources=[EventSource(path="log")])
    parsed = concat_rows(parse_events(config, config.sources[0], rows))
    statistics = assemble_events(config, parsed).statistics
    assert statistics["message_resolution"].to_pylist() == [60, None]
    assert statistics["edit_resolution"].to_pylist() == [0.01, 1]


def test_events_are_read_back_in_their_order():
    rows = build_rows(
        time=[0, 0, 0, 1],
        actor=["tutor", "student", "student", "student"],
        event=["message", "message", "message", "edit"],
        text=["hi", "ok", "ok", "x"],
        order=[5, 6, 7, 8],
    )
    events = read_events(rows).events
    assert events["text"].to_pylist() == ["hi", "ok", "ok", "x"]
    assert read_events(events).events.equals(events)


def test_edit_that_a_live_tutor_could_not_measure_is_kept(write_file):
    rows = build_rows(text=[None, None], reason=["no_reference"] * 2)
    for table in (rows, write_file("log.csv", pd.DataFrame(rows).to_csv())):
        corpus = read_events(table)
        assert (get_column(corpus, "text"), len(corpus.exclusions)) == ([None, None], 0)


def test_categorical_feature_is_read_with_the_spelling_of_the_config():
    settings = TurnTakingConfig.parse_values({"extra_features": [RESULT]})
    events = read_events(build_rows(result=[" WRONG", "NA", "right"]), settings=settings).events
    assert events["result"].to_pylist() == ["wrong", None, "right"]
    assert read_events(events, settings=settings).events.equals(events)
    with pytest.raises(InputError, match='row 2: result "hint" is not one of its categories'):
        read_events(build_rows(result=["right", "hint"]), settings=settings)


@pytest.mark.parametrize(("keys", "first_label"), [({}, "none"), ({"initial": "Right"}, "right")])
def test_categorical_feature_labels_the_steps(keys, first_label):
    rows = build_rows(time=[0, 10, 20], result=[None, "wrong", None], distance=[3, 2, 1])
    steps = turncraft.analyse(rows, extra_features=[RESULT | keys]).steps
    assert steps["result"].iloc[[0, -1]].tolist() == [first_label, "wrong"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"categories": ["a", "A"]}, "distinct"),
        ({"bins": [1]}, "bins is for a numeric feature"),
        ({"initial": "skipped"}, "not one of the categories"),
        ({"categories": [], "initial": "skipped"}, "skipped"),
    ],
)
def test_invalid_categorical_feature_is_rejected(keys, message):
    with pytest.raises(InputError, match=message):
        TurnTakingConfig.parse_values({"extra_features": [RESULT | keys]})
