# Needs each corpus's raw steps (or its decisions) and its sessions. Makes the turn-taking paper's
# feature orderings, its learned policies, their cross-validation, and Tables 2 and 3.

METRICS = ["ecr", "sr"]
SELECTION_SETTINGS = [
    "bins",
    "extra_features",
    "discount",
    "reward",
    "sparse_visits",
    "max_sparse_share",
    "max_features",
]
SIMULATION_SETTINGS = ["simulations", "max_dialogue_factor", "max_unfinished_share"]


wildcard_constraints:
    metric=match_any(METRICS),


rule assign_folds:
    """Split the sessions at the median and into folds, and test the paper's proxy."""
    input:
        METADATA_MARKER,
        steps=list_steps_or_decisions,
        sessions=f"{CORPUS}/sessions.parquet",
    output:
        episodes=f"{CORPUS}/episodes.parquet",
        overview=f"{CORPUS}/paper.json",
    log:
        f"{LOGS}/{{corpus}}/assign_folds.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=estimate_corpus_memory_mb(1000),
        runtime=scale_resource(5, 0.01),
    params:
        settings=select_settings("folds"),
        seed={"seed": CONFIG.seed},
        decisions=has_decisions,
        code=fingerprint_script("assign_folds"),
    script:
        "../../scripts/assign_folds.py"


rule select_features:
    """Order the state features greedily by one metric, and learn the policy of those kept."""
    input:
        METADATA_MARKER,
        steps=list_steps_or_decisions,
        episodes=rules.assign_folds.output.episodes,
        overview=rules.assign_folds.output.overview,
    output:
        selection=f"{WORK}/selection_{{metric}}.parquet",
        policy=f"{WORK}/policy_{{metric}}.parquet",
    log:
        f"{LOGS}/{{corpus}}/select_features_{{metric}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=estimate_corpus_memory_mb(1500),
        runtime=scale_resource(10, 0.02),
    params:
        settings=select_settings(*SELECTION_SETTINGS),
        decisions=has_decisions,
        code=fingerprint_script("select_features"),
    script:
        "../../scripts/select_features.py"


rule cross_validate:
    """Redo bins, split and selection without each fold, and evaluate the policy on that fold."""
    input:
        METADATA_MARKER,
        steps=list_steps_or_decisions,
        episodes=rules.assign_folds.output.episodes,
        overview=rules.assign_folds.output.overview,
    output:
        fold_selection=f"{WORK}/fold_selection_{{metric}}.parquet",
        evaluation=f"{WORK}/evaluation_{{metric}}.parquet",
    log:
        f"{LOGS}/{{corpus}}/cross_validate_{{metric}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=estimate_corpus_memory_mb(1500),
        runtime=scale_resource(20, 0.1),
    params:
        settings=select_settings(*SELECTION_SETTINGS, *SIMULATION_SETTINGS),
        seed={"seed": CONFIG.seed},
        decisions=has_decisions,
        code=fingerprint_script("cross_validate"),
    script:
        "../../scripts/cross_validate.py"


rule write_selection_tables:
    """Join the two metrics' results, and write Tables 2 and 3 and the policies' tables."""
    input:
        METADATA_MARKER,
        overview=rules.assign_folds.output.overview,
        selection=expand(rules.select_features.output.selection, metric=METRICS, allow_missing=True),
        policies=expand(rules.select_features.output.policy, metric=METRICS, allow_missing=True),
        fold_selection=expand(
            rules.cross_validate.output.fold_selection, metric=METRICS, allow_missing=True
        ),
        evaluation=expand(
            rules.cross_validate.output.evaluation, metric=METRICS, allow_missing=True
        ),
    output:
        selection=f"{CORPUS}/selection.parquet",
        fold_selection=f"{CORPUS}/fold_selection.parquet",
        evaluation=f"{CORPUS}/evaluation.parquet",
        table2=f"{CORPUS}/tables/table2.csv",
        table3=f"{CORPUS}/tables/table3.csv",
        proxy_test=f"{CORPUS}/tables/proxy_test.csv",
        policy_ecr=f"{CORPUS}/tables/policy_ecr.csv",
        policy_sr=f"{CORPUS}/tables/policy_sr.csv",
    log:
        f"{LOGS}/{{corpus}}/write_selection_tables.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(500),
        runtime=scale_resource(5),
    params:
        corpus=lambda w: {"decisions": has_decisions(w), "simulated": w.corpus in SIMULATED_CORPORA},
        code=fingerprint_script("write_selection_tables"),
    script:
        "../../scripts/write_selection_tables.py"


rule write_decisions_verdict:
    """State how far cross-validation supports the ECR of a table of decisions."""
    input:
        METADATA_MARKER,
        overview=rules.assign_folds.output.overview,
        decisions=f"{CORPUS}/decisions.parquet",
        selection=rules.write_selection_tables.output.selection,
        fold_selection=rules.write_selection_tables.output.fold_selection,
    output:
        verdict=f"{CORPUS}/verdict.json",
    log:
        f"{LOGS}/{{corpus}}/write_decisions_verdict.log",
    wildcard_constraints:
        corpus=match_any(DECISION_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(500),
        runtime=scale_resource(5),
    params:
        code=fingerprint_script("write_decisions_verdict"),
    script:
        "../../scripts/write_decisions_verdict.py"


for each in (
    rules.assign_folds,
    rules.select_features,
    rules.cross_validate,
    rules.write_selection_tables,
):
    TURN_TAKING_RESULTS += dict.fromkeys(expand(each.output, corpus=CORPORA, metric=METRICS))
TURN_TAKING_RESULTS += list_corpus_files("verdict.json", corpora=DECISION_CORPORA)
