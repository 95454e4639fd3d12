"""A compiled simulation of many sessions, which logs distances in place of source code."""

from typing import NamedTuple

import numpy as np
from numba.experimental import jitclass
from numba.extending import register_jitable

from turncraft.caching.kernels import compile_kernel
from turncraft.mdp.model import FloatArray
from turncraft.turn_taking.runtime import compiled
from turncraft.turn_taking.simulation import simulator, worlds
from turncraft.turn_taking.simulation.cohort import Cohort, SessionTotals
from turncraft.turn_taking.states.compiled_timeline import CompiledTimeline
from turncraft.turn_taking.states.event_arrays import EventArrays
from turncraft.turn_taking.timeline import events

CompiledSessionSimulator = jitclass(simulator.SessionSimulator)
register_jitable(worlds.compute_state_index)

# The deciding tutor: the world's logged tutor, a policy, or a policy whose odds are also shifted by
# the latent variables that the logged tutor reacts to.
LOGGED_TUTOR, POLICY_TUTOR, CONFOUNDED_POLICY_TUTOR = range(3)
# The non-zero columns of `STUDENT_INDICATORS`, of shape (state_count, student_feature_count).
_STATE_COLUMNS = np.array([np.flatnonzero(row) for row in worlds.STUDENT_INDICATORS])
_MAX_EVENTS_PER_TICK = 6


class SessionBatch(NamedTuple):
    """The events of simulated sessions, and each session's totals."""

    events: EventArrays
    # One element per event, defined only for decisions.
    probabilities: FloatArray
    baseline_probabilities: FloatArray
    # One element per session.
    totals: SessionTotals
    move_counts: FloatArray
    tick_counts: FloatArray


def simulate_batch(
    cohort: Cohort,
    tutor_kind: int,
    policy: compiled.PolicyArrays,
    draws: compiled.ExplorationDraws | None,
    rng: np.random.Generator,
) -> SessionBatch:
    """Simulate every session of `cohort`, with one of the three `*_TUTOR` constants deciding.

    `LOGGED_TUTOR` does not follow `policy`, and logs no decisions. `draws` holds each session's
    rate and style, the latter by column of `STUDENT_INDICATORS`.
    """
    session_count = len(cohort.ability)
    # An upper bound. Pages that are never written use no memory.
    max_ticks = int(cohort.task_tokens.sum() + session_count) * simulator.MAX_TICKS_PER_TOKEN
    size = max_ticks * _MAX_EVENTS_PER_TICK
    bounds, distances = np.zeros(session_count + 1, np.int64), cohort.task_tokens.astype(float)
    times, kinds, values = np.empty(size, np.int64), np.empty(size, np.int8), np.empty(size)
    arrays = EventArrays(bounds, distances, times, kinds, values, np.empty(0, np.int64))
    totals = SessionTotals.create_empty(session_count)
    batch = SessionBatch(
        arrays, np.empty(size), np.empty(size), totals, *np.zeros((2, session_count))
    )
    draws = draws or compiled.create_fixed_draws(
        policy.move_rate, worlds.STUDENT_INDICATORS.shape[1]
    )
    _fill_batch(cohort, tutor_kind, policy, draws, rng, batch)
    size = bounds[-1]
    times, kinds, values = times[:size], kinds[:size], values[:size]
    if cohort.world.has_coarse_clock and tutor_kind == LOGGED_TUTOR:
        times = times - (kinds != events.EDIT) * (times % (60 * events.SECOND))
        order = np.lexsort((times, np.repeat(np.arange(session_count), np.diff(bounds))))
        times, kinds, values = times[order], kinds[order], values[order]
    arrays = EventArrays(bounds, distances, times, kinds, values, np.arange(size))
    return SessionBatch(
        arrays, batch.probabilities[:size], batch.baseline_probabilities[:size], *batch[3:]
    )


@compile_kernel
def _fill_batch(
    cohort: Cohort,
    tutor_kind: int,
    policy: compiled.PolicyArrays,
    draws: compiled.ExplorationDraws,
    rng: np.random.Generator,
    batch: SessionBatch,
) -> None:
    bounds, distances, times, kinds, values, _ = batch.events
    world, offsets, probabilities = cohort.world, cohort.log_odds_offsets, batch.probabilities
    burst_gap, away_after, typing_timeout = simulator.TIMELINE_ARGUMENTS
    delay = simulator.HUMAN_DELAY if tutor_kind == LOGGED_TUTOR else simulator.PROGRAM_DELAY
    odds, rates, replies = compiled.compute_session_arrays(
        policy, _STATE_COLUMNS, draws.styles[0], draws.target_rates[0]
    )
    only_replies, row = world.only_replies and tutor_kind == LOGGED_TUTOR, 0
    for index in range(len(distances)):
        draw = min(index, len(draws.rates) - 1)
        if 0 < index == draw:
            odds, rates, replies = compiled.compute_session_arrays(
                policy, _STATE_COLUMNS, draws.styles[draw], draws.target_rates[draw]
            )
        session = CompiledSessionSimulator(
            cohort.ability[index], cohort.task_tokens[index], False, world.seeks_help
        )
        timeline = CompiledTimeline(burst_gap, away_after, typing_timeout, distances[index])
        controller = compiled.create_rate_controller(policy, draws.target_rates[draw])
        now = 0
        while True:
            kind = session.generate_event(rng, now)
            if kind != simulator.NO_EVENT:
                starts_turn = timeline.observe(session.time, kind, session.distance)
                times[row], kinds[row], values[row] = session.time, kind, session.distance
                row += 1
                if kind == events.STUDENT_MESSAGE:
                    controller.record_student_message(session.time)
                    if only_replies:
                        session.start_reply()
                elif starts_turn and kind in (events.TUTOR_TYPING, events.TUTOR_MESSAGE):
                    controller.record_observed_move(session.time)
                continue
            if session.is_finished(now):
                break

            state = worlds.compute_state_index(timeline.compute_feature_values(now))
            is_busy, latent_log_odds = session.is_tutor_busy, 0.0
            if tutor_kind != POLICY_TUTOR:
                latent_log_odds = world.confusion_log_odds * session.is_confused
                for feature in range(_STATE_COLUMNS.shape[1]):
                    latent_log_odds += offsets[index, _STATE_COLUMNS[state, feature]]
            if tutor_kind == LOGGED_TUTOR:
                probability = 1 / (1 + np.exp(-worlds.LOGGED_LOG_ODDS[state] - latent_log_odds))
                speaks = not (is_busy or only_replies) and rng.random() < probability
            else:
                is_away = timeline.is_student_away(now)
                baseline = policy.logged_probabilities[state]
                if controller.is_reply_due():
                    baseline = policy.reply_probabilities[state]
                probability, _ = controller.compute_probability(
                    now,
                    odds[state] * np.exp(latent_log_odds),
                    rates[state],
                    replies[state],
                    is_busy,
                    is_away,
                )
                speaks = rng.random() < probability
                times[row], kinds[row], values[row] = now, events.DECISION, speaks
                probabilities[row], batch.baseline_probabilities[row] = probability, baseline
                row += 1
            if speaks:
                controller.record_decided_move(now)
                session.start_move(world, rng, now, state, delay)
            now += simulator.TICK

        bounds[index + 1] = row
        for field, total in enumerate(session.get_totals()):
            batch.totals[field][index] = total
        batch.move_counts[index] = controller.move_count
        batch.tick_counts[index] = now / simulator.TICK
