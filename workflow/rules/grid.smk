# Needs the config's experiments and algorithms. Makes everything under algorithm_grid/.
#
# A job covers one algorithm on one group of experiments. The small experiments form one group, and
# each expensive experiment is a group of its own.


wildcard_constraints:
    algorithm=match_any(GRID_PLAN.algorithms),
    group=match_any(GRID_PLAN.groups),


rule solve_experiments:
    """Check that each experiment of a group can be built, and compute its optimum or run its planners."""
    input:
        METADATA_MARKER,
    output:
        optima=GRID_OPTIMA,
    log:
        f"{GRID_LOGS}/{{group}}/solve.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=GRID_MEMORY,
        runtime=GRID_MINUTES,
    params:
        job=select_job_params("solve"),
        code=fingerprint_script("solve_experiments"),
    script:
        "../../scripts/solve_experiments.py"


rule tune_algorithm:
    """Tune one algorithm on each experiment that asks for it, on runs that are not reported."""
    input:
        METADATA_MARKER,
        # So that an invalid experiment fails in one job, and not once per algorithm.
        optima=GRID_OPTIMA,
    output:
        tuned=GRID_TUNED,
    log:
        f"{GRID_LOGS}/{{group}}/tune_{{algorithm}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=GRID_MEMORY,
        runtime=scale_resource(30 + GRID_PLAN.count_tuning_episodes(CONFIG.experiments) / 1e6),
    params:
        job=select_job_params("tune"),
        code=fingerprint_script("tune_algorithm"),
    script:
        "../../scripts/tune_algorithm.py"


rule run_algorithm:
    """Run one algorithm on each experiment of a group, with each parameter set."""
    input:
        METADATA_MARKER,
        optima=GRID_OPTIMA,
        tuned=lambda wildcards: list_tuned_files(**wildcards),
    output:
        cells=GRID_CELLS,
    log:
        f"{GRID_LOGS}/{{group}}/run_{{algorithm}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=GRID_MEMORY,
        runtime=GRID_MINUTES,
    params:
        job=select_job_params("run"),
        code=fingerprint_script("run_algorithm"),
    script:
        "../../scripts/run_algorithm.py"


rule summarise_grid:
    """Rank the algorithms against the optimum, each other and the paper."""
    input:
        METADATA_MARKER,
        optima=expand(GRID_OPTIMA, group=GRID_PLAN.groups),
        cells=expand(GRID_CELLS, group=GRID_PLAN.groups, algorithm=GRID_PLAN.algorithms),
    output:
        returns=f"{GRID}/returns.parquet",
        runs=f"{GRID}/runs.parquet",
        summary=f"{GRID}/summary.parquet",
        curves=f"{GRID}/curves.parquet",
        pairwise_tests=f"{GRID}/pairwise_tests.parquet",
        paper_tables=f"{GRID}/paper_tables.parquet",
        parameters=f"{GRID}/parameters.parquet",
        left_out=f"{GRID}/left_out.parquet",
        questions=f"{GRID}/questions.parquet",
        exports=f"{GRID}/exports.parquet",
        recommendations=f"{GRID}/work/recommendations.parquet",
        costs=f"{GRID}/timings/costs.parquet",
        costs_csv=f"{GRID}/timings/costs.csv",
        cost_comparison=f"{GRID}/timings/cost_comparison.parquet",
        summary_csv=f"{GRID}/tables/summary.csv",
        pairwise_tests_csv=f"{GRID}/tables/pairwise_tests.csv",
        left_out_csv=f"{GRID}/tables/left_out.csv",
        tuned_csv=f"{GRID}/tables/tuned_parameters.csv",
        table_3_csv=f"{GRID}/tables/table_3_noise_free.csv",
        table_4_csv=f"{GRID}/tables/table_4_noise.csv",
        table_5_csv=f"{GRID}/tables/table_5_change.csv",
        table_6_csv=f"{GRID}/tables/table_6_convergence.csv",
        policies=[f"{GRID}/policies/{name}.json" for name in GRID_EXPORTS],
        trees=[f"{GRID}/policies/{name}.txt" for name in GRID_DATABASES],
    log:
        f"{GRID_LOGS}/summarise.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(2000),
        runtime=GRID_MINUTES,
    params:
        config=CONFIG.model_dump(mode="json", include=set(SeededGridConfig.model_fields)),
        code=fingerprint_script("summarise_grid"),
    script:
        "../../scripts/summarise_grid.py"


GRID_RESULTS += [
    *(
        path
        for group in GRID_PLAN.groups
        for algorithm in GRID_PLAN.algorithms
        for path in list_tuned_files(group, algorithm)
    ),
    *rules.summarise_grid.input.optima,
    *rules.summarise_grid.input.cells,
    *rules.summarise_grid.output,
]
