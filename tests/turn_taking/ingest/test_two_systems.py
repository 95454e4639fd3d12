"""Chat from one system and edits from another."""

import pytest

from turncraft.errors import InputError
from turncraft.turn_taking.ingest.corpus import read_events


def build_source(event, actor, names, hour, **keys):
    rows = [
        {"session": name, "time": f"2025-01-15 {hour}:{minute}:00", "text": f"{minute}"}
        for name in names
        for minute in (10, 20, 30)
    ]
    return {"path": rows, "event": event, "actor": actor, **keys}


def test_offset_clocks_are_rejected_until_timezones_are_set():
    edits, chat = (
        build_source("edit", "student", "abc", 10),
        build_source("message", "tutor", "abc", 11),
    )
    with pytest.raises(InputError, match=r"In 3 of 3 sessions .* 40 minutes apart"):
        read_events([edits, chat])
    corpus = read_events([edits | {"timezone": "UTC"}, chat | {"timezone": "Europe/Berlin"}])
    assert max(corpus.events["time"].to_pylist()) == 1200


def test_offset_clocks_in_one_zone_require_time_offset():
    edits = build_source("edit", "student", "abc", 10, timezone="UTC")
    chat = build_source("message", "tutor", "abc", 12, timezone="UTC")
    for keys, suggestion in (({}, -7200), ({"time_offset": 7200}, -14400)):
        with pytest.raises(InputError, match=f"time_offset: {suggestion}"):
            read_events([edits, chat | keys])
    for offset, duration in ((-7200, 1200), (0, 8400)):
        events = read_events([edits, chat | {"time_offset": offset}]).events
        assert max(events["time"].to_pylist()) == duration


@pytest.mark.parametrize(("names", "example"), [("abC", "C"), ("xyz", "x")])
def test_mismatched_session_ids_are_rejected(names, example):
    with pytest.raises(InputError, match=f'"{example}" has chat and no edits'):
        read_events(
            [
                build_source("edit", "student", "abc", 10),
                build_source("message", "tutor", names, 10),
            ]
        )


def test_some_sessions_may_lack_chat_or_edits():
    tables = [
        build_source("edit", "student", "abc", 10),
        build_source("message", "tutor", "cde", 10),
    ]
    assert len(read_events(tables).sessions) == 5
