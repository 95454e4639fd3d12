"""The files of a plan: the policy, the config of its analysis, and the pre-registration."""

import os
import textwrap
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from turncraft.config.turn_taking import NO_CATEGORY, TurnTakingConfig
from turncraft.errors import InputError
from turncraft.tabular.files import expand_path
from turncraft.turn_taking.inference.sequential import PRIMARY_SHARE, SECONDARY_SHARE
from turncraft.turn_taking.runtime.default_policy import read_references
from turncraft.turn_taking.runtime.exploration import RATE_LEVELS, RATE_PROBABILITIES
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.runtime.policy_data import DISTANCE_FEATURES
from turncraft.turn_taking.timeline.features import STATE_FEATURES, Feature
from turncraft.turn_taking.timeline.tokenizer import DEFAULT_LANGUAGE
lazy from turncraft.turn_taking.planning.plan import TrialPlan

type PathArgument = str | os.PathLike[str]

_CONFIG_HEADER = """\
# The analysis of the trial of policy {policy_id}. Run `turncraft run --cores all` here.
# log.parquet is the live tutor's log. outcomes.csv has the column student, and either outcome, or
# pretest and posttest. Changing a setting after seeing outcomes voids analysis_plan.md.
"""
_ANALYSIS_PLAN = """\
# Analysis plan

Written by turncraft {version} for policy `{policy.id}`. Complete the items in brackets, and
register this file with policy.json and turncraft.yaml before the first session.

## Questions

1. Does the timing of the tutor's unprompted moves change the outcome?
2. Does their rate change the outcome?

## Participants and outcome

- Participants: [who is eligible, and how they are recruited and give consent].
- Moves: [what the tutor says when it speaks unprompted].
- Outcome: [one measure for each student, with higher values better, and when it is taken].
- Covariates: the pretest, where recorded, and [any others, fixed before the trial]. The tutor, the
  task and the drawn rate are added if they predict the outcome (one-way F > 2).

## Design

The student is the unit of randomisation and of analysis. The draws are a pseudo-random function of
the student's identifier and the seed {policy.randomisation_seed}, and hold in all of their sessions.

- **Rate.** Unprompted moves per minute, with their probabilities: {rates}.
- **Timing.** A random shift of the log-odds of speaking for each value of {features}.
- **Guards.** The tutor decides every {policy.tick:g} s. It makes no unprompted move within
  {policy.min_gap:g} s of a move, or after {policy.away_after:g} s without an action of the student.
  Messages are answered at every rate.

## Sample size

{sample_size}

## Analysis

Students are analysed by their draws, whatever the tutor then did. Both tests are two-sided
sign-flip tests of each student's score, after the covariates are regressed out.

| test | statistic | share of the error rate |
| --- | --- | --- |
| Timing (primary) | The largest score statistic over each feature and each pair, and their trends | {primary:.3g} |
| Rate | The linear slope of the outcome on the drawn rate | {secondary:.3g} |
| Timing, on progress | The same search, for the edit distance removed after a move, if it is measured | {secondary:.3g} |

A test finds an effect if its adjusted p-value is at most {error_rate:g}, which bounds the
probability of any false finding. The adjustment allows the analysis to be repeated as students
arrive, and has most power at the planned size.

The trial stops at {count:,} students with an outcome, or [an earlier date or rule]. Students
without an outcome are excluded and counted. A finding is withheld if the draws predict who lacks an
outcome. Every test is reported, whatever it finds, and any other analysis is labelled exploratory.
"""  # noqa: E501


def format_sample_size(plan: TrialPlan) -> str:
    """Return the size, each test's power, the assumptions and the power curve, as Markdown."""
    minutes, messages, edits, explained_variance = plan.assumptions
    summary = (
        f"Plan for {plan.student_count:,} students with an outcome. The trial has "
        f"{_format_power(plan.timing_power)} power if better timing is worth {plan.gain:g} SD of "
        f"the outcome, and {_format_power(plan.rate_power)} power if doubling the rate is worth "
        f"±{plan.rate_gain:g} SD. This assumes {minutes:g} minutes for each student, messages and "
        f"bursts of edits at {messages:g} and {edits:g} a minute, and covariates that explain "
        f"{explained_variance:.0%} of the outcome's variance. The detectable gains below are in "
        f"SDs, at {plan.power:.0%} power."
    )
    header = "students", "timing power", "rate power", "detectable: timing", "detectable: rate"
    rows = [header, tuple("-" * (len(name) - 1) + ":" for name in header)]
    for count, *powers, timing_gain, rate_gain in plan.power_curve:
        gains = timing_gain, rate_gain
        gain_cells = ("none" if gain is None else f"{gain:.2f}" for gain in gains)
        rows.append((f"{count:,}", *map(_format_power, powers), *gain_cells))
    lines = (" | ".join(map(str.rjust, row, map(len, header), strict=True)) for row in rows)
    return textwrap.fill(summary, 100) + "\n" + "".join(f"\n| {line} |" for line in lines)


def write_plan(
    plan: TrialPlan,
    directory: PathArgument,
    target: PathArgument | None,
    starter: PathArgument | None,
) -> list[Path]:
    """Write the files of `TrialPlan.save`, and return their paths."""
    root = Path(expand_path(directory))
    paths = {"target": target, "starter": starter}
    curve = [plan.power_curve[0]._fields, *plan.power_curve]
    texts = {
        root / "turncraft.yaml": _format_config(plan, _build_path_settings(paths, root)),
        root / "analysis_plan.md": _format_analysis_plan(plan),
        root / "power_curve.csv": "".join(",".join(map(_format_cell, row)) + "\n" for row in curve),
    }
    policy_path = root / "policy.json"
    if existing := [path for path in (policy_path, *texts) if os.path.lexists(path)]:
        raise InputError(f"{existing[0]} exists already. Move it, or choose another directory.")
    plan.policy.save(policy_path)
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    return [policy_path, *texts]


def _format_power(power: float) -> str:
    return ">99%" if power > 0.99 else f"{power:.0%}"


def _format_cell(value: object) -> str:
    return "" if value is None else str(round(value, 3) if isinstance(value, float) else value)


def _build_path_settings(paths: dict[str, PathArgument | None], root: Path) -> dict[str, str]:
    """Return the `paths` that are set, in a form that also holds for a run in `root`."""
    is_local = root.resolve() == Path.cwd()
    return {
        key: str(
            path if is_local or path in ("own", "peers") else Path(expand_path(path)).resolve()
        )
        for key, path in paths.items()
        if path is not None
    }


def _format_config(plan: TrialPlan, paths: dict[str, str]) -> str:
    policy = plan.policy
    if policy.references and "target" not in paths:
        raise InputError("the policy has solutions, so give save the target that they came from.")
    names = "tick", "burst_gap", "away_after", "typing_timeout"
    settings: dict[str, Any] = {name: getattr(policy, name) for name in names}
    # An unset language makes the analysis check that the work is in the default one.
    if policy.references or policy.language != DEFAULT_LANGUAGE:
        settings["language"] = policy.language
    settings |= ({"target": "own"} if policy.uses_distance else {}) | paths
    built_in = [each for each in policy.features if each.name not in policy.initial]
    if bins := {each.name: list(each.edges) for each in built_in if each not in STATE_FEATURES}:
        settings["bins"] = bins
    if extras := [each for each in policy.features if each.name in policy.initial]:
        settings["extra_features"] = [_describe_extra_feature(policy, each) for each in extras]
    settings |= {"alpha": float(plan.alpha), "planned_student_count": plan.student_count}
    references = read_references(TurnTakingConfig.parse_values(settings))
    if policy.basis == "default" and references != policy.references:
        raise InputError(
            f"target={paths.get('target')!r} and starter={paths.get('starter')!r} do not give the "
            "policy's solutions. Give the paths that Policy.create was given."
        )
    corpus = {"name": "trial", "events": "log.parquet", "sessions": "outcomes.csv"}
    config = {"seed": policy.randomisation_seed, "corpora": [corpus], "turn_taking": settings}
    text: str = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    return _CONFIG_HEADER.format(policy_id=policy.id) + text


def _describe_extra_feature(policy: Policy, feature: Feature) -> dict[str, Any]:
    initial = policy.initial[feature.name]
    if feature.numeric:
        return {"name": feature.name, "bins": list(feature.edges), "initial": initial}
    if feature.labels[int(initial) :] == (NO_CATEGORY,):
        return {"name": feature.name, "categories": list(feature.labels[:-1])}
    labels = list(feature.labels)
    return {"name": feature.name, "categories": labels, "initial": labels[int(initial)]}


def _format_analysis_plan(plan: TrialPlan) -> str:
    policy, error_rate = plan.policy, 2 * plan.alpha
    max_rate = 60 * policy.max_move_rate / policy.tick
    levels = zip(RATE_LEVELS, RATE_PROBABILITIES, strict=True)
    unused_names = () if policy.uses_distance else DISTANCE_FEATURES
    names = [f.name for f in policy.features if f.of_student and f.name not in unused_names]
    return _ANALYSIS_PLAN.format(
        version=version("turncraft"),
        policy=policy,
        rates=", ".join(f"{level * max_rate:.3g} ({share:.0%})" for level, share in levels),
        features=", ".join(f"`{name}`" for name in names),
        sample_size=format_sample_size(plan),
        primary=PRIMARY_SHARE * error_rate,
        secondary=SECONDARY_SHARE * error_rate,
        error_rate=error_rate,
        count=plan.student_count,
    )
