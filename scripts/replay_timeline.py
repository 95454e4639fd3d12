from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import read_table, write_table
from turncraft.turn_taking.ingest.schemas import EVENTS
from turncraft.turn_taking.states.conversations import build_conversations
from turncraft.turn_taking.states.distances import DistanceTables
from turncraft.turn_taking.states.steps import build_steps
from turncraft.turn_taking.states.ticks import build_ticks
from turncraft.workflow.job import parse_rule_settings, redirect_job_output

with redirect_job_output(snakemake.log):
    extras = snakemake.params.extra_features
    settings = parse_rule_settings(
        TurnTakingConfig, snakemake.params.settings | {"extra_features": extras}
    )
    columns = [name for name in EVENTS.names if name != "text"]
    events = read_table(snakemake.input.events, columns + [extra["name"] for extra in extras])
    distances = DistanceTables(
        *map(read_table, (snakemake.input.task_actions, snakemake.input.initial_distances))
    )
    write_table(build_steps(events, distances, settings), snakemake.output.raw_steps)
    write_table(build_ticks(events, distances, settings), snakemake.output.ticks)
    write_table(build_conversations(events, distances, settings), snakemake.output.conversations)
