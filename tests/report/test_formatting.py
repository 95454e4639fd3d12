import pytest

from turncraft.report.blocks import Column, Table
from turncraft.report.formatting import format_value
from turncraft.report.latex import render_latex


@pytest.mark.parametrize(
    ("value", "spec", "expected"),
    [
        (-0.004, ".2f", "0.00"),
        (-8.652, "value", "−8.7"),
        (0.0012, "value", "0.0012"),
        (12345.6, "value", "12,346"),
        (0.0002, "p", "< 0.001"),
        (None, ".1f", "–"),
        (float("nan"), ".0%", "–"),
    ],
)
def test_value_is_formatted_by_spec(value, spec, expected):
    assert format_value(value, spec) == expected


def test_latex_escapes_special_characters():
    columns = [Column("name", "Name"), Column("mean", "ours", ".1f", ("low", "high"), group="e_1")]
    rows = [{"name": r"[x] \input{y} 5% Q(λ)", "mean": -1, "low": -2, "high": 0}]
    lines = render_latex(Table("t", "", columns, rows), "A & B").splitlines()
    assert lines[2:9] == [
        r"\caption{A \& B}",
        r"\begin{tabular}{lr}",
        r"  \toprule",
        r"  \multicolumn{1}{c}{} & \multicolumn{1}{c}{e\_1} \\",
        r"  Name & ours \\",
        r"  \midrule",
        r"  {[}x] \textbackslash{}input\{y\} 5\% Q($\lambda$) & $-$1.0 {[}$-$2.0, 0.0] \\",
    ]
