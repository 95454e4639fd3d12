"""The sentences of `verdict.json`. They use the word "effect" only for a randomised test."""

from collections.abc import Iterator
from typing import Any

from turncraft.turn_taking.inference.power import TARGET_GAIN

type JsonObject = dict[str, Any]


def format_verdict(verdict: JsonObject) -> dict[str, str]:
    """Return the text keys for the numeric keys in `verdict`.

    `summary` joins `findings`, `assumptions` and `next_step`. `recommendation` is `next_step`
    without its leading "Next,".
    """
    tests = [verdict[name] for name in ("outcome", "progress", "rate")]
    tests = [test for test in tests if test["finding"] != "untested"]
    sentences = ["These data are simulated."] if verdict["simulated"] else []
    sentences += [
        *_describe_tests(verdict),
        *_describe_policy(verdict),
        *_describe_limits(verdict, bool(tests)),
    ]
    assumptions, next_step = _describe_assumptions(tests), _describe_next_step(verdict)
    action = next_step.removeprefix("Next, ")
    return {
        "summary": " ".join(filter(None, [*sentences, assumptions, next_step])),
        "findings": " ".join(sentences),
        "assumptions": assumptions,
        "next_step": next_step,
        "recommendation": action[0].upper() + action[1:],
    }


def _describe_tests(verdict: JsonObject) -> Iterator[str]:
    outcome, progress, trial = verdict["outcome"], verdict["progress"], verdict["trial"]
    if planned := trial["planned_student_count"]:
        count = trial["student_count"]
        yield f"The trial has outcomes for {count:,} of its {planned:,} planned students."
    if (
        outcome["finding"] == progress["finding"] == "untested"
        and outcome["reason"] == progress["reason"]
    ):
        yield f"Whether timing matters is untested: {outcome['reason']}."
    else:
        yield from (_describe_outcome(outcome), _describe_progress(progress))
    yield _describe_rate(verdict["rate"])
    for name, test in (("the outcome", outcome["ordinary"]), ("progress", progress["ordinary"])):
        if test and test["finding"] != "untested":
            relation = "an association" if test["finding"] == "association" else "no association"
            yield (
                f"The {test['sessions']:,} ordinary sessions show {relation} of timing with {name} "
                f"({_format_p_value(test)}), which does not overrule the randomised ones."
            )
    if verdict["attrition"]["detected"]:
        yield (
            f"The tutor's timing or rate predicts which sessions lack an outcome "
            f"({_format_p_value(verdict['attrition'])}). This differential attrition biases every "
            "comparison of outcomes, so no finding is claimed from these sessions."
        )
    if (chat := verdict["conversation"])["only_replies"] and chat["replies"]:
        yield f"A student sent a mean of {chat['messages_per_student']['mean']:.3g} messages."
        # A request and its response in one row share a time, which is no measured latency.
        if chat["reply_latency"]["p90"]:
            yield f"The median reply came after {chat['reply_latency']['median']:.3g} s."


def _describe_outcome(test: JsonObject) -> str:
    if test["finding"] == "untested":
        return f"Whether timing matters for the outcome is untested: {test['reason']}."
    sessions = f"{test['sessions']:,} {'randomised ' * test['randomised']}sessions"
    features, p_value = _join_names(test["features"]), _format_p_value(test)
    if test["finding"] == "effect":
        return (
            f"In {sessions}, the tutor's timing had an effect on the outcome ({p_value}): what a "
            f"move is worth depends on {features}."
        )
    if test["finding"] == "association":
        return (
            f"In {sessions}, the tutors' timing by {features} is associated with the outcome "
            f"({p_value}). The timing may not be the cause: tutors who time their moves "
            "differently for weaker students would leave the same trace."
        )
    text = f"The {sessions} give no evidence that the tutor's timing matters for the outcome"
    if test["reason"]:
        return f"{text}: {test['reason']}."
    if (gain := test["smallest_detectable_gain"]) is None:
        return f"{text} ({p_value}). That does not show that it is irrelevant: they are too few."
    return (
        f"{text} ({p_value}). That does not show that it is irrelevant: they would probably have "
        f"missed any policy that gains less than {gain:.2g} SD."
    )


def _describe_progress(test: JsonObject) -> str:
    if test["finding"] == "untested":
        return f"Progress on the task is untested: {test['reason']}."
    if test["finding"] == "no_evidence":
        detail = f": {test['reason']}" if test["reason"] else f" ({_format_p_value(test)})"
        return f"There is no evidence that timing matters for progress on the task{detail}."
    relation = "had an effect on" if test["finding"] == "effect" else "is associated with"
    return (
        f"Timing by {_join_names(test['features'])} {relation} progress on the task over the next "
        f"few ticks ({_format_p_value(test)}), which says nothing about what students take away."
    )


def _describe_rate(test: JsonObject) -> str:
    if test["finding"] == "untested":
        return f"Whether speaking more or less often matters is untested: {test['reason']}."
    no_evidence = "There is no evidence that the rate of unprompted moves matters"
    if test["reason"]:
        return f"{no_evidence}: {test['reason']}."
    estimate = (
        f"the estimate for doubling it is {test['estimate']:+.2f} SD (unadjusted 95% interval "
        f"{test['ci_low']:.2f} to {test['ci_high']:.2f})"
    )
    if test["finding"] == "effect":
        return f"The rate of unprompted moves had an effect ({_format_p_value(test)}): {estimate}."
    return f"{no_evidence} ({_format_p_value(test)}): {estimate}."


def _describe_policy(verdict: JsonObject) -> Iterator[str]:
    policy = verdict["policy"]
    owner = "logged tutors'" if policy["baseline"] == "logged_tutors" else "deployed baseline's"
    rate, baseline_rate = policy["moves_per_minute"], policy["baseline_moves_per_minute"]
    rate_text = (
        ""
        if rate == baseline_rate
        else f", at {rate:.2g} unprompted moves a minute in place of {baseline_rate:.2g}"
    )
    if not rate and policy["gain"] is None:
        yield "The exported policy only replies, and never interrupts."
    elif policy["gain"] is None:
        yield f"The exported policy keeps the {owner} timing{rate_text}."
    else:
        gain, low, high = (_format_gain(policy[key]) for key in ("gain", "ci_low", "ci_high"))
        yield (
            f"The exported policy tilts the {owner} timing{rate_text or ', at the same rate'}. "
            "The gain from the tilt, estimated on students that it was not fitted on, is "
            f"{gain} {policy['unit']} (95% interval {low} to {high})."
        )
    if policy["has_candidate"]:
        yield (
            "policy_candidate.json holds the timing that the association suggests. It is a "
            "hypothesis to test, and may be worse than the baseline."
        )


def _describe_limits(verdict: JsonObject, is_tested: bool) -> Iterator[str]:
    if not is_tested:
        return
    if skipped_count := verdict["sessions"] - verdict["sessions_analysed"]:
        yield (
            f"{skipped_count:,} of {verdict['sessions']:,} sessions took no part in these tests. "
            "The exclusions table gives the reason for each."
        )
    if unvaried := _join_names(verdict["unvaried_features"]):
        yield (
            f"Nearly every tick falls in one bin of {unvaried}, which therefore went unexamined; "
            "if the values do vary, set bins: tertiles."
        )
    if columns := verdict["unused_group_columns"]:
        yield (
            f"The sessions table groups students by {' and '.join(columns)}, which the config does "
            "not use. Differences between such groups can look like an association: list each "
            "column under covariates."
        )


def _describe_assumptions(tests: list[JsonObject]) -> str:
    if not tests:
        return ""
    text = "This assumes that students are independent of each other"
    if all(test["randomised"] for test in tests):
        return f"{text}, and that missing sessions and grades have nothing to do with timing."
    return (
        f"{text}, and that whatever guided the tutors' timing, other than who the tutor was and "
        "how much they talked, is in the logged state or the covariates."
    )


def _describe_next_step(verdict: JsonObject) -> str:
    test, chat, trial = verdict["outcome"], verdict["conversation"], verdict["trial"]
    if verdict["attrition"]["detected"]:
        return "Next, find out why outcomes are missing, and collect them for every student."
    if chat["only_replies"]:
        return (
            "Next, run a trial in which the tutor also speaks unprompted: `turncraft plan` writes "
            "its policy and gives the number of students."
        )
    if test["finding"] == "untested" and 2 * chat["coarse_clock_sessions"] > verdict["sessions"]:
        return f"Next, export the logs with exact times, or set tick: {chat['clock_resolution']:g}."
    is_incomplete = (trial["fraction_complete"] or 0) < 1 and trial["planned_student_count"]
    if verdict["policy"]["basis"] != "logged_tutors" and (
        test["finding"] == "effect" or not is_incomplete
    ):
        return "Next, deploy the policy, and keep exploring in some sessions to refine it."
    if test["finding"] == "effect" and verdict["objective"] != "outcome":
        return "Next, set objective: outcome to export the policy that the outcome supports."
    if is_incomplete:
        remaining = trial["planned_student_count"] - trial["student_count"]
        return f"Next, keep exploring until {remaining:,} more students have an outcome."
    if test["finding"] == "untested":
        return (
            "The test needs a few dozen students with outcomes who share tutors and tasks, and "
            "does best on sessions that a live tutor ran with explore=True."
        )
    if test["randomised"]:
        text = "Next, collect more sessions with explore=True"
    else:
        text = "Next, collect sessions with explore=True, which can show a cause"
    if (count := test["sessions_needed_exploring"]) is None:
        return f"{text}."
    return (
        f"{text}: a new trial with planned_student_count: {count} has an 80% chance of finding a "
        f"gain of {TARGET_GAIN} SD that adds up over two features. One that needs a combination of "
        "features takes more."
    )


def _join_names(features: list[str]) -> str:
    return " and ".join(features).replace("_", " ")


def _format_p_value(test: JsonObject) -> str:
    adjusted = test.get("adjusted_p_value")
    p_value = test["p_value"] if adjusted is None else adjusted
    text = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    return text if adjusted is None else f"{text}, adjusted for all looks and tests"


def _format_gain(gain: float) -> str:
    return f"{gain:.2f}" if abs(gain) < 10 else f"{gain:.0f}"
