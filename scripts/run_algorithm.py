from turncraft.config.grid import SeededGridConfig
from turncraft.online.evaluation import GridEvaluator
from turncraft.online.factory import create_runner
from turncraft.online.records import RecordArchive, write_records
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    grid = SeededGridConfig.parse_values(snakemake.params.job["config"])
    runner, tuned = create_runner(*grid.algorithm_configs), RecordArchive(snakemake.input.tuned)
    write_records(GridEvaluator(grid).run_algorithm(runner, tuned), snakemake.output.cells)
