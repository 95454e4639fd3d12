"""Dialogues with a student simulated from a held-out fold (Mitchell et al. 2013, section 5)."""

from typing import NamedTuple

import numpy as np

from turncraft.caching.kernels import compile_kernel
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.mdp.model import MDP, BoolArray, FloatArray, IntArray
from turncraft.mdp.sampling import sample_transition
from turncraft.turn_taking.selection.schemas import TableRow

# Mean changes that sum to the initial distance can leave this floating-point remainder.
DISTANCE_TOLERANCE = 1e-9


class SimulatedStudent(NamedTuple):
    """Follows a fold's transition probabilities, and makes its mean progress on each transition.

    A dialogue starts like one of the fold's sessions and ends at distance zero, or after
    `max_steps`. If it reaches a final state earlier, it continues from its initial state. Under
    the logged policy, the task actions per unit of distance therefore match the real students'.
    """

    mdp: MDP
    # One element per session of the fold.
    initial_states: IntArray
    initial_distances: FloatArray
    # One mean per transition of `mdp`.
    distance_changes: FloatArray
    task_actions: FloatArray
    # The fold's relative frequency of a tutor move in each state.
    logged_policy: FloatArray
    max_steps: int


def simulate_dialogues(
    student: SimulatedStudent, policy: FloatArray, settings: TurnTakingConfig, seed: list[int]
) -> TableRow:
    """Simulate `settings.simulations` dialogues, and return their `EVALUATION` columns.

    `policy` is the probability of a tutor move in each state. In a state where the fold has only
    one action, that action is substituted, and `unseen_share` is the fraction of such steps.

    A deterministic policy need not terminate, whereas the logged policy removes distance at the
    real sessions' rate. So `policy` is cut off in a state from which it cannot progress, or after
    half of `student.max_steps`, and the logged policy completes the dialogue. `cutoff_share` is
    the fraction of such dialogues, and `unfinished_share` of those truncated at `max_steps`.
    """
    rng = np.random.default_rng(seed)
    has_silence, has_move = student.mdp.available.T
    effective_policy = np.where(has_silence & has_move, policy, has_move)
    substitution_rates = np.abs(effective_policy - policy)
    can_progress = _find_progressing_states(student, effective_policy)
    sessions = rng.integers(len(student.initial_states), size=settings.simulations)
    action_counts, is_finished, is_cut_off, unseen_share = _run_dialogues(
        student, sessions, effective_policy, substitution_rates, can_progress, rng
    )
    unfinished_share, mean = float((~is_finished).mean()), None
    if is_finished.any() and unfinished_share <= settings.max_unfinished_share:
        # A truncated dialogue must not lower the mean.
        imputed_counts = action_counts.clip(action_counts[is_finished].mean())
        mean = float(np.where(is_finished, action_counts, imputed_counts).mean())
    return {
        "task_actions": mean,
        "cutoff_share": float(is_cut_off.mean()),
        "stalled": mean is None or bool(is_cut_off.mean() > settings.max_unfinished_share),
        "unfinished_share": unfinished_share,
        "unseen_share": unseen_share,
        "dialogues": len(sessions),
    }


def _find_progressing_states(student: SimulatedStudent, policy: FloatArray) -> BoolArray:
    """Mark the states from which `policy` can reach a transition that reduces the distance."""
    pairs = np.repeat(np.arange(2 * len(policy)), np.diff(student.mdp.offsets))
    is_possible = np.column_stack([policy < 1, policy > 0]).ravel()[pairs]
    can_progress = np.zeros(len(policy) + 1, np.bool_)
    while True:
        progresses = (student.distance_changes < 0) | can_progress[student.mdp.successors]
        states = pairs[is_possible & progresses] // 2
        if can_progress[states].all():
            return can_progress
        can_progress[states] = True
        # The last element is the final state, from which a dialogue continues at an initial state.
        can_progress[-1] = can_progress[student.initial_states].any()


@compile_kernel
def _run_dialogues(
    student: SimulatedStudent,
    sessions: IntArray,
    policy: FloatArray,
    substitution_rates: FloatArray,
    can_progress: BoolArray,
    rng: np.random.Generator,
) -> tuple[FloatArray, BoolArray, BoolArray, float]:
    """Return each dialogue's task action count, finished and cutoff flags, and the unseen share."""
    mdp, initial_states, initial_distances, distance_changes, task_actions = student[:5]
    logged_policy, max_steps = student.logged_policy, student.max_steps
    action_counts = np.empty(len(sessions))
    is_finished, is_cut_off = np.empty(len(sessions), np.bool_), np.empty(len(sessions), np.bool_)
    policy_step_count, unseen_count = 0, 0.0
    for dialogue, session in enumerate(sessions):
        # Unsigned indices compile without the test for a negative index.
        state = initial_state = np.uint32(initial_states[session])
        distance, action_count = initial_distances[session], 0.0
        uses_policy = True
        for step in range(max_steps):
            if distance <= DISTANCE_TOLERANCE:
                break
            uses_policy = uses_policy and can_progress[state] and 2 * step < max_steps
            if uses_policy:
                probability = policy[state]
                policy_step_count += 1
                unseen_count += substitution_rates[state]
            else:
                probability = logged_policy[state]
            speaks = probability == 1 or (probability > 0 and rng.random() < probability)
            entry = np.uint32(sample_transition(mdp, int(state), 1 if speaks else 0, rng.random()))
            distance += distance_changes[entry]
            action_count += task_actions[entry]
            state = np.uint32(mdp.successors[entry])
            if state >= len(policy):
                state = initial_state
        action_counts[dialogue], is_cut_off[dialogue] = action_count, not uses_policy
        is_finished[dialogue] = distance <= DISTANCE_TOLERANCE
    return action_counts, is_finished, is_cut_off, unseen_count / max(policy_step_count, 1)
