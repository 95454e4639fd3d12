"""The workflow away from a clone: installed, as a module, and under Conda."""

import os
import shutil
import subprocess
import sys
import venv

import pytest
import yaml

pytestmark = pytest.mark.install

GRID = {
    "experiments": [{"name": "small", "dimension": 3, "episodes": 10, "runs": 3}],
    "algorithms": ["q_learning"],
    "parameters": ["paper"],
}

# Root may write anywhere, so for root the package is mounted read-only in a private namespace.
READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'

OUTER = """
from turncraft.cli.run import snakefile

module turncraft:
    snakefile: str(snakefile())
    config: config["turncraft"]

use rule * from turncraft as turncraft_*

rule all:
    input: rules.turncraft_all.input
    default_target: True

rule export_logs:
    input: "database"
    output: directory("logs")
    shell: "cp -r {input} {output}"
"""


def run_command(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def expected(create_course, run_workflow, tmp_path_factory):
    course = create_course(tmp_path_factory.mktemp("clone")).write_sessions(12)
    return run_workflow(course.directory, course.config | GRID, cores=2).results


@pytest.fixture
def checkout(repository, tmp_path):
    """A git repository of the working tree as it is, committed or not."""
    directory = tmp_path / "checkout"
    for name in run_command(
        "git", "ls-files", "-co", "--exclude-standard", cwd=repository
    ).splitlines():
        if (repository / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(repository / name, directory / name)
    run_command("git", "init", cwd=directory)
    run_command("git", "add", ".", cwd=directory)
    run_command(
        "git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test", cwd=directory
    )
    return directory


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_read_only_install_runs_from_a_directory_with_a_space(
    source, checkout, create_course, expected, assert_same_results, tmp_path
):
    environment = tmp_path / "environment"
    venv.create(environment, with_pip=True)
    pip = [environment / "bin/python", "-m", "pip", "--quiet"]
    requirement = f"git+{checkout.as_uri()}"
    if source == "wheel":
        run_command(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path / "dist", checkout)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    run_command(*pip, "install", "--constraint", checkout / "requirements.txt", requirement)
    shutil.rmtree(checkout)

    course = create_course(tmp_path / "my course").write_sessions(12)
    (course.directory / "my.yaml").write_text(yaml.safe_dump(course.config | GRID))
    (package,) = environment.glob("lib/*/site-packages/turncraft")
    command = [environment / "bin/turncraft", "run", "--cores", "2", "--configfile", "my.yaml"]
    if os.geteuid() == 0:
        command = ["unshare", "--mount", "sh", "-c", READ_ONLY, package, *command]
    run_command("chmod", "-R", "a-w", package)
    try:
        run_command(*command, cwd=course.directory)
        assert "Nothing to be done" in run_command(*command, cwd=course.directory)
    finally:
        run_command("chmod", "-R", "u+w", package)
    assert (course.directory / "results/report.html").is_file()
    assert_same_results(course.directory / "results", expected)
    shutil.rmtree(environment)


def test_another_workflow_can_feed_ours_as_a_module(
    create_course, expected, assert_same_results, tmp_path
):
    course = create_course(tmp_path).write_sessions(12)
    (tmp_path / "logs").rename(tmp_path / "database")
    (tmp_path / "Snakefile").write_text(OUTER)
    config = {"turncraft": course.config | GRID}
    (tmp_path / "outer.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "snakemake", "--cores", "2", "--configfile", "outer.yaml"]
    run_command(*command, cwd=tmp_path)
    assert_same_results(tmp_path / "results", expected)
    assert "Nothing to be done" in run_command(*command, cwd=tmp_path)


@pytest.mark.skipif(not shutil.which("conda"), reason="conda is not on the PATH")
def test_jobs_run_in_the_conda_environment(
    create_course, run_workflow, expected, assert_same_results, tmp_path
):
    course = create_course(tmp_path).write_sessions(12)
    options = ["--software-deployment-method", "conda"]
    run = run_workflow(tmp_path, course.config | GRID, cores=2, options=options)
    assert "Activating conda environment" in run.terminal
    assert_same_results(run.results, expected)
