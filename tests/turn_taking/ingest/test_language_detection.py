import numpy as np
import pyarrow as pa
import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.ingest.corpus import read_events
from turncraft.turn_taking.ingest.language_detection import (
    UNSUPPORTED,
    check_default_language,
    detect_language,
    detect_session_languages,
)
from turncraft.turn_taking.ingest.settings import CorpusSettings, OutcomeConfig

PYTHON = "def area(r):\n    # define the area\n    return 3 * r * r"
JAVA = """import java.util.List;
// def area(r):
class Shapes {
    String query = \"\"\"
        select a from b
        \"\"\";
    int count(List<String> names) {
        for (String name :
             names) switch (name) {
            case "let x = 1":
            default:
                print(name);
        }
        boolean isLow = total<-limit(3);
    }
}"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (PYTHON, "python"),
        ("width = 3\nheight = 4\nprint(width * height)", "python"),
        ("#include <stdio.h>\nint f() {", "c"),
        ("#include <vector>\nint f() {", "cpp"),
        ("class A {\n  void F() { Console.WriteLine(1); }\n}", "csharp"),
        ("void main() {\n  print('a');\n}", "dart"),
        ("function area(r) {\n  return r;\n}", "javascript"),
        ("sizes <- c(1, 2)", "r"),
        ("SELECT name\nFROM pupils;", "sql"),
        ("fn main() {\n}", UNSUPPORTED),
        ("Rain falls on hills. It flows to the sea. Then it rises again.", "words"),
        ("int x = 1;", "java"),
        ("x = 1", None),
        ("print(x)", None),
    ],
)
def test_language_is_detected_from_its_markers(source, expected):
    assert detect_language(source) == expected


def test_no_prefix_of_a_java_program_is_another_language():
    source = JAVA.removeprefix("import java.util.List;")
    prefixes = (source[:end] for end in range(len(source) + 1))
    assert set(map(detect_language, prefixes)) == {"java", None}


def build_events(*final_snapshots):
    return [
        {"session": f"s{index}", "time": time, "actor": "student", "event": "edit", "text": text}
        for index, final_snapshot in enumerate(final_snapshots)
        for time, text in enumerate(["x", final_snapshot])
    ]


def test_other_language_is_rejected_unless_language_is_set():
    events = build_events("x = 1", PYTHON, PYTHON, JAVA)
    with pytest.raises(
        InputError, match=r'2 of 4 inspected sessions, such as "s1".* language: python'
    ):
        read_events(events)
    for language in ("java", "python"):
        assert len(read_events(events, None, TurnTakingConfig(language=language)).sessions) == 4


def test_minority_in_another_language_is_accepted():
    assert len(read_events(build_events(PYTHON, JAVA, JAVA)).sessions) == 3


@pytest.mark.parametrize(
    ("shared", "own", "expected"),
    [({}, {}, False), ({"language": "java"}, {}, True), ({}, {"language": "java"}, True)],
)
def test_whether_language_is_set_survives_the_params_of_a_rule(shared, own, expected):
    corpus = CorpusSettings.parse_values({"name": "a", "events": "a.csv", "settings": own})
    config = corpus.build_outcome_config(corpus.resolve_settings(TurnTakingConfig(**shared)))
    assert OutcomeConfig.parse_values(config.model_dump(mode="json")).has_language is expected


def test_sample_of_sessions_is_the_same_for_any_number_of_shards():
    rows = build_events(*[PYTHON, PYTHON, PYTHON, JAVA, "x = 1"] * 20)
    messages = set()
    for shard_size in (200, 60, 2):
        shards = [rows[start : start + shard_size] for start in range(0, len(rows), shard_size)]
        languages = []
        for shard in map(pa.Table.from_pylist, shards):
            names, final_indices = shard["session"].to_pylist()[::2], np.arange(1, len(shard), 2)
            languages += detect_session_languages(names, shard["text"], final_indices)
        sessions = [row["session"] for row in rows[::2]]
        with pytest.raises(InputError, match="of 24 inspected sessions") as error:
            check_default_language(pa.table({"session": sessions, "suspected_language": languages}))
        messages.add(str(error.value))
    assert len(messages) == 1
