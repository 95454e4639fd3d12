import pyarrow as pa

from turncraft.tabular.csv_writer import write_csv
from turncraft.tabular.storage import read_table, write_table
from turncraft.turn_taking.simulation.calibration.summary import summarise_trials
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    trials = pa.concat_tables(map(read_table, snakemake.input.trials))
    write_table(trials, snakemake.output.trials)
    write_csv(summarise_trials(trials), snakemake.output.summary)
