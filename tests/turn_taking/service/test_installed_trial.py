"""A whole trial with the installed wheel, outside the checkout: plan, serve, export and run."""

import json
import subprocess
import venv
from types import SimpleNamespace

import httpx2
import pyarrow.parquet as pq
import pytest

import turncraft

pytestmark = pytest.mark.install

STUDENT_COUNT = 24


class HttpTutor:
    """Sends a simulated session to the service, with the events of each tick in one request."""

    def __init__(self, client, session):
        self._client, self._path, self._events = client, f"/sessions/{session}", []
        client.put(self._path, json={"student": f"student of {session}"}).raise_for_status()

    def observe(self, time, actor, event, text, distance):
        self._events.append({"time": time, "actor": actor, "event": event, "distance": distance})

    def decide(self, time):
        if events := self._events:
            self._events = []
            self._client.post(f"{self._path}/events", json=events).raise_for_status()
        response = self._client.post(f"{self._path}/decisions", json={"time": time})
        return SimpleNamespace(**response.raise_for_status().json())


@pytest.fixture
def installed_command(repository, tmp_path, monkeypatch):
    """The `turncraft` command of a new environment that has the wheel and its server extra."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(environment := tmp_path / "environment", with_pip=True)
    pip = [environment / "bin/python", "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository], check=True)
    [wheel] = tmp_path.glob("*.whl")
    constraints = ["--constraint", repository / "requirements-dev.txt"]
    subprocess.run([*pip, "install", *constraints, f"{wheel}[server]"], check=True)
    return environment / "bin/turncraft"


def test_planned_trial_over_http_ends_in_a_verdict(installed_command, run_server, tmp_path):
    (directory := tmp_path / "my trial").mkdir()

    def run_turncraft(*arguments):
        subprocess.run([installed_command, *arguments], cwd=directory, check=True, timeout=1200)

    run_turncraft("plan", "--moves-per-minute", "2", "--target", "own")
    options = ["policy.json", "--explore", "--workers", "2"]
    with (
        run_server(*options, command=[installed_command], cwd=directory) as (_, url),
        httpx2.Client(base_url=url, timeout=60) as client,
    ):
        _, sessions = turncraft.simulate(
            1, lambda name: HttpTutor(client, name), sessions=STUDENT_COUNT, snapshots="distance"
        )
        run_turncraft("export")
    outcomes = sessions.to_pandas().assign(student=lambda rows: "student of " + rows["session"])
    outcomes[["student", "pretest", "posttest"]].to_csv(directory / "outcomes.csv", index=False)
    run_turncraft("run", "--cores", "2")

    results = directory / "results/turn_taking/trial"
    verdict = json.loads((results / "verdict.json").read_text())
    assert verdict["outcome"]["randomised"]
    assert verdict["outcome"]["finding"] in ("effect", "no_evidence")
    assert (
        pq.read_table(results / "sessions.parquet")["outcome"].drop_null().length() == STUDENT_COUNT
    )
    assert (directory / "results/report.html").is_file()
