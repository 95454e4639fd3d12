"""Mapped tables, the order at one instant, and exclusions."""

import json

import pandas as pd
import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.ingest.corpus import read_events


def build_log(*specs, **columns):
    """Rows of session a from "time actor event [text]", with further columns as lists."""
    names = ("time", "actor", "event", "text")
    return [
        {"session": "a", **dict(zip(names, line.split(), strict=False))}
        | {name: values[index] for name, values in columns.items()}
        for index, line in enumerate(specs)
    ]


def format_events(corpus):
    return [
        f"{row['time']:g} {row['actor']} {row['event']} {row['text'] or ''}".strip()
        for row in corpus.events.to_pylist()
    ]


def test_tables_are_combined_under_mapped_names(
    write_file, load_corpus, select_rows, get_exclusions
):
    chat = "Course,Room,Sent At,sender,body,secs\n"
    chat += "c,1,10,TA,Hi,4\nc,1,12,learner,Yo,\nc,1,13,bot,Beep,\n"
    snapshots = {"course": "c", "room": 1, "time": 5, "payload": {"code": "x"}}
    key = ["course", "room"]
    corpus = load_corpus(
        events=[
            {
                "path": write_file("chat.csv", chat),
                "columns": {
                    **{"session": key, "time": "sent_at", "actor": "sender"},
                    **{"text": "body", "typing_duration": "secs"},
                },
                "actors": {"tutor": ["ta"], "student": "learner", "ignore": ["bot"]},
                "event": "message",
            },
            {
                "path": write_file("snapshots.jsonl", json.dumps(snapshots)),
                "columns": {"session": key, "text": "payload.code"},
                "event": "edit",
            },
        ],
        sessions={
            "path": write_file("grades.csv", "room,course,final\n1,c,7\n"),
            "columns": {"session": key, "outcome": "final"},
        },
    )
    assert format_events(corpus) == [
        *("0 student edit x", "1 tutor typing", "5 tutor message Hi", "7 student message Yo")
    ]
    assert select_rows(corpus.sessions, "session", "outcome") == [("c/1", 7)]
    assert get_exclusions(corpus) == {("ignored actor", "bot"): 1}


def test_typing_start_becomes_a_typing_event():
    table = build_log("0 student edit x", "9 tutor message", typing_start=[None, 2])
    assert format_events(read_events(table)) == [
        "0 student edit x",
        "2 tutor typing",
        "9 tutor message",
    ]
    with pytest.raises(InputError, match=r"row 1: typing_start .* after the message"):
        read_events(build_log("9 tutor message", typing_start=[12]))


def test_long_typing_duration_requires_typing_unit():
    table = build_log("9 tutor message", typing_duration=[4000])
    with pytest.raises(InputError, match="typing_unit: milliseconds"):
        read_events(table)
    corpus = read_events({"path": table, "typing_unit": "milliseconds"})
    assert format_events(corpus) == ["0 tutor typing", "4 tutor message"]


def test_edits_of_several_files_are_joined_into_one_snapshot():
    edits = ("0 student edit b1", "1 student edit a1", "2 tutor message hi", "3 student edit b2")
    corpus = read_events(build_log(*edits, file=["b.py", "a.py", None, "b.py"]))
    assert corpus.events["text"].to_pylist() == ["b1", "a1\nb1", "hi", "a1\nb2"]


def test_file_column_that_identifies_snapshots_is_rejected():
    table = build_log(*(f"{index} student edit x" for index in range(10)), file=range(10))
    with pytest.raises(InputError, match=r"names another file.*\{file: \[\]\}"):
        read_events(table)


def test_tables_inherit_corpus_options_unless_overridden(write_file, load_corpus):
    first = write_file("1.csv", "room,time,actor,event,text\na,2025-03-31 12:00,TA,message,\n")
    second = write_file("2.csv", "room,time,actor,event,code\na,2025-03-31 09:01,student,edit,x\n")
    corpus = load_corpus(
        events=[first, {"path": second, "timezone": "UTC", "columns": {"text": "code"}}],
        columns={"session": "room"},
        actors={"tutor": "TA"},
        timezone="Europe/Helsinki",
    )
    assert format_events(corpus) == ["0 tutor message", "60 student edit x"]


def test_score_is_converted_to_distance_with_full_score(get_exclusions):
    table = build_log(
        "0 student status",
        *(f"{index} student edit" for index in (1, 2, 3)),
        points=[0, 4, None, "100%"],
    )
    source = {"path": table, "columns": {"score": "points"}, "full_score": 10}
    corpus = read_events(source)
    assert corpus.events["distance"].to_pylist() == [10, 6, 0]
    assert get_exclusions(corpus) == {"edit without a distance, in a session that gives them": 1}
    with pytest.raises(InputError, match='row 2: score "4" is above full_score: 3'):
        read_events(source | {"full_score": 3})


def test_empty_edit_cell_clears_the_snapshot(tmp_path):
    csv_rows = "a,0,student,edit,x\na,1,student,edit,\na,2,tutor,message,\n"
    (tmp_path / "log.csv").write_text("session,time,actor,event,text\n" + csv_rows)
    assert read_events(tmp_path / "log.csv").events["text"].to_pylist() == ["x", "", None]


def test_extra_features_are_read_from_rows_of_any_kind(select_rows, get_exclusions):
    settings = TurnTakingConfig.parse_values({"extra_features": [{"name": "errors"}]})
    table = build_log("0 student edit x", "1 javac compile", "2 javac compile", Errors=[1, 3, None])
    corpus = read_events(table, settings=settings)
    assert select_rows(corpus.events, "event", "errors") == [("edit", 1), ("status", 3)]
    assert get_exclusions(corpus) == {("unknown event kind", "compile"): 1}
    with pytest.raises(InputError, match='no value of the extra feature "errors"'):
        read_events(build_log("0 student edit x"), settings=settings)


@pytest.mark.parametrize("name", ["time", "Distance", "order"])
def test_extra_feature_with_a_reserved_name_is_rejected(name):
    settings = TurnTakingConfig.parse_values({"extra_features": [{"name": name}]})
    with pytest.raises(InputError, match=f'extra_features: "{name}"'):
        read_events(build_log("0 student edit x"), settings=settings)


AT_ONE_INSTANT = [
    *("0 student typing", "0 student edit x", "0 student message"),
    *("0 tutor decision", "0 tutor typing", "0 tutor message"),
]


def test_simultaneous_events_sort_by_kind_unless_order_is_logged():
    reversed_events, speak = AT_ONE_INSTANT[::-1], [True] * 6
    assert format_events(read_events(build_log(*reversed_events, speak=speak))) == AT_ONE_INSTANT
    assert (
        format_events(read_events(build_log(*reversed_events, speak=speak, order=range(6))))
        == reversed_events
    )


def test_message_precedes_simultaneous_typing_of_the_next_message():
    chain = [f"{time} tutor {event}" for time in (3, 6) for event in ("message", "typing")]
    chain = ["0 tutor typing", *chain, "9 tutor message"]
    assert format_events(read_events(build_log(*sorted(chain, reverse=True)))) == chain
    repeated = ["0 tutor typing", "3 tutor typing", "3 tutor message"]
    assert format_events(read_events(build_log(*repeated[::-1]))) == repeated


def test_simultaneous_snapshots_keep_their_log_order(write_file, load_corpus):
    edits = ["0 student edit z", "1 student edit y", "1 student edit x", "2 student edit w"]
    assert format_events(read_events(build_log(*edits))) == edits
    assert format_events(read_events(build_log(*edits[::-1]))) == edits
    write_file("part9.csv", pd.DataFrame(build_log(*edits[:2])).to_csv())
    write_file("part10.csv", pd.DataFrame(build_log(*edits[2:])).to_csv())
    assert format_events(load_corpus(events="part*.csv")) == edits


def test_rows_in_overlapping_exports_are_deduplicated(get_exclusions):
    events = ["0 student edit x", "1 student edit y", "1 student edit z", "2 tutor message"]
    corpus = read_events([build_log(*events[:3]), build_log(*events[1:], events[-1])])
    assert format_events(corpus) == events
    assert get_exclusions(corpus) == {"duplicate": 3}


def test_deduplication_keeps_the_last_simultaneous_snapshot():
    corpus = read_events(build_log("0 student edit a", "0 student edit b", "0 student edit a"))
    assert corpus.events["text"][-1].as_py() == "a"


def test_order_column_distinguishes_repeats_from_duplicates(get_exclusions):
    corpus = read_events(build_log(*["0 tutor message yes"] * 3, order=[1, 2, 2]))
    assert (corpus.events.num_rows, get_exclusions(corpus)) == (2, {"duplicate": 1})


def test_excluded_rows_and_sessions_are_counted(write_file, load_corpus, get_exclusions):
    table = build_log("0 student edit x", "1 tutor edit y", "2 student click", "3 student click")
    table += [table[2] | {"session": "idle"}, table[0] | {"session": "warm-up [1]"}]
    path = write_file("log.csv", pd.DataFrame(table).to_csv())
    corpus = load_corpus(events=path, exclude=["*up [1]"])
    assert corpus.sessions["session"].to_pylist() == ["a"]
    assert get_exclusions(corpus) == {
        **{"edit by the tutor": 1, ("unknown event kind", "click"): 3},
        **{"no events": 1, "listed under exclude": 1},
    }
    with pytest.raises(InputError, match='exclude: "trial" matches no session'):
        load_corpus(events=path, exclude="trial")


def test_unmapped_edit_name_is_rejected_when_no_edit_remains():
    table = build_log("0 student snapshot x", "1 tutor message")
    with pytest.raises(InputError, match=r'no edits.*1 for unknown event kind "snapshot"'):
        read_events(table)
    assert (
        format_events(read_events({"path": table, "event_names": {"edit": "Snapshot"}}))[0]
        == "0 student edit x"
    )


def test_session_with_two_students_is_rejected():
    table = build_log("0 student edit x", "1 student edit y", student=["p", "q"])
    with pytest.raises(InputError, match="more than one student"):
        read_events(table)
    assert read_events({"path": table, "columns": {"student": []}}).sessions.num_rows == 1


def test_peer_target_with_words_requires_logged_distances():
    settings = TurnTakingConfig(language="words")
    with pytest.raises(InputError, match="target: peers with language: words"):
        read_events(build_log("0 student edit x"), settings=settings)
    assert read_events(
        build_log("0 student edit x", distance=[3]), settings=settings
    ).events.num_rows


def test_edit_with_null_text_is_excluded():
    records = [
        {"session": "a", "time": time, "actor": "student", "event": "edit", "text": text}
        for time, text in enumerate(["x", None, ""])
    ]
    corpus = read_events(records)
    assert corpus.events["text"].to_pylist() == ["x", ""]
    assert corpus.exclusions["reason"].to_pylist() == ["edit whose text is null"]
