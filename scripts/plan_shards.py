import json
from pathlib import Path

from turncraft.tabular.directories import update_directory
from turncraft.turn_taking.ingest.sharding.names import parse_shard_name
from turncraft.turn_taking.ingest.sharding.plan import plan_shards
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    spills = [Path(index).parent for index in snakemake.input.spills]
    _, batch_count = parse_shard_name(spills[0].name)
    plans = plan_shards(spills, snakemake.params.shards["shards"], batch_count)
    with update_directory(Path(snakemake.output.marker).parent) as staging:
        for shard, plan in plans.items():
            (staging / f"{shard}.json").write_text(json.dumps(plan))
