from collections import Counter

import pandas as pd
import pytest

from turncraft.errors import InputError
from turncraft.turn_taking.ingest.formats.decisions import (
    IDENTIFIER_COLUMN_REASON,
    PROBABILITY_COLUMN_REASON,
    SKIPPED_COLUMN_REASON,
    TERMINAL_COLUMN_REASON,
    read_decisions,
)
from turncraft.turn_taking.ingest.settings import CorpusSettings

TABLE = """id;session;Action;reward;level;mood
b;x;hint;0;1;calm
a;x;wait;1;0,5;calm
b;y;Hint;2;2;cross
b;y;hint;4;;calm
"""


@pytest.fixture
def read_steps(write_file):
    def read_steps(table=TABLE, **keys):
        keys = {"path": write_file("steps.csv", table), "columns": {"session": "id"}, **keys}
        return read_decisions(
            CorpusSettings.parse_values({"name": "test", "format": "decisions", **keys})
        )

    return read_steps


def test_out_of_row_actions_stay_with_their_row(read_steps, select_rows):
    table, tables = read_steps(features=["level", "mood"])
    assert table.column_names == ["session", "student", "action", "reward", "level", "mood"]
    assert select_rows(table, "session", "action", "reward", "level", "mood") == [
        ("a", "wait", 1, 0.5, "calm"),
        ("b", "hint", 0, 1, "calm"),
        ("b", "hint", 2, 2, "cross"),
        ("b", "hint", 4, None, "calm"),
    ]
    assert select_rows(tables.sessions, "session", "student") == [("a", "a"), ("b", "b")]
    assert ("mean total reward", "3.5") in select_rows(tables.summary, "measure", "value")


def test_into_row_actions_shift_to_the_previous_row(read_steps, select_rows, get_exclusions):
    table, tables = read_steps(action_leads="into_row", features=["level"], ignore=["mood"])
    assert select_rows(table, "session", "reward", "level") == [("b", 2, 1), ("b", 4, 2)]
    assert get_exclusions(tables) == {
        "a single row, so no step": 1,
        "on a first row, before any step": 1,
    }


def test_last_row_without_an_action_is_the_final_state(read_steps):
    assert read_steps(TABLE + "b;y;;;3;calm\n")[0].equals(read_steps()[0])


def test_order_column_sorts_steps_and_detects_duplicates(read_steps, select_rows, get_exclusions):
    table = "id,order,action,reward,level\na,10,x,,2\na,9,y,1,1\na,9,y,1,1\n"
    steps, tables = read_steps(table)
    assert select_rows(steps, "action", "reward") == [("y", 1), ("x", 0)]
    assert get_exclusions(tables) == {"duplicate": 1, "empty, so taken as 0": 1}
    with pytest.raises(InputError, match='row 5: order "9" is used twice'):
        read_steps(table + "a,9,z,1,1\n")


def test_numeric_column_with_one_invalid_value_is_rejected(read_steps):
    steps = "".join(f"a,x,0,{level}\n" for level in [*range(20), "#DIV/0!"])
    with pytest.raises(InputError, match='row 22: level "#DIV/0!" is not a number'):
        read_steps("id,action,reward,level\n" + steps)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": ["levels"]}, 'no column "levels"'),
        ({"features": ["session"]}, "is reserved"),
        ({"ignore": ["level", "mood"]}, "no feature column"),
        ({"table": TABLE.replace("wait", "")}, 'row 3: action "" is empty'),
        ({"table": TABLE.replace(";4;", ";much;")}, 'row 5: reward "much" is not a number'),
    ],
)
def test_invalid_table_is_rejected(read_steps, keys, message):
    with pytest.raises(InputError, match=message):
        read_steps(**keys)


def build_steps(names):
    """Return 8 students with 2 steps each, and `names` repeated as the column `student_name`."""
    return pd.DataFrame(
        {
            "id": [f"s{index // 2}" for index in range(16)],
            "action": "hint",
            "reward": 1,
            "level": range(16),
            "student_name": names * (16 // len(names)),
        }
    )


@pytest.mark.parametrize("features", [[], ["level"]])
@pytest.mark.parametrize(
    ("names", "dtype"),
    [
        (["Ada"], "str"),
        (["Ada", "Bo"], "category"),
        (["1", "2", "3", "Ada"], "str"),
        ([None, None, None, "Ada"], "str"),
        ([["Ada"], ["Bo"]], "object"),
        (["2004-05-06"], "datetime64[us]"),
    ],
)
def test_text_column_is_skipped_and_listed_unless_named_in_features(
    read_steps, get_exclusions, names, dtype, features
):
    build_steps(names).astype({"student_name": dtype}).to_parquet("steps.parquet")
    steps, tables = read_steps(path="steps.parquet", features=features)
    assert steps.column_names[4:] == ["level"]
    assert get_exclusions(tables) == {(SKIPPED_COLUMN_REASON, "student_name"): 1}
    content = str([table.to_pylist() for table in (steps, *tables)])
    assert "Ada" not in content and "2004" not in content


def test_text_column_is_a_feature_when_named_in_features(read_steps, get_exclusions):
    steps, tables = read_steps(features=["mood"])
    assert steps.column_names[4:] == ["mood"]
    assert get_exclusions(tables) == {(SKIPPED_COLUMN_REASON, "level"): 1}


def test_error_lists_skipped_columns_when_no_feature_remains(read_steps):
    with pytest.raises(InputError, match=r"features: names it\. Skipped columns: mood\."):
        read_steps(ignore=["level"])


def test_repeated_name_of_an_unused_column_is_accepted(read_steps):
    steps, _ = read_steps("id,action,reward,level,note,note\na,x,1,2,p,q\n", features=["level"])
    assert steps["level"].to_pylist() == [2]


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("terminal", "0 0 1", TERMINAL_COLUMN_REASON),
        ("isTerminal", "false false true", TERMINAL_COLUMN_REASON),
        ("episode_done", "0 0 1", TERMINAL_COLUMN_REASON),
        ("Probability", ".5 .2 .5", PROBABILITY_COLUMN_REASON),
        ("rand_prob", ".5 .2 .5", PROBABILITY_COLUMN_REASON),
        ("propensity score", ".5 .2 .5", PROBABILITY_COLUMN_REASON),
        ("p_hint", ".5 .2 .5", PROBABILITY_COLUMN_REASON),
        ("done", "0 1 2", None),
        ("probDiff", "0 1 0", None),
        ("p_mastery", ".5 .2 .5", None),
    ],
)
def test_terminal_and_probability_columns_are_features_only_when_named(
    read_steps, get_exclusions, select_rows, name, values, reason
):
    rows = "".join(f"a,hint,1,{level},{value}\n" for level, value in enumerate(values.split()))
    table = f"id,action,reward,level,{name}\n{rows}"
    tables = read_steps(table)[1]
    assert get_exclusions(tables) == ({(reason, name): 1} if reason else {})
    expected = "level" if reason else f"level, {name}"
    assert ("feature names", expected) in select_rows(tables.summary, "measure", "value")
    assert read_steps(table, features=[name])[0].column_names[4:] == [name]


def test_table_with_only_a_probability_points_to_the_trial_format(read_steps):
    with pytest.raises(InputError, match="use format: trial"):
        read_steps("id,action,reward,probability\na,hint,1,0.5\n")


def create_class_table(**columns):
    """Return 8 students with 4 sessions of 3 steps. `columns` are functions of student and row."""
    columns = {"action": lambda _, row: "ab"[row % 2], "level": lambda _, row: row % 5} | columns
    rows = [
        {"id": row // 3, "reward": 1} | {name: f(row // 12, row) for name, f in columns.items()}
        for row in range(96)
    ]
    return pd.DataFrame(rows).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "compute_value", "is_skipped"),
    [
        ("StudentNo", lambda student, _: student, True),
        ("partner_id", lambda _, row: row, True),
        ("badge", lambda student, _: 20_240_100 + student, True),
        ("problem_id", lambda student, _: student, False),
        ("sat_score", lambda student, _: 1200 + student, False),
        ("student_errors", lambda student, _: student, False),
        ("milliseconds", lambda _, row: 50_000 + row, False),
    ],
)
def test_numeric_identifier_is_a_feature_only_if_it_is_listed(
    read_steps, name, compute_value, is_skipped
):
    table = create_class_table(**{name: compute_value})
    steps, tables = read_steps(table)
    assert (name not in steps.column_names) == is_skipped
    assert tables.exclusions["reason"].to_pylist() == [IDENTIFIER_COLUMN_REASON] * is_skipped
    assert name in read_steps(table, features=[name])[0].column_names


@pytest.mark.parametrize("student_column", ["student", "Full Name"])
def test_action_of_one_student_gets_a_pseudonym(read_steps, student_column):
    columns = {student_column: lambda student, _: f"pupil {student}"}
    columns["action"] = lambda student, row: "praise Ngozi" if student == 2 else "ab"[row % 2]
    steps, tables = read_steps(create_class_table(**columns))
    assert Counter(steps["action"].to_pylist()) == {"a": 42, "b": 42, "unnamed 1": 12}
    assert "Ngozi" not in str(tables.summary.to_pylist() + tables.exclusions["reason"].to_pylist())
    assert "action, unnamed 1: praise Ngozi" in tables.exclusions["detail"].to_pylist()


def test_every_label_of_free_text_gets_its_own_pseudonym(read_steps):
    table = create_class_table(answer=lambda _, row: f"is it {row}?" if row % 2 else "no idea")
    answers = read_steps(table, features=["answer"])[0]["answer"].unique().to_pylist()
    assert len(answers) == 49 and all(answer.startswith("unnamed ") for answer in answers)
