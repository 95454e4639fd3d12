from pathlib import Path

from turncraft.report.corpus_part import build_corpus_part
from turncraft.report.export import export_part
from turncraft.tabular.directories import update_directory
from turncraft.tabular.storage import write_json
from turncraft.turn_taking.artifacts import CorpusArtifacts
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    name = snakemake.wildcards.corpus
    part = build_corpus_part(name, CorpusArtifacts(snakemake.input, snakemake.params.corpus))
    with update_directory(Path(snakemake.output.files).parent) as directory:
        entry = export_part(part, directory, f"turn_taking/{name}")
    write_json(entry, snakemake.output.part)
