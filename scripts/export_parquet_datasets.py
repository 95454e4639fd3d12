from pathlib import Path

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.progress import log_progress
from turncraft.tabular.directories import link_files, update_directory
from turncraft.tabular.storage import StoredShards, read_table, write_table
from turncraft.turn_taking.ingest.sharding.names import SHARD_GLOB
from turncraft.turn_taking.states.binning import fit_features, label_steps
from turncraft.workflow.job import parse_rule_settings, redirect_job_output

with redirect_job_output(snakemake.log):
    settings = parse_rule_settings(TurnTakingConfig, snakemake.params.settings)
    paths = snakemake.input.raw_steps
    features = fit_features(StoredShards(paths), settings)
    with update_directory(snakemake.log.steps, SHARD_GLOB) as staging:
        for path in log_progress(paths, "shards", len(paths)):
            write_table(label_steps(read_table(path), features), staging / Path(path).name)
    for name in ("events", "task_actions"):
        with update_directory(snakemake.log[name], SHARD_GLOB) as staging:
            link_files(snakemake.input[name], staging)
