"""The same tables from one core, two cores and a real Slurm."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.cluster

STUDIES = {
    "shards": 2,
    "experiments": [{"name": "small", "dimension": 3, "episodes": 10, "runs": 3}],
    "algorithms": ["q_learning", "sarsa_lambda"],
    "parameters": ["paper"],
}
SLURM = [
    *("--workflow-profile", "slurm"),
    # This Slurm keeps no accounts, which the plugin's default way of polling needs.
    *("--slurm-status-command", "squeue", "--slurm-no-account"),
    *("--slurm-init-seconds-before-status-checks", "10", "--seconds-between-status-checks", "10"),
]


def test_slurm_gives_the_tables_of_one_core_and_of_two(
    create_course, run_workflow, assert_same_results, tmp_path
):
    def run_study(name, **options):
        course = create_course(tmp_path / name).write_sessions(12)
        return run_workflow(course.directory, course.config | STUDIES, **options)

    # An empty compile cache, which the cluster's jobs fill side by side.
    cache = {"TURNCRAFT_CACHE": str(tmp_path / "cache")}
    with_slurm = [Path(__file__).with_name("with-slurm")]
    cluster = run_study("slurm", cores=2, options=SLURM, env=cache, prefix=with_slurm)
    one, two = run_study("one", cores=1), run_study("two", cores=2, env=cache)

    assert_same_results(two.results, one.results)
    assert_same_results(cluster.results, one.results)
    submitted = len(re.findall("submitted with SLURM jobid", cluster.terminal))
    assert 10 < submitted <= sum(one.jobs.values()) - 4, "each shard has two groups of two jobs"
