from turncraft.tabular.csv_writer import write_csv
from turncraft.tabular.storage import write_json, write_table
from turncraft.turn_taking.excursion.analysis import estimate_effects
from turncraft.turn_taking.ingest.settings import CorpusSettings
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    effects, verdict = estimate_effects(CorpusSettings.parse_values(snakemake.params.corpus))
    write_table(effects, snakemake.output.effects)
    write_csv(effects, snakemake.output.effects_csv)
    write_json(verdict, snakemake.output.verdict)
