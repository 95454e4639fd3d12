import pandas as pd
import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.ingest.corpus import read_events


@pytest.fixture
def read_gradebook(write_file):
    """Return a function that joins `columns`, saved as `path`, to one session for each row."""

    def read_gradebook(columns, path="grades.csv", logged_ids=None, settings=None, **keys):
        frame = pd.DataFrame(columns)
        if "session" not in frame:
            frame["session"] = [f"s{index:02}" for index in frame.index]
        (frame.to_excel if path.endswith("xlsx") else frame.to_csv)(path, index=False)
        events = [
            {"session": name, "time": 0, "event": "edit", "actor": "student", "text": "x"}
            for name in logged_ids or frame["session"]
        ]
        return read_events(events, {"path": path, **keys}, TurnTakingConfig(**settings or {}))

    return read_gradebook


def get_outcomes(corpus):
    return corpus.sessions["outcome"].to_pylist()


def get_summary(corpus):
    return {row["measure"]: row["value"] for row in corpus.summary.to_pylist()}


@pytest.mark.parametrize("marker", ["EX", "Excused", "#NULL!", "\\N", "<NA>", ".b", "\u2014", " "])
def test_marker_is_a_counted_missing_value(read_gradebook, get_exclusions, marker):
    columns = {"pretest": [20, 20], "posttest": [60, marker], "gpa": [marker, 3.5]}
    corpus = read_gradebook(columns, settings={"covariates": ["gpa"]})
    assert get_outcomes(corpus) == [0.5, None]
    assert corpus.sessions["gpa"].to_pylist() == [None, 3.5]
    assert get_exclusions(corpus) == {"no posttest": 1}


@pytest.mark.parametrize("path", ["grades.csv", "grades.xlsx"])
def test_missing_values_match_as_numbers_and_as_words(read_gradebook, path):
    columns = {"outcome": [7, "-9.00", "Sick", 9], "age": [-9, 20, 21, 22]}
    settings = {"covariates": ["age"]}
    corpus = read_gradebook(columns, path, settings=settings, missing_values=[-9, "sick"])
    assert get_outcomes(corpus) == [7, None, None, 9]
    assert corpus.sessions["age"].to_pylist() == [None, 20, 21, 22]


@pytest.mark.parametrize(
    ("outcomes", "is_doubtful"),
    [
        ([55, 70, 85, -9], True),
        ([55, 70, 85, 999], True),
        ([55, 70, 85, 99], False),
        ([-12, 4, 20, -9], False),
        ([0, 1, 2, -1], False),
    ],
)
def test_undeclared_sentinel_is_pointed_out(read_gradebook, outcomes, is_doubtful):
    warning = get_summary(read_gradebook({"outcome": outcomes})).get("doubtful outcome", "")
    assert (f"missing_values: [{outcomes[-1]}]" in warning) == is_doubtful


@pytest.mark.parametrize("words", [("Pass", "FAIL"), ("P", "F"), ("complete", "incomplete")])
def test_pass_and_fail_are_one_and_zero(read_gradebook, words):
    assert get_outcomes(read_gradebook({"outcome": [*words, "EX"]})) == [1, 0, None]


@pytest.mark.parametrize("outcomes", [[80, "fail"], ["F", "B"]])
def test_words_of_unknown_value_are_rejected(read_gradebook, outcomes):
    with pytest.raises(InputError, match=r"is not a number.*outcome_values"):
        read_gradebook({"outcome": outcomes})


def test_outcome_values_map_letters_and_take_precedence_over_markers(read_gradebook):
    values = {"A-": 3.7, "F": 0, "EX": 5}
    corpus = read_gradebook({"outcome": ["a\u2212", " F", "EX", 2, "NA"]}, outcome_values=values)
    assert get_outcomes(corpus) == [3.7, 0, 5, 2, None]
    with pytest.raises(InputError, match='row 3: outcome "B" is not a number'):
        read_gradebook({"outcome": ["F", "B"]}, outcome_values=values)


@pytest.mark.parametrize("max_score", [None, 100, 1])
def test_percent_cells_of_a_workbook_are_fractions_of_max_score(read_gradebook, max_score):
    columns = {"pretest": [0.2, 0.5], "posttest": [0.6, 1.05]}
    corpus = read_gradebook(columns, "grades.xlsx", settings={"max_score": max_score})
    assert get_outcomes(corpus) == pytest.approx([0.5, 1.1])


@pytest.mark.parametrize(
    ("posttests", "is_rejected"),
    [
        (range(24, 44), False),
        (range(85, 105), False),
        (range(21, 41), True),
        (range(95, 115), True),
    ],
)
def test_doubtful_scale_names_max_score_which_settles_it(read_gradebook, posttests, is_rejected):
    columns = {"pretest": 10, "posttest": posttests}
    if is_rejected:
        with pytest.raises(InputError, match="Set max_score"):
            read_gradebook(columns)
    else:
        assert "Set max_score" in get_summary(read_gradebook(columns))["doubtful scale"]
    corpus = read_gradebook(columns, settings={"max_score": 100})
    assert "doubtful scale" not in get_summary(corpus)
    assert get_outcomes(corpus) == pytest.approx([(score - 10) / 90 for score in posttests])


@pytest.mark.parametrize(
    ("graded_ids", "logged_ids", "expected"),
    [
        (["7.0", "8.00"], ["7", "8"], [1, 2]),
        (["7", "8"], ["7.0", "8.0"], [1, 2]),
        (["7.1", "8"], ["7.10", "8"], [None, 2]),
    ],
)
def test_integer_id_matches_its_float_spelling(read_gradebook, graded_ids, logged_ids, expected):
    corpus = read_gradebook({"session": graded_ids, "outcome": [1, 2]}, logged_ids=logged_ids)
    assert get_outcomes(corpus) == expected
