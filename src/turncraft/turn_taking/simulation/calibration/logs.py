"""Simulated logs as the pipeline's tables, without the events format in between."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.state_space import FloatArray
from turncraft.turn_taking.pipeline import CorpusPipeline
from turncraft.turn_taking.runtime.compiled import ExplorationDraws, PolicyArrays, draw_explorations
from turncraft.turn_taking.runtime.exploration import serialize_style
from turncraft.turn_taking.runtime.policy_data import PolicyData
from turncraft.turn_taking.runtime.session_design import SessionDesign
from turncraft.turn_taking.simulation import batch as batches
from turncraft.turn_taking.simulation.cohort import Cohort, SessionTotals
from turncraft.turn_taking.simulation.corpus import build_logged_policy
from turncraft.turn_taking.states.conversations import build_conversations_from_arrays
from turncraft.turn_taking.states.event_arrays import TimingParameters
from turncraft.turn_taking.states.steps import build_steps_from_arrays
from turncraft.turn_taking.states.ticks import TickMetadata, build_ticks_from_arrays
from turncraft.turn_taking.timeline.features import STATE_FEATURES

# Using fewer dialogues than the paper only adds noise where a policy and its anti-policy are close.
SETTINGS = TurnTakingConfig(target="own", simulations=100, max_dialogue_factor=3)
_STUDY_OPTIONS = {"until_sparse": True, "policies": ("learned", "anti")}
_TIMING = TimingParameters.from_settings(SETTINGS)
_BIN_COUNTS = {
    feature.name: len(feature.labels) for feature in STATE_FEATURES if feature.of_student
}
# A shard of this many sessions fits in the CPU cache.
_SHARD_SIZE = 250


class Phase(NamedTuple):
    """Consecutive sessions of a corpus, run by `policy`, or by the logged tutors if it is None.

    `learning_shift` is added to the learning of these sessions' students, in SDs.
    """

    session_count: int
    policy: PolicyData | None = None
    explores: bool = False
    learning_shift: float = 0.0


def simulate_sessions(
    cohort: Cohort,
    policy: PolicyData | None,
    rng: np.random.Generator,
    draws: ExplorationDraws | None = None,
    tutor_kind: int = batches.POLICY_TUTOR,
) -> batches.SessionBatch:
    """Simulate `cohort` under `policy`, or under the world's logged tutors if it is None."""
    arrays = PolicyArrays.from_policy(policy or build_logged_policy("no_effect"))
    tutor_kind = tutor_kind if policy else batches.LOGGED_TUTOR
    return batches.simulate_batch(cohort, tutor_kind, arrays, draws, rng)


def draw_by_student(
    policy: PolicyData, cohort: Cohort, rng: np.random.Generator
) -> ExplorationDraws:
    """Return a draw for each session of `cohort`. A student's sessions share theirs."""
    draws = draw_explorations(policy, int(cohort.student[-1]) + 1, rng)
    return ExplorationDraws(*(array[cohort.student] for array in draws))


def simulate_pipeline(
    cohort: Cohort, phases: Sequence[Phase], rng: np.random.Generator, has_steps: bool = True
) -> CorpusPipeline:
    """Return the pipeline, with seed 0, on the logs of `cohort`, which give the true distance.

    Only the paper's method needs `has_steps`.
    """
    names, students = pa.array(cohort.list_session_names()), cohort.list_student_names()
    steps, ticks, conversations, totals, stop = [], [], [], [], 0
    for session_count, policy, explores, _ in phases:
        first, stop = stop, stop + session_count
        all_draws = draw_by_student(policy, cohort, rng) if policy and explores else None
        # Exploring tutors also react to the latent variables, so only their draws are unconfounded.
        kind = batches.CONFOUNDED_POLICY_TUTOR if explores else batches.POLICY_TUTOR
        for start in range(first, stop, _SHARD_SIZE):
            rows = slice(start, min(start + _SHARD_SIZE, stop))
            draws = all_draws and ExplorationDraws(*(array[rows] for array in all_draws))
            batch = simulate_sessions(cohort.slice_sessions(rows), policy, rng, draws, kind)
            labels = _format_labels(policy, draws, students[rows]) if policy else {}
            metadata = TickMetadata(names[rows], np.ones(rows.stop - start, bool), *batch[1:3])
            conversations.append(build_conversations_from_arrays(batch.events, names[rows], labels))
            ticks.append(build_ticks_from_arrays(batch.events, metadata, _TIMING)[0])
            totals.append(batch.totals)
            if has_steps:
                steps.append(build_steps_from_arrays(batch.events, names[rows], _TIMING)[0])
    shifts = np.concat([np.full(phase.session_count, phase.learning_shift) for phase in phases])
    cohort = cohort._replace(baseline_learning=cohort.baseline_learning + shifts)
    posttest = cohort.observe_posttest(SessionTotals(*np.hstack(totals)))
    sessions = cohort.build_session_table(posttest).append_column("task", pa.repeat("", stop))
    outcomes = pa.array(cohort.compute_gain(posttest), from_pandas=True)
    sessions = sessions.append_column("outcome", outcomes)
    return CorpusPipeline(
        sessions, SETTINGS, 0, steps, ticks, conversations, study_options=_STUDY_OPTIONS
    )


def truncate_pipeline(pipeline: CorpusPipeline, session_count: int) -> CorpusPipeline:
    """Return the pipeline on the first `session_count` sessions of `simulate_pipeline`'s result."""
    sessions = pipeline.sessions[:session_count]
    last_name = sessions["session"][-1]
    steps, ticks, conversations = (
        [
            shard.filter(pc.less_equal(shard["session"], last_name))
            for shard in shards
            if shard["session"][0].as_py() <= last_name.as_py()
        ]
        for shards in (pipeline.steps, pipeline.ticks, pipeline.conversations)
    )
    return replace(
        pipeline, sessions=sessions, steps=steps, ticks=ticks, conversations=conversations
    )


def _format_labels(
    policy: PolicyData, draws: ExplorationDraws | None, students: Sequence[str]
) -> dict[str, pa.Array]:
    """Return the labels that a live tutor would log for the sessions of `students`."""
    labels = {"policy_id": pa.repeat(policy.id, len(students))}
    designs = [SessionDesign.from_policy(policy, policy.move_rate, None)] * len(students)
    if draws:
        pairs = zip(draws.rates.tolist(), students, strict=True)
        designs = [SessionDesign.from_policy(policy, *pair) for pair in pairs]
        labels["style"] = pa.array(map(_format_style, draws.styles), pa.string())
    return labels | {"design": pa.array([each and each.to_json() for each in designs], pa.string())}


def _format_style(flat_style: FloatArray) -> str:
    shifts = iter(flat_style.tolist())
    return serialize_style({name: list(islice(shifts, size)) for name, size in _BIN_COUNTS.items()})
