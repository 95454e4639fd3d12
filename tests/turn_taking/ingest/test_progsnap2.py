import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from turncraft.errors import InputError
from turncraft.turn_taking.ingest.snapshot_reconstruction import KEYSTROKE_MISMATCH

STATES = {
    "s/1": {"a.py": "x = 1"},
    "s/2": {"a.py": "x = 1", "lib/b.py": "y"},
    "s/3": {"a.py": "x = 25", "lib/b.py": "y"},
}
SNAPSHOTS = ["x = 1", "x = 1\ny", "x = 25\ny"]


def build_event(second, kind, **columns):
    return {
        **{"EventType": kind, "SubjectID": "007", "ProblemID": "p", "AssignmentID": "week1"},
        **{"ServerTimestamp": f"2025-03-31T10:00:{second:02}", "ServerTimezone": "-0500"},
        **columns,
    }


def build_edits(ids=STATES):
    return [build_event(index, "File.Edit", CodeStateID=state) for index, state in enumerate(ids)]


@pytest.fixture
def load_dataset(write_file, load_corpus):
    """Return a function that reads the directory `set` with `events` as its main table."""

    def load_dataset(events, path="set", **keys):
        write_file("set/MainTable.csv", pd.DataFrame(events).to_csv(index=False))
        return load_corpus(format="progsnap2", path=path, **keys)

    return load_dataset


@pytest.fixture
def state_directories(write_file):
    for state, files in STATES.items():
        for name, code in {**files, ".DS_Store": "hidden", "a.pyc": "\0"}.items():
            write_file(f"set/CodeStates/{state}/{name}", code)


def get_texts(corpus):
    return corpus.events["text"].to_pylist()


def test_code_state_directories_are_read_unpacked_or_zipped(
    load_dataset, load_corpus, state_directories
):
    assert get_texts(load_dataset(build_edits())) == SNAPSHOTS
    shutil.make_archive("packed", "zip", base_dir="set")
    assert get_texts(load_corpus(format="progsnap2", path="packed.zip")) == SNAPSHOTS


@pytest.mark.parametrize(
    "name", ["CodeStates/CodeStates.csv", "CodeState.csv", "LinkTables/CodeStates.csv"]
)
def test_code_states_are_read_from_a_table(write_file, load_dataset, name):
    table = [(state, *file) for state, files in STATES.items() for file in files.items()]
    columns = ["CodeStateID", "CodeStateSection", "Code"]
    write_file(f"set/{name}", pd.DataFrame(table[::-1], columns=columns).to_csv(index=False))
    assert get_texts(load_dataset(build_edits())) == SNAPSHOTS


@pytest.fixture
def commits(write_file):
    def run_git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    run_git("init", "clone")
    hashes = []
    for files in STATES.values():
        for name, code in files.items():
            write_file(f"clone/{name}", code)
        run_git("-C", "clone", "add", ".")
        run_git("-C", "clone", "commit", "--no-gpg-sign", "-m", "Edit")
        hashes.append(run_git("-C", "clone", "rev-parse", "HEAD"))
    run_git("clone", "--bare", "--no-local", "clone", "set/CodeStates")
    return hashes


def test_code_states_are_read_from_git(write_file, load_dataset, commits, get_exclusions):
    corpus = load_dataset(build_edits([*commits, "0" * 40, "--all"]))
    assert get_texts(corpus) == SNAPSHOTS
    assert get_exclusions(corpus) == {("code state not found", "File.Edit"): 2}
    write_file("set/CodeStates/objects/info/alternates", str(Path("clone/.git/objects").absolute()))
    with pytest.raises(InputError, match="alternates leads outside the data set"):
        load_dataset(build_edits(commits))


def build_keystroke(second, file, location, inserted="", deleted=""):
    changes = {"SourceLocation": location, "InsertText": inserted, "DeleteText": deleted}
    return build_event(second, "File.Edit", CodeStateSection=file, **changes)


def test_keystrokes_are_replayed_into_snapshots(load_dataset):
    typed = [
        build_keystroke(0, "a.py", 0, "x = 1"),
        build_keystroke(1, "b.py", 0, "y"),
        build_keystroke(2, "a.py", "Text:1:5", "25", "1"),
    ]
    renamed = build_event(
        3, "File.Rename", CodeStateSection="a.py", DestinationCodeStateSection="c.py"
    )
    deleted = build_event(4, "File.Delete", CodeStateSection="b.py")
    assert get_texts(load_dataset([*typed, renamed, deleted][::-1])) == [
        *SNAPSHOTS,
        "y\nx = 25",
        "x = 25",
    ]
    with pytest.raises(InputError, match=r"MainTable\.csv, row 3"):
        load_dataset(typed[1:])


def test_interventions_requests_and_scores_are_classified(
    load_dataset, state_directories, select_rows, get_exclusions
):
    corpus = load_dataset(
        [
            *build_edits(["s/1"]),
            build_event(1, "X-HintRequest"),
            build_event(2, "Intervention", InterventionCategory="Hint", InterventionMessage="Look"),
            build_event(3, "Run.Test", Score=1),
            build_event(4, "Submit", Score=0.5),
            build_event(5, "Intervention", InterventionCategory="EarnedGrade", Score=0.75),
            build_event(6, "File.Edit", CodeStateID="s/2", ProblemID="q"),
        ]
    )
    assert select_rows(corpus.events, "session", "actor", "event", "text")[1:3] == [
        *(("007/p", "student", "message", None), ("007/p", "tutor", "message", "Look"))
    ]
    assert select_rows(corpus.sessions, "student", "task", "outcome") == [
        ("007", "p", 0.75),
        ("007", "q", None),
    ]
    assert get_exclusions(corpus) == {
        **{("unused event type", "Run.Test"): 1, ("unused event type", "Submit"): 1},
        **{("a grade, not a tutor move", "Intervention"): 1, "no score": 1},
    }


def test_custom_session_key_joins_a_grades_table(
    write_file, load_dataset, state_directories, select_rows
):
    events = [
        item | {"ProblemID": str(index), "Score": 1} for index, item in enumerate(build_edits())
    ]
    grades = {"path": write_file("grades.csv", "SubjectID,exam\n007,61\n")}
    corpus = load_dataset(
        events,
        columns={"session": ["SubjectID", "AssignmentID"]},
        sessions=grades | {"columns": {"student": "SubjectID", "outcome": "exam"}},
    )
    assert select_rows(corpus.sessions, "session", "task", "outcome") == [
        ("007/week1", "week1", 61)
    ]


def test_submissions_are_edits_when_the_dataset_has_none(
    load_dataset, state_directories, get_exclusions
):
    kinds = [("Run.Program", "s/1"), ("Compile", "s/1"), ("Submit", "s/2"), ("Submit", "s/3")]
    events = [
        build_event(
            0, kind, CodeStateID=state, Order=order, ServerTimestamp=f"3/31/2025 10:0{order // 3}"
        )
        for order, (kind, state) in enumerate(kinds)
    ]
    corpus = load_dataset([events[index] for index in (2, 0, 3, 1, 2)])
    assert get_texts(corpus) == SNAPSHOTS
    assert get_exclusions(corpus) == {"code unchanged": 1, "duplicate": 1}


def test_timezone_column_applies_to_each_row(load_dataset, state_directories):
    clocks = [("10:00:00", "-0500"), ("15:00:01", "UTC"), ("18:00:02", "Europe/Helsinki")]
    events = [
        edit | {"ServerTimestamp": f"2025-03-31T{clock}", "ServerTimezone": zone}
        for edit, (clock, zone) in zip(build_edits(), clocks, strict=True)
    ]
    assert load_dataset(events).events["time"].to_pylist() == [0, 1, 2]


def test_paths_outside_the_dataset_are_rejected(
    write_file, load_dataset, load_corpus, state_directories
):
    outside = Path(write_file("private/notes.txt", "private")).absolute()
    Path("set/CodeStates/linked").symlink_to(outside.parent)
    Path("set/CodeStates/s/1/notes.txt").symlink_to(outside)
    for state in ("../../private", str(outside.parent), "linked", "s/1"):
        with pytest.raises(InputError, match="leads outside the data set"):
            load_dataset(build_edits([state]))
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr("../MainTable.csv", "")
    with pytest.raises(InputError, match="leads outside it"):
        load_corpus(format="progsnap2", path="set.zip")


def test_incomplete_dataset_is_rejected(write_file, load_dataset, load_corpus):
    with pytest.raises(InputError, match="has no code"):
        load_dataset(build_edits())
    with pytest.raises(InputError, match=r"holds no MainTable\.csv"):
        load_corpus(format="progsnap2", path=str(Path(write_file("other/log.csv", "")).parent))
    with pytest.raises(InputError, match="cannot be unpacked"):
        load_corpus(format="progsnap2", path="other/log.csv")


def build_snapshot(second, code, kind="File.Edit", **columns):
    return build_event(second, kind, Code=code, **columns)


def test_code_state_directories_may_be_grouped_by_subject(write_file, load_dataset, get_exclusions):
    # Subject 1 has no state 2, and the directory of subject 2 must not be taken for it.
    for subject, state in ("11", "13", "21"):
        write_file(f"set/CodeStates/{subject}/{state}/a.py", f"code {subject}{state}")
    events = [
        build_event(index, "File.Edit", SubjectID=subject, CodeStateID=state)
        for index, (subject, state) in enumerate(["11", "21", "13", "12"])
    ]
    corpus = load_dataset(events)
    assert get_texts(corpus) == ["code 11", "code 13", "code 21"]
    assert get_exclusions(corpus) == {("code state not found", "File.Edit"): 1}


@pytest.mark.parametrize("layout", ["{subject}/game", "{subject}/game/.git", "{subject}"])
def test_git_repositories_may_be_grouped_by_subject_and_project(load_dataset, commits, layout):
    shutil.move("set/CodeStates", "bare")
    events = []
    for subject in ("ann", "bo"):
        shutil.copytree("bare", f"set/CodeStates/{layout.format(subject=subject)}")
        events += [e | {"SubjectID": subject, "ProjectID": "game"} for e in build_edits(commits)]
    assert get_texts(load_dataset(events)) == SNAPSHOTS * 2


def write_database(path, **tables):
    Path(path).parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        for name, rows in tables.items():
            pd.DataFrame(rows).to_sql(name, database, index=False)


@pytest.mark.parametrize("path", ["set/log.db", "set", "packed.zip"])
@pytest.mark.usefixtures("write_file")
def test_dataset_is_read_from_sqlite(load_corpus, path):
    states = [{"CodeStateID": index, "Code": code} for index, code in enumerate(SNAPSHOTS)]
    write_database("set/log.db", MainTable=build_edits(range(3)), CodeStates=states)
    shutil.make_archive("packed", "zip", base_dir="set")
    assert get_texts(load_corpus(format="progsnap2", path=path)) == SNAPSHOTS


def test_code_states_beside_a_database_need_the_path_of_the_directory(
    load_corpus, state_directories
):
    write_database("set/log.db", MainTable=build_edits())
    assert get_texts(load_corpus(format="progsnap2", path="set")) == SNAPSHOTS
    with pytest.raises(InputError, match="set path to their directory"):
        load_corpus(format="progsnap2", path="set/log.db")
    write_database("other.db", Events=build_edits())
    with pytest.raises(InputError, match="holds no table MainTable"):
        load_corpus(format="progsnap2", path="other.db")


def test_delete_length_replaces_delete_text(load_dataset):
    events = [
        build_keystroke(0, "a.py", 0, "total = 250"),
        build_keystroke(1, "a.py", 9) | {"DeleteLength": 2},
        build_keystroke(2, "a.py", 0, "n") | {"DeleteLength": 5},
        build_keystroke(3, "a.py", 1, deleted=" ") | {"EventType": "File.Delete"},
    ]
    assert get_texts(load_dataset(events)) == ["total = 250", "total = 2", "n = 2", "n= 2"]
    with pytest.raises(InputError, match=r'row 3: DeleteLength "-2.*" is not a number of char'):
        load_dataset([events[0], events[1] | {"DeleteLength": -2}])


@pytest.mark.parametrize(
    "mismatch", [{"SourceLocation": 9}, {"DeleteText": "z"}, {"DeleteLength": 4}]
)
def test_keystroke_that_does_not_fit_excludes_only_its_session(load_dataset, select_rows, mismatch):
    lost = [build_keystroke(0, "a.py", 0, "if"), build_keystroke(1, "a.py", 1, "x") | mismatch]
    lost.append(build_event(2, "Intervention"))
    corpus = load_dataset([*lost, build_keystroke(3, "a.py", 0, "do") | {"SubjectID": "008"}])
    assert select_rows(corpus.events, "session", "text") == [("008/p", "do")]
    assert select_rows(corpus.exclusions, "excluded", "reason", "detail", "session") == [
        ("session", KEYSTROKE_MISMATCH, "set/MainTable.csv, row 3", "007/p")
    ]


def test_keystrokes_continue_from_changes_that_are_not_the_students(load_dataset, get_exclusions):
    events = [
        build_event(0, "File.Create", CodeStateSection="a.py", InsertText="a"),
        build_keystroke(1, "a.py", 1, "b") | {"EventInitiator": "InstructorDirectAction"},
        build_keystroke(2, "a.py", 2, "c") | {"EventInitiator": "ToolReaction"},
    ]
    corpus = load_dataset(events)
    assert get_texts(corpus) == ["abc"]
    assert get_exclusions(corpus) == {
        "initial content of a file": 1,
        "initiated by an instructor": 1,
    }


def test_keystrokes_are_replayed_when_snapshots_are_sparse(load_dataset):
    events = [build_keystroke(index, "a.py", index, key) for index, key in enumerate("a b")]
    events[-1]["Code"] = "a b"
    corpus = load_dataset([*events, build_snapshot(3, "a b", "Run.Program")])
    assert get_texts(corpus) == ["a", "a ", "a b"]


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"EventInitiator": "InstructorIndirectAction"}, "initiated by an instructor"),
        ({"EventInitiator": "TeamMemberDirectAction", "TeamID": 3}, "initiated by a team member"),
        ({"LoggingErrorID": "outage"}, "marked with a LoggingErrorID"),
    ],
)
def test_events_that_are_not_the_students_are_excluded(
    load_dataset, get_exclusions, columns, reason
):
    excluded = [build_snapshot(1, "b", **columns), build_event(2, "X-HintRequest", **columns)]
    corpus = load_dataset([build_snapshot(0, "a"), *excluded])
    assert get_texts(corpus) == ["a"]
    assert get_exclusions(corpus) == {reason: 1, (reason, "X-HintRequest"): 1}


def test_team_members_edits_and_instructors_interventions_are_kept(load_dataset):
    edit = build_snapshot(0, "a", EventInitiator="TeamMemberDirectAction", TeamID="007")
    hint = build_event(1, "Intervention", EventInitiator="InstructorDirectAction")
    assert load_dataset([edit, hint]).events["actor"].to_pylist() == ["student", "tutor"]


@pytest.mark.parametrize("keys", [{}, {"columns": {"session": "SessionID"}}])
def test_unknown_subject_is_excluded(load_dataset, get_exclusions, keys):
    unknown = build_snapshot(0, "a", SubjectID="UNKNOWN", SessionID="first")
    corpus = load_dataset([unknown, build_snapshot(1, "b", SessionID="second")], **keys)
    assert corpus.sessions["student"].to_pylist() == ["007"]
    assert get_exclusions(corpus) == {("no subject", "File.Edit"): 1}


def test_code_without_a_section_is_the_whole_work(load_dataset, get_exclusions):
    steps = [
        ("Submit", "", "a"),
        ("Compile", "a.py", "a"),
        ("Submit", "", "a2"),
        ("Compile", "b.py", "b"),
        ("Submit", "", "b"),
        ("Submit", "", "a2\nb"),
        ("Submit", "", ""),
    ]
    corpus = load_dataset(
        [
            build_snapshot(index, code, kind, CodeStateSection=section)
            for index, (kind, section, code) in enumerate(steps)
        ]
    )
    assert get_texts(corpus) == ["a", "a2", "a2\nb"]
    assert get_exclusions(corpus) == {"code unchanged": 3, ("code not logged", "Submit"): 1}


def test_renamed_file_is_not_doubled(load_dataset):
    events = [
        build_snapshot(0, "a", CodeStateSection="a.py"),
        build_event(1, "File.Rename", CodeStateSection="a.py", DestinationCodeStateSection="b.py"),
        build_snapshot(2, "ab", CodeStateSection="b.py"),
    ]
    assert get_texts(load_dataset(events)) == ["a", "a", "ab"]


def test_blank_code_state_id_marks_unknown_code(load_dataset):
    states = [("first", "a"), ("", ""), ("cleared", "")]
    events = [build_snapshot(i, code, CodeStateID=state) for i, (state, code) in enumerate(states)]
    assert get_texts(load_dataset(events)) == ["a", ""]


def test_submissions_are_edits_when_edits_have_no_code(load_dataset):
    events = [build_event(0, "File.Edit"), build_snapshot(1, "a", "Submit")]
    assert get_texts(load_dataset(events)) == ["a"]


@pytest.mark.parametrize("score", [-0.5, 1.5])
def test_score_outside_the_unit_interval_is_rejected(load_dataset, score):
    events = [build_snapshot(0, "a"), build_event(1, "Submit", Score=score)]
    with pytest.raises(InputError, match=rf'row 3: Score "{score}" is outside \[0, 1\]'):
        load_dataset(events)
    assert get_texts(load_dataset(events, columns={"Score": []})) == ["a"]


@pytest.mark.parametrize(("scope", "expected"), [("Global", ["b", "a"]), ("None", ["a", "b"])])
def test_order_breaks_ties_unless_its_scope_is_none(write_file, load_dataset, scope, expected):
    write_file("set/DatasetMetadata.csv", f"Property,Value\nEventOrderScope,{scope}\n")
    events = [build_snapshot(0, "a", Order=2), build_snapshot(0, "b", Order=1)]
    assert get_texts(load_dataset(events)) == expected


def test_timestamps_may_hold_their_offset(load_dataset):
    times = ["2025-03-31T10:00:00.250000+0200", "2025-03-31T08:00:01+0000"]
    events = [build_snapshot(0, time, ServerTimestamp=time, ServerTimezone="") for time in times]
    assert load_dataset(events).events["time"].to_pylist() == [0, 0.75]
