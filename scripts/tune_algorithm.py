from turncraft.config.grid import AlgorithmConfig, TuningBudget, parse_experiment
from turncraft.online.evaluation import tuned
from turncraft.online.factory import create_environment, create_runner
from turncraft.online.records import refresh
from turncraft.workflow.job import redirect_job_output


def tune(name):
    given = snakemake.params.records[name]
    learner = create_runner(AlgorithmConfig.parse_values(given["entrant"]))
    experiment, budget = (
        parse_experiment(given["experiment"]),
        TuningBudget.parse_values(given["tuning"]),
    )
    return tuned(learner, create_environment(experiment), experiment, budget, given["seed"])


with redirect_job_output(snakemake.log):
    refresh(snakemake.output.tuned, snakemake.params.records, tune)
