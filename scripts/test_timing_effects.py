from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.csv_writer import write_csv
from turncraft.tabular.storage import StoredShards, write_json, write_table
from turncraft.turn_taking.inference.policy_builder import PolicyBuilder
from turncraft.turn_taking.inference.verdict import build_verdict
from turncraft.workflow.job import parse_rule_settings, redirect_job_output

with redirect_job_output(snakemake.log):
    inputs, outputs = snakemake.input, snakemake.output
    settings = parse_rule_settings(TurnTakingConfig, snakemake.params.settings)
    builder = PolicyBuilder.from_files(inputs, settings, **snakemake.params.seed)
    verdict = build_verdict(builder.evidence, StoredShards(inputs.task_actions))
    effects = builder.evidence.build_effects_table()
    builder.build_supported_policy().save(outputs.policy)
    builder.build_candidate_policy().save(outputs.candidate)
    write_table(effects, outputs.effects)
    write_csv(effects, outputs.effects_csv)
    write_json(verdict, outputs.verdict)
