from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import read_table
from turncraft.turn_taking.inference.policy_builder import PolicyBuilder
from turncraft.turn_taking.pipeline import build_paper_policy
from turncraft.workflow.job import parse_rule_settings, redirect_job_output

with redirect_job_output(snakemake.log):
    inputs = snakemake.input
    settings = parse_rule_settings(TurnTakingConfig, snakemake.params.settings)
    builder = PolicyBuilder.from_files(inputs, settings, **snakemake.params.seed)
    for metric, path in snakemake.output.items():
        build_paper_policy(builder, metric, read_table(inputs[metric])).save(path)
