# Needs a corpus's raw logs and grades. Makes its shards of events, its sessions and its exclusions.
#
# Logs are parsed by file and regrouped by session, since a session may span files. Grades join
# afterwards, so that a corrected one re-runs no shard.


rule simulate:
    """Write a simulated corpus as ordinary log files."""
    input:
        METADATA_MARKER,
    output:
        marker=f"{SIMULATED_LOGS}/{COMPLETION_MARKER}",
    log:
        f"{LOGS}/{{corpus}}/simulate.log",
        directory=SIMULATED_LOGS,
    wildcard_constraints:
        corpus=match_any(SIMULATED_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(1500),
        runtime=lambda w, input, attempt: scale_resource(
            10 + CORPORA[w.corpus].simulation.sessions / 200
        )(w, input, attempt),
    params:
        simulation=lambda w: CORPORA[w.corpus].simulation.model_dump(mode="json"),
        seed={"seed": CONFIG.seed},
        code=fingerprint_script("simulate"),
    script:
        "../../scripts/simulate.py"


rule parse_logs:
    """Read one batch of files, and spill its rows by session."""
    input:
        METADATA_MARKER,
        lambda w: list_generated_inputs(w.corpus, get_parser_config(w.corpus).sources),
    output:
        index=f"{WORK}/spills/{{batch}}/index.parquet",
        pieces=f"{WORK}/spills/{{batch}}/pieces",
    log:
        f"{LOGS}/{{corpus}}/parse_logs.{{batch}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(2000),
        runtime=estimate_parse_minutes,
    params:
        batch=lambda w: get_batches(w.corpus)[w.batch],
        code=fingerprint_reader("parse_logs"),
    script:
        "../../scripts/parse_logs.py"


checkpoint plan_shards:
    """Choose the shards, and write a plan for each that changes only if its rows do."""
    input:
        METADATA_MARKER,
        spills=list_spill_indexes,
    output:
        marker=f"{WORK}/plan/{COMPLETION_MARKER}",
    log:
        f"{LOGS}/{{corpus}}/plan_shards.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(1000),
        runtime=scale_resource(10),
    params:
        shards={"shards": CONFIG.shards},
        code=fingerprint_script("plan_shards"),
    script:
        "../../scripts/plan_shards.py"


rule assemble_events:
    """Gather the rows of one shard's sessions, and put them in order."""
    input:
        METADATA_MARKER,
        plan=lambda w: get_shard_file(checkpoints.plan_shards, w),
        planned=ancient(f"{WORK}/plan/{COMPLETION_MARKER}"),
    output:
        events=f"{WORK}/events/{{shard}}.parquet",
        session_counts=f"{WORK}/session_counts/{{shard}}.parquet",
        exclusions=f"{WORK}/exclusions/{{shard}}.parquet",
    log:
        f"{LOGS}/{{corpus}}/assemble_events.{{shard}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(2000),
        runtime=scale_resource(10),
    params:
        parser_config=lambda w: strip_paths(get_parser_config(w.corpus)).model_dump(mode="json"),
        code=fingerprint_reader("assemble_events"),
    script:
        "../../scripts/assemble_events.py"


rule join_sessions:
    """Give each session its student, task and outcome."""
    input:
        METADATA_MARKER,
        session_counts=list_shards("session_counts"),
        exclusions=list_shards("exclusions"),
        generated=lambda w: list_generated_inputs(w.corpus, [get_outcome_config(w.corpus).source]),
    output:
        sessions=f"{CORPUS}/sessions.parquet",
        summary=f"{WORK}/ingest_summary.parquet",
        exclusions=f"{WORK}/ingest_exclusions.parquet",
    log:
        f"{LOGS}/{{corpus}}/join_sessions.log",
    wildcard_constraints:
        corpus=match_any(TIMELINE_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(600, 60),
        runtime=scale_resource(10, 0.05),
    params:
        outcome_config=lambda w: get_outcome_config(w.corpus).model_dump(mode="json"),
        files=lambda w: compute_table_checksums(w.corpus, [get_outcome_config(w.corpus).source]),
        skipped=lambda w: {
            "skipped_extensions": list_skipped_extensions(get_parser_config(w.corpus))
        },
        settings=select_settings("folds"),
        code=fingerprint_reader("join_sessions"),
    script:
        "../../scripts/join_sessions.py"


rule list_exclusions:
    """Add the sessions that the timing tests skip to the exclusions and the summary."""
    input:
        METADATA_MARKER,
        **rules.join_sessions.output,
        ticks=list_shards("ticks"),
        conversations=list_shards("conversations"),
    output:
        summary=f"{WORK}/summary.parquet",
        exclusions=f"{WORK}/exclusions.parquet",
        summary_csv=f"{CORPUS}/tables/corpus_summary.csv",
        exclusions_csv=f"{CORPUS}/tables/exclusions.csv",
    log:
        f"{LOGS}/{{corpus}}/list_exclusions.log",
    wildcard_constraints:
        corpus=match_any(TIMELINE_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=estimate_corpus_memory_mb(1000),
        runtime=scale_resource(10, 0.005),
    params:
        settings=select_settings("tick", "min_support"),
        code=fingerprint_script("list_exclusions"),
    script:
        "../../scripts/list_exclusions.py"


rule read_decisions:
    """Read a table of decisions, whose features need no timeline."""
    input:
        METADATA_MARKER,
        lambda w: list_generated_inputs(w.corpus, get_parser_config(w.corpus).sources),
    output:
        decisions=f"{CORPUS}/decisions.parquet",
        sessions=f"{CORPUS}/sessions.parquet",
        summary=f"{WORK}/summary.parquet",
        exclusions=f"{WORK}/exclusions.parquet",
        summary_csv=f"{CORPUS}/tables/corpus_summary.csv",
        exclusions_csv=f"{CORPUS}/tables/exclusions.csv",
    log:
        f"{LOGS}/{{corpus}}/read_decisions.log",
    wildcard_constraints:
        corpus=match_any(DECISION_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(2000),
        runtime=scale_resource(20),
    params:
        corpus=lambda w: CORPORA[w.corpus].model_dump(mode="json", exclude={"settings"}),
        files=lambda w: compute_table_checksums(w.corpus, get_parser_config(w.corpus).sources),
        settings=select_settings("folds"),
        code=fingerprint_script("read_decisions"),
    script:
        "../../scripts/read_decisions.py"


TURN_TAKING_RESULTS += list_corpus_files(
    "sessions.parquet", "tables/corpus_summary.csv", "tables/exclusions.csv"
)
TURN_TAKING_RESULTS += expand(rules.join_sessions.output, corpus=TIMELINE_CORPORA)
TURN_TAKING_RESULTS += list_corpus_files("decisions.parquet", corpora=DECISION_CORPORA)
TURN_TAKING_RESULTS += list_corpus_files(
    f"simulated_logs/{COMPLETION_MARKER}", corpora=SIMULATED_CORPORA
)
TURN_TAKING_RESULTS += map_timeline_corpora(list_spill_indexes)
