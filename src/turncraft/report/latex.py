"""Tables as LaTeX, for the booktabs package."""

from turncraft.report.blocks import Table

_ESCAPES = str.maketrans(
    {
        **{special: rf"\{special}" for special in "&%$#_{}"},
        **{sign: f"${sign}$" for sign in "<>|"},
        # After `\\`, LaTeX would parse these two as its arguments.
        **{char: f"{{{char}}}" for char in "[*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "\n": " ",
        "\r": " ",
        "−": "$-$",
        "–": "--",
        "×": r"$\times$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "µ": r"$\mu$",
        "α": r"$\alpha$",
        "β": r"$\beta$",
        "γ": r"$\gamma$",
        "ε": r"$\varepsilon$",
        "λ": r"$\lambda$",
    }
)


def render_latex(table: Table, caption: str) -> str:
    """Return a LaTeX `table` environment with the cells of `table`, rounded as on the page."""
    alignment = "".join("r" if column.spec else "l" for column in table.columns)
    group_cells = [
        rf"\multicolumn{{{span}}}{{c}}{{{name.translate(_ESCAPES)}}}" for name, span in table.groups
    ]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(_ESCAPES)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"  \toprule",
        *(["  " + " & ".join(group_cells) + r" \\"] if group_cells else []),
        _render_row([column.label for column in table.columns]),
        r"  \midrule",
        *(_render_row([column.format_cell(row) for column in table.columns]) for row in table.rows),
        r"  \bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _render_row(cells: list[str]) -> str:
    return "  " + " & ".join(cell.translate(_ESCAPES) for cell in cells) + r" \\"
