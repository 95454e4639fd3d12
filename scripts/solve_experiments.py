from turncraft.config.grid import SeededGridConfig
from turncraft.online.evaluation import GridEvaluator
from turncraft.online.records import write_records
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    grid = SeededGridConfig.parse_values(snakemake.params.job["config"])
    write_records(GridEvaluator(grid).solve_experiments(), snakemake.output.optima)
