import io
import json
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from matplotlib.figure import Figure

import turncraft
from turncraft.cli.main import main


def test_decide_serves_interleaved_sessions_and_reports_invalid_lines(
    policy, policy_file, tmp_path
):
    lines = [{"session": "b", "event": "start", "explore": True}]
    tutors = {name: policy.start(seed=7, session=name, explore=name == "b") for name in "ab"}
    expected = []
    for time in range(0, 60, 3):
        for name, tutor in tutors.items():
            edit = {"time": time, "actor": "student", "event": "edit", "text": "x; " * time}
            tutor.observe(**edit)
            expected.append({"session": name, "time": time + 2, **tutor.decide(time + 2)._asdict()})
            lines += [
                {"session": name, **edit},
                {"session": name, "event": "decide", "time": time + 2},
            ]
    input_lines = [json.dumps(line).encode() for line in lines]
    invalid_lines = [
        b"{",
        b"\xff\xfe\xfd",
        b"[1]",
        b'{"session": "a", "event": "decide", "time": "soon"}',
    ]
    invalid_lines += [
        b'{"session": "a", "event": "start"}',
        b'{"session": "a", "event": [], "self": 1}',
    ]
    input_lines[9:9] = [*invalid_lines, b""]

    log = tmp_path / "log.jsonl"
    command = [
        sys.executable,
        "-m",
        "turncraft",
        "decide",
        policy_file,
        "--seed",
        "7",
        "--log",
        log,
    ]
    output = subprocess.check_output(command, input=b"\n".join(input_lines))
    responses = [json.loads(line) for line in output.splitlines()]
    assert [response["line"] for response in responses if "error" in response] == list(
        range(10, 16)
    )
    decisions = [
        response for response in responses if response.pop("line") and "error" not in response
    ]
    assert decisions == expected
    assert turncraft.analyse(log).events["event"].value_counts().to_dict() == {
        "edit": 40,
        "decision": 40,
    }


def test_replay_writes_csv_and_png(analysis, policy_file, tmp_path, capsys):
    session = "simulated-0000003"
    events = analysis.events[analysis.events["session"] <= session]
    events.to_parquet(tmp_path / "events.parquet")
    arguments = [
        "replay",
        str(policy_file),
        str(tmp_path / "events.parquet"),
        "--out",
        str(tmp_path / "out"),
    ]
    assert main([*arguments, "--session", session]) == 0
    table = pd.read_csv(tmp_path / "out.csv")
    typing_events = events.query("session == @session and actor == 'tutor' and event == 'typing'")
    assert table["tutor_moves_begun"].sum() == len(typing_events)
    assert f"would have made {table['speak'].sum()}." in capsys.readouterr().out
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert main([*arguments, "--session", "nobody"]) == 1


def test_replay_takes_the_task_from_the_log(analysis, tmp_path, capsys):
    [reference] = analysis.policy.references.values()
    policy = replace(analysis.policy, references={"Lists": reference, "Loops": reference})
    policy.save(tmp_path / "policy.json")
    events = analysis.events.query("session == 'simulated-0000000'").assign(task="Loops")
    events.to_parquet(tmp_path / "events.parquet")
    files = [str(tmp_path / name) for name in ("policy.json", "events.parquet")]
    arguments = ["replay", *files, "--out", str(tmp_path / "out")]
    assert main(arguments) == 0
    assert "no_reference" not in (tmp_path / "out.csv").read_text()
    assert main([*arguments, "--task", "Lopos"]) == 1
    assert '"Lists", "Loops"' in capsys.readouterr().err


@pytest.fixture
def replay_arguments(policy_file, tmp_path, monkeypatch):
    """Arguments that replay a short log in the working directory to grades.csv and grades.png."""
    monkeypatch.chdir(tmp_path)
    rows = [f"a,{time},student,edit,int x{';' * time}" for time in (0, 10, 20)]
    (tmp_path / "log.csv").write_text("\n".join(["session,time,actor,event,text", *rows]))
    return ["replay", str(policy_file), "log.csv", "--out", "grades"]


def read_files(directory):
    return {path.name: path.is_file() and path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize(
    ("name", "create_file"),
    [
        ("grades.csv", lambda path: path.write_text("session,outcome\na,1\n")),
        ("grades.csv", lambda path: path.touch()),
        ("grades.csv", lambda path: path.symlink_to("unmounted/grades.csv")),
        ("grades.png", lambda path: Figure().savefig(path)),
        ("grades.png", lambda path: path.mkdir()),
    ],
    ids=["table", "empty", "symlink", "figure", "directory"],
)
def test_replay_writes_nothing_if_an_output_path_is_taken(
    replay_arguments, tmp_path, capsys, name, create_file
):
    create_file(tmp_path / name)
    before = read_files(tmp_path)
    assert main(replay_arguments) == 1
    assert f"{name} exists" in capsys.readouterr().err
    assert read_files(tmp_path) == before


def test_replay_does_not_overwrite_its_input(replay_arguments, tmp_path):
    before = read_files(tmp_path)
    assert main([*replay_arguments, "--out", "log"]) == 1
    assert read_files(tmp_path) == before


def test_replay_overwrites_its_own_output_unless_a_column_was_added(replay_arguments, tmp_path):
    assert main(replay_arguments) == 0
    before = read_files(tmp_path)
    with (tmp_path / "log.csv").open("a") as log:
        log.write("\na,40,student,edit,int y;")
    assert main(replay_arguments) == 0
    after = read_files(tmp_path)
    assert after.keys() == {"log.csv", "grades.csv", "grades.png"}
    assert all(after[name] != before[name] for name in after)

    annotated = after["grades.csv"].replace(b"\r\n", b",notes\r\n")
    (tmp_path / "grades.csv").write_bytes(annotated)
    assert main(replay_arguments) == 1
    assert (tmp_path / "grades.csv").read_bytes() == annotated


def run_decide(policy_file, log, monkeypatch, time=0):
    line = json.dumps({"session": "a", "event": "decide", "time": time}).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(line)))
    return main(["decide", str(policy_file), "--log", str(log)])


@pytest.mark.parametrize(
    "content",
    [
        b"session,outcome\na,1\n",
        b'{"session": "a", "time": 0, "actor": "student", "event": "message"}\n',
        b"[1]\n",
        b"PAR1\xff\x00",
    ],
)
def test_decide_does_not_append_to_another_file(
    policy_file, tmp_path, monkeypatch, capsys, content
):
    log = tmp_path / "log.jsonl"
    log.write_bytes(content)
    assert run_decide(policy_file, log, monkeypatch) == 1
    assert "not a live tutor's log" in capsys.readouterr().err
    assert log.read_bytes() == content


def test_decide_appends_to_an_empty_file_and_to_its_own_log(policy_file, tmp_path, monkeypatch):
    log = tmp_path / "log.jsonl"
    log.touch()
    assert [run_decide(policy_file, log, monkeypatch, time) for time in (0, 3)] == [0, 0]
    assert [json.loads(line)["event"] for line in log.read_text().splitlines()] == ["decision"] * 2
