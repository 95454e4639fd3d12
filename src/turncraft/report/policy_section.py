"""The exported policy, and the candidate policy if an association suggests one."""

from collections.abc import Iterator

from turncraft.report.blocks import Block, Heading, Picture, Row, Text
from turncraft.report.inference_figures import draw_speak_probabilities
from turncraft.turn_taking.runtime.policy_data import PolicyData

_CAPTION = (
    "How likely the {} policy is to speak at each value of each student feature, averaged over "
    "the logged ticks, before its guards and its control of the rate."
)


def build_policy_section(policy: PolicyData, verdict: Row, data: Row) -> Iterator[Block]:
    """Yield the section on `policy`. `data` is the content of work/report_data.json."""
    summary = verdict["policy"]
    baseline = "Logged tutors" if summary["baseline"] == "logged_tutors" else "Deployed baseline"
    yield Heading("The exported policy")
    yield Text(" ".join(_describe_policy(policy, verdict)), "policy.json:")
    if policy.move_rate and (rows := data["speak_probabilities"]):
        figure = draw_speak_probabilities(rows, baseline, "policy.json")
        yield Picture("policy", _CAPTION.format("exported"), figure)
    if not summary["has_candidate"]:
        return
    yield Heading("A candidate policy to test")
    yield Text(
        "policy_candidate.json holds the timing that the association in the ordinary sessions "
        "suggests. No gain is claimed for it: the association may be confounded, and the candidate "
        "may be worse than the baseline. Test it in a randomised trial before you deploy it.",
        "A hypothesis.",
        "caution",
    )
    figure = draw_speak_probabilities(
        data["candidate_probabilities"], baseline, "policy_candidate.json"
    )
    yield Picture("policy_candidate", _CAPTION.format("untested candidate"), figure)


def _describe_policy(policy: PolicyData, verdict: Row) -> Iterator[str]:
    rate, baseline_rate = (
        verdict["policy"][key] for key in ("moves_per_minute", "baseline_moves_per_minute")
    )
    if rate:
        yield (
            f"{policy.note} It decides every {policy.tick:g} s, aims at {rate:.2g} unprompted "
            f"moves a minute, and leaves at least {policy.min_gap:.3g} s between them."
        )
    else:
        yield "It replies to the student's messages, and never speaks unprompted."
    if rate != baseline_rate:
        yield (
            f"That is {'more' if rate > baseline_rate else 'fewer'} than the baseline's "
            f"{baseline_rate:.2g} unprompted moves a minute: of the rates that the trial drew, "
            "this one has the best estimated outcome."
        )
    if rate and (agreement := verdict["trajectory_agreement"]) is not None:
        yield (
            "Live, it has only reference solutions to measure against. They give the same "
            f"trajectory as the student's own final work on {agreement:.0%} of the task actions."
        )
