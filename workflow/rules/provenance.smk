# Needs every result of a study. Makes the provenance.json of each directory of results.


rule write_turn_taking_provenance:
    """Record the config and versions behind each corpus."""
    input:
        METADATA_MARKER,
        *TURN_TAKING_RESULTS,
    output:
        study=f"{RESULTS}/turn_taking/provenance.json",
        corpora=list_corpus_files("provenance.json", corpora=ALL_CORPORA),
    log:
        f"{LOGS}/write_turn_taking_provenance.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(300),
        runtime=scale_resource(5),
    params:
        config={
            "seed": CONFIG.seed,
            "corpora": [
                corpus.model_dump(mode="json")
                | {"settings": SETTINGS[name].model_dump(mode="json")}
                for name, corpus in ALL_CORPORA.items()
            ],
        },
        code=fingerprint_script("write_provenance"),
    script:
        "../../scripts/write_provenance.py"


use rule write_turn_taking_provenance as write_grid_provenance with:
    input:
        METADATA_MARKER,
        *GRID_RESULTS,
    output:
        study=f"{GRID}/provenance.json",
    log:
        f"{LOGS}/write_grid_provenance.log",
    params:
        config=CONFIG.model_dump(mode="json", include={"seed", *GridConfig.model_fields}),
        code=fingerprint_script("write_provenance"),


TURN_TAKING_TARGETS = [*TURN_TAKING_RESULTS, *rules.write_turn_taking_provenance.output]
GRID_TARGETS = [*GRID_RESULTS, *rules.write_grid_provenance.output]
