import json

import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import read_table, write_table
from turncraft.turn_taking.ingest.corpus import read_events

STUDENT_COUNT = 12
EVENTS = [
    {"session": f"s{index}", "student": f"u{index // 2}", "time": time, "actor": "student"}
    | {"event": "edit", "text": f"int x = {time};"}
    for index in range(2 * STUDENT_COUNT)
    for time in (0, 7)
]


def read_with_column(name, get_value, covariates=()):
    grades = [
        {"session": f"s{index}", "outcome": index, name: get_value(index)}
        for index in range(2 * STUDENT_COUNT)
    ]
    return read_events(EVENTS, grades, TurnTakingConfig(covariates=list(covariates)))


def get_group_columns(sessions):
    return json.loads(sessions.schema.metadata[b"turncraft.unused_group_columns"])


@pytest.mark.parametrize(
    ("name", "get_value", "is_group"),
    [
        ("Section", lambda index: f"north{index // 8}", True),
        ("classID", lambda index: index // 8, True),
        ("ryhmä", lambda index: f"north{index // 8}", True),
        ("course", lambda index: "CS1", False),
        ("surname", lambda index: f"name{index // 2}", False),
        ("weekday", lambda index: ["Mon", "Tue"][index % 2], False),
        ("class size", lambda index: 20 + index // 8, False),
        ("Final Grade", lambda index: "ABC"[index // 8], False),
    ],
)
def test_only_a_column_that_partitions_students_is_reported(name, get_value, is_group):
    assert get_group_columns(read_with_column(name, get_value).sessions) == [name] * is_group


def test_group_column_is_named_in_summary_and_parquet_without_its_values(tmp_path):
    corpus = read_with_column("Section", lambda index: f"north{index // 8}")
    summary = str(corpus.summary.to_pylist())
    assert 'covariates: ["Section"]' in summary
    assert "north" not in summary
    write_table(corpus.sessions, tmp_path / "sessions.parquet")
    assert get_group_columns(read_table(tmp_path / "sessions.parquet")) == ["Section"]


def test_numbered_class_under_covariates_is_categorical_and_not_reported():
    corpus = read_with_column("class", lambda index: index // 8, covariates=["class"])
    assert set(corpus.sessions["class"].to_pylist()) == {"0", "1", "2"}
    assert get_group_columns(corpus.sessions) == []
    assert "covariates" not in str(corpus.summary.to_pylist())


def test_table_keyed_by_student_reports_its_group_column(write_file):
    rows = "".join(f"u{index},{index},lab{index % 2}\n" for index in range(STUDENT_COUNT))
    corpus = read_events(EVENTS, write_file("grades.csv", "student,outcome,lab\n" + rows))
    assert get_group_columns(corpus.sessions) == ["lab"]
