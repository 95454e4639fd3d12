"""Slow work reports its progress, and quick work is silent."""

import logging
import threading

import pytest

from turncraft import progress


@pytest.fixture
def without_logging(monkeypatch):
    """Hide pytest's handlers, as in a program that has not configured logging."""
    monkeypatch.setattr(progress, "_logger", logging.Logger("turncraft"))


def test_quick_work_is_silent_and_leaves_no_thread(without_logging, capsys):
    threads = set(threading.enumerate())
    with pytest.raises(KeyError), progress.log_elapsed_time("reading"):
        assert list(progress.log_progress("ab", "files")) == ["a", "b"]
        raise KeyError
    assert capsys.readouterr().err == "" and set(threading.enumerate()) <= threads


def test_count_goes_to_standard_error_without_logging(without_logging, monkeypatch, capsys):
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0)
    list(progress.log_progress("a", "files", 1))
    assert capsys.readouterr() == ("", "1 of 1 files, about 0 s left\n")


def test_block_without_a_loop_logs_its_duration(monkeypatch, caplog, capsys):
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(progress, "_last_log_time", 0)
    is_logged = threading.Event()
    caplog.set_level(logging.INFO, "turncraft")
    monkeypatch.setattr(caplog.handler, "flush", is_logged.set)
    with progress.log_elapsed_time("reading"):
        assert is_logged.wait(30)
    assert caplog.messages[0].startswith("reading, ") and capsys.readouterr().err == ""
