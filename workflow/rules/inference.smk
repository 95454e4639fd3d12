# Needs a corpus's ticks, sessions and solution bank. Makes its verdict and its policy files.

POLICY_SETTINGS = [
    "bins",
    "extra_features",
    "tick",
    "burst_gap",
    "away_after",
    "typing_timeout",
    "language",
    "min_gap",
    "min_support",
    "progress_ticks",
    "max_moves_per_minute",
]


rule test_timing_effects:
    """Test whether timing matters, and export the policy that the logs support."""
    input:
        METADATA_MARKER,
        ticks=list_shards("ticks"),
        conversations=list_shards("conversations"),
        task_actions=list_shards("task_actions"),
        sessions=f"{CORPUS}/sessions.parquet",
        bank=f"{WORK}/bank.json",
    output:
        verdict=f"{CORPUS}/verdict.json",
        policy=f"{CORPUS}/policy.json",
        candidate=f"{CORPUS}/policy_candidate.json",
        effects=f"{CORPUS}/effects.parquet",
        effects_csv=f"{CORPUS}/tables/effects.csv",
    log:
        f"{LOGS}/{{corpus}}/test_timing_effects.log",
    wildcard_constraints:
        corpus=match_any(TIMELINE_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=estimate_corpus_memory_mb(2000),
        runtime=scale_resource(10, 0.02),
    params:
        settings=select_settings(
            *POLICY_SETTINGS,
            "covariates",
            "objective",
            "alpha",
            "max_tilt",
            "folds",
            "planned_student_count",
        ),
        seed={"seed": CONFIG.seed},
        code=fingerprint_script("test_timing_effects"),
    script:
        "../../scripts/test_timing_effects.py"


rule export_paper_policies:
    """Put the paper's two policies in files that a live tutor can run."""
    input:
        METADATA_MARKER,
        ticks=list_shards("ticks"),
        conversations=list_shards("conversations"),
        sessions=f"{CORPUS}/sessions.parquet",
        bank=f"{WORK}/bank.json",
        ecr=f"{WORK}/policy_ecr.parquet",
        sr=f"{WORK}/policy_sr.parquet",
    output:
        ecr=f"{CORPUS}/policy_ecr.json",
        sr=f"{CORPUS}/policy_sr.json",
    log:
        f"{LOGS}/{{corpus}}/export_paper_policies.log",
    wildcard_constraints:
        corpus=match_any(TIMELINE_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=estimate_corpus_memory_mb(2000),
        runtime=scale_resource(10, 0.02),
    params:
        settings=select_settings(*POLICY_SETTINGS),
        seed={"seed": CONFIG.seed},
        code=fingerprint_script("export_paper_policies"),
    script:
        "../../scripts/export_paper_policies.py"


TURN_TAKING_RESULTS += list_corpus_files(
    "verdict.json",
    "policy.json",
    "policy_candidate.json",
    "effects.parquet",
    "tables/effects.csv",
    "policy_ecr.json",
    "policy_sr.json",
    corpora=TIMELINE_CORPORA,
)
