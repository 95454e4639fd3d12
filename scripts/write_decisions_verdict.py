from turncraft.tabular.storage import read_json, read_table, write_json
from turncraft.turn_taking.selection.decision_verdict import build_decision_verdict
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    tables = map(read_table, (snakemake.input.selection, snakemake.input.fold_selection))
    skip_reason = read_json(snakemake.input.overview)["missing"]
    decisions = read_table(snakemake.input.decisions, ["action", "reward"])
    write_json(build_decision_verdict(decisions, *tables, skip_reason), snakemake.output.verdict)
