"""The top of a corpus's part: the headline, the cautions, the tests and the dose-response."""

from collections.abc import Iterator

from turncraft.report.blocks import Block, Column, Heading, Picture, Row, Table, Text
from turncraft.report.formatting import format_name, format_value
from turncraft.report.inference_figures import draw_dose_response

TEST_NAMES = ("outcome", "progress", "rate")
_INTERVAL = ("ci_low", "ci_high")
_HEADLINES = {
    "effect": "The tutor's timing has an effect on the outcome.",
    "association": "The tutors' timing is associated with the outcome, and may not be its cause.",
    "no_evidence": "No evidence{yet} that the tutor's timing matters for the outcome.",
    "untested": "These logs allow no verdict on whether timing matters for the outcome.",
}


def format_headline(verdict: Row) -> str:
    """Return the one or two sentences that lead the part on a corpus with a timeline."""
    if verdict["attrition"]["detected"]:
        return "No verdict: the tutor's timing or rate predicts who lacks an outcome."
    if verdict["conversation"]["only_replies"]:
        return "The tutor only replies, so these logs cannot show whether timing matters."
    rate, trial = verdict["rate"], verdict["trial"]
    is_interim = 0 < trial["student_count"] < (trial["planned_student_count"] or 0)
    sentences = [_HEADLINES[verdict["outcome"]["finding"]].format(yet=" yet" * is_interim)]
    if rate["finding"] == "effect":
        direction = "raises" if rate["estimate"] > 0 else "lowers"
        sentences.insert(0, f"Speaking more often {direction} the outcome.")
    if verdict["objective"] == "progress" and verdict["progress"]["finding"] == "effect":
        sentences.append("Timing has an effect on progress on the task.")
    return " ".join(sentences)


def list_completed_tests(verdict: Row) -> list[tuple[str, Row]]:
    """Return (name, result) for each test that ran, on randomised or on ordinary sessions."""
    return [
        (name, test)
        for name in TEST_NAMES
        for test in (verdict[name], verdict[name].get("ordinary"))
        if test and test["finding"] != "untested"
    ]


def build_test_blocks(verdict: Row, progress_ticks: int) -> Iterator[Block]:
    """Yield the attrition caution, the trial's progress, the tests and the average move."""
    if (attrition := verdict["attrition"])["detected"]:
        yield Text(
            f"{attrition['sessions_without_outcome']:,} of {verdict['sessions']:,} sessions lack "
            "an outcome, and the tutor's timing or rate predicts which. Every estimate for the "
            "outcome below may be biased.",
            "Differential attrition.",
            "caution",
        )
    if verdict["trial"]["enrolled_student_count"]:
        yield Text(_describe_trial(verdict), "The trial.")
    table = _build_test_table(verdict)
    yield (table if list_completed_tests(verdict) else table.as_collapsible("The table of tests"))
    progress = verdict["progress"]
    if progress["average_effect"]["estimate"] is not None:
        estimate = Column("estimate", "", ".3g", _INTERVAL).format_cell(progress["average_effect"])
        progress_text = f"the distance removed in the next {progress_ticks} ticks"
        yield Text(
            f"Compared with silence, one move changed {progress_text} by {estimate}. Brackets "
            "hold the 95% interval, which is not adjusted for repeated looks."
            if progress["randomised"]
            else f"After a move, {progress_text} differed from that after silence by {estimate}. "
            "Brackets hold the 95% interval. The tutors chose when to speak, so the move may not "
            "be the cause.",
            "The average move.",
        )


def build_dose_response(verdict: Row) -> Iterator[Block]:
    """Yield the mean outcome at each drawn rate, or nothing if the rate was not tested."""
    if not (levels := verdict["rate"]["dose_response"]):
        return
    caption = (
        "The mean outcome at each randomly drawn rate of unprompted moves, adjusted for the "
        "covariates, in SDs from the mean of all students. The 95% intervals are not adjusted for "
        "repeated looks, and a rate with very few students has no estimate."
    )
    yield Heading("How often to speak")
    yield Picture("dose_response", caption, draw_dose_response(levels, verdict["policy"]))
    columns = [
        Column("moves_per_minute", "Unprompted moves a minute", ".3g"),
        Column("students", "Students", ",d"),
        Column("estimate", "Outcome in SDs [95% interval]", ".2f", _INTERVAL),
    ]
    yield Table("dose_response", caption, columns, levels).as_collapsible("The means as a table")


def _describe_trial(verdict: Row) -> str:
    trial = verdict["trial"]
    text = (
        f"{trial['enrolled_student_count']:,} students were randomised, and "
        f"{trial['student_count']:,} of them have an outcome."
    )
    if not (planned_count := trial["planned_student_count"]):
        return f"{text} The config states no planned_student_count."
    # Rounding must not show an incomplete trial as 100%.
    percentage = 100 * trial["student_count"] // planned_count
    return f"{text} That is {percentage}% of the planned {planned_count:,}."


def _build_test_table(verdict: Row) -> Table:
    rows = []
    for name in TEST_NAMES:
        for suffix, test in (("", verdict[name]), (", ordinary", verdict[name].get("ordinary"))):
            if test:
                features = ", ".join(map(format_name, test.get("features", ()))) or None
                labels = {"test": name.capitalize() + suffix, "features": features}
                rows.append({**test, **labels, "finding": format_name(test["finding"])})
    columns = [
        Column("test", "Test"),
        Column("finding", "Finding"),
        Column("p_value", "p", "p"),
        Column("adjusted_p_value", "Adjusted p", "p"),
        Column("placebo_p_value", "Placebo p", "p"),
        Column("features", "Depends on"),
        Column("sessions", "Sessions", ",d"),
        Column("randomised", "Randomised"),
    ]
    return Table("verdict", " ".join(_describe_tests(verdict)), columns, rows)


def _describe_tests(verdict: Row) -> Iterator[str]:
    tests, alpha = list_completed_tests(verdict), verdict["alpha"]
    yield "The tests of timing, for the outcome and for progress, and of the rate of moves."
    if any(test["randomised"] for _, test in tests):
        yield (
            "On randomised sessions the adjusted p decides: it allows for the three tests and for "
            f"repeated looks, and an effect needs at most {2 * alpha:g}."
        )
    if any(not test["randomised"] for _, test in tests):
        yield f"On ordinary sessions, an association needs a p of at most {alpha:g}."
    if any(name == "progress" for name, _ in tests):
        yield (
            "The placebo asks whether moves “predict” earlier progress. On ordinary sessions, a "
            "small p there voids the test of progress."
        )
    if (p_value := verdict["attrition"]["p_value"]) is not None:
        yield f"The p of the check for differential attrition is {format_value(p_value, 'p')}."
