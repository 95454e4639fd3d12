import pyarrow as pa

from turncraft.tabular.csv_writer import write_csv
from turncraft.tabular.storage import read_json, read_table, write_table
from turncraft.turn_taking.selection.summary import build_paper_tables
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    results = {}
    for name in ("selection", "fold_selection", "evaluation"):
        results[name] = pa.concat_tables(map(read_table, snakemake.input[name]))
        write_table(results[name], snakemake.output[name])
    policies = [read_table(path) for path in snakemake.input.policies]
    overview = read_json(snakemake.input.overview)
    tables = build_paper_tables(results, policies, overview, snakemake.params.corpus["decisions"])
    for name, table in tables.items():
        if snakemake.params.corpus["simulated"]:
            table = table.append_column("data", pa.repeat("simulated", table.num_rows))
        write_csv(table, snakemake.output[name])
