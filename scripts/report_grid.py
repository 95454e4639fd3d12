from pathlib import Path

from turncraft.report.export import export_part
from turncraft.report.grid_part import build_grid_part
from turncraft.tabular.directories import update_directory
from turncraft.tabular.storage import read_table, write_json
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    tables = {name: read_table(path) for name, path in snakemake.input.items()}
    part = build_grid_part(tables, snakemake.params.experiments)
    with update_directory(Path(snakemake.output.files).parent) as directory:
        entry = export_part(part, directory, "algorithm_grid")
    write_json(entry, snakemake.output.part)
