from turncraft.tabular.storage import StoredShards, read_table, write_json, write_table
from turncraft.turn_taking.selection.episodes import (
    build_decision_episode_table,
    build_episode_table,
)
from turncraft.turn_taking.selection.summary import build_overview
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    sessions = read_table(snakemake.input.sessions)
    options = snakemake.params.settings | snakemake.params.seed
    if snakemake.params.decisions:
        episode_table = build_decision_episode_table(
            read_table(snakemake.input.steps[0]), sessions, **options
        )
    else:
        episode_table = build_episode_table(
            StoredShards(snakemake.input.steps), sessions, **options
        )
    write_table(episode_table.episodes, snakemake.output.episodes)
    write_json(build_overview(episode_table), snakemake.output.overview)
