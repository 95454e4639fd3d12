"""A run never deletes an input, and never returns a stale result for a file target."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest

from turncraft.tabular.directories import list_outputs, update_directory

HEADER = "session,time,actor,event,text\n"
SESSIONS = "results/turn_taking/c/sessions.parquet"
EVENTS = "results/turn_taking/c/events.parquet"
CONFIG = {"corpora": [{"name": "c", "events": "events.csv"}]}
DECISIONS = "session,action,reward,level\n" + "".join(
    f"s{index // 4},{index % 2},{index % 5},{index % 3}\n" for index in range(48)
)


def write_events(directory, *sessions):
    rows = (f"{name},0,student,edit,x\n{name},4,tutor,message,\n" for name in sessions)
    (directory / "events.csv").write_text(HEADER + "".join(rows))


def read_sessions(directory):
    return sorted(pd.read_parquet(directory / SESSIONS)["session"])


@pytest.fixture(scope="module")
def first_run_directory(run_workflow, tmp_path_factory):
    directory = tmp_path_factory.mktemp("first_run")
    write_events(directory, "s1")
    run_workflow(directory, CONFIG, SESSIONS, EVENTS)
    return directory


@pytest.fixture
def directory(first_run_directory, tmp_path):
    """A copy of a finished run on the one session s1."""
    return shutil.copytree(first_run_directory, tmp_path / "copy")


@pytest.mark.parametrize("lost", [".snakemake", ".snakemake/metadata"])
def test_file_target_is_rebuilt_when_metadata_is_missing(lost, run_workflow, directory):
    write_events(directory, "s1", "s2")
    shutil.rmtree(directory / lost)
    run_workflow(directory, CONFIG, SESSIONS)
    assert read_sessions(directory) == ["s1", "s2"]


def test_file_target_is_rebuilt_after_a_failed_job_removed_an_intermediate(run_workflow, directory):
    (directory / "events.csv").write_text(HEADER + "s1,0,robot,edit,x\n")
    assert run_workflow(directory, CONFIG, SESSIONS, check=False).returncode
    write_events(directory, "s3")
    run_workflow(directory, CONFIG, SESSIONS)
    assert read_sessions(directory) == ["s3"]


def test_dataset_directory_is_a_target(run_workflow, directory):
    def read_event_sessions():
        return sorted(set(pd.read_parquet(directory / EVENTS)["session"]))

    assert read_event_sessions() == ["s1"]
    write_events(directory, "s1", "s2")
    run_workflow(directory, CONFIG, EVENTS)
    assert read_event_sessions() == ["s1", "s2"]


@pytest.mark.parametrize("command", ["turncraft", "snakemake"])
def test_config_is_read_as_typed_by_either_command(command, repository, tmp_path):
    write_events(tmp_path, "010", "8")
    config = tmp_path / "turncraft.yaml"
    config.write_text("corpora: [{name: c, events: events.csv, exclude: [010]}]\n")
    options = {
        "turncraft": ["run"],
        "snakemake": ["--configfile", config, "--snakefile", repository / "Snakefile"],
    }
    arguments = [sys.executable, "-m", command, *options[command], SESSIONS]
    subprocess.run(arguments, cwd=tmp_path, check=True, capture_output=True)
    assert read_sessions(tmp_path) == ["8"]

    config.write_text(config.read_text() * 2)
    process = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert '"corpora" is on line 1 and again on line 2' in process.stderr.splitlines()[-1]


def test_input_under_results_survives_when_its_corpus_is_renamed(run_workflow, tmp_path):
    files = [tmp_path / "data/logs/course" / name for name in ("raw/week1.log", "server.log")]
    files[0].parent.mkdir(parents=True)
    for file in files:
        file.write_text(DECISIONS)
    for name in ("course", "course_2025"):
        corpus = {"name": name, "format": "decisions", "path": "data/logs/course/raw/week1.log"}
        run_workflow(tmp_path, {"results": "data", "corpora": [corpus]}, "turn_taking", cores=2)
    assert [file.read_text() for file in files] == [DECISIONS, DECISIONS]


@pytest.mark.parametrize(
    ("file", "configured_path"),
    [
        ("results/turn_taking/c/tables/exclusions.csv", None),
        ("results/logs/c/join_sessions.log", None),
        ("results/turn_taking/c/events.parquet/1-of-1.parquet", "results/*/c/events.parquet/*"),
        ("results/turn_taking/c/sessions.parquet", "link/turn_taking/c/sessions.parquet"),
        ("events.csv", "."),
    ],
)
def test_input_that_overlaps_an_output_is_refused_before_any_job(
    file, configured_path, run_workflow, tmp_path
):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(HEADER)
    (tmp_path / "link").symlink_to("results")
    config = {"corpora": [{"name": "c", "events": configured_path or file}]}
    run = run_workflow(tmp_path, config, check=False)
    assert "overlaps the outputs" in run.terminal.splitlines()[-1]
    assert (run.returncode, run.jobs) == (1, {})
    assert (tmp_path / file).read_text() == HEADER


def test_update_directory_deletes_only_its_own_obsolete_files(tmp_path):
    def write_files(*names):
        with update_directory(tmp_path, "*.shard") as staging:
            for name in names:
                (staging / name).write_text(name)

    write_files("kept", "obsolete")
    inode = (tmp_path / "kept").stat().st_ino
    for name in ("mine", "old.shard"):
        (tmp_path / name).touch()
    write_files("kept", "new")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["kept", "mine", "new"]
    assert list_outputs(tmp_path) == ["kept", "new"]
    assert (tmp_path / "kept").stat().st_ino == inode
