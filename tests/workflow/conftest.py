import csv
import json
import random

import pandas as pd
import pytest

QUICK = {"folds": 2, "simulations": 20, "max_features": 2, "bank_size": 3}


class Course:
    """A synthetic course with a small log file for each session, and a table of grades."""

    def __init__(self, directory):
        self.directory = directory
        self.grades = directory / "grades.csv"
        corpus = {"name": "course", "events": "logs", "sessions": "grades.csv"}
        self.config = {"corpora": [corpus], "turn_taking": dict(QUICK)}

    def write_sessions(self, sessions, get_task=lambda session: "sums"):
        (self.directory / "logs").mkdir(parents=True)
        self.grades.write_text("session,task,outcome\n")
        for number in range(sessions):
            self.add_session(f"s{number:04}", get_task(f"s{number:04}"))
        return self

    def add_session(self, session, task="sums"):
        self.write_log(session)
        with self.grades.open("a") as file:
            file.write(f"{session},{task},{random.Random(session).randrange(10, 90)}\n")

    def get_log_path(self, session):
        return self.directory / "logs" / f"{session}.csv"

    def write_log(self, session, version=0):
        generator = random.Random(f"{session} {version}")
        time, lines = 0, []
        with self.get_log_path(session).open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["session", "time", "actor", "event", "text"])
            for _ in range(8):
                time += generator.randrange(2, 9)
                term = " + y" * generator.randrange(6)
                lines = [*lines[: generator.choice([-1, 99, 99])], f"int x = 1{term};"]
                rows.writerow([session, time, "student", "edit", "\n".join(lines)])
                if generator.random() < 0.5:
                    actor = generator.choice(["tutor", "tutor", "student"])
                    rows.writerow([session, time + 1, actor, "message", "hello"])


@pytest.fixture(scope="session")
def create_course():
    return Course


def _read_results(results):
    """Return the results by path, without timings, versions and the order of shards."""
    contents = {}
    for path in sorted(results.rglob("*")):
        name = path.relative_to(results)
        if (
            "timings" in name.parts
            or name.stem == "costs"
            or name.match("report/parts/algorithm_grid.json")
        ):
            continue
        if ".partial" in str(name):  # A killed job leaves its temporary files.
            continue
        if {"work", "logs"} & set(name.parts) or name.parent.suffix == ".parquet":
            continue
        if path.suffix == ".json":
            contents[name] = json.loads(path.read_bytes())
            if path.name == "provenance.json":
                del contents[name]["versions"]
        elif path.suffix in (".parquet", ".csv"):
            table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
            if path.is_dir():
                table = table.sort_values("session", kind="stable", ignore_index=True)
            contents[name] = table
    return contents


@pytest.fixture(scope="session")
def assert_same_results():
    def compare_results(results, expected):
        actual, reference = _read_results(results), _read_results(expected)
        assert actual.keys() == reference.keys()
        assert actual
        for name, content in actual.items():
            if isinstance(content, pd.DataFrame):
                pd.testing.assert_frame_equal(
                    content, reference[name], check_exact=True, obj=str(name)
                )
            else:
                assert content == reference[name], name

    return compare_results
