"""The HTTP API, with workers that run in the test's process."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from turncraft.cli.main import main
from turncraft.turn_taking.service.http_models import MAX_BODY_BYTES

MESSAGE = {"time": 10, "actor": "student", "event": "message"}
TOKEN = "0123456789abcdef"


def test_any_worker_takes_any_request_and_a_retry_is_applied_once(
    policy, database, create_client, play_session, export_rows
):
    workers = [create_client(database, keeps_code=True, keeps_messages=True) for _ in range(2)]
    random, history = Random(0), []

    def send_request(method, path, body):
        response = random.choice(workers).request(method, path, json=body).raise_for_status()
        history.append((method, path, body, response.json()))
        method, path, body, expected = random.choice(history)
        assert random.choice(workers).request(method, path, json=body).json() == expected
        return response.json()

    expected_rows = play_session(policy, send_request, "a", random)
    assert export_rows(database) == expected_rows


def test_concurrent_requests_for_one_session_are_serialised(database, create_client, export_rows):
    workers = [create_client(database) for _ in range(2)]

    def send_event(index):
        event = MESSAGE | {"order": index // 2}
        workers[index % 2].post("/sessions/a/events", json=[event]).raise_for_status()

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(send_event, range(80)))
    assert [row["order"] for row in export_rows(database)] == list(range(40))


def test_session_keeps_its_policy_after_a_deployment(policy, database, create_client, export_rows):
    create_client(database).post("/sessions/old/decisions", json={"time": 0})
    client = create_client(database, new_policy := replace(policy, min_gap=99))
    for session in ("old", "new"):
        client.post(f"/sessions/{session}/decisions", json={"time": 3})
    actual = [(row["session"], row["policy_id"]) for row in export_rows(database)]
    assert actual == [("old", policy.id), ("old", policy.id), ("new", new_policy.id)]


def test_start_and_end_are_idempotent_and_conflicts_get_409(policy, database, create_client):
    client = create_client(database)
    for _ in range(2):
        response = client.put("/sessions/a", json={"student": "u7"})
        assert response.json() == {"policy_id": policy.id, "tick": policy.tick}
    assert client.put("/sessions/a", json={"student": "u8"}).status_code == 409
    assert [client.post("/sessions/a/end").status_code for _ in range(2)] == [200, 200]
    assert client.post("/sessions/a/events", json=[MESSAGE]).status_code == 409
    assert client.put("/sessions/b").status_code == 200


def test_options_of_the_command_are_defaults(sqlite_database, create_client, export_rows):
    client = create_client(sqlite_database, defaults={"explore": True, "task": "loops"})
    client.put("/sessions/a", json={"student": 7})
    client.put("/sessions/b", json={"explore": False})
    for session in "abc":
        client.post(f"/sessions/{session}/decisions", json={"time": 0})
    actual = [(r["task"], r["student"], bool(r["style"])) for r in export_rows(sqlite_database)]
    assert actual == [("loops", "7", True), ("loops", None, False), ("loops", None, True)]


INVALID_REQUESTS = [
    ("a/decisions", {}, "time"),
    ("a/decisions", {"time": "12"}, "time"),
    ("a/decisions", {"time": True}, "time"),
    ("a/decisions", {"time": float("nan")}, "time"),
    ("a/decisions", {"time": 10**400}, "time"),
    ("a/decisions", {"time": 9}, "time=9"),
    ("a/decisions", {"time": 12, "available": "no"}, "available"),
    ("a/decisions", {"time": 12, "tiem": 1}, "tiem"),
    ("b/decisions", {"time": 1.8e12}, "milliseconds"),
    ("a/events", MESSAGE, "list"),
    ("a/events", [MESSAGE] * 1001, "1000"),
    ("a/events", [MESSAGE | {"actor": "TA"}], "[0].actor"),
    ("a/events", [MESSAGE | {"time": 11}, MESSAGE | {"time": 2}], "events[1]"),
    ("a/events", [MESSAGE | {"event": "edit"}], "text"),
    ("a/events", [MESSAGE | {"text": "x" * 1_000_001}], "text"),
    ("a/events", [MESSAGE | {"self": 1}], "self"),
    ("a/events", [MESSAGE | {"\ud83d": 1}], "[0]"),
    ("b/events", [MESSAGE | {"distance": -1}], "distance"),
    ("b", {"explore": "yes"}, "explore"),
    ("b", {"reply_within": -1}, "reply_within"),
    ("b", {"student": "u" * 201}, "student"),
    ("b" * 201, {}, "session"),
    ("b%00", {}, "session"),
    ("%20b", {}, "session"),
]


def test_invalid_request_gets_422_that_names_the_field_and_changes_nothing(
    policy, database, create_client, export_rows, subtests
):
    client, tutor = create_client(database, defaults={"seed": 1}), policy.start(seed=1, session="a")
    client.post("/sessions/a/events", json=[MESSAGE])
    for path, body, field in INVALID_REQUESTS:
        with subtests.test(path=path[:20], field=field):
            response = client.request(
                "POST" if "/" in path else "PUT",
                f"/sessions/{path}",
                content=json.dumps(body),
                headers={"Content-Type": "application/json"},
            )
            assert response.status_code == 422 and field in response.json()["detail"]
    client.post("/sessions/a/decisions", json={"time": 10})
    tutor.observe(**MESSAGE)
    tutor.decide(10)
    assert export_rows(database) == tutor.log()
    assert client.put("/sessions/b", json={"student": "u"}).status_code == 200


def test_text_with_nul_and_a_lone_surrogate_is_stored(database, create_client, export_rows):
    body = json.dumps([MESSAGE | {"text": "a\0\ud83d'); --"}])
    create_client(database, keeps_messages=True).post(
        "/sessions/é'1/events", content=body, headers={"Content-Type": "application/json"}
    )
    assert [(r["session"], r["text"]) for r in export_rows(database)] == [("é'1", "a\0?'); --")]


def test_malformed_and_oversized_bodies_are_rejected(sqlite_database, create_client):
    client = create_client(sqlite_database)
    for content, content_type, status in [
        (b"{", "application/json", 422),
        (b"\xff\xfe\xfd", "application/json", 400),
        (b"[]", "text/plain", 422),
        (b" " * (MAX_BODY_BYTES + 1), "application/json", 413),
        (iter([b" " * MAX_BODY_BYTES, b"[]"]), "application/json", 413),
    ]:
        headers = {"Content-Type": content_type}
        response = client.post("/sessions/a/events", content=content, headers=headers)
        assert response.status_code == status


def test_no_text_is_stored_by_default(policy, sqlite_database, create_client, play_session):
    client = create_client(sqlite_database)

    def send_request(method, path, body):
        return client.request(method, path, json=body).json()

    play_session(policy, send_request, "a", Random(1))
    content = b"".join(path.read_bytes() for path in Path(sqlite_database).parent.iterdir())
    assert b"student a" in content and b"secret" not in content


def test_foreign_host_and_origin_are_rejected(sqlite_database, create_client):
    client = create_client(sqlite_database, allowed_hosts=["Tutor.test"])
    for headers, status in [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "tutor.test"}, 200),
        ({"Host": "other.test:8000"}, 400),
        ({"Host": "localhost.other.test"}, 400),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        response = client.post("/sessions/a/end", headers=headers)
        assert response.status_code == status, headers
        assert "access-control-allow-origin" not in response.headers


def test_token_is_required_except_for_health(sqlite_database, create_client):
    client = create_client(sqlite_database, token=TOKEN)
    assert client.get("/health").status_code == 200
    assert client.get("/openapi.json").status_code == 401
    for value, status in [("", 401), (TOKEN, 401), ("Bearer x", 401), (f"Bearer {TOKEN}", 200)]:
        assert client.put("/sessions/a", headers={"Authorization": value}).status_code == status


@pytest.mark.parametrize(
    ("options", "token", "message"),
    [
        (["--host", "0.0.0.0"], "", "needs a token"),
        (["--host", "tutor.test"], "", "needs a token"),
        ([], "short", "at least 16"),
        (["--workers", "0"], "", "--workers"),
        (["--reply-within", "-1"], "", "reply_within"),
        (["--database", "mysql://user:secret@127.0.0.1/name"], "", "postgresql://"),
        (["--database", "missing/tutor.db"], "", "missing/tutor.db"),
    ],
)
def test_invalid_options_stop_the_command_before_it_listens(
    policy_file, tmp_path, monkeypatch, capsys, options, token, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TURNCRAFT_TOKEN", token)
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("the server started"))
    assert main(["serve", str(policy_file), *options]) == 1
    error = capsys.readouterr().err
    assert message in error and ":secret" not in error
    assert list(tmp_path.iterdir()) == []


def test_openapi_describes_every_route(sqlite_database, create_client):
    paths = create_client(sqlite_database).get("/openapi.json").json()["paths"]
    suffixes = ("", "/events", "/decisions", "/end")
    assert paths.keys() == {"/health", *("/sessions/{session}" + suffix for suffix in suffixes)}


def test_database_outage_gets_503_and_the_service_recovers(postgresql, create_client, export_rows):
    client = create_client(database := postgresql.create_database())
    client.post("/sessions/a/decisions", json={"time": 0})
    postgresql.stop_server()
    try:
        assert client.get("/health").status_code == 503
        assert client.post("/sessions/a/decisions", json={"time": 3}).status_code == 503
    finally:
        postgresql.start_server()
    assert client.post("/sessions/a/decisions", json={"time": 3}).status_code == 200
    assert [row["time"] for row in export_rows(database)] == [0, 3]
