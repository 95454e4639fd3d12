from turncraft.tabular.storage import write_json
from turncraft.workflow.job import redirect_job_output
from turncraft.workflow.provenance import build_provenance

with redirect_job_output(snakemake.log):
    config = snakemake.params.config
    paths = snakemake.output.get("corpora", [])
    for corpus, path in zip(config.get("corpora", []), paths, strict=True):
        write_json(build_provenance(config | {"corpora": [corpus]}), path)
    write_json(build_provenance(config), snakemake.output.study)
