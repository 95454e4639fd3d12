import pandas as pd
import pytest

import turncraft


def analyse_snapshots(snapshots, tasks=None, **settings):
    """`snapshots` gives each student's snapshots, ten seconds apart."""
    events = [
        {"session": name, "time": 10 * step, "actor": "student", "event": "edit", "text": text}
        for name, texts in snapshots.items()
        for step, text in enumerate(texts)
    ]
    sessions = pd.DataFrame(
        {"session": list(snapshots), "task": tasks or "t", "outcome": range(len(snapshots))}
    )
    return turncraft.analyse(events, sessions, **settings)


SNAPSHOTS = {"a": ["int x", "int x = 1;"], "b": ["int", "int other = 2; other++;"]}


def test_live_distance_excludes_the_students_own_solution():
    actions = analyse_snapshots(SNAPSHOTS).task_actions
    assert actions["distance"].tolist() == [3, 0, 7, 0]
    assert actions["live_distance"].tolist() == [6, 3, 4, 3]


def test_short_final_snapshot_is_not_a_reference():
    assert sorted(analyse_snapshots(SNAPSHOTS | {"c": ["int"]}).bank.students["t"]) == ["a", "b"]


def test_new_student_replaces_at_most_one_reference():
    snapshots = {f"s{number}": ["a;"] for number in range(40)}
    before, after = (
        set(analyse_snapshots(w).bank.students["t"])
        for w in (snapshots, snapshots | {"new": ["a;"]})
    )
    assert len(before) == 12 and after - before <= {"new"}


def test_task_with_one_student_has_no_reference_and_is_not_analysed():
    analysis = analyse_snapshots(SNAPSHOTS | {"c": ["int y", "int y;"]}, ["t", "t", "alone"])
    assert analysis.task_actions["live_distance"].isna().tolist() == [False] * 4 + [True] * 2
    assert analysis.verdict["sessions_analysed"] == 2


def test_target_and_starter_are_read_from_files(tmp_path):
    (tmp_path / "solutions").mkdir()
    (tmp_path / "solutions/t.java").write_text("\ufeffint n = 5;", "utf-8")
    (tmp_path / "starter.java").write_text("int x = 1")
    paths = {"target": str(tmp_path / "solutions"), "starter": str(tmp_path / "starter.java")}
    first = analyse_snapshots(SNAPSHOTS, **paths).task_actions[:2]
    assert first["live_distance"].tolist() == [3, 0]
    assert (
        first["trajectory"].tolist() == first["live_trajectory"].tolist() == ["farther", "closer"]
    )
    with pytest.raises(turncraft.InputError, match="no file for any task"):
        analyse_snapshots(SNAPSHOTS, "other", **paths)


def test_tilde_in_target_and_starter_is_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "solutions").mkdir()
    (tmp_path / "solutions/t.java").write_text("int n = 5;")
    (tmp_path / "starter.java").write_text("int x = 1")
    analysis = analyse_snapshots(SNAPSHOTS, target="~/solutions", starter="~/starter.java")
    assert analysis.task_actions["live_distance"].tolist()[:2] == [3, 0]
    assert analysis.task_actions["live_trajectory"][0] == "farther"
    # The workflow checksums the paths in the settings.
    assert analysis.settings.target == str(tmp_path / "solutions")
    assert analysis.settings.starter == str(tmp_path / "starter.java")
