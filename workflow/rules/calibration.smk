# Needs nothing. Makes the table of how often each method is right on simulated corpora.

CALIBRATION = f"{RESULTS}/calibration"
CALIBRATION_CELLS = CONFIG.calibration.group_cells()
TRIALS = expand(f"{CALIBRATION}/work/{{world}}.parquet", world=CALIBRATION_CELLS)


rule run_trials:
    """Simulate one world's corpora, analyse each in every way, and score the answers."""
    input:
        METADATA_MARKER,
    output:
        trials=f"{CALIBRATION}/work/{{world}}.parquet",
    log:
        f"{LOGS}/calibration/{{world}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(2000),
        runtime=scale_resource(60),
    params:
        plan=lambda wildcards: {
            "cells": [cell.model_dump() for cell in CALIBRATION_CELLS[wildcards.world]],
            "seed": CONFIG.seed,
        },
        code=fingerprint_script("run_trials"),
    script:
        "../../scripts/run_trials.py"


rule summarise_trials:
    """False claims, power, true gain and coverage for each world, design, size and method."""
    input:
        METADATA_MARKER,
        trials=TRIALS,
    output:
        trials=f"{CALIBRATION}/trials.parquet",
        summary=f"{CALIBRATION}/summary.csv",
    log:
        f"{LOGS}/calibration/summarise_trials.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scale_resource(1000),
        runtime=scale_resource(5),
    params:
        code=fingerprint_script("summarise_trials"),
    script:
        "../../scripts/summarise_trials.py"
