from turncraft.report.page import render_page
from turncraft.tabular.atomic import write_atomically
from turncraft.tabular.storage import read_json
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log), write_atomically(snakemake.output.page) as path:
    path.write_text(render_page(list(map(read_json, snakemake.input.parts))), "utf-8")
