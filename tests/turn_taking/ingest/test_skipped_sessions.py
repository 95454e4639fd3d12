"""Every session in the logs is either in the timing tests or in the exclusions."""

import csv
import re
from pathlib import Path

import pandas as pd
import pytest

from turncraft.cli.main import main
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference import skipped_sessions
from turncraft.turn_taking.inference.findings import CorpusTests
from turncraft.turn_taking.ingest.corpus import read_events
from turncraft.turn_taking.pipeline import CorpusPipeline

CONFIG = {"corpora": [{"name": "c", "events": "log.csv", "exclude": ["pilot"]}]}
EXPECTED_REASONS = {"solo": skipped_sessions.NO_REFERENCE, "instant": skipped_sessions.NO_TICK}
EXPECTED_COUNTS = {
    **{"sessions in the logs": "6", "excluded sessions": "1", "sessions": "5"},
    **{"skipped by the timing tests": "2", "sessions in the timing tests": "3"},
}


def build_log():
    """Return sessions a, b, c and pilot of one task, solo of another, and instant of one event."""
    rows = [("instant", "sum", 0, "student", "edit", "int x = 0;")]
    for name in ("a", "b", "c", "pilot", "solo"):
        task = "sort" if name == "solo" else "sum"
        for index in range(1, 5):
            time = 20.3 * index + 0.7 * index**2
            rows.append((name, task, time, "student", "edit", "int x = 0;" * index))
            rows.append((name, task, time + 4.1, "tutor", "message", 'say "hi"'))
    return pd.DataFrame(rows, columns=["session", "task", "time", "actor", "event", "text"])


def round_to_minutes(log):
    return log.assign(time=log["time"].mask(log["session"] == "a", log["time"] // 20 * 60))


def insert_student_messages(log):
    moves = log[log["actor"] == "tutor"]
    return pd.concat([log, moves.assign(actor="student", time=moves["time"] - 1.7)])


@pytest.mark.parametrize(
    ("target", "change_log", "expected"),
    [
        ("peers", pd.DataFrame.copy, EXPECTED_REASONS),
        ("own", pd.DataFrame.copy, {"instant": skipped_sessions.NO_TICK}),
        ("peers", round_to_minutes, EXPECTED_REASONS | {"a": skipped_sessions.COARSE_CLOCK}),
        (
            "own",
            insert_student_messages,
            dict.fromkeys(build_log()["session"], skipped_sessions.ONLY_REPLIES),
        ),
    ],
)
def test_skipped_sessions_are_those_that_the_tests_do_not_use(target, change_log, expected):
    settings = TurnTakingConfig(target=target)
    corpus = read_events(change_log(build_log()), settings=settings)
    pipeline = CorpusPipeline.from_events([corpus.events], corpus.sessions, settings, 0)
    shards = pipeline.ticks, pipeline.conversations
    assert skipped_sessions.find_skipped_sessions(*shards, corpus.sessions, settings) == expected
    statistics = pipeline.policy_builder.evidence.statistics
    is_unused = ~CorpusTests(statistics, settings, 0).is_analysed
    assert set(statistics.sessions["session"].filter(is_unused).to_pylist()) == expected.keys()


def test_check_counts_add_up_and_first_rows_are_shown(write_file, capsys):
    write_file("log.csv", build_log().to_csv(index=False))
    assert main(["check", write_file("my.yaml", str(CONFIG))]) == 0
    output = capsys.readouterr().out
    for measure, count in EXPECTED_COUNTS.items():
        assert re.search(rf"(?m)^  {measure} +{count}$", output)
    for session, reason in EXPECTED_REASONS.items():
        assert f"{reason} (first: {session})" in output
    assert re.search(r'a +4\.1 +tutor +message +say "hi"', output)


def test_workflow_tables_list_skipped_sessions(run_workflow, tmp_path):
    build_log().to_csv(tmp_path / "log.csv", index=False)
    directory = Path("results/turn_taking/c/tables")
    run_workflow(tmp_path, CONFIG, str(directory / "exclusions.csv"))

    def read_mapping(name, key, value):
        lines = (tmp_path / directory / name).read_text("utf-8-sig").splitlines()
        return {row[key]: row[value] for row in csv.DictReader(lines)}

    reasons = read_mapping("exclusions.csv", "session", "reason")
    assert reasons == EXPECTED_REASONS | {"pilot": "listed under exclude"}
    assert read_mapping("corpus_summary.csv", "measure", "value").items() >= EXPECTED_COUNTS.items()


@pytest.mark.parametrize(
    ("steps", "description"),
    [
        ([20], "20 s"),
        ([2], "2 s"),
        ([0.001, 60, 60], "0.001 s, but up to 60 s in 2 of the sessions"),
    ],
)
def test_summary_gives_the_resolution_by_which_sessions_are_skipped(steps, description):
    rows = [
        {"session": str(session), "time": count * step, "actor": "tutor", "event": "message"}
        for session, step in enumerate(steps)
        for count in range(20)
    ]
    corpus, settings = read_events(rows), TurnTakingConfig()
    summary = dict(zip(*corpus.summary.to_pydict().values(), strict=True))
    assert summary["clock resolution of messages"] == description
    pipeline = CorpusPipeline.from_events([corpus.events], corpus.sessions, settings, 0)
    [conversations] = pipeline.conversations
    assert conversations["clock_resolution"].to_pylist() == steps
