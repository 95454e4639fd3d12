from turncraft.config.simulation import Simulation
from turncraft.tabular.directories import update_directory
from turncraft.turn_taking.simulation.corpus import write_corpus
from turncraft.workflow.job import redirect_job_output

with (
    redirect_job_output(snakemake.log),
    update_directory(snakemake.log.directory, "events/simulated-*.parquet") as staging,
):
    simulation = Simulation.parse_values(snakemake.params.simulation)
    write_corpus(simulation, snakemake.params.seed["seed"], staging)
