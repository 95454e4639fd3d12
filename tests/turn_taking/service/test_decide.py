"""`turncraft decide` across restarts and write failures."""

import errno
import io
import json
import os
import shutil
import subprocess
import sys

import pytest

from turncraft.cli.main import main
from turncraft.turn_taking.service import line_protocol, log_file


@pytest.fixture
def log(tmp_path):
    return tmp_path / "live.jsonl"


@pytest.fixture
def run_decide(policy_file, log, monkeypatch):
    def run_with_messages(*messages, options=()):
        lines = "\n".join(json.dumps({"session": "a", "event": "decide"} | m) for m in messages)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
        return main(["decide", str(policy_file), "--explore", "--log", str(log), *options])

    return run_with_messages


def read_rows(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_restart_continues_the_session(policy, run_decide, log, capsys):
    start = {"event": "start", "seed": 4, "student": "u7"}
    tutor = policy.start(session="a", explore=True, seed=4, student="u7")
    for times in (range(0, 60, 3), range(57, 120, 3)):
        assert run_decide(start, *({"time": t, "available": t != 9} for t in times)) == 0
        for time in times:
            tutor.decide(time, available=time != 9)
    assert read_rows(log) == tutor.log()
    assert "error" not in capsys.readouterr().out


def test_unseeded_session_has_one_style_after_a_restart_and_after_its_end(run_decide, log):
    run_decide({"time": 0})
    run_decide({"time": 3}, {"event": "end"}, {"time": 6}, {"session": "b", "time": 0})
    styles = [row["style"] for row in read_rows(log)]
    assert styles[0] == styles[1] == styles[2] != styles[3]


@pytest.mark.parametrize("has_state_option", [False, True])
def test_removing_the_log_resets_only_the_default_state(run_decide, log, has_state_option):
    options = ["--state", str(log.with_name("state.db"))] * has_state_option
    run_decide({"time": 30}, options=options)
    log.unlink()
    run_decide({"time": 0}, {"time": 33}, options=options)
    assert [row["time"] for row in read_rows(log)] == ([33] if has_state_option else [0, 33])


def test_full_disk_leaves_complete_lines_and_the_request_can_be_repeated(
    run_decide, log, monkeypatch, capsys
):
    class FullFile(io.FileIO):
        def write(self, data):
            if not (free_bytes := 1000 - log.stat().st_size):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(data[:free_bytes])

    with monkeypatch.context() as patch:
        patch.setattr(log_file, "FileIO", FullFile)
        assert run_decide({"time": 0}) == 0
        assert run_decide({"time": 3}, {"time": 6}, {"time": 9}) == 1
    output = capsys.readouterr()
    assert "Line 1 and later lines were not applied" in output.err and "disk is full" in output.err
    assert len(read_rows(log)) == len(output.out.splitlines()) == 1
    assert run_decide({"time": 3}) == 0
    assert [row["order"] for row in read_rows(log)] == [0, 1]


@pytest.mark.parametrize(("removed_bytes", "lost_rows"), [(0, 0), (1, 0), (20, 1)])
def test_released_log_is_appended_to_even_with_an_incomplete_last_line(
    run_decide, log, repository, removed_bytes, lost_rows
):
    shutil.copyfile(repository / "tests/release/0.1.0/live.jsonl", log)
    expected = read_rows(log)
    os.truncate(log, log.stat().st_size - removed_bytes)
    assert run_decide({"time": 0}) == 0
    assert read_rows(log)[:-1] == expected[: len(expected) - lost_rows]


def test_results_do_not_depend_on_how_the_input_is_split(run_decide, log, monkeypatch, capsys):
    messages = [{"event": "start", "seed": 1}]
    for time in range(0, 30, 3):
        edit = {"event": "edit", "actor": "student", "time": time, "text": "int x;" * time}
        messages += [edit, {"time": -1}, {"time": time + 2}, {"session": 7, "time": time}]
    messages[20:20] = [{"event": "end"}, {"event": "start", "seed": 2}]
    results = []
    for read_bytes in (7, 300, 2**20):
        monkeypatch.setattr(line_protocol, "_READ_BYTES", read_bytes)
        options = ["--seed", "3", "--state", str(log.with_name(f"{read_bytes}.db"))]
        assert run_decide(*messages, options=options) == 0
        results.append((capsys.readouterr().out, read_rows(log)))
        log.unlink()
    assert results[0] == results[1] == results[2]
    assert results[0][0].count('"speak"') >= 20 and '"error"' in results[0][0]


def test_response_does_not_wait_for_the_next_line(policy_file):
    command = [sys.executable, "-m", "turncraft", "decide", policy_file]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'{"session": "a", "event": "decide", "time": 0}\n{"session": ')
        assert json.loads(process.stdout.readline())["line"] == 1
        process.stdin.write(b'"a", "event": "decide", "time": 3}\n')
        assert json.loads(process.stdout.readline())["time"] == 3
