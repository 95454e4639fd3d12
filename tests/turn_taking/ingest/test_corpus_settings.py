"""The format registry, and how a table's options combine with those of its corpus."""

import json
import subprocess
import sys

import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.ingest.formats import FORMAT_MODULES, get_input_format
from turncraft.turn_taking.ingest.settings import CorpusSettings, ParserConfig


def round_trip(model):
    return model.parse_values(json.loads(json.dumps(model.model_dump(mode="json"))))


def build_parser_config(**keys) -> ParserConfig:
    corpus = round_trip(CorpusSettings.parse_values({"name": "test", **keys}))
    return round_trip(corpus.build_parser_config(TurnTakingConfig()))


def test_explicit_utf8_overrides_corpus_encoding(write_file, load_corpus, select_rows):
    log = "session,time,actor,event,text\n{},0,student,edit,é\n"
    corpus = load_corpus(
        encoding="cp1252",
        events=[
            write_file("legacy.csv", log.format("a").encode("cp1252")),
            {"path": write_file("modern.csv", log.format("b")), "encoding": "utf-8"},
        ],
        sessions={"path": write_file("tasks.csv", "session,task\na,é\nb,é\n"), "encoding": "utf-8"},
    )
    assert select_rows(corpus.events, "session", "text") == [("a", "é"), ("b", "é")]
    assert corpus.sessions["task"].to_pylist() == ["é", "é"]


@pytest.mark.parametrize(
    ("key", "corpus_value", "default_value"),
    [
        ("encoding", "cp1252", "utf-8"),
        ("decimal", ",", None),
        ("time_unit", "minutes", None),
        ("date_order", "day_first", None),
        ("timezone", "Europe/Helsinki", None),
        ("actors", {"tutor": ["TA"]}, {}),
        ("event_names", {"edit": ["save"]}, {"edit": []}),
    ],
)
def test_explicit_default_overrides_corpus_value_after_json(key, corpus_value, default_value):
    events = [{"path": "log.csv", key: default_value}, "log.csv"]
    explicit, inherited = build_parser_config(events=events, **{key: corpus_value}).sources
    assert explicit == build_parser_config(events="log.csv").sources[0]
    assert (
        inherited == build_parser_config(events={"path": "log.csv", key: corpus_value}).sources[0]
    )
    assert explicit != inherited


def test_explicit_default_does_not_change_rule_params():
    explicit = build_parser_config(events={"path": "log.csv", "separator": None})
    assert explicit.model_dump() == build_parser_config(events="log.csv").model_dump()


@pytest.mark.parametrize("name", FORMAT_MODULES)
def test_format_keys_and_default_settings_exist(name):
    input_format = get_input_format(name)
    keys = {input_format.required_key, *input_format.optional_keys} - {None}
    assert keys <= CorpusSettings.model_fields.keys()
    TurnTakingConfig.parse_values(dict(input_format.default_settings))


def test_loading_every_format_imports_no_array_library():
    code = """
import sys
from turncraft.turn_taking.ingest import formats, settings
for name in formats.FORMAT_MODULES:
    formats.get_input_format(name)
print(*sorted({"numpy", "pyarrow"} & sys.modules.keys()), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""


def test_home_directory_is_expanded_when_events_and_sessions_share_a_file(
    write_file, load_corpus, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_file("log.csv", "session,time,actor,event,text,outcome\na,0,student,edit,x,3\n")
    corpus = load_corpus(events="~/log.csv", sessions="~/log.csv")
    assert corpus.sessions["outcome"].to_pylist() == [3]
