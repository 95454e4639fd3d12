"""Migrations, transactions and the export."""

import sqlite3
import threading
from contextlib import closing
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import turncraft
from turncraft.cli.main import main
from turncraft.turn_taking.service import export
from turncraft.turn_taking.service.database import open_database, upgrade_schema
from turncraft.turn_taking.service.tables import METADATA, VERSION_TABLE


def test_migrations_give_the_declared_schema(database):
    with open_database(database) as engine:
        upgrade_schema(engine)
        upgrade_schema(engine)
        with engine.connect() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
            assert compare_metadata(context, METADATA) == []


def test_migration_waits_for_another_process_that_is_creating_the_file(sqlite_database):
    other = sqlite3.connect(sqlite_database, autocommit=True, check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(0.5, other.close).start()
    with open_database(sqlite_database) as engine:
        upgrade_schema(engine)


def test_newer_schema_is_rejected(database):
    with open_database(database) as engine:
        upgrade_schema(engine)
        with engine.begin() as connection:
            connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
        with pytest.raises(turncraft.InputError, match="Upgrade turncraft"):
            upgrade_schema(engine)


def test_state_is_unchanged_if_the_log_row_cannot_be_written(sqlite_database, create_client):
    client = create_client(sqlite_database)
    client.post("/sessions/a/decisions", json={"time": 0})
    with closing(sqlite3.connect(sqlite_database, autocommit=True)) as connection:
        connection.execute(
            "CREATE TRIGGER fail BEFORE INSERT ON turncraft_requests "
            "BEGIN SELECT RAISE(ABORT, 'failed'); END"
        )
        assert client.post("/sessions/a/decisions", json={"time": 6}).status_code == 503
        connection.execute("DROP TRIGGER fail")
    assert client.post("/sessions/a/decisions", json={"time": 3}).status_code == 200


@pytest.mark.parametrize("task", [None, "unknown"])
def test_export_without_text_gives_the_analysis_the_live_states(
    policy, sqlite_database, create_client, play_session, export_rows, tmp_path, monkeypatch, task
):
    client, states = create_client(sqlite_database), []

    def send_request(method, path, body):
        response = client.request(method, path, json=body).json()
        states.extend([response["state"]] if "state" in response else [])
        return response

    for seed in range(6):
        play_session(policy, send_request, f"s{seed}", Random(seed), task=task)
    monkeypatch.setattr(export, "_BATCH_SIZE", 20_000)
    assert not any(row["text"] for row in export_rows(sqlite_database))
    assert pq.read_metadata(tmp_path / "log.parquet").num_row_groups > 2
    analysis = turncraft.analyse(tmp_path / "log.parquet")
    assert analysis.exclusions.empty
    assert analysis.ticks[list(states[0])].to_dict("records") == states


def test_export_replaces_only_an_earlier_export(
    sqlite_database, create_client, export_rows, tmp_path, capsys
):
    client = create_client(sqlite_database)
    assert export_rows(sqlite_database) == []
    client.post("/sessions/a/decisions", json={"time": 0})
    assert len(export_rows(sqlite_database)) == 1
    pq.write_table(pa.table({"outcome": [1]}), grades := tmp_path / "grades.parquet")
    for path in (str(grades), sqlite_database):
        assert main(["export", "--database", sqlite_database, "--out", path]) == 1
    assert pq.read_table(grades).column_names == ["outcome"]
    assert "not an earlier export" in capsys.readouterr().err


def test_export_does_not_create_a_database(sqlite_database, tmp_path, capsys):
    assert main(["export", "--database", sqlite_database, "--out", f"{tmp_path}/a.parquet"]) == 1
    assert "does not exist" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
