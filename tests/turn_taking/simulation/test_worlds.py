"""The worlds, as `turncraft.simulate` writes them and `turncraft.analyse` reads them."""

import numpy as np
import pytest

import turncraft


def simulate_frames(world, session_count, **options):
    tables = turncraft.simulate(
        1, sessions=session_count, world=world, snapshots="distance", **options
    )
    return [table.to_pandas() for table in tables]


def test_reply_only_tutor_answers_each_message_after_2_seconds_and_is_untested():
    events, sessions = simulate_frames("reply_only", 25)
    messages = events.query("event == 'message' and time > 0")
    asked, answered = (
        messages.query(f"actor == '{name}'")["time"] for name in ("student", "tutor")
    )
    assert answered.to_numpy() == pytest.approx(asked.to_numpy() + 2)
    analysis = turncraft.analyse(events, sessions)
    assert analysis.verdict["outcome"]["finding"] == "untested"
    assert analysis.policy.move_rate == 0


def test_help_seeking_after_a_step_back_rises_with_the_pretest():
    events, sessions = simulate_frames("help_seeking", 40)
    changes = events.dropna(subset="distance").groupby("session")["distance"].diff()
    events["is_step_back"] = changes.reindex(events.index).ffill() > 0
    questions = events.query("actor == 'student' and event == 'message'")
    fractions = questions.groupby("session")["is_step_back"].mean()
    assert np.corrcoef(fractions, sessions["pretest"])[0, 1] > 0.25


def test_coarse_clock_floors_only_the_chat_and_is_untested():
    events, sessions = simulate_frames("coarse_clock", 25)
    assert (events.query("event == 'message'")["time"] % 60 == 0).all()
    assert (events.query("event == 'edit'")["time"] % 60 > 0).mean() > 0.9
    outcome = turncraft.analyse(events, sessions).verdict["outcome"]
    assert (outcome["finding"], outcome["sessions_needed"]) == ("untested", None)


def test_sections_column_is_pointed_out():
    verdict = turncraft.analyse(*simulate_frames("sections", 40)).verdict
    assert verdict["unused_group_columns"] == ["section"]


def test_attrition_leaves_posttests_missing():
    _, sessions = simulate_frames("attrition", 60)
    assert 0.1 < sessions["posttest"].isna().mean() < 0.45


def test_course_grade_gives_a_student_one_style_and_one_posttest():
    events, sessions = simulate_frames("course_grade", 20, randomised=True)
    sessions["style"] = events.groupby("session")["style"].first().to_numpy()
    assert len(sessions[["student", "style", "posttest"]].drop_duplicates()) == 2
    assert sessions["style"].nunique() == 2
