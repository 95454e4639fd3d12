"""The report's part for a `trial` corpus: its verdict, effects, design checks and methods."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from matplotlib.figure import Figure

from turncraft.report import palette
from turncraft.report.blocks import Block, Column, Heading, Part, Picture, Row, Table, Text
from turncraft.report.formatting import format_label, join_names
from turncraft.report.plotting import create_subplots, label_rows

ESTIMATOR_DESCRIPTIONS = {
    "wcls": "weighted and centred least squares (Boruvka, Almirall, Witkiewitz and Murphy 2018)",
    "emee": (
        "the estimator of the marginal excursion effect for binary outcomes (Qian, Yoo, Klasnja, "
        "Almirall and Murphy 2021)"
    ),
    "dcee": (
        "the two-stage estimator for distal outcomes (Qian 2025), with a linear outcome model for "
        "each action and no cross-fitting"
    ),
}
EFFECT_COLUMNS = (
    Column("term", "Term"),
    Column("estimate", "Estimate [95% interval]", ".3g", ("ci_low", "ci_high")),
    Column("standard_error", "Standard error", ".3g"),
    Column("degrees_of_freedom", "Degrees of freedom", ",d"),
    Column("p_value", "p", "p"),
)
CHECK_COLUMNS = (
    Column("check", "Check"),
    Column("subject", "Of"),
    Column("p_value", "p", "p"),
    Column("passed", "Passed"),
)


def build_excursion_part(name: str, verdict: Row, effects: Sequence[Row]) -> Part:
    """Return the part titled `name`, from verdict.json and the rows of the effects table."""
    blocks: list[Block] = [
        Text(verdict["findings"], verdict["headline"], "verdict"),
        *(Text(caution, style="caution") for caution in verdict["cautions"]),
        Text(verdict["recommendation"], "What to do next."),
        Text(verdict["assumptions"]),
        *_build_effects(verdict, effects),
        *_build_design(verdict),
        Heading("Methods paragraph"),
        Text(" ".join(_describe_methods(verdict)), style="quotable"),
    ]
    return Part(name, verdict["headline"], blocks)


def _build_effects(verdict: Row, effects: Sequence[Row]) -> Iterator[Block]:
    rows = [{**verdict["outcome"], "term": "average"}]
    kind = "causal effect" if verdict["causal"] else "association, which is not a causal effect,"
    caption = f"The {kind} of one action, in {verdict['unit']}, over {verdict['population']}."
    if len(effects) > 1:
        rows += map(dict, effects)
        references = verdict["reference_categories"].items()
        categories = "".join(f" and {column} is {label}" for column, label in references)
        caption += (
            f" The intercept is the estimate where every numeric moderator is 0{categories}. Each "
            "other term is its change for one unit of a moderator, or for another category."
        )
    yield Heading("The estimates")
    figure = _draw_forest_plot(rows, verdict["unit"])
    yield Picture("excursion_effects", f"{caption} Lines are 95% intervals.", figure)
    yield Table("excursion_effects", caption, EFFECT_COLUMNS, rows)


def _draw_forest_plot(rows: Sequence[Row], unit: str) -> Figure:
    figure, ((axes,),) = create_subplots(0.9 + 0.3 * len(rows))
    axes.axvline(0, color=palette.BLACK, linewidth=0.8)
    for index, row in enumerate(rows):
        marker, colour = ("o", palette.BLUE) if index else ("D", palette.VERMILION)
        axes.plot([row["ci_low"], row["ci_high"]], [index, index], color=colour)
        axes.plot(row["estimate"], index, marker, color=colour)
    label_rows(axes, [format_label(row["term"]) for row in rows])
    axes.set_xlabel(f"Estimate, in {' '.join(map(format_label, unit.split()))}")
    axes.grid(axis="x")
    return figure


def _build_design(verdict: Row) -> Iterator[Block]:
    yield Heading("The design")
    counts = [
        {"measure": measure.replace("_", " "), "count": count}
        for measure, count in verdict["counts"].items()
    ]
    columns = [Column("measure", "Measure"), Column("count", "Count", ",d")]
    yield Table("trial_summary", "What was read, excluded and analysed.", columns, counts)
    caption = (
        "Whether actions occurred as often as stated (frequency), were uncorrelated within a "
        "student (independence), and were unrelated to each covariate (balance) and to any missing "
        "outcomes (attrition). The p-values are conservative, so 1 is common."
    )
    yield Table("design_checks", caption, CHECK_COLUMNS, verdict["checks"])


def _describe_methods(verdict: Row) -> Iterator[str]:
    model, counts = verdict["model"], verdict["counts"]
    yield (
        f"With turncraft {version('turncraft')}, we estimated the causal excursion effect of the "
        f"action, in {verdict['unit']}, by {ESTIMATOR_DESCRIPTIONS[model['estimator']]}. The "
        f"analysis used {verdict['population']}."
    )
    for role in ("moderators", "controls"):
        if model[role]:
            yield f"The {role} were {join_names(['an intercept', *model[role]])}."
    correction = "."
    if model["estimator"] != "dcee":
        yield f"The numerator probability was {model['numerator_probability']:g}."
        correction = ", with the small-sample correction of Mancl and DeRouen (2001)."
    yield (
        f"Standard errors were sandwich estimates clustered by student{correction} Intervals used "
        f"the t distribution with {verdict['outcome']['degrees_of_freedom']:,} degrees of freedom. "
        "The observed actions were consistent with their stated probabilities."
    )
    if counts["rows_excluded_by_config"]:
        yield f"We excluded {counts['rows_excluded_by_config']:,} rows of listed students."
    yield from verdict["cautions"]
