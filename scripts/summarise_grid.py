from turncraft.config.grid import SeededGridConfig
from turncraft.online.artifacts import write_artifacts
from turncraft.online.records import GridResults, RecordArchive
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    grid = SeededGridConfig.parse_values(snakemake.params.config)
    optima, cells = RecordArchive(snakemake.input.optima), RecordArchive(snakemake.input.cells)
    write_artifacts(GridResults(grid, optima, cells), snakemake.output)
