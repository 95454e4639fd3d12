# turncraft: when a tutor should speak, and which online learner should manage a dialogue.

from snakemake.utils import min_version

min_version("9.27")

# Each stage adds its files to these, the intermediate ones too. Snakemake does not rebuild a
# missing file that no target names.
TURN_TAKING_RESULTS = []
GRID_RESULTS = []


include: "workflow/rules/main_process.smk"
include: "workflow/rules/common.smk"
include: "workflow/rules/corpus_inputs.smk"
include: "workflow/rules/ingest.smk"
include: "workflow/rules/states.smk"
include: "workflow/rules/selection.smk"
include: "workflow/rules/grid_inputs.smk"
include: "workflow/rules/grid.smk"
include: "workflow/rules/inference.smk"
include: "workflow/rules/excursion.smk"
include: "workflow/rules/calibration.smk"
include: "workflow/rules/provenance.smk"
include: "workflow/rules/report_inputs.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/start_checks.smk"


report: "workflow/report/workflow.rst"


rule all:
    default_target: True
    input:
        *(TURN_TAKING_TARGETS if CONFIG.includes_turn_taking else []),
        *(GRID_TARGETS if CONFIG.includes_grid else []),
        *REPORT_TARGETS,


rule turn_taking:
    input:
        *TURN_TAKING_TARGETS,


rule algorithm_grid:
    input:
        *GRID_TARGETS,


rule calibration:
    input:
        *TRIALS,
        *rules.summarise_trials.output,


onstart:
    mark_report_if_outdated()
    if IS_STANDALONE:
        start_workers()


onsuccess:
    print_verdicts()
