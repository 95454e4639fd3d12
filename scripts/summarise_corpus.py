from turncraft.tabular.storage import write_json, write_table
from turncraft.turn_taking.artifacts import CorpusArtifacts
from turncraft.turn_taking.report_data import build_report_data, build_table3
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    corpus = CorpusArtifacts(snakemake.input, snakemake.params.corpus)
    write_table(build_table3(corpus), snakemake.output.table3)
    write_json(build_report_data(corpus), snakemake.output.report_data)
