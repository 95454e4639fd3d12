import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.ingest.schemas import EVENTS
from turncraft.turn_taking.states.binning import fit_features, label_steps
from turncraft.turn_taking.states.bursts import segment_edits
from turncraft.turn_taking.states.distances import measure_distances
from turncraft.turn_taking.states.reference_solutions import ReferenceSolutions
from turncraft.turn_taking.states.steps import build_steps
from turncraft.turn_taking.states.ticks import build_ticks
from turncraft.turn_taking.timeline.features import FEATURE_NAMES


def replay_sessions(sessions, **overrides):
    """Sessions are lists of (time, actor, event) or (time, actor, event, further values)."""
    config = TurnTakingConfig.parse_values(overrides)
    schema = pa.schema([*EVENTS, *((extra.name, pa.float64()) for extra in config.extra_features)])
    events = pa.Table.from_pylist(
        [
            {"session": name, "time": time, "actor": actor, "event": event, **dict(*columns)}
            for name, rows in sessions.items()
            for time, actor, event, *columns in rows
        ],
        schema,
    )
    session_table = pa.table(
        {"session": list(sessions), "student": list(sessions), "task": [""] * len(sessions)}
    )
    distances = measure_distances(
        segment_edits(events, config.burst_gap),
        session_table,
        ReferenceSolutions(),
        config.language,
        {},
    )
    return distances, build_steps(events, distances, config), build_ticks(events, distances, config)


def make_edit(time, text):
    return time, "student", "edit", {"text": text}


APPENDIX_A = [
    make_edit(0, "String"),
    (2, "student", "typing"),
    (4, "student", "message"),
    make_edit(4.5, "String The"),
    (5, "tutor", "typing"),
    (9, "tutor", "message"),
    make_edit(10, "String The Adventure"),
    make_edit(11, "String The Adventure Quest;"),
    (12.8, "tutor", "typing"),
    make_edit(13, "String TheAdventureQuest;"),
    (17, "tutor", "message"),
    (18, "tutor", "typing"),
    (19, "tutor", "message"),
]


def test_steps_match_appendix_a_of_the_paper():
    distances, steps, _ = replay_sessions({"a": APPENDIX_A})
    assert distances.task_actions["distance"].to_pylist() == [2, 2, 3, 0]
    assert distances.task_actions["trajectory"].to_pylist() == [
        "closer",
        "no_change",
        "farther",
        "closer",
    ]
    table = label_steps(steps, fit_features([], TurnTakingConfig()))
    columns = ["time", "action", "current_action", "task_trajectory", "last_action"]
    assert [tuple(row.values()) for row in table.select(columns).to_pylist()] == [
        (0, "no_move", "task", "no_change", "task"),
        (2, "no_move", "student_dialogue", "closer", "task"),
        (5, "tutor_move", "task", "closer", "student_dialogue"),
        (9, "no_move", "no_action", "no_change", "tutor_dialogue"),
        # The wrong declaration takes effect before the tutor types, and its repair after.
        (12.8, "tutor_move", "no_action", "farther", "task"),
        (18, "tutor_move", "no_action", "closer", "tutor_dialogue"),
        (19, "no_move", "no_action", "closer", "tutor_dialogue"),
    ]
    assert steps["tutor_moves"].to_pylist() == [0, 0, 0, 1, 1, 2, 3]
    assert steps["distance_change"].to_pylist() == [-1, 0, 0, 1, -3, 0, 0]
    assert steps["task_actions"].to_pylist() == [1, 0, 0, 1, 1, 0, 0]


def test_no_ticks_occur_while_the_student_is_away():
    log = [
        make_edit(0, "a"),
        (500, "tutor", "message"),
        make_edit(1000.5, "a b"),
        make_edit(1004, "a b c"),
    ]
    _, steps, ticks = replay_sessions({"a": log}, away_after=10)
    assert steps["time"].to_pylist() == [0, 3, 6, 500, 500, 1000.5, 1003.5, 1004]
    assert ticks["time"].to_pylist() == [0, 3, 6, 9, 1002]
    assert ticks["moves"].to_pylist() == [0] * 5


def test_gap_equal_to_burst_gap_continues_the_task_action():
    distances, *_ = replay_sessions(
        {"a": [make_edit(0, "a"), make_edit(0.1, "a"), make_edit(1.6, "b"), make_edit(3.101, "c")]}
    )
    assert distances.task_actions["end"].to_pylist() == [1.6, 3.101]


def test_tutor_typing_that_times_out_is_not_a_move():
    log = [
        make_edit(0, "a"),
        (1, "tutor", "typing"),
        (200, "tutor", "typing"),
        (202, "tutor", "message"),
    ]
    _, steps, ticks = replay_sessions({"a": log})
    assert steps.filter(pa.compute.field("action") == 1)["time"].to_pylist() == [200]
    assert ticks.filter(pa.compute.field("moves") > 0)["time"].to_pylist() == [198]


def test_typing_lag_moves_the_state_of_a_message_earlier():
    log = [
        make_edit(0, "a"),
        make_edit(9, "a b"),
        (10, "tutor", "message"),
        (11, "tutor", "message"),
    ]
    _, steps, _ = replay_sessions({"a": log}, typing_lag=2)
    moves = steps.filter(pa.compute.field("action") == 1)
    assert moves["time"].to_pylist() == [8, 10]
    assert moves["idle_time"].to_pylist() == [8, 1]


def test_ticks_count_moves_in_their_window_and_are_not_free_during_typing():
    _, _, ticks = replay_sessions({"a": APPENDIX_A})
    assert ticks["time"].to_pylist() == [0, 3, 6, 9, 12, 15, 18]
    assert ticks["moves"].to_pylist() == [0, 1, 0, 0, 1, 1, 0]
    assert ticks["free"].to_pylist() == [True, True, False, True, False, False, False]


def test_decision_rows_replace_the_clock_and_forced_ones_are_not_free():
    def make_decision(time, speak, probability):
        return (
            time,
            "tutor",
            "decision",
            {"speak": speak, "probability": probability, "style": "{}"},
        )

    log = [
        make_edit(0, "a"),
        make_decision(4, True, 0.25),
        (4, "tutor", "message"),
        make_decision(8, False, 0),
    ]
    _, _, ticks = replay_sessions({"a": log})
    assert ticks.select(["time", "moves", "free", "tutor_moves"]).to_pydict() == {
        "time": [4, 8],
        "moves": [1, 0],
        "free": [True, False],
        "tutor_moves": [0, 1],
    }


def test_extra_feature_keeps_its_latest_value_within_its_session():
    log = [make_edit(0, "a"), (4, "student", "status", {"errors": 2}), make_edit(7, "b")]
    extras = [{"name": "errors", "bins": [1], "initial": -1}]
    _, steps, ticks = replay_sessions({"a": log, "b": log}, extra_features=extras)
    assert ticks["errors"].to_pylist() == [-1, -1, 2] * 2
    assert steps["errors"].to_pylist() == [-1, -1, 2, 2] * 2


@st.composite
def draw_log(draw):
    kinds = [(a, e) for a in ("student", "tutor") for e in ("typing", "message")]
    time, rows = 0, []
    for _ in range(draw(st.integers(1, 30))):
        actor, event = draw(st.sampled_from([*kinds, *[("student", "edit")] * 3]))
        distance = draw(st.integers(0, 80)) if event == "edit" else None
        rows.append((time, actor, event, {"distance": distance}))
        time += draw(st.sampled_from([0, 0.5, 1.5, 2, 3, 8, 20, 130, 400]))
    return rows


@settings(derandomize=True, deadline=None, max_examples=40)
@given(log=draw_log(), data=st.data())
def test_state_does_not_depend_on_later_events(log, data):
    prefix = log[: data.draw(st.integers(1, len(log)))]
    cutoff = prefix[-1][0]
    # Different later events, so that both logs extend past the cutoff.
    other = [
        *prefix,
        (cutoff + 0.25, "student", "edit", {"distance": 999}),
        (cutoff + 9, "tutor", "message"),
    ]
    replays = [replay_sessions({"a": rows}) for rows in (log, other)]
    event_times = {row[0] for row in log}
    for table_index in (1, 2):
        tables = (replay[table_index].select(["time", *FEATURE_NAMES]) for replay in replays)
        first, second = (
            {r["time"]: r for r in rows if r["time"] < cutoff and r["time"] not in event_times}
            for rows in map(pa.Table.to_pylist, tables)
        )
        for time in first.keys() & second.keys():
            assert first[time] == second[time]
        if table_index == 2:
            assert first.keys() == second.keys()


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(draw_log(), min_size=2, max_size=4), st.sampled_from([0, 2]))
def test_sessions_do_not_affect_each_other(sessions, lag):
    logs_by_session = {str(number): log for number, log in enumerate(sessions)}
    combined = replay_sessions(logs_by_session, typing_lag=lag)
    separate = [
        replay_sessions({name: log}, typing_lag=lag) for name, log in logs_by_session.items()
    ]
    for table_index in (1, 2):
        joined = pa.concat_tables(one[table_index] for one in separate)
        assert joined.to_pandas().equals(combined[table_index].to_pandas())
    message_count = sum(row[1:3] == ("tutor", "message") for log in sessions for row in log)
    assert sum(combined[1]["action"].to_pylist()) == message_count


def test_empty_shard_gives_empty_tables():
    distances, steps, ticks = replay_sessions({})
    assert (distances.task_actions.num_rows, steps.num_rows, ticks.num_rows) == (0, 0, 0)
