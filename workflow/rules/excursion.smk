# Needs a table of randomised decisions (`format: trial`). Makes its effects and its verdict.


rule estimate_excursion_effects:
    """Check a trial's design, and estimate its causal excursion effects."""
    input:
        METADATA_MARKER,
        lambda w: list_generated_inputs(w.corpus, get_trial_sources(w.corpus)),
    output:
        effects=f"{CORPUS}/excursion_effects.parquet",
        effects_csv=f"{CORPUS}/tables/excursion_effects.csv",
        verdict=f"{CORPUS}/verdict.json",
    log:
        f"{LOGS}/{{corpus}}/estimate_excursion_effects.log",
    wildcard_constraints:
        corpus=match_any(TRIAL_CORPORA),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(2000),
        runtime=scale_resource(20),
    params:
        corpus=lambda w: TRIAL_CORPORA[w.corpus].model_dump(mode="json", exclude={"settings"}),
        files=lambda w: compute_table_checksums(w.corpus, get_trial_sources(w.corpus)),
        code=fingerprint_script("estimate_excursion_effects"),
    script:
        "../../scripts/estimate_excursion_effects.py"


TURN_TAKING_RESULTS += expand(rules.estimate_excursion_effects.output, corpus=TRIAL_CORPORA)
