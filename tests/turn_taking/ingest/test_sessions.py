import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.ingest.corpus import read_events
from turncraft.turn_taking.ingest.sessions import validate_outcomes


@pytest.fixture
def read_graded_corpus(write_file):
    """Return a function that joins the CSV text `table` to `sessions` of one edit each."""

    def read_graded_corpus(table, sessions="ab", **settings):
        events = [
            {"session": name, "time": 0, "event": "edit", "actor": "student", "text": "x"}
            for name in sessions
        ]
        return read_events(
            events, table and write_file("grades.csv", table), TurnTakingConfig(**settings)
        )

    return read_graded_corpus


def test_normalised_gain_is_null_with_a_reason_when_undefined(
    read_graded_corpus, select_rows, get_exclusions
):
    table = "Session,Pre-test,Post test\na,20,60\nb,50%,25%\nc,100,100\nd,,70\nz,1,2\na,20,60\n"
    corpus = read_graded_corpus(table, "abcde")
    assert select_rows(corpus.sessions, "pretest", "outcome") == [
        *((20, 0.5), (50, -0.5), (100, None), (None, None), (None, None))
    ]
    assert get_exclusions(corpus) == {
        **{"pretest at the ceiling": 1, "no pretest": 1, "no grade": 1},
        **{"no such session in the logs": 1, "duplicate": 1},
    }


def test_percentages_are_relative_to_max_score(read_graded_corpus, select_rows):
    corpus = read_graded_corpus("session,pretest,posttest\na,50%,15\n", "a", max_score=20)
    assert select_rows(corpus.sessions, "pretest", "outcome") == [(10, 0.5)]


def test_sessions_table_is_optional(read_graded_corpus):
    corpus = read_graded_corpus(None, "a")
    assert corpus.sessions.to_pylist() == [
        {"session": "a", "student": "a", "tutor": "", "task": ""}
        | dict.fromkeys(("pretest", "posttest", "outcome"))
    ]
    assert corpus.exclusions.num_rows == 0
    validate_outcomes(corpus.sessions, folds=5)


def test_table_without_sessions_is_joined_by_student(write_file, select_rows, get_exclusions):
    events = [
        {"session": session, "time": 0, "actor": "student", "event": "edit", "text": "x"}
        for session in "abc"
    ]
    grades = write_file("tables/grades.csv", "student,outcome\np,4\nq,5\nr,1\n")
    named = [event | {"student": student} for event, student in zip(events, "ppq", strict=True)]
    write_file("tables/students.csv", "session,student\na,p\nb,p\nc,q\n")
    for corpus in (read_events(named, grades), read_events(events, "tables")):
        assert select_rows(corpus.sessions, "student", "outcome") == [("p", 4), ("p", 4), ("q", 5)]
        assert get_exclusions(corpus) == {"no such student in the logs": 1}


def test_labels_are_normalised_and_covariates_are_typed(read_graded_corpus, select_rows):
    table = "session,task,gpa,major\na,Loops,3.5,CS\nb,loops ,,\nc,loops,n/a,7\n"
    corpus = read_graded_corpus(table, "abc", covariates=["gpa", "major"])
    assert select_rows(corpus.sessions, "task", "gpa", "major") == [
        *(("loops", 3.5, "CS"), ("loops", None, None), ("loops", None, "7"))
    ]
    with pytest.raises(InputError, match=r'no column "age".*covariates'):
        read_graded_corpus(table, covariates=["age"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("session,outcome\n,1\n", 'column "session" is empty'),
        ("session,pretest,posttest\na,8,19\n", "highest score is 19, but max_score is 100"),
        (
            "session,pretest,posttest\na,20,130\n",
            'row 2: posttest "130" is not from 0 to max_score',
        ),
        ("session,pretest,posttest\na,-99,30\n", 'pretest "-99" is not from 0 to max_score'),
        ("session,pretest,posttest\na,0.4,80\n", "pretest runs from 0 to 1"),
        ("session,pretest,final\na,20,30\n", 'no column "posttest"'),
        ("session,grade\na,20\n", 'no column "outcome"'),
        ("room,outcome\na,20\n", 'no column "session"'),
        ("session,outcome\na,B+\n", r'row 2: outcome "B\+" is not a number'),
        ("session,outcome\na,1\na,2\n", 'row 3: outcome "2" differs from an earlier row'),
        ("session,outcome\nx,1\n", "names no session that the logs have"),
    ],
)
def test_invalid_sessions_table_is_rejected(read_graded_corpus, table, message):
    with pytest.raises(InputError, match=message):
        read_graded_corpus(table)


def test_scale_check_depends_on_sample_size_and_skips_explicit_outcomes(read_graded_corpus):
    lines = [f"{index},10,{21 + index}\n" for index in range(10)]
    assert (
        read_graded_corpus("session,pretest,posttest\n" + lines[9], "9")
        .sessions["outcome"]
        .null_count
        == 0
    )
    with pytest.raises(InputError, match="highest score is 30"):
        read_graded_corpus("session,pretest,posttest\n" + "".join(lines), "0123456789")
    assert (
        read_graded_corpus("session,pretest,outcome\na,-0.5,2\n", "a")
        .sessions["pretest"][0]
        .as_py()
        == -0.5
    )


def test_scores_out_of_50_are_rejected_when_max_score_is_100(read_graded_corpus):
    names = "abcdefghijklmnopqrst"
    lines = [f"{name},10,{50 - index}\n" for index, name in enumerate(names)]
    table = "session,pretest,posttest\n" + "".join(lines)
    with pytest.raises(InputError, match="highest score is 50, but max_score is 100"):
        read_graded_corpus(table, names)
    assert read_graded_corpus(table, names, max_score=50).sessions["outcome"][0].as_py() == 1


@pytest.mark.parametrize("row", ["{name},10,50\n", "{name},{index},{index}\n"])
def test_equal_gains_are_reported_instead_of_a_scale_error(read_graded_corpus, row):
    names = "abcdefghijklmnopqrst"
    lines = [row.format(name=name, index=index) for index, name in enumerate(names)]
    corpus = read_graded_corpus("session,pretest,posttest\n" + "".join(lines), names)
    with pytest.raises(InputError, match="All 20 outcomes are equal"):
        validate_outcomes(corpus.sessions, folds=2)


def test_constant_outcomes_and_too_few_students_are_rejected(read_graded_corpus):
    with pytest.raises(InputError, match=r"All 2 outcomes are equal \(3\)"):
        validate_outcomes(read_graded_corpus("session,outcome\na,3\nb,3\n").sessions, folds=2)
    sessions = read_graded_corpus("session,student,outcome\na,p,1\nb,p,2\nc,q,3\n", "abc").sessions
    validate_outcomes(sessions, folds=2)
    with pytest.raises(InputError, match=r"fewer students with an outcome \(2\) than folds \(3\)"):
        validate_outcomes(sessions, folds=3)


def test_unmapped_score_columns_are_rejected(read_graded_corpus):
    table = "session,student,pre,post\na,ann,20,60\n"
    with pytest.raises(InputError, match='no column "outcome"'):
        read_graded_corpus(table)
    events = [{"session": "a", "time": 0, "event": "edit", "actor": "student", "text": "x"}]
    corpus = read_events(events, {"path": "grades.csv", "columns": {"outcome": []}})
    assert corpus.sessions["student"].to_pylist() == ["ann"]
