"""The content of `verdict.json`. docs/evidence.md describes its keys."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.tabular.storage import FORMAT_VERSION
from turncraft.turn_taking.inference.descriptives import describe_conversations
from turncraft.turn_taking.inference.evidence import TimingEvidence
from turncraft.turn_taking.inference.findings import CHECK_ALPHA, Finding
from turncraft.turn_taking.inference.power import PowerAnalysis
from turncraft.turn_taking.inference.scores import IntervalEstimate
from turncraft.turn_taking.inference.verdict_text import format_verdict
from turncraft.turn_taking.ingest.group_columns import UNUSED_GROUP_COLUMNS_KEY

_GAIN_UNITS = {"outcome": "SD of the outcome", "progress": "distance removed per session"}
# A numeric feature is unvaried if more than this fraction of the ticks is in one bin.
_MAX_BIN_FRACTION = 0.98


def build_verdict(evidence: TimingEvidence, task_actions: Iterable[pa.Table]) -> dict[str, Any]:
    """Return the JSON-serialisable verdict. The `task_actions` give `trajectory_agreement`."""
    settings, tests, stats = evidence.settings, evidence.tests, evidence.statistics
    policy, attrition = evidence.build_policy(settings.objective), tests.attrition_p_value
    power = evidence.estimate_power() or PowerAnalysis(None, None, None)
    gain = evidence.estimate_gain(settings.objective) or [None] * 3
    baseline_rate = 60 * policy.baseline_rate / policy.tick
    metadata = evidence.sessions.schema.metadata or {}
    verdict = {
        "simulated": evidence.simulated,
        "objective": settings.objective,
        "alpha": settings.alpha,
        "planned_student_count": settings.planned_student_count,
        "trial": _describe_trial(evidence),
        "sessions": len(evidence.sessions),
        "sessions_analysed": int(tests.is_analysed.sum()),
        "outcome": _serialize_finding(tests.outcome) | _round_values(power._asdict()),
        "progress": _serialize_finding(tests.progress),
        "rate": _serialize_rate(tests.rate, baseline_rate),
        "attrition": {
            "detected": attrition is not None and attrition <= CHECK_ALPHA,
            "p_value": attrition,
            "sessions_without_outcome": stats.sessions["outcome"].null_count,
        },
        "policy": _round_values(
            {
                "basis": policy.basis,
                "baseline": stats.profiles.baseline_source,
                "has_candidate": evidence.build_candidate_policy(settings.objective).basis
                == "candidate",
                "moves_per_minute": 60 * policy.move_rate / policy.tick,
                "baseline_moves_per_minute": baseline_rate,
                **dict(zip(("gain", "ci_low", "ci_high"), gain, strict=True)),
                "unit": _GAIN_UNITS[settings.objective],
            }
        )
        | {"tick": policy.tick, "min_gap": policy.min_gap},
        "conversation": _round_values(describe_conversations(stats)),
        "unused_group_columns": json.loads(metadata.get(UNUSED_GROUP_COLUMNS_KEY, "[]")),
        "unvaried_features": _find_unvaried_features(evidence),
        "trajectory_agreement": _compute_agreement(task_actions) if policy.references else None,
    }
    return {"format_version": FORMAT_VERSION, **format_verdict(verdict), **verdict}


def _describe_trial(evidence: TimingEvidence) -> dict[str, Any]:
    stats, planned = evidence.statistics, evidence.settings.planned_student_count
    explored = stats.profiles.is_explored & (stats.tick_counts > 0)
    has_outcome = stats.sessions["outcome"].is_valid().to_numpy()
    enrolled, count = (
        len(np.unique(stats.students[mask])) for mask in (explored, explored & has_outcome)
    )
    return {
        "enrolled_student_count": enrolled,
        "student_count": count,
        "planned_student_count": planned,
        "fraction_complete": planned and _round_values(count / planned),
    }


def _serialize_test(result: Finding) -> dict[str, Any]:
    return {
        "finding": result.finding,
        "p_value": result.test_result and result.test_result.p_value,
        "adjusted_p_value": _round_values(result.adjusted_p_value),
        "boundary": result.rule and ("planned" if result.rule.planned_count else "anytime"),
        "reason": result.reason,
        "tested_posttest": result.is_posttest,
    }


def _serialize_finding(result: Finding) -> dict[str, Any]:
    scores = result.scores
    return _serialize_test(result) | {
        "features": list(result.features),
        "randomised": bool(scores and scores.randomised),
        "sessions": int(scores.session_mask.sum()) if scores else 0,
        "students": len(scores.contributions) if scores else 0,
        "placebo_p_value": result.placebo_p_value,
        "average_effect": _serialize_interval(scores.average_effect if scores else None),
        "ordinary": result.ordinary and _serialize_finding(result.ordinary),
    }


def _serialize_rate(result: Finding, baseline_rate: float) -> dict[str, Any]:
    scores = result.rate_scores
    # Doubling the baseline's rate adds that many moves a minute.
    doubling = scores and IntervalEstimate(*np.multiply(scores.slope, baseline_rate).tolist())
    return (
        _serialize_test(result)
        | _serialize_interval(doubling)
        | {
            "unit": "SD of the outcome for doubling the baseline's rate",
            "randomised": bool(scores),
            "sessions": int(scores.response.session_mask.sum()) if scores else 0,
            "students": len(scores.contributions) if scores else 0,
            "dose_response": [
                {
                    "moves_per_minute": _round_values(rate),
                    "students": count,
                    **_serialize_interval(mean),
                }
                for rate, count, mean in (scores.levels if scores else ())
            ],
        }
    )


def _serialize_interval(interval: IntervalEstimate | None) -> dict[str, Any]:
    values = map(_round_values, interval or [None] * 3)
    return dict(zip(IntervalEstimate._fields, values, strict=True))


def _find_unvaried_features(evidence: TimingEvidence) -> list[str]:
    """Return the numeric student features whose bins do not fit the scale of their values."""
    space, ticks = evidence.statistics.space, np.array(evidence.baseline_policy.occupancy)
    return [
        feature.name
        for feature in space.student_features
        if feature.numeric
        and np.bincount(space.bins[feature.name], ticks).max() > _MAX_BIN_FRACTION * ticks.sum()
    ]


def _compute_agreement(task_actions: Iterable[pa.Table]) -> float | None:
    """Return the fraction of task actions whose live trajectory equals the paper's."""
    equal_count = total_count = 0
    for shard in task_actions:
        rows = shard.filter(shard["live_distance"].is_valid())
        equal_count += pc.sum(pc.equal(rows["trajectory"], rows["live_trajectory"])).as_py() or 0
        total_count += len(rows)
    return _round_values(equal_count / total_count) if total_count else None


def _round_values(value: Any) -> Any:
    """Round each float in a JSON value to four significant digits."""
    if isinstance(value, dict):
        return {key: _round_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_round_values, value))
    return float(f"{value:.4g}") if isinstance(value, float) else value
