# Runs after every rule is defined and before any job starts.

from turncraft.online.job_plan import list_input_files
from turncraft.workflow.metadata_marker import refresh_marker
from turncraft.workflow.overwrite_check import validate_input_paths

# As a module, the workflow also holds the outer workflow's rules, which may produce our inputs.
OWN_RULES += [each for each in workflow.rules if METADATA_MARKER in each.input]

if workflow.is_main_process:
    exit_on_input_error(validate_input_paths)(
        [
            *CONFIG.list_corpus_paths(),
            *map(str, [*list_input_files(CONFIG), *workflow.configfiles]),
        ],
        RESULTS,
        lambda path: any(each.is_producer(path) for each in OWN_RULES),
    )
    refresh_marker(RESULTS, workflow.output_settings.dryrun)
