"""Trials: the three tests and the paper's two metrics, each scored on the same simulated corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import pyarrow as pa

from turncraft.config.simulation import CalibrationCell
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.progress import log_progress
from turncraft.turn_taking.inference.findings import OBJECTIVES, CorpusTests
from turncraft.turn_taking.inference.scores import IntervalEstimate
from turncraft.turn_taking.pipeline import CorpusPipeline
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.selection.schemas import METRICS
from turncraft.turn_taking.selection.study import read_policy_features
from turncraft.turn_taking.simulation.calibration import designs
from turncraft.turn_taking.simulation.calibration.logs import SETTINGS, truncate_pipeline
from turncraft.turn_taking.simulation.calibration.scenario import Scenario
from turncraft.turn_taking.simulation.calibration.schemas import TRIALS

LOOK_COUNT = 14
# The new sessions on which each exported policy's true gain is measured.
_EVALUATION_SESSIONS = 150
_FINDINGS_BY_STRENGTH = ["untested", "no_evidence", "association", "effect"]

type Row = dict[str, Any]


class _Export(NamedTuple):
    claimed: bool
    features: Sequence[str]
    policy: Policy
    gain: IntervalEstimate | None = None


def run_trials(cells: Sequence[CalibrationCell], seed: int) -> pa.Table:
    """Return a row of `TRIALS` for each method on each corpus of `cells`.

    Each corpus has its own stream of `seed`, so a cell's result does not depend on the others.
    """

    @cache
    def create_scenario(world: str, strength: float) -> Scenario:
        return Scenario(world, False, [seed, crc32(world.encode())], strength)

    rows = [
        row
        for cell in cells
        for row in _run_cell(create_scenario(cell.world, cell.strength), cell, seed)
    ]
    return pa.Table.from_pylist(rows, TRIALS)


def _run_cell(scenario: Scenario, cell: CalibrationCell, seed: int) -> Iterator[Row]:
    key = [seed, crc32(f"{cell.world}/{cell.design}/{cell.sessions}/{cell.strength:g}".encode())]
    size = designs.choose_session_count(scenario, cell, np.random.default_rng([*key, 0]))
    phases = designs.list_phases(scenario, cell.design, size)
    student_count = size // scenario.world.sessions_per_student
    planned = SETTINGS.model_copy(update={"planned_student_count": student_count})
    settings = planned if cell.design in designs.PLANNED_DESIGNS else SETTINGS
    labels = cell.model_dump(include={"world", "design", "strength"})
    labels |= {"sessions": size, "randomised": cell.design in designs.RANDOMISED_DESIGNS}
    for index in log_progress(range(cell.corpora), f"{cell.design} corpora", cell.corpora):
        rng = np.random.default_rng([*key, 1, index])
        if cell.design == "exploration_cost":
            cost = scenario.measure_exploration_cost(size, rng)
            yield labels | {"corpus": index, "method": "exploration", "exploration_cost": cost}
            continue
        pipeline = scenario.simulate_phases(phases, rng, has_steps=cell.paper)
        pipeline = replace(pipeline, settings=settings, seed=int(rng.integers(2**31)))
        if cell.design == "looks":
            rows = _score_looks(scenario, pipeline, planned)
        else:
            rows = _score_corpus(scenario, pipeline, METRICS if cell.paper else (), rng)
        yield from (labels | {"corpus": index} | row for row in rows)


def _score_looks(
    scenario: Scenario, pipeline: CorpusPipeline, planned: TurnTakingConfig
) -> Iterator[Row]:
    """Yield each test's strongest finding over the looks, without a plan and with `planned`."""
    looks: dict[str, list[CorpusTests]] = {"looks": [], "planned_looks": []}
    for look in range(1, LOOK_COUNT + 1):
        session_count = len(pipeline.sessions) * look // LOOK_COUNT
        evidence = truncate_pipeline(pipeline, session_count).policy_builder.evidence
        looks["looks"].append(evidence.tests)
        looks["planned_looks"].append(CorpusTests(evidence.statistics, planned, pipeline.seed))
    for design, tests in looks.items():
        yield from (row | {"design": design} for row in _score_findings(scenario, tests).values())


def _score_findings(scenario: Scenario, looks: Sequence[CorpusTests]) -> dict[str, Row]:
    """Return, by method, a row with the strongest finding of any of the `looks`."""
    world = scenario.world
    effects = {
        "outcome": world.has_effect,
        "progress": bool(world.relief.any()),
        "rate": bool(world.benefit_per_move),
    }
    findings = {name: [getattr(tests, name).finding for tests in looks] for name in effects}
    findings["any"] = [finding for each in findings.values() for finding in each]
    # Where timing matters, so may the rate, since the guards make further moves less selective.
    effects["any"] = effects["rate"] = scenario.affects_learning
    rows = {}
    for method, has_effect in effects.items():
        finding = max(findings[method], key=_FINDINGS_BY_STRENGTH.index)
        rows[method] = {"method": method, "has_effect": has_effect, "finding": finding}
        rows[method]["claimed"] = finding in ("association", "effect")
    return rows


def _score_corpus(
    scenario: Scenario, pipeline: CorpusPipeline, metrics: Sequence[str], rng: np.random.Generator
) -> Iterator[Row]:
    evidence, world = pipeline.policy_builder.evidence, scenario.world
    rows = _score_findings(scenario, [evidence.tests])
    if scores := evidence.tests.rate.rate_scores:
        slope = scenario.doubling_effect * SETTINGS.tick / 60 / scenario.policy.move_rate
        rows["rate"]["covered"] = _is_covered(scores.slope, slope)

    objectives = OBJECTIVES if world.relief.any() else [SETTINGS.objective]
    exports = {method: _apply_method(pipeline, method) for method in (*objectives, *metrics)}
    # Where moves have no effect, every policy gains exactly zero and needs no evaluation.
    policies, values = {}, {}
    if scenario.affects_learning:
        candidates = [evidence.baseline_policy, *(export.policy for export in exports.values())]
        candidates += [_remove_tilt(export.policy) for export in exports.values() if export.gain]
        policies = {_identify_timing(policy): policy for policy in candidates}
        evaluated = scenario.evaluate_policies(list(policies.values()), _EVALUATION_SESSIONS, rng)
        values = dict(zip(policies, evaluated, strict=True))
    for method, (claimed, features, policy, gain) in exports.items():
        row = rows.setdefault(method, {"method": method, "has_effect": world.has_effect})
        row["claimed"], tilt_gain = claimed, 0.0
        if value := values.get(_identify_timing(policy)):
            baseline = values[_identify_timing(evidence.baseline_policy)]
            row["found_features"] = claimed and world.true_features <= set(features)
            row["true_gain"], row["best_gain"] = value.outcome, scenario.best_gain
            row["gain_over_baseline"] = value.outcome - baseline.outcome
            row["move_rate"] = value.moves_per_tick / policy.move_rate if policy.move_rate else None
            if gain:
                untilted = values[_identify_timing(_remove_tilt(policy))]
                tilt_gain = getattr(value, method) - getattr(untilted, method)
        row["covered"] = gain and _is_covered(gain, tilt_gain)
    yield from rows.values()


def _apply_method(pipeline: CorpusPipeline, method: str) -> _Export:
    if method in OBJECTIVES:
        evidence = pipeline.policy_builder.evidence
        result, policy = evidence.tests.get_finding(method), evidence.build_policy(method)
        return _Export(result.passed, result.features, policy, evidence.estimate_gain(method))
    # The paper's claim is that the learned policy needs fewer task actions than its anti-policy.
    counts = pipeline.study.evaluate_policies([method])["task_actions"].fill_null(np.inf)
    learned_count, anti_count = counts.to_numpy().reshape(-1, 2).mean(axis=0)
    features = read_policy_features(pipeline.study.learn_policy(method))
    names, policy = [feature.name for feature in features], pipeline.build_paper_policy(method)
    return _Export(bool(learned_count < anti_count), names, policy)


def _remove_tilt(policy: Policy) -> Policy:
    return replace(policy, probabilities=policy.logged_probabilities)


def _identify_timing(policy: Policy) -> tuple[float, ...]:
    """Return a key that is equal for those of a corpus's policies that behave alike."""
    return policy.move_rate, *policy.probabilities


def _is_covered(interval: IntervalEstimate, value: float) -> bool:
    return bool(interval.ci_low <= value <= interval.ci_high)
