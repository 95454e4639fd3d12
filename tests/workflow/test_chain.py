"""The whole workflow on a small config, from logs and experiments to the report."""

import json
import re
import shutil

import pandas as pd
import pytest

SIMULATED = {
    "name": "pretend",
    "format": "simulated",
    "simulation": {"sessions": 6, "snapshots": "burst"},
}
GRID = {
    "experiments": [
        {"name": "small", "dimension": 3, "episodes": 10, "runs": 3},
        {"name": "second_experiment", "dimension": 2, "episodes": 10, "runs": 3},
    ],
    "algorithms": ["q_learning"],
    "parameters": ["tuned"],
    "tuning": {"candidates": 2, "runs": 2},
}
ARTIFACTS = {
    "events.parquet": "session time actor event text distance",
    "task_actions.parquet": "session start end distance trajectory",
    "steps.parquet": "session time action current_action edit_distance idle_time",
    "selection.parquet": "metric iteration feature ecr sr sparse_share selected",
    "evaluation.parquet": "metric fold policy task_actions unfinished_share",
}


@pytest.fixture(scope="module")
def first(create_course, run_workflow, tmp_path_factory):
    course = create_course(tmp_path_factory.mktemp("a directory with spaces")).write_sessions(24)
    course.config |= GRID | {"corpora": [*course.config["corpora"], SIMULATED], "seed": 3}
    return course, run_workflow(course.directory, course.config, cores=2)


@pytest.fixture
def copy(first, tmp_path):
    course, _ = first
    return shutil.copytree(course.directory, tmp_path / "copy"), course.config


def test_every_artifact_is_made(first):
    results = first[1].results
    for corpus in ("course", "pretend"):
        for name, columns in ARTIFACTS.items():
            table = pd.read_parquet(results / "turn_taking" / corpus / name)
            assert len(table)
            assert set(columns.split()) <= set(table.columns)
    assert len(pd.read_parquet(results / "algorithm_grid/returns.parquet")) == 60
    assert (results / "report.html").is_file()


def test_the_run_ends_with_each_verdict(first):
    run = first[1]
    ending = " ".join(run.terminal.rpartition("(100%) done")[2].split())
    for corpus in ("course", "pretend"):
        verdict = json.loads((run.results / f"turn_taking/{corpus}/verdict.json").read_bytes())
        assert f"{corpus} {verdict['summary']}" in ending


@pytest.mark.parametrize("directory", ["turn_taking", "turn_taking/course", "algorithm_grid"])
def test_each_directory_records_its_config_seed_and_versions(first, directory):
    recorded = json.loads((first[1].results / directory / "provenance.json").read_bytes())
    assert recorded["seed"] == 3
    assert recorded["versions"]["pandas"] == pd.__version__
    if directory == "algorithm_grid":
        assert recorded["config"]["experiments"][0]["success"] == 1
    else:
        settings = recorded["config"]["corpora"][0]["settings"]
        assert (settings["folds"], settings["discount"]) == (2, 0.99)


def test_a_second_run_does_nothing_and_loads_no_pandas_or_numba(first, run_workflow):
    course, _ = first
    run = run_workflow(course.directory, course.config, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Nothing to be done" in run.terminal
    packages = set(re.findall(r"^import time:.*\| +(\w+)\.", run.terminal, re.MULTILINE))
    assert packages & {"snakemake", "pandas", "numba"} == {"snakemake"}


def test_the_target_names_a_file_of_every_job(first, run_workflow):
    """Or the file that an interrupted job lost would never be made again."""
    course, _ = first
    graph = run_workflow(course.directory, course.config, options=["--dag", "dot"]).terminal
    rules = dict(re.findall(r'(\d+)\[label = "(\w+)', graph))
    (target,) = (job for job, name in rules.items() if name == "all")
    named = {target, *re.findall(rf"(\d+) -> {target}$", graph, re.MULTILINE)}
    assert len(rules) > 30
    assert {rules[job] for job in rules.keys() - named} == set()


def test_every_rule_takes_the_metadata_marker(repository):
    """Without it, Snakemake accepts an output that it has no metadata for."""
    source = "".join(path.read_text() for path in repository.glob("workflow/rules/*.smk"))
    rules = re.findall(r"^(?:rule|checkpoint|use rule) .*?input:\s+(\w*)", source, re.M | re.S)
    assert len(rules) > 20
    assert set(rules) == {"METADATA_MARKER"}


def test_snakemakes_linter_finds_nothing(first, run_workflow):
    course, _ = first
    assert (
        "good condition"
        in run_workflow(course.directory, course.config, options=["--lint", "text"]).terminal
    )


@pytest.mark.slow
def test_an_algorithm_added_and_another_taken_out(
    copy, run_workflow, assert_same_results, tmp_path
):
    directory, config = copy
    assert "Q-learning" in (directory / "results/report.html").read_text()
    grown = config | {"algorithms": ["q_learning", "sarsa_lambda"]}
    summaries = {"summarise_grid": 1, "write_grid_provenance": 1}
    added = run_workflow(directory, grown, "algorithm_grid")
    assert added.jobs == {"tune_algorithm": 1, "run_algorithm": 1} | summaries

    for name, algorithms in (("both", grown["algorithms"]), ("one", ["sarsa_lambda"])):
        changed = config | {"algorithms": algorithms}
        again = run_workflow(directory, changed, "algorithm_grid")
        assert again.jobs == ({} if name == "both" else summaries)
        (tmp_path / name).mkdir()
        fresh = run_workflow(tmp_path / name, changed, "algorithm_grid")
        assert_same_results(again.results / "algorithm_grid", fresh.results / "algorithm_grid")

    run_workflow(directory, changed)
    assert "Q-learning" not in (directory / "results/report.html").read_text()


def test_no_file_is_lost_when_a_corpus_is_renamed_and_an_experiment_removed(copy, run_workflow):
    directory, config = copy
    results = directory / "results"
    before = {path for path in results.rglob("*") if path.is_file()}
    planted = [path / "notes.txt" for path in (results, *results.rglob("*")) if path.is_dir()]
    # In a directory of logs it would be an input, so it has a hidden name there.
    planted = [
        path.with_name(".notes") if path.parent.name == "events" else path for path in planted
    ]
    for path in planted:
        path.write_text("mine")
    assert "pretend" in (results / "report.html").read_text()

    course, simulated = config["corpora"]
    changes = {
        "corpora": [course, simulated | {"name": "renamed"}],
        "experiments": config["experiments"][:1],
    }
    run_workflow(directory, config | changes, cores=2, options=["--forceall"])
    assert len(planted) > 40
    assert [path for path in planted if not path.exists() or path.read_text() != "mine"] == []
    assert [path for path in before if "pretend" in str(path) and not path.exists()] == []
    page = (results / "report.html").read_text()
    assert "renamed" in page
    assert "pretend" not in page
    assert "second_experiment" not in page


def test_failed_run_marks_the_report_outdated_until_the_next_success(copy, run_workflow):
    directory, config = copy
    page, outdated = directory / "results/report.html", directory / "results/report.outdated.html"
    content, log = page.read_bytes(), directory / "logs/s0001.csv"
    rows = log.read_text()

    assert run_workflow(directory, config | {"seeds": 1}, check=False, options=["-n"]).returncode
    assert page.exists()
    assert run_workflow(directory, config | {"seeds": 1}, check=False).returncode
    assert (page.exists(), outdated.read_bytes()) == (False, content)
    assert run_workflow(directory, config).jobs == {"assemble_report": 1}
    assert (page.exists(), outdated.exists()) == (True, False)

    log.write_text(rows.replace(",student,", ",TA,"))
    assert run_workflow(directory, config, check=False).returncode
    assert (page.exists(), outdated.exists()) == (False, True)


def test_partial_run_that_changes_results_marks_the_report_outdated(copy, run_workflow):
    directory, config = copy
    target = "results/turn_taking/course/sessions.parquet"
    run_workflow(directory, config, target)
    assert (directory / "results/report.html").exists()
    (directory / "grades.csv").write_text((directory / "grades.csv").read_text() + "s9,sums,1\n")
    run_workflow(directory, config, target)
    assert not (directory / "results/report.html").exists()
