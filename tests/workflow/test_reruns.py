"""After each kind of change: exactly which jobs run, and that they give what a fresh run gives.

Every test starts from a copy of one finished run on a directory of 1,000 files.
"""

import os
import re
import shutil

import pandas as pd
import pytest

from turncraft.turn_taking.ingest.sharding.names import compute_shard_key, get_shard_name
from turncraft.turn_taking.states.reference_solutions import hash_name

pytestmark = pytest.mark.slow

SESSIONS = [f"s{number:04}" for number in range(1000)]
# A task whose sessions all lie in the first two of the four shards.
RARE = [
    session for session in SESSIONS if get_shard_name(compute_shard_key(session), 2) == "1-of-2"
][:20]
IN_RARE_BANK = min(RARE, key=hash_name)
IN_NO_BANK = max(set(SESSIONS) - set(RARE), key=hash_name)

ONE_SHARD = dict.fromkeys(
    ["parse_logs", "assemble_events", "segment_edits", "measure_distances", "replay_timeline"], 1
)
SELECTION = {
    "select_features": 2,
    "cross_validate": 2,
    "write_selection_tables": 1,
    "export_paper_policies": 1,
    "write_turn_taking_provenance": 1,
}
ANALYSIS = SELECTION | {"assign_folds": 1, "test_timing_effects": 1}
SESSION_RULES = {"join_sessions": 1, "list_exclusions": 1, "build_reference_solutions": 1}
WHOLE_CORPUS = ANALYSIS | SESSION_RULES | {"plan_shards": 1, "export_parquet_datasets": 1}


@pytest.fixture(scope="module")
def finished(create_course, run_workflow, tmp_path_factory):
    course = create_course(tmp_path_factory.mktemp("finished"))
    course.write_sessions(len(SESSIONS), lambda session: "rare" if session in RARE else "sums")
    run = run_workflow(course.directory, course.config, "turn_taking", cores=2)
    assert run.jobs == WHOLE_CORPUS | dict.fromkeys(ONE_SHARD, 4)
    return course


@pytest.fixture
def course(create_course, finished, tmp_path):
    return create_course(shutil.copytree(finished.directory, tmp_path / "again"))


@pytest.fixture
def clone(repository, tmp_path):
    """A copy of the project whose code a test may edit."""
    directory = tmp_path / "clone"
    for name in ("src", "scripts", "workflow", "config", "profiles"):
        shutil.copytree(repository / name, directory / name)
    shutil.copy(repository / "Snakefile", directory)
    return directory


@pytest.fixture
def rerun(course, run_workflow, assert_same_results, tmp_path):
    """The jobs of a second run, after checking its results against one shard made from nothing."""

    def run_again(clone=None):
        env = clone and {"PYTHONPATH": str(clone / "src")}
        again = run_workflow(course.directory, course.config, "turn_taking", cores=2, env=env)
        if again.jobs:
            inputs = shutil.ignore_patterns("results", ".snakemake")
            directory = shutil.copytree(course.directory, tmp_path / "fresh", ignore=inputs)
            config = course.config | {"shards": 1}
            fresh = run_workflow(directory, config, "turn_taking", cores=2, env=env)
            assert_same_results(again.results, fresh.results)
        return again.jobs

    return run_again


def append_text(file, text):
    with file.open("a") as stream:
        stream.write(text)


def test_nothing_changed(rerun):
    assert rerun() == {}


def test_comments_edited(rerun, clone):
    for file in [*clone.rglob("*.py"), *clone.rglob("*.smk")]:
        append_text(file, "\n# A comment.\n")
    assert rerun(clone) == {}


def test_files_only_touched(course, rerun):
    for file in [course.grades, *course.directory.glob("logs/*")]:
        file.touch()
    assert rerun() == {}


def test_the_same_files_listed_another_way_only_update_the_recorded_config(course, rerun):
    course.config["corpora"][0]["events"] = ["./logs/s0[5-9]*", "logs/s0[0-4]*.csv"]
    assert rerun() == {"write_turn_taking_provenance": 1}


def test_file_added(course, rerun):
    course.add_session("s1000")
    assert rerun() == ONE_SHARD | WHOLE_CORPUS


def test_file_replaced_by_other_content_with_an_older_time(course, rerun):
    course.write_log(IN_NO_BANK, version=1)
    os.utime(course.get_log_path(IN_NO_BANK), (0, 0))
    assert rerun() == ONE_SHARD | WHOLE_CORPUS


def test_file_removed(course, rerun):
    course.get_log_path(IN_NO_BANK).unlink()
    assert rerun() == ONE_SHARD | WHOLE_CORPUS


def test_a_changed_solution_measures_only_the_shards_of_its_task(course, rerun):
    course.write_log(IN_RARE_BANK, version=1)
    assert rerun() == ONE_SHARD | WHOLE_CORPUS | {"measure_distances": 2, "replay_timeline": 2}


def test_grade_corrected(course, rerun):
    course.grades.write_text(re.sub(r"(s0007,\w+),\d+", r"\1,100", course.grades.read_text()))
    assert rerun() == SESSION_RULES | ANALYSIS


def test_discount_changed(course, rerun):
    course.config["turn_taking"]["discount"] = 0.9
    assert rerun() == SELECTION


def test_module_of_one_rule_edited(rerun, clone):
    append_text(clone / "src/turncraft/turn_taking/inference/verdict.py", "EDITED = True\n")
    assert rerun(clone) == {"test_timing_effects": 1, "write_turn_taking_provenance": 1}


def test_module_that_a_kernel_in_another_file_calls_edited(course, finished, rerun, clone):
    append_text(
        clone / "src/turncraft/turn_taking/timeline/state_machine.py",
        "def classify_trajectory(old, new):\n    return features.CLOSER if new > old else 1\n",
    )
    reached = dict.fromkeys(["measure_distances", "replay_timeline"], 4)
    assert rerun(clone) == reached | ANALYSIS | {
        "list_exclusions": 1,
        "export_parquet_datasets": 1,
    }
    before, after = (
        pd.read_parquet(run.directory / "results/turn_taking/course/steps.parquet")[
            "task_trajectory"
        ]
        for run in (finished, course)
    )
    assert (before == "farther").any()
    assert set(after[before == "farther"]) == {"closer"}


def test_fewer_shards_leave_no_old_shard_in_a_dataset(course, rerun):
    course.config["shards"] = 2
    assert rerun() == WHOLE_CORPUS | dict.fromkeys(ONE_SHARD, 2)
    assert not list((course.directory / "results/turn_taking").glob("*/*.parquet/*-of-4*"))


def test_a_file_corrected_after_a_failed_run_is_read(course, rerun, run_workflow):
    append_text(course.get_log_path(IN_NO_BANK), f"{IN_NO_BANK},500,robot,message,hello\n")
    assert run_workflow(course.directory, course.config, "turn_taking", check=False).returncode
    course.write_log(IN_NO_BANK, version=1)
    assert rerun() == ONE_SHARD | WHOLE_CORPUS


def test_a_setting_changed_after_snakemake_metadata_was_lost(course, rerun):
    shutil.rmtree(course.directory / ".snakemake")
    course.config["turn_taking"]["burst_gap"] = 4
    assert rerun() == WHOLE_CORPUS | dict.fromkeys(ONE_SHARD, 4)


def test_results_written_from_another_working_directory_are_rebuilt(
    course, rerun, run_workflow, tmp_path
):
    other = shutil.copytree(
        course.directory, tmp_path / "other", ignore=shutil.ignore_patterns("results")
    )
    config = course.config | {"results": str(course.directory / "results"), "seed": 5}
    run_workflow(other, config, f"{config['results']}/turn_taking/course/episodes.parquet", cores=2)
    assert rerun() == WHOLE_CORPUS | dict.fromkeys(ONE_SHARD, 4)
