# What all rules share: the validated config, directories, and functions for params and resources.

import re
from functools import cache
from pathlib import Path

from turncraft.caching.fingerprint import compute_fingerprint, find_module_file
from turncraft.config.grid import GridConfig
from turncraft.tabular.directories import COMPLETION_MARKER
from turncraft.workflow import checksums
from turncraft.workflow.batches import measure_megabytes
from turncraft.workflow.config import Config
from turncraft.workflow.config_file import restore_text
from turncraft.workflow.metadata_marker import get_marker_path

ROOT = Path(str(workflow.current_basedir)).parents[1]

compute_checksums = exit_on_input_error(checksums.compute_checksums)


@exit_on_input_error
def load_config():
    values = config
    # A later file overrides an earlier one, so its spelling is restored first.
    for file in reversed(workflow.configfiles):
        values = restore_text(values, file, Config)
    return Config.load_with_overrides(ROOT / "config/config.yaml", values)


CONFIG = load_config()
ALL_CORPORA = {corpus.name: corpus for corpus in CONFIG.corpora}
SETTINGS = {corpus.name: corpus.resolve_settings(CONFIG.turn_taking) for corpus in CONFIG.corpora}
TRIAL_CORPORA = {name: corpus for name, corpus in ALL_CORPORA.items() if corpus.format == "trial"}
# The corpora that consist of sessions, which are the default of every rule.
CORPORA = {name: corpus for name, corpus in ALL_CORPORA.items() if name not in TRIAL_CORPORA}
DECISION_CORPORA = [name for name in CORPORA if not CORPORA[name].input_format.has_timeline]
TIMELINE_CORPORA = [name for name in CORPORA if name not in DECISION_CORPORA]

RESULTS = Path(CONFIG.results).expanduser().as_posix()
CORPUS = f"{RESULTS}/turn_taking/{{corpus}}"
WORK = f"{CORPUS}/work"
GRID = f"{RESULTS}/algorithm_grid"
LOGS = f"{RESULTS}/logs"
METADATA_MARKER = get_marker_path(RESULTS)
ENVIRONMENT = str(ROOT / "workflow/envs/turncraft.yaml")


def match_any(names):
    """Return a wildcard constraint that matches exactly `names`."""
    return "|".join(map(re.escape, names)) or "(?!)"


wildcard_constraints:
    corpus=match_any(CORPORA),
    shard=r"\d+-of-\d+",
    batch=r"\d+-of-\d+",


def list_corpus_files(*files, corpora=CORPORA):
    """Return the paths of `files` in the directory of each of `corpora`."""
    return [f"{CORPUS.format(corpus=name)}/{file}" for name in corpora for file in files]


def select_settings(*names):
    """Return a param with the turn-taking settings `names` of a job's corpus.

    Snakemake compares params as a set of values, so separate params could swap values undetected.
    """
    return lambda w: SETTINGS[w.corpus].model_dump(mode="json", include=set(names))


def fingerprint_script(script, *modules):
    """Return a param with the fingerprint of scripts/<script>.py and of `modules` it loads by name."""
    files = (ROOT / f"scripts/{script}.py", *map(find_module_file, modules))
    get_fingerprint = cache(lambda: compute_fingerprint(*files))
    return lambda wildcards: get_fingerprint()


def scale_resource(base, per_input_mb=0):
    """Return a resource, in megabytes or minutes, that grows with the input and doubles on retry."""

    def compute_amount(wildcards, input, attempt):
        growth = per_input_mb and per_input_mb * measure_megabytes(input)
        return round(base + growth) * 2 ** (attempt - 1)

    return compute_amount


def estimate_corpus_memory_mb(base):
    """Return the memory of a job on a whole corpus: 2 kB for each 7 bytes of sessions.parquet."""

    def compute_amount(wildcards, attempt):
        sessions = list_corpus_files("sessions.parquet", corpora=[wildcards.corpus])
        return scale_resource(base, 300)(wildcards, sessions, attempt)

    return compute_amount
