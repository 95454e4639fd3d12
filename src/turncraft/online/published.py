"""The published results of Papangelis (2012), Tables 3 to 6, for comparison."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from turncraft.config.experiments import ExperimentConfig
from turncraft.config.grid import PAPER_EXPERIMENTS, GridConfig

# In the order of PAPER_EXPERIMENTS: Table 3; E1 to E4; Table 5; dimensions 4 to 8.
_TABLE_NUMBERS = (3, 4, 4, 4, 4, 5, 6, 6, 6, 6, 6)
_PUBLISHED_VALUES = {
    "sarsa_lambda": (-10.5967, -7.998, -13.94, -23.68, -30.01, 360.5, 5, 23, 29, 42, 101),
    "ls_sarsa_lambda": (-14.3439, -9.385, -12.34, -25.67, -32.33, 337.6, 10, 22, 27, 38, 51),
    "q_learning": (-14.8888, -6.492, -15.71, -23.36, -30.56, 362.8, 11, 29, 47, 212, 816),
    "q_lambda": (-63.7588, -22.44, -23.27, -27.04, -29.37, 342.5, 5, 12, 29, 55, 96),
    "ac_qv": (-15.9245, -8.648, -17.91, -32.14, -38.46, 348.7, 12, 21, 42, 122, 520),
    "iac": (-10.5, -6.68, -18.58, -33.6, -35.39, 304.1, 7, 14, 29, 32, 39),
    "nac": (-5.8273, -3.09, -9.142, -19.46, -21.33, 302.9, 5, 9, 17, 23, 28),
    "dyna_sarsa_lambda": (-11.9758, -8.108, -15.61, -38.22, -41.9, 402.6, 5, 11, 22, 35, 217),
    "dyna_q": (-14.727, -6.39, -13.04, -23.64, -28.69, 380.2, 15, 22, 60, 186, 669),
    "dyna_q_lambda": (-17.1964, -16.04, -17.33, -39.2, -38.42, 384.6, 9, 13, 55, 72, 128),
    "dyna_ac_qv": (-58.4576, -28.39, -32.25, -44.26, -45.01, 433.3, 13, 32, 57, 208, 738),
}

# The paper does not define convergence, so its episode is joined to each of our definitions.
MEASURES = {
    3: ("mean_return", "regret", "collapsed_share"),
    4: ("mean_return", "regret", "collapsed_share"),
    5: (
        "recovered_episode",
        "recovered_share",
        "disturbed_share",
        "reconverged_episode",
        "reconverged_share",
    ),
    6: ("first_optimal_episode", "first_optimal_share", "converged_episode", "converged_share"),
}


def find_paper_experiment(experiment: ExperimentConfig) -> int | None:
    """Return the index in `PAPER_EXPERIMENTS` of the same problem under any name, or None."""
    problem, *paper_problems = (
        entry.model_dump(exclude={"name", "runs", "parameters", "tuning"})
        for entry in (experiment, *PAPER_EXPERIMENTS)
    )
    return paper_problems.index(problem) if problem in paper_problems else None


def join_published_results(
    grid: GridConfig, summary_rows: Iterable[Mapping[str, Any]]
) -> Iterator[dict[str, Any]]:
    """Yield a `PAPER_TABLES` row per measure of each summary row on an experiment of the paper."""
    indices = {entry.name: find_paper_experiment(entry) for entry in grid.experiments}
    for row in summary_rows:
        if (index := indices[row["experiment"]]) is None:
            continue
        table, values = _TABLE_NUMBERS[index], _PUBLISHED_VALUES.get(row["algorithm"])
        for measure in MEASURES[table]:
            paper = values[index] if values and measure.endswith(("_return", "_episode")) else None
            yield {**row, "table": table, "measure": measure, "ours": row[measure], "paper": paper}
