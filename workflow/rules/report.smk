# Needs the results of both studies. Makes report.html, and its figures and tables as files.


rule sweep_setting:
    """Repeat a corpus's analysis with one setting changed."""
    input:
        METADATA_MARKER,
        unpack(select_artifacts("verdict", "overview", "episodes", "sessions", "events")),
        # Not read: they re-run the job when the files of `starter` or `target` change.
        unpack(select_artifacts("bank", "task_actions")),
        steps=list_steps_or_decisions,
    output:
        point=SWEEP_POINT,
    log:
        f"{LOGS}/{{corpus}}/sweep_setting.{{setting}}-{{value}}.log",
    wildcard_constraints:
        setting="discount|tick|burst_gap",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=estimate_corpus_memory_mb(2000),
        runtime=scale_resource(30, 1),
    params:
        corpus=get_corpus_config,
        code=fingerprint_script("sweep_setting"),
    script:
        "../../scripts/sweep_setting.py"


rule summarise_corpus:
    """Compute the statistics that only the report shows, and replay an example session."""
    input:
        METADATA_MARKER,
        unpack(select_artifacts("summary", "exclusions", "sessions", "events", "session_counts")),
        unpack(select_artifacts("overview", "selection", "fold_selection", "evaluation")),
        unpack(select_artifacts("policy", "candidate", "bank", "conversations")),
    output:
        table3=f"{WORK}/table3.parquet",
        report_data=f"{WORK}/report_data.json",
    log:
        f"{LOGS}/{{corpus}}/summarise_corpus.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=estimate_corpus_memory_mb(1500),
        runtime=scale_resource(10),
    params:
        corpus=get_corpus_config,
        code=fingerprint_script("summarise_corpus"),
    script:
        "../../scripts/summarise_corpus.py"


rule report_corpus:
    """Draw one corpus's figures and tables, and render its part of the page."""
    input:
        METADATA_MARKER,
        unpack(select_artifacts("verdict", "policy", "effects", "summary", "report_data")),
        unpack(select_artifacts("overview", "selection", "fold_selection", "table3")),
        unpack(select_artifacts("policy_ecr", "policy_sr")),
        sweep=lambda wildcards: list_sweep_points(wildcards.corpus),
    output:
        files=f"{REPORT}/turn_taking/{{corpus}}/{COMPLETION_MARKER}",
        part=f"{REPORT}/parts/turn_taking-{{corpus}}.json",
    log:
        f"{LOGS}/{{corpus}}/report_corpus.log",
        f"{REPORT}/turn_taking/{{corpus}}",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(1500),
        runtime=scale_resource(10),
    params:
        corpus=get_corpus_config,
        code=fingerprint_script("report_corpus"),
    script:
        "../../scripts/report_corpus.py"


rule report_trial:
    """Draw one trial's forest plot and tables, and render its part of the page."""
    input:
        METADATA_MARKER,
        effects=f"{CORPUS}/excursion_effects.parquet",
        verdict=f"{CORPUS}/verdict.json",
    output:
        files=f"{REPORT}/turn_taking/{{corpus}}/{COMPLETION_MARKER}",
        part=f"{REPORT}/parts/turn_taking-{{corpus}}.json",
    log:
        f"{LOGS}/{{corpus}}/report_trial.log",
        f"{REPORT}/turn_taking/{{corpus}}",
    wildcard_constraints:
        corpus=match_any(TRIAL_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(1000),
        runtime=scale_resource(5),
    params:
        code=fingerprint_script("report_trial"),
    script:
        "../../scripts/report_trial.py"


rule report_grid:
    """Draw the grid's figures and tables, and render its part of the page."""
    input:
        METADATA_MARKER,
        **{
            name: f"{GRID}/{name}.parquet"
            for name in ("summary", "curves", "paper_tables", "left_out", "questions", "exports")
        },
        recommendations=f"{GRID}/work/recommendations.parquet",
        cost_comparison=f"{GRID}/timings/cost_comparison.parquet",
    output:
        files=f"{REPORT}/algorithm_grid/{COMPLETION_MARKER}",
        part=f"{REPORT}/parts/algorithm_grid.json",
    log:
        f"{LOGS}/algorithm_grid/report.log",
        f"{REPORT}/algorithm_grid",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(1500),
        runtime=scale_resource(10),
    params:
        experiments=[experiment.model_dump(mode="json") for experiment in CONFIG.experiments],
        code=fingerprint_script("report_grid"),
    script:
        "../../scripts/report_grid.py"


REPORTED_CORPORA = list(ALL_CORPORA) if CONFIG.includes_turn_taking else []
SUMMARISED_CORPORA = [corpus for corpus in REPORTED_CORPORA if corpus in CORPORA]
# The subdirectories of REPORT, in page order.
REPORT_SUBDIRECTORIES = [f"turn_taking/{corpus}" for corpus in REPORTED_CORPORA]
if CONFIG.includes_grid and CONFIG.experiments:
    REPORT_SUBDIRECTORIES.append("algorithm_grid")
REPORT_PARTS = [
    f"{REPORT}/parts/{'-'.join(Path(path).parts)}.json" for path in REPORT_SUBDIRECTORIES
]


rule assemble_report:
    """Put the parts of the configured corpora and grid on one page."""
    input:
        METADATA_MARKER,
        parts=REPORT_PARTS,
    output:
        page=report(REPORT_PAGE, caption="../report/page.rst", category="The whole report"),
    log:
        f"{LOGS}/assemble_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(300),
        runtime=scale_resource(5),
    params:
        # Snakemake ignores the order of inputs when it looks for changes.
        parts={"in_order": REPORT_PARTS},
        code=fingerprint_script("assemble_report"),
    script:
        "../../scripts/assemble_report.py"


REPORT_TARGETS = [
    REPORT_PAGE,
    *REPORT_PARTS,
    *(f"{REPORT}/{path}/{COMPLETION_MARKER}" for path in REPORT_SUBDIRECTORIES),
    *expand(rules.summarise_corpus.output, corpus=SUMMARISED_CORPORA),
    *(point for corpus in SUMMARISED_CORPORA for point in list_sweep_points(corpus)),
]

# `snakemake --report` finds figures and tables through a flagged directory. This one is an input
# of the target rule, since Snakemake would delete an output. caption.rst needs it to be the last.
if patterns := list_report_file_patterns(REPORT_SUBDIRECTORIES):
    report_directory = report(
        REPORT,
        patterns=patterns,
        caption=str(ROOT / "workflow/report/caption.rst"),
        category=lambda w: "Online learners" if w.part == "algorithm_grid" else "Turn taking",
        subcategory=lambda w: None if w.part == "algorithm_grid" else Path(w.part).name,
    )
    REPORT_TARGETS.append(report_directory)
