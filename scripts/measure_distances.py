from turncraft.tabular.storage import read_table, write_table
from turncraft.turn_taking.states.distances import measure_distances
from turncraft.turn_taking.states.shard_references import read_references
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    sessions, solutions, starters = read_references(snakemake.input.references)
    bursts, language = read_table(snakemake.input.bursts), snakemake.params.settings["language"]
    distances = measure_distances(bursts, sessions, solutions, language, starters)
    write_table(distances.task_actions, snakemake.output.task_actions)
    write_table(distances.initial_distances, snakemake.output.initial_distances)
