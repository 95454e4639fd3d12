from turncraft.config.simulation import CalibrationCell
from turncraft.tabular.storage import write_table
from turncraft.turn_taking.simulation.calibration.trials import run_trials
from turncraft.workflow.job import redirect_job_output

with redirect_job_output(snakemake.log):
    plan = snakemake.params.plan
    cells = [CalibrationCell(**cell) for cell in plan["cells"]]
    write_table(run_trials(cells, plan["seed"]), snakemake.output.trials)
