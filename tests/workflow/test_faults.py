"""Bad input, failed jobs and killed runs."""

import contextlib
import hashlib
import os
import random
import signal
import subprocess
import sys
import time

import pytest
import yaml


def replace_text(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def write_unknown_actor(course):
    for session in ("s0001", "s0002"):
        replace_text(course.get_log_path(session), ",student,", ",TA,")


def write_equal_outcomes(course):
    course.grades.write_text("session,outcome\n" + "".join(f"s{n:04},50\n" for n in range(6)))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda course: course.grades.unlink(), "grades.csv does not exist"),
        (lambda course: course.config.update(seeds=1), 'unknown key "seeds"'),
        (lambda course: replace_text(course.get_log_path("s0001"), "actor", "who"), "actor"),
        (write_unknown_actor, '"TA"'),
        (
            lambda course: replace_text(course.get_log_path("s0001"), "\ns0001,", "\ns0001,noon"),
            "noon",
        ),
        (write_equal_outcomes, "outcome"),
        (lambda course: course.config["turn_taking"].update(folds=7), "folds"),
    ],
    ids=["file", "key", "column", "actor", "time", "equal outcomes", "few students"],
)
def test_bad_input_ends_in_one_message_and_no_artifact(
    fault, cause, create_course, run_workflow, tmp_path
):
    course = create_course(tmp_path).write_sessions(6)
    fault(course)
    run = run_workflow(tmp_path, course.config, check=False)
    message = run.terminal.splitlines()[-1]
    assert run.returncode == 1
    assert cause in message
    assert run.terminal.count(message) == 1
    for noise in ("Traceback", "CalledProcessError", "Error in rule"):
        assert noise not in run.terminal
    files = [path for path in run.results.glob("turn_taking/**/*") if path.is_file()]
    assert [path for path in files if "work" not in path.relative_to(run.results).parts] == []


@pytest.mark.slow
def test_runs_killed_at_random_points_end_in_the_same_results(
    create_course, run_workflow, assert_same_results, tmp_path
):
    clean, killed = (
        create_course(tmp_path / name).write_sessions(12) for name in ("clean", "killed")
    )
    config = clean.config | {"shards": 2}
    started = time.monotonic()
    expected = run_workflow(clean.directory, config, cores=2)
    seconds = time.monotonic() - started

    def hash_raw_files():
        files = [killed.grades, *killed.directory.glob("logs/*")]
        return {f: (hashlib.sha256(f.read_bytes()).digest(), f.stat().st_mtime_ns) for f in files}

    raw, generator, kills = hash_raw_files(), random.Random(0), 0
    (killed.directory / "my.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "turncraft", "run", "--cores", "2", "--configfile", "my.yaml"]
    for _ in range(6):
        with subprocess.Popen(
            command, cwd=killed.directory, start_new_session=True, stderr=subprocess.PIPE, text=True
        ) as process:
            # Counting jobs and not only seconds spreads the kills alike on any machine.
            done = (line for line in process.stderr if line.startswith("Finished jobid"))
            for _ in range(generator.randint(1, 4)):
                next(done, None)
            time.sleep(generator.random() * seconds / sum(expected.jobs.values()))
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode in (0, -signal.SIGKILL)
        kills += process.returncode != 0
        run_workflow(killed.directory, config, options=["--unlock"])

    finished = run_workflow(killed.directory, config, cores=2)
    assert kills >= 3
    assert_same_results(finished.results, expected.results)
    assert hash_raw_files() == raw


def start_workflow(course):
    (course.directory / "my.yaml").write_text(yaml.safe_dump(course.config))
    return subprocess.Popen(
        [sys.executable, "-m", "turncraft", "run", "--cores", "1", "--configfile", "my.yaml"],
        cwd=course.directory,
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


@pytest.mark.parametrize("delay_seconds", [0.1, 0.5])
def test_ctrl_c_ends_in_one_line_and_the_run_can_continue(
    delay_seconds, create_course, run_workflow, tmp_path
):
    course = create_course(tmp_path).write_sessions(6)
    with start_workflow(course) as process:
        next(line for line in process.stderr if line.startswith("Finished jobid"))
        time.sleep(delay_seconds)
        os.killpg(process.pid, signal.SIGINT)
        terminal = process.stderr.read()
    assert process.returncode
    assert terminal.splitlines()[-1].startswith("Interrupted")
    assert "Traceback" not in terminal
    assert "Error" not in terminal
    assert not list(tmp_path.rglob("*.partial"))
    run_workflow(tmp_path, course.config, "results/turn_taking/course/sessions.parquet")


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small file system needs root")
@pytest.mark.parametrize(("mount_point", "size"), [("results", "40k"), (".", "120k")])
def test_full_disk_ends_in_one_line(mount_point, size, create_course, run_workflow, tmp_path):
    course = create_course(tmp_path).write_sessions(6)
    course.config["corpora"][0] |= {
        "events": str(tmp_path / "logs"),
        "sessions": str(course.grades),
    }
    setup = (
        f"mkdir -p small/{mount_point} && mount -t tmpfs -o size={size} none small/{mount_point}"
        ' && cp my.yaml small && cd small && exec "$@"'
    )
    prefix = ["unshare", "--mount", "sh", "-c", setup, "sh"]
    run = run_workflow(tmp_path, course.config, check=False, prefix=prefix)
    assert run.returncode
    assert run.terminal.splitlines()[-1].startswith("No space left on device")
    assert "Traceback" not in run.terminal
