from pathlib import Path

from turncraft.progress import log_progress
from turncraft.turn_taking.ingest.formats import list_log_files
from turncraft.turn_taking.ingest.parsing import parse_file
from turncraft.turn_taking.ingest.settings import ParserConfig
from turncraft.turn_taking.ingest.sharding.spill import write_spill
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    batch = snakemake.params.batch
    parser_config = ParserConfig.parse_values(batch["parser_config"])
    files = batch.get("files") or list_log_files(parser_config, batch["sessions"])
    tables = (table for file in files for table in parse_file(parser_config, file))
    write_spill(log_progress(tables, "blocks of rows"), Path(snakemake.output.index).parent)
