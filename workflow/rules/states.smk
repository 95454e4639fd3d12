# Needs a corpus's shards of events and its sessions. Makes its task actions, steps and ticks.

DATASETS = ["events", "task_actions", "steps"]


rule segment_edits:
    """Group one shard's edits into task actions."""
    input:
        METADATA_MARKER,
        events=f"{WORK}/events/{{shard}}.parquet",
    output:
        bursts=f"{WORK}/bursts/{{shard}}.parquet",
    log:
        f"{LOGS}/{{corpus}}/segment_edits.{{shard}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(1500),
        runtime=scale_resource(10, 0.05),
    params:
        settings=select_settings("burst_gap"),
        code=fingerprint_script("segment_edits"),
    script:
        "../../scripts/segment_edits.py"


checkpoint build_reference_solutions:
    """Collect the reference solutions, and write for each shard those of its tasks."""
    input:
        METADATA_MARKER,
        bursts=list_shards("bursts"),
        sessions=f"{CORPUS}/sessions.parquet",
    output:
        bank=f"{WORK}/bank.json",
        marker=f"{WORK}/references/{COMPLETION_MARKER}",
    log:
        f"{LOGS}/{{corpus}}/build_reference_solutions.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=estimate_corpus_memory_mb(1500),
        runtime=scale_resource(10, 0.01),
    params:
        settings=select_settings("target", "bank_size", "language", "starter"),
        files=compute_reference_checksums,
        code=fingerprint_script("build_reference_solutions"),
    script:
        "../../scripts/build_reference_solutions.py"


rule measure_distances:
    """Measure the edit distance of each task action in one shard."""
    input:
        METADATA_MARKER,
        bursts=f"{WORK}/bursts/{{shard}}.parquet",
        references=lambda w: get_shard_file(checkpoints.build_reference_solutions, w),
        built=ancient(f"{WORK}/references/{COMPLETION_MARKER}"),
    output:
        task_actions=f"{WORK}/task_actions/{{shard}}.parquet",
        initial_distances=f"{WORK}/initial_distances/{{shard}}.parquet",
    log:
        f"{LOGS}/{{corpus}}/measure_distances.{{shard}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(1500),
        runtime=scale_resource(20, 1),
    params:
        settings=select_settings("language"),
        code=fingerprint_script("measure_distances"),
    script:
        "../../scripts/measure_distances.py"


rule replay_timeline:
    """Replay one shard's sessions into the paper's steps and the clock's ticks."""
    input:
        METADATA_MARKER,
        events=f"{WORK}/events/{{shard}}.parquet",
        task_actions=f"{WORK}/task_actions/{{shard}}.parquet",
        initial_distances=f"{WORK}/initial_distances/{{shard}}.parquet",
    output:
        raw_steps=f"{WORK}/raw_steps/{{shard}}.parquet",
        ticks=f"{WORK}/ticks/{{shard}}.parquet",
        conversations=f"{WORK}/conversations/{{shard}}.parquet",
    log:
        f"{LOGS}/{{corpus}}/replay_timeline.{{shard}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(2000),
        runtime=scale_resource(10, 0.05),
    params:
        settings=select_settings("tick", "burst_gap", "away_after", "typing_timeout", "typing_lag"),
        extra_features=lambda w: [
            extra.model_dump(exclude={"bins"}) for extra in SETTINGS[w.corpus].extra_features
        ],
        code=fingerprint_script("replay_timeline"),
    script:
        "../../scripts/replay_timeline.py"


rule export_parquet_datasets:
    """Bin the steps, and write each sharded table as a Parquet dataset."""
    input:
        METADATA_MARKER,
        events=list_shards("events"),
        task_actions=list_shards("task_actions"),
        raw_steps=list_shards("raw_steps"),
    output:
        [f"{CORPUS}/{name}.parquet/{COMPLETION_MARKER}" for name in DATASETS],
    log:
        f"{LOGS}/{{corpus}}/export_parquet_datasets.log",
        **{name: f"{CORPUS}/{name}.parquet" for name in DATASETS},
    wildcard_constraints:
        corpus=match_any(TIMELINE_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(1000),
        runtime=scale_resource(10, 0.005),
    params:
        settings=select_settings("bins", "extra_features"),
        code=fingerprint_script("export_parquet_datasets"),
    script:
        "../../scripts/export_parquet_datasets.py"


TURN_TAKING_RESULTS += expand(rules.export_parquet_datasets.output, corpus=TIMELINE_CORPORA)
TURN_TAKING_RESULTS += list_corpus_files(
    f"work/plan/{COMPLETION_MARKER}", "work/bank.json", corpora=TIMELINE_CORPORA
)
TURN_TAKING_RESULTS += map_timeline_corpora(*map(list_shards, ("events", "bursts")))
TURN_TAKING_RESULTS += map_timeline_corpora(*map(list_shards, ("task_actions", "raw_steps")))
