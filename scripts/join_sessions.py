import pyarrow as pa

from turncraft.tabular.storage import StoredShards
from turncraft.turn_taking.ingest.sessions import join_sessions
from turncraft.turn_taking.ingest.settings import OutcomeConfig
from turncraft.turn_taking.ingest.storage import write_session_tables
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    tables = join_sessions(
        OutcomeConfig.parse_values(snakemake.params.outcome_config),
        pa.concat_tables(StoredShards(snakemake.input.session_counts)),
        pa.concat_tables(StoredShards(snakemake.input.exclusions)),
        **snakemake.params.skipped,
    )
    write_session_tables(tables, snakemake.params.settings["folds"], snakemake.output)
