"""The verdict.json of a `decisions` corpus."""

import pyarrow as pa

from turncraft.tabular.storage import FORMAT_VERSION
from turncraft.turn_taking.selection.schemas import TableRow
from turncraft.turn_taking.selection.summary import build_held_out_table

UNTESTED: TableRow = {
    "finding": "untested",
    "p_value": None,
    "features": [],
    "reason": "a table of decisions has no timeline",
}


def build_decision_verdict(
    decisions: pa.Table, selection: pa.Table, fold_selection: pa.Table, skip_reason: str | None
) -> TableRow:
    """Return the verdict, which compares the highest ECR with its cross-validated value.

    `summary` joins `headline`, `findings` and `next_step`. `recommendation` is `next_step` without
    its leading "Next". If `skip_reason` is set, the tables are not read.
    """
    if skip_reason:
        headline, findings = "No policy could be learned.", skip_reason
        step = "check the columns that the config names for the action and the reward"
    else:
        rows = build_held_out_table(selection, fold_selection).to_pylist()
        # Rounding makes the earliest iteration win a tie within the solver's precision.
        best = max(rows, key=lambda row: float(f"{row['ecr']:.9g}"))
        selected = [row for row in rows if row["metric"] == "ecr" and row["selected"]][-1]
        headline, findings = _format_headline(best), _format_findings(best, selected)
        step = "keep the current policy and log more students, with random actions if you can"
        if selected["gain_low"] is not None and selected["gain_low"] > 0:
            step = "try the policy of the features kept by ECR in a randomised trial"
            if unrewarded := _find_unrewarded_actions(decisions):
                findings += (
                    f" No reward ever follows {' or '.join(unrewarded)}, so the model can dodge "
                    "or collect rewards by its choice of action. If they really fall due on a "
                    "schedule, such as at the end of a level, that gain is an artefact."
                )
                step = "check that the rewarded steps were the tutor's to choose, before any trial"
    return {
        "format_version": FORMAT_VERSION,
        "summary": f"{headline} {findings} Next, {step}.",
        "headline": headline,
        "findings": findings,
        "next_step": f"Next, {step}.",
        "recommendation": f"{step[0].upper()}{step[1:]}.",
        "outcome": UNTESTED,
        "progress": UNTESTED,
    }


def _find_unrewarded_actions(decisions: pa.Table) -> list[str]:
    rewarded = decisions["action"].filter(decisions["reward"].to_numpy() != 0)
    actions = set(decisions["action"].unique().to_pylist())
    return sorted(actions - set(rewarded.unique().to_pylist()))


def _format_headline(best: TableRow) -> str:
    ecr, value = _format_number(best["ecr"]), best["value"]
    observed = f"The students really earned {_format_number(best['logged_return'])}."
    if value is None:
        return f"The highest ECR, {ecr}, could not be cross-validated. {observed}"
    if best["ecr"] > best["value_high"]:
        claim = f"The highest ECR, {ecr}, is overfitting: on held-out students it falls to"
    else:
        claim = f"The highest ECR is {ecr}, and on held-out students the model gives"
    return f"{claim} {_format_number(value)}. {observed}"


def _format_findings(best: TableRow, selected: TableRow) -> str:
    total = _format_number(best["logged_total"])
    text = (
        f"That ECR is what a model of {best['states']:,} states promises on the very data that it "
        f"was fitted to. Before discounting, the students earned {total}."
    )
    if selected["gain"] is None:
        return text
    gain, low, high = (_format_number(selected[key]) for key in ("gain", "gain_low", "gain_high"))
    return (
        f"{text} With the features that the sparse-state stop keeps by ECR, the held-out gain over "
        f"the logged actions is {gain} (95% interval {low} to {high}). That is still a model's "
        "figure: it assumes that those features hold all that matters about a student, and that "
        "nothing unlogged guided the logged actions."
    )


def _format_number(number: float) -> str:
    return (f"{number:,.0f}" if abs(number) >= 100 else f"{number:z.3g}").replace("-", "−")
