"""Speed, memory and interval coverage of `analyse_trial`, on simulated trials.

Usage: python benchmarks/excursion.py [--parts speed memory coverage]
The default is the speed alone, because each of the other parts takes minutes.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
from statsmodels.genmod.generalized_estimating_equations import GEE
from timing import measure_cpu_seconds, print_table

from turncraft.errors import InputError
from turncraft.turn_taking.excursion.analysis import analyse_trial
from turncraft.turn_taking.excursion.design import Design
from turncraft.turn_taking.excursion.estimators import fit_wcls
from turncraft.turn_taking.excursion.simulation import TRUE_EFFECTS, simulate_trial
from turncraft.turn_taking.excursion.table import read_trial_table
from turncraft.turn_taking.ingest.settings import CorpusSettings

MODEL = {"moderators": ["stuck"], "controls": ["stuck", "errors"]}
FIRST_SEED = 1_000_000
TRIAL_COUNT = 2000
# Linux's VmHWM starts afresh in a child, unlike ru_maxrss, which inherits the parent's peak.
MEMORY_SCRIPT = """
import re, sys, time, pandas
from turncraft.turn_taking.excursion.analysis import analyse_trial
path, source, estimator, outcome = sys.argv[1:]
table = pandas.read_pickle(path) if source == "data frame" else path
start = time.process_time()
analyse_trial(table, outcome=outcome, estimator=estimator, **{model})
status = open("/proc/self/status").read()
print(time.process_time() - start, re.search(r"VmHWM:\\s*(\\d+)", status)[1])
"""


def estimate_effects(table, estimator):
    outcome = TRUE_EFFECTS[estimator][0]
    return analyse_trial(table, outcome=outcome, estimator=estimator, **MODEL).effects


def build_gee_arguments(frame):
    """Return arrays for the same weighted regression, so that their preparation is not timed."""
    rows = frame[frame.available].astype(float)
    centred = rows.action - 0.5
    regressors = np.c_[np.ones(len(rows)), rows.stuck, rows.errors, centred, centred * rows.stuck]
    weights = 0.5 / np.where(rows.action, rows.probability, 1 - rows.probability)
    return rows.progress.to_numpy(), regressors, rows.student.to_numpy(int), weights


def fit_gee(outcomes, regressors, students, weights):
    return GEE(outcomes, regressors, students, weights=weights).fit().params[-2:]


def fit_from_arrays(table):
    """Do the same work as `fit_gee`: group the rows by student, and fit with standard errors."""
    return fit_wcls(Design(table, table.is_available, **MODEL), 0.5)


def measure_speed():
    rows = []
    for student_count in (100, 1000, 3333):
        table = simulate_trial(2 * student_count, FIRST_SEED, 100_000 // student_count)
        frame = table.slice(0, 100_000).to_pandas()
        functions = {name: partial(estimate_effects, frame, name) for name in TRUE_EFFECTS}
        functions["gee"] = partial(fit_gee, *build_gee_arguments(frame))
        corpus = CorpusSettings(name="t", format="trial", path="t", outcome="progress", **MODEL)
        functions["fit"] = partial(fit_from_arrays, read_trial_table(corpus, frame))
        durations, results = defaultdict(list), {}
        for _ in range(15):
            for name, function in functions.items():
                seconds, results[name] = measure_cpu_seconds(function, 1)
                durations[name].append(1000 * seconds)
        np.testing.assert_allclose(results["wcls"].estimate, results["gee"], atol=1e-8)
        wcls, emee, dcee, gee, fit = (min(durations[name]) for name in functions)
        ratios = gee / fit, wcls, gee / wcls, emee / wcls, dcee / wcls
        rows.append([frame.student.nunique(), gee, fit, *ratios])
    header = ["students", "GEE, ms", "wcls, ms", "speed-up", "whole call, ms", "speed-up"]
    print_table([*header, "emee / wcls", "dcee / wcls"], rows)


def measure_memory():
    table = simulate_trial(335_000, FIRST_SEED).slice(0, 10_000_000)
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    writers = {
        "Parquet": (".parquet", pq.write_table),
        "CSV": (".csv", pyarrow.csv.write_csv),
        "data frame": (".pickle", lambda table, path: table.to_pandas().to_pickle(path)),
    }
    rows = []
    for source, (suffix, write_table) in writers.items():
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "trial" + suffix)
            write_table(table, path)
            for estimator, (outcome, *_) in TRUE_EFFECTS.items():
                script = MEMORY_SCRIPT.format(model=MODEL)
                command = [sys.executable, "-c", script, path, source, estimator, outcome]
                seconds, kibibytes = map(float, subprocess.check_output(command).split())
                rows.append([source, estimator, seconds, kibibytes * 1024 / 1e9])
    print_table(["10,000,000 shuffled rows", "estimator", "seconds", "peak GB"], rows)


def measure_coverage():
    rows = []
    for student_count in (30, 300):
        covered = defaultdict(list)
        for seed in range(FIRST_SEED, FIRST_SEED + TRIAL_COUNT):
            table = simulate_trial(student_count, seed)
            for estimator, (_, *expected) in TRUE_EFFECTS.items():
                try:
                    effects = estimate_effects(table, estimator)
                except InputError:
                    continue
                covered[estimator].append(
                    (effects.ci_low < expected) & (effects.ci_high > expected)
                )
        for estimator, values in covered.items():
            shares = (f"{share:.1%}" for share in np.mean(values, axis=0))
            rows.append([student_count, estimator, *shares, TRIAL_COUNT - len(values)])
    print_table(["students", "estimator", "intercept", "stuck", f"refused of {TRIAL_COUNT}"], rows)


if __name__ == "__main__":
    parts = {"speed": measure_speed, "memory": measure_memory, "coverage": measure_coverage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["speed"])
    for name in parser.parse_args().parts:
        parts[name]()
