from pathlib import Path
from tempfile import TemporaryDirectory

from turncraft.tabular.storage import write_table
from turncraft.turn_taking.artifacts import CorpusArtifacts
from turncraft.turn_taking.sweep import compute_sweep_point
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    corpus = CorpusArtifacts(snakemake.input, snakemake.params.corpus)
    setting, value = snakemake.wildcards.setting, float(snakemake.wildcards.value)
    path = Path(snakemake.output.point)
    with TemporaryDirectory(dir=path.parent, prefix=".sweep") as spill_directory:
        write_table(compute_sweep_point(corpus, setting, value, Path(spill_directory)), path)
