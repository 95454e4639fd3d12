# The Snakemake process itself: error messages, interrupts, retries, workers and the report's status.

import atexit
import gc
import json
import logging
import re
import signal
import sys
import textwrap
from functools import wraps
from pathlib import Path

from turncraft.errors import InputError
from turncraft.workflow.error_reporting import ErrorReporter
from turncraft.workflow.stale_report import mark_report_outdated, remove_superseded_report
from turncraft.workflow.worker_pool import WorkerPool

REPORTER = None
OWN_RULES = []
# Their outputs do not appear in the report.
UNREPORTED_RULES = {"calibration", "run_trials", "summarise_trials"}
# Jobs ignore Ctrl-C, so as to print no traceback. The main process terminates them.
SHELL_PREFIX = "set -euo pipefail; trap '' INT; "
# Whether the process runs nothing else: no outer workflow, and no program on Snakemake's API.
IS_STANDALONE = (
    "snakemake.cli" in sys.modules
    and workflow.modifier.is_main_snakefile()
    and Path(workflow.basedir).resolve() == Path(str(workflow.current_basedir)).resolve().parents[1]
)


def exit_on_input_error(function):
    """Wrap `function` so that an `InputError` ends the run with its message and no traceback."""

    @wraps(function)
    def call_function(*arguments):
        try:
            return function(*arguments)
        except InputError as error:
            if REPORTER:
                REPORTER.has_failed = True
            sys.exit(str(error))

    return call_function


def disable_retries():
    for each in OWN_RULES:
        each.restart_times = 0


def finish_run():
    REPORTER.print_errors()
    if not workflow.output_settings.dryrun:
        # The config may be invalid, in which case RESULTS is undefined.
        results = (
            globals().get("RESULTS") or Path(str(config.get("results", "results"))).expanduser()
        )
        (mark_report_outdated if REPORTER.has_failed else remove_superseded_report)(results)


def mark_report_if_outdated():
    """Called before the first job, so that it also holds for a run that is killed."""
    pending = {job.rule.name for job in workflow.dag.needrun_jobs()}
    if any(job.rule.name == "assemble_report" for job in workflow.dag.jobs):
        pending &= {"assemble_report"}
    if pending - UNREPORTED_RULES:
        mark_report_outdated(RESULTS)


def start_workers():
    """Let local jobs share processes, unless each is to run in an environment of its own."""
    if not workflow.local_exec:
        # An executor plugin may need pandas.
        if not sys.modules["pandas"]:
            del sys.modules["pandas"]
    elif not workflow.deployment_settings.deployment_method:
        pool = WorkerPool()
        atexit.register(pool.close)
        shell.prefix("{SHELL_PREFIX}{pool.shell_prefix}")


def print_verdicts():
    # The verdicts are up to date only if the targets included them.
    if any(job.rule.name == "write_turn_taking_provenance" for job in workflow.dag.jobs):
        for name in ALL_CORPORA:
            path = Path(CORPUS.format(corpus=name), "verdict.json")
            if path.exists():
                summary = json.loads(path.read_bytes())["summary"]
                print(
                    f"\n{name}\n{textwrap.fill(summary, 100, break_on_hyphens=False)}\n", flush=True
                )


if workflow.is_main_process:
    REPORTER = ErrorReporter(disable_retries)
    logger.addFilter(REPORTER.filter_log_record)
    atexit.register(finish_run)

# These would change the behaviour of a workflow that uses this one as a module.
if workflow.modifier.is_main_snakefile():
    logger.addFilter(
        lambda record: not re.match(
            r"Select jobs|Execute \d+ jobs|Skipped removing", str(record.msg)
        )
    )
    # On a full disk, each log record would otherwise print a traceback.
    logging.raiseExceptions = False
    # Snakemake's modules live until exit, so searching them for cycles is wasted time.
    gc.freeze()
    if REPORTER:
        signal.signal(signal.SIGINT, REPORTER.handle_interrupt)
        shell.prefix(SHELL_PREFIX)

if IS_STANDALONE and workflow.is_main_process:
    # Snakemake would import pandas only to test whether a param is a data frame, and none is.
    sys.modules.setdefault("pandas", None)
