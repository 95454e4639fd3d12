"""The paper's test of its proxy: high-outcome sessions have fewer non-zero task actions."""

import numpy as np
import pyarrow as pa
from scipy.special import stdtr

from turncraft.turn_taking.selection.schemas import TableRow

SIGNIFICANCE_LEVEL = 0.05


def run_proxy_test(episodes: pa.Table) -> TableRow:
    """Compare the task actions of high and low `episodes` by Welch's two-sided t-test.

    Residuals are summed by student, so a student's sessions form one cluster. Returns `high_mean`,
    `low_mean` and `p_value` (each None if undefined), and whether the proxy `holds`.
    """
    result: TableRow = {"high_mean": None, "low_mean": None, "p_value": None, "holds": False}
    if not episodes.num_rows or episodes["high"].null_count:
        return result
    is_high, counts = episodes["high"].to_numpy(), episodes["task_actions"].to_numpy()
    student = episodes["student"].combine_chunks().dictionary_encode().indices.to_numpy()
    errors, group_dofs = [], []
    for name, mask in (("high_mean", is_high), ("low_mean", ~is_high)):
        if mask.any():
            result[name] = float(counts[mask].mean())
        if (student_count := len(np.unique(student[mask]))) > 1:
            residuals = np.bincount(student, mask * (counts - result[name])) / mask.sum()
            errors.append(residuals * np.sqrt(student_count / (student_count - 1)))
            group_dofs.append(student_count - 1)
    if len(errors) < 2 or not (variance := np.sum((errors[0] - errors[1]) ** 2)):
        return result
    # Welch-Satterthwaite degrees of freedom, at most the number of students minus one.
    group_variances = np.sum(np.square(errors), axis=1)
    dof = min(group_variances.sum() ** 2 / np.sum(group_variances**2 / group_dofs), student.max())
    difference = result["high_mean"] - result["low_mean"]
    p_value = float(2 * stdtr(dof, -abs(difference) / np.sqrt(variance)))
    return result | {"p_value": p_value, "holds": difference < 0 and p_value < SIGNIFICANCE_LEVEL}
