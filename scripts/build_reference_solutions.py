from pathlib import Path

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.atomic import write_atomically
from turncraft.tabular.storage import StoredShards, read_table
from turncraft.turn_taking.ingest.sharding.names import group_by_shard
from turncraft.turn_taking.pipeline import build_references
from turncraft.turn_taking.states.shard_references import SESSION_TASKS, write_references
from turncraft.workflow.job import parse_rule_settings, redirect_job_output

with redirect_job_output(snakemake.log):
    settings = parse_rule_settings(TurnTakingConfig, snakemake.params.settings)
    paths = {Path(path).stem: path for path in snakemake.input.bursts}
    sessions = read_table(snakemake.input.sessions, SESSION_TASKS.names)

    def read_bursts(names: list[str]) -> StoredShards:
        shards = group_by_shard(names, paths)
        return StoredShards([paths[shard] for shard, indices in shards.items() if indices])

    solutions, starters = build_references(read_bursts, sessions, settings)
    with write_atomically(snakemake.output.bank) as temporary_path:
        temporary_path.write_text(solutions.to_json())
    write_references(sessions, solutions, starters, paths, Path(snakemake.output.marker).parent)
