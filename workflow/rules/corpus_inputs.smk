# Functions that name a corpus's inputs: its raw files, their batches, and its shards.

from types import SimpleNamespace

from turncraft.workflow.batches import plan_batches, strip_paths
from turncraft.workflow.config import list_reference_paths
from turncraft.tabular.directories import list_outputs
from turncraft.tabular.files import list_table_files
from turncraft.turn_taking.ingest.formats import (
    FORMAT_MODULES,
    list_log_files,
    list_skipped_extensions,
)
from turncraft.turn_taking.ingest.sharding.names import get_shard_name

SIMULATED_CORPORA = [name for name in CORPORA if CORPORA[name].format == "simulated"]
SIMULATED_LOGS = f"{CORPUS}/simulated_logs"


@cache
def resolve_corpus_paths(name):
    """Return the corpus's settings, with the paths that a simulated one is written to."""
    corpus = CORPORA[name]
    if name in SIMULATED_CORPORA:
        return corpus.resolve_simulated_paths(SIMULATED_LOGS.format(corpus=name))
    return corpus


def get_parser_config(name):
    return resolve_corpus_paths(name).build_parser_config(SETTINGS[name])


def get_outcome_config(name):
    return resolve_corpus_paths(name).build_outcome_config(SETTINGS[name])


def fingerprint_reader(script):
    """Return a param with the fingerprint of `script` and of the module of the corpus's format."""
    params = {name: fingerprint_script(script, module) for name, module in FORMAT_MODULES.items()}
    return lambda wildcards: params[CORPORA[wildcards.corpus].format](wildcards)


def is_rule_output(path):
    """Return whether a rule writes `path`, as one of an outer workflow may."""
    return any(each.is_producer(str(Path(path))) for each in workflow.rules)


def list_generated_inputs(name, sources):
    if name in SIMULATED_CORPORA:
        return [f"{SIMULATED_LOGS.format(corpus=name)}/{COMPLETION_MARKER}"]
    return [str(Path(source.path)) for source in sources if source and is_rule_output(source.path)]


@exit_on_input_error
def compute_table_checksums(name, sources):
    """Return checksums of the tables that no rule writes. The others are inputs of the job."""
    if name in SIMULATED_CORPORA:
        return {}
    paths = [source.path for source in sources if source and not is_rule_output(source.path)]
    return compute_checksums(file for path in paths for file in list_table_files(path))


@cache
@exit_on_input_error
def get_batches(name):
    parser_config, grades = get_parser_config(name), get_outcome_config(name).source
    # Before any job starts, since parsing may take long and the grades are read after it.
    grade_files = compute_table_checksums(name, [grades])
    sessions = grades.path if grade_files else None
    if not list_generated_inputs(name, parser_config.sources):
        return plan_batches(parser_config, list_log_files(parser_config, sessions), CONFIG.shards)
    # Files that are yet to be written can only be listed by the job.
    return {
        get_shard_name(0, 1): {
            "parser_config": parser_config.model_dump(mode="json"),
            "sessions": grades and grades.path,
            "checksums": compute_table_checksums(name, parser_config.sources),
        }
    }


def estimate_parse_minutes(wildcards, input, attempt):
    raw_mb = measure_megabytes(get_batches(wildcards.corpus)[wildcards.batch]["checksums"])
    # Compressed snapshots unpack to a hundred times their size.
    return scale_resource(10 + 0.05 * raw_mb, 0.05)(wildcards, input, attempt)


def list_spill_indexes(wildcards):
    names = get_batches(wildcards.corpus)
    return expand(f"{WORK}/spills/{{batch}}/index.parquet", corpus=wildcards.corpus, batch=names)


def compute_reference_checksums(wildcards):
    """Return checksums of the starter code and reference solutions."""
    return compute_checksums(list_reference_paths(SETTINGS[wildcards.corpus]))


def get_shard_directory(stage, wildcards):
    """Return the directory in which the checkpoint `stage` has written a file for each shard."""
    return Path(stage.get(corpus=wildcards.corpus).output.marker).parent


def get_shard_file(stage, wildcards):
    """Return a shard's file. The checkpoint rewrites it only if its content changes."""
    return str(get_shard_directory(stage, wildcards) / f"{wildcards.shard}.json")


def list_shards(table):
    """Return an input function for the files of the sharded `table` of a corpus."""
    needs_references = table not in ("events", "session_counts", "exclusions", "bursts")

    def list_files(wildcards):
        # Waiting for the later checkpoint keeps unaffected shards out of the DAG while it re-runs.
        stage = (
            checkpoints.build_reference_solutions if needs_references else checkpoints.plan_shards
        )
        names = [Path(file).stem for file in list_outputs(get_shard_directory(stage, wildcards))]
        return expand(f"{WORK}/{table}/{{shard}}.parquet", corpus=wildcards.corpus, shard=names)

    return list_files


def map_timeline_corpora(*functions):
    """Return input functions that apply `functions` to each corpus with a timeline."""
    return [
        lambda _, name=name: [
            file for function in functions for file in function(SimpleNamespace(corpus=name))
        ]
        for name in TIMELINE_CORPORA
    ]


def has_decisions(wildcards):
    return wildcards.corpus in DECISION_CORPORA


def list_steps_or_decisions(wildcards):
    if has_decisions(wildcards):
        return list_corpus_files("decisions.parquet", corpora=[wildcards.corpus])
    return list_shards("raw_steps")(wildcards)


def get_trial_sources(name):
    return TRIAL_CORPORA[name].build_parser_config(SETTINGS[name]).sources
