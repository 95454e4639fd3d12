from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import write_table
from turncraft.turn_taking.selection.loading import load_study
from turncraft.workflow.job import parse_rule_settings, redirect_job_output

with redirect_job_output(snakemake.log):
    params, metric = snakemake.params, snakemake.wildcards.metric
    settings = parse_rule_settings(TurnTakingConfig, params.settings)
    study = load_study(**snakemake.input, settings=settings, decisions=params.decisions)
    write_table(study.select_features([metric]), snakemake.output.selection)
    write_table(study.learn_policy(metric), snakemake.output.policy)
