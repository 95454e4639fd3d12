from pathlib import Path

from turncraft.report.excursion_part import build_excursion_part
from turncraft.report.export import export_part
from turncraft.tabular.directories import update_directory
from turncraft.tabular.storage import read_json, read_table, write_json
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    name = snakemake.wildcards.corpus
    effects = read_table(snakemake.input.effects).to_pylist()
    part = build_excursion_part(name, read_json(snakemake.input.verdict), effects)
    with update_directory(Path(snakemake.output.files).parent) as directory:
        entry = export_part(part, directory, f"turn_taking/{name}")
    write_json(entry, snakemake.output.part)
