from pathlib import Path

from turncraft.tabular.storage import read_json, write_table
from turncraft.turn_taking.ingest.assembly import assemble_events
from turncraft.turn_taking.ingest.settings import ParserConfig
from turncraft.turn_taking.ingest.sharding.spill import fetch_rows
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    plan = Path(snakemake.input.plan)
    spills = [plan.parents[1] / "spills" / name for name in read_json(plan)["spills"]]
    parser_config = ParserConfig.parse_values(snakemake.params.parser_config)
    tables = assemble_events(parser_config, fetch_rows(snakemake.wildcards.shard, spills))
    for table, path in zip(tables, snakemake.output, strict=True):
        write_table(table, path)
