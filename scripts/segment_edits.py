from turncraft.tabular.storage import read_table, write_table
from turncraft.turn_taking.states.bursts import segment_edits
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    bursts = segment_edits(read_table(snakemake.input.events), **snakemake.params.settings)
    write_table(bursts, snakemake.output.bursts)
