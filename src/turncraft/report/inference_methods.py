"""The sentences of the methods paragraph on those tests of the verdict that were run."""

from collections.abc import Iterator

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.report.blocks import Row
from turncraft.report.formatting import join_names
from turncraft.report.verdict_section import list_completed_tests
from turncraft.turn_taking.inference.findings import CHECK_ALPHA
from turncraft.turn_taking.inference.sequential import PRIMARY_SHARE, SECONDARY_SHARE
from turncraft.turn_taking.runtime.policy_data import PolicyData

_SUBJECTS = {"outcome": "timing on the outcome", "progress": "timing on progress", "rate": "rate"}
_SCREENED_COVARIATES = ("tutor", "task", "drawn rate")


def describe_inference(
    verdict: Row, settings: TurnTakingConfig, data: Row, policy: PolicyData
) -> Iterator[str]:
    """Yield the sentences for `verdict`. `data` is the content of work/report_data.json."""
    tests = list_completed_tests(verdict)
    if verdict["conversation"]["only_replies"]:
        yield (
            "The tutor only replied, so we tested no hypothesis about its timing, and report "
            "descriptive statistics of the conversations."
        )
    if not tests:
        return
    clock = (
        f"every {policy.tick:g} s, except after {settings.away_after:g} s without an action of "
        "the student's"
    )
    if "decisions" not in data["counts"]:
        yield f"We took a decision point {clock}."
    elif all(test["randomised"] for _, test in tests):
        yield "The decision points were those that the live tutor logged."
    else:
        yield f"Where a live tutor logged no decision points, we took one {clock}."
    if policy.references:
        peers = f"the final solutions of up to {settings.bank_size} other students"
        references = peers if settings.target == "peers" else "a set of reference solutions"
        yield f"Here distance was measured to the nearest of {references}, as a live tutor could."
    for name, test in tests:
        yield _describe_model(name, test, verdict, settings, data["covariates"])
    if any(test["tested_posttest"] for _, test in tests):
        yield (
            "The posttest replaced the normalised gain where it had the higher Gaussian likelihood "
            "given the covariates, and the estimates were rescaled to SDs of the gain."
        )
    yield from _describe_significance(tests, verdict)
    if verdict["attrition"]["p_value"] is not None:
        yield (
            "We checked for differential attrition by the same test, with an indicator of a "
            f"missing outcome as the response, and withheld any finding if p ≤ {CHECK_ALPHA:g}."
        )


def _describe_model(
    name: str, test: Row, verdict: Row, settings: TurnTakingConfig, covariates: list[str]
) -> str:
    is_randomised = test["randomised"]
    sample = (
        f"In {test['sessions']:,} {'randomised' if is_randomised else 'observational'} sessions of "
        f"{test['students']:,} students"
    )
    if name == "progress":
        centre = "recorded probability" if is_randomised else "estimated propensity"
        return (
            f"{sample}, we related progress, the distance removed over the next "
            f"{settings.progress_ticks} decision points, to each move centred on its {centre}"
            f"{'' if is_randomised else ', with earlier progress as a placebo'}."
        )
    if name == "rate":
        regressor = "the randomly drawn rate of unprompted moves"
    elif is_randomised:
        regressor = (
            "the part of the tutor's moves in each state that the randomly drawn timing style "
            "explained"
        )
        covariates = covariates + ["drawn rate"] * (verdict["rate"]["finding"] != "untested")
    else:
        regressor = (
            "the tutor's moves in each state, centred on a propensity with an effect for the "
            "state and one for the session"
        )
    response = "posttest" if test["tested_posttest"] else "outcome"
    screened = [each for each in covariates if is_randomised and each in _SCREENED_COVARIATES]
    fixed = [each for each in covariates if each not in screened]
    clauses = [f"for {join_names(fixed)}"] if fixed else []
    if screened:
        clauses.append(f"for {join_names(screened)} if predictive of the outcome (one-way F > 2)")
    adjustment = f", adjusting {', and '.join(clauses)}" if clauses else ""
    return f"{sample}, we regressed the {response} on {regressor}{adjustment}."


def _describe_significance(tests: list[tuple[str, Row]], verdict: Row) -> Iterator[str]:
    yield "The p-values came from flipping the signs of whole students' contributions."
    if any(name != "rate" for name, _ in tests):
        yield (
            "For timing, the statistic was the largest standardised one over all sets of at most "
            "two student features."
        )
    if any(name == "outcome" and test["randomised"] for name, test in tests):
        yield (
            "In the randomised test of the outcome, each set also competed with only a linear "
            "trend over the bins of its numeric features."
        )
    if any(not test["randomised"] for _, test in tests):
        yield f"Each observational test was at α = {verdict['alpha']:g}, and shows no causation."
    if not (randomised := [(name, test) for name, test in tests if test["randomised"]]):
        return
    shares = [
        f"{PRIMARY_SHARE if name == verdict['objective'] else SECONDARY_SHARE:.0%} to "
        + _SUBJECTS[name]
        for name, _ in randomised
    ]
    yield (
        f"Of a family-wise error rate of {2 * verdict['alpha']:g} for the randomised sessions, we "
        f"allotted {join_names(shares)}."
    )
    boundaries = {
        "planned": "a continuous-monitoring boundary for the planned "
        f"{verdict['planned_student_count'] or 0:,} students, combined with a normal-mixture "
        "e-value",
        "anytime": "an anytime-valid normal-mixture e-value",
    }
    for boundary, method in boundaries.items():
        if subjects := [
            _SUBJECTS[name] for name, test in randomised if test["boundary"] == boundary
        ]:
            scope = "" if len(subjects) == len(randomised) else f" at {join_names(subjects)}"
            yield f"We allowed for repeated looks{scope} with {method}."
