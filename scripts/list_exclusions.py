from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import StoredShards, read_table
from turncraft.turn_taking.inference.skipped_sessions import find_skipped_sessions
from turncraft.turn_taking.ingest.sessions import SessionTables, add_skipped_sessions
from turncraft.turn_taking.ingest.storage import write_named_tables
from turncraft.workflow.job import parse_rule_settings, redirect_job_output

with redirect_job_output(snakemake.log):
    inputs = snakemake.input
    tables = SessionTables(*(read_table(inputs[name]) for name in SessionTables._fields))
    reasons = find_skipped_sessions(
        StoredShards(inputs.ticks),
        StoredShards(inputs.conversations),
        tables.sessions,
        parse_rule_settings(TurnTakingConfig, snakemake.params.settings),
    )
    write_named_tables(add_skipped_sessions(tables, reasons), snakemake.output)
