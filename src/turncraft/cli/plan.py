"""Plan a trial for a tutor without logs: its policy, its size and its analysis.

Prints the students needed for --gain, or with --student-count the gain that they can detect. Writes
policy.json, turncraft.yaml, analysis_plan.md and power_curve.csv, and replaces no file.
"""

import argparse
from typing import Any

lazy from turncraft.turn_taking.planning.plan import plan_trial
lazy from turncraft.turn_taking.runtime.policy import Policy

# The type and help of parameters of `Policy.create` and `plan_trial`, which set the defaults.
_POLICY_OPTIONS = {
    "max_moves_per_minute": (float, "the highest rate that is tried (default: twice the rate)"),
    "tick": (float, "seconds between decisions (default: 3)"),
    "min_gap": (float, "seconds before an unprompted move may follow a move (default: up to 10)"),
    "language": (str, "the language of the students' work"),
    "target": (str, 'a directory of solutions, or "own" if each edit comes with its distance'),
    "starter": (str, "a file with the code that students start from, or a directory of them"),
    "seed": (int, "with a student's identifier, it determines their draws (default: 0)"),
}
_PLAN_OPTIONS = {
    "gain": (float, "the gain from better timing to detect, in SDs of the outcome (default: 0.5)"),
    "rate_gain": (float, "the same for doubling the rate (default: the value of --gain)"),
    "student_count": (int, "the students with an outcome (default: as many as both tests need)"),
    "power": (float, "the probability of detecting a gain (default: 0.8)"),
    "alpha": (float, "half the probability of a false finding (default: 0.025)"),
    "explained_variance": (float, "the R² of the outcome on the pretest (default: 0)"),
    "messages_per_minute": (float, "a student's messages (default: 1)"),
    "edits_per_minute": (float, "a student's bursts of edits (default: 5 with --target, else 0)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument(
        "--moves-per-minute",
        type=float,
        default=1.0,
        help="the mean rate of unprompted moves (default: %(default)g)",
    )
    parser.add_argument(
        "--session-minutes",
        type=float,
        default=15.0,
        help="the time that a student spends with the tutor (default: %(default)g)",
    )
    for name, (value_type, description) in (_PLAN_OPTIONS | _POLICY_OPTIONS).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=value_type, help=description)
    parser.add_argument(
        "--extra-feature",
        type=_parse_feature,
        action="append",
        default=[],
        metavar="NAME=VALUES",
        help="a feature with bin edges, as in errors=1,3, or categories, as in result=pass,fail",
    )
    parser.add_argument("--output", default=".", help="the directory to write to (default: .)")
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and write nothing")


def run_command(arguments: argparse.Namespace) -> int:
    """Print the plan, write its files, and return the exit status."""
    policy_options, plan_options = (
        {name: value for name in names if (value := getattr(arguments, name)) is not None}
        for names in (_POLICY_OPTIONS, _PLAN_OPTIONS)
    )
    policy = Policy.create(
        arguments.moves_per_minute,
        session_minutes=arguments.session_minutes,
        extra_features=arguments.extra_feature,
        **policy_options,
    )
    plan = plan_trial(policy, arguments.session_minutes, **plan_options)
    print(plan)
    if not arguments.dry_run:
        paths = plan.save(arguments.output, target=arguments.target, starter=arguments.starter)
        print(
            f"\nWrote {', '.join(map(str, paths))}.\n"
            "Complete the analysis plan. Then, in that directory:\n"
            "  turncraft serve policy.json --explore --database tutor.db   # name each student\n"
            "  turncraft export --database tutor.db --out log.parquet\n"
            "  turncraft run --cores all                                   # needs outcomes.csv"
        )
    return 0


def _parse_feature(text: str) -> dict[str, Any]:
    name, _, listed = text.partition("=")
    if not listed:
        raise argparse.ArgumentTypeError(f'"{text}" has no values. Write it as in errors=1,3.')
    values = [value.strip() for value in listed.split(",")]
    try:
        return {"name": name, "bins": list(map(float, values))}
    except ValueError:
        return {"name": name, "categories": values}
