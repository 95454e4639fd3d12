from turncraft.tabular.storage import write_table
from turncraft.turn_taking.ingest.formats.decisions import read_decisions
from turncraft.turn_taking.ingest.settings import CorpusSettings
from turncraft.turn_taking.ingest.storage import write_session_tables
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    decisions, session_tables = read_decisions(CorpusSettings.parse_values(snakemake.params.corpus))
    write_session_tables(session_tables, snakemake.params.settings["folds"], snakemake.output)
    write_table(decisions, snakemake.output.decisions)
