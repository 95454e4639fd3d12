from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import write_table
from turncraft.turn_taking.selection.loading import load_study
from turncraft.workflow.job import parse_rule_settings, redirect_job_output

with redirect_job_output(snakemake.log):
    params, metrics = snakemake.params, [snakemake.wildcards.metric]
    options = {"settings": parse_rule_settings(TurnTakingConfig, params.settings), **params.seed}
    study = load_study(**snakemake.input, decisions=params.decisions, **options)
    write_table(study.select_features_by_fold(metrics), snakemake.output.fold_selection)
    write_table(study.evaluate_policies(metrics), snakemake.output.evaluation)
