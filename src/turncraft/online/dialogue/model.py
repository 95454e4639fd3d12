"""The state that all the dialogues of a manager share: the items, the estimates and the policy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turncraft.mdp.model import BoolArray, FloatArray
from turncraft.online.dialogue.assessment import ANSWER, CONFIRM, create_assessment
from turncraft.online.dialogue.belief import create_belief
from turncraft.online.dialogue.domain import NO_INDEX, build_domain
from turncraft.online.dialogue.estimates import Estimates
from turncraft.online.dialogue.evidence import BeliefTracker, Evidence, Observation
from turncraft.online.dialogue.learner import Learner
from turncraft.online.dialogue.manager_file import ManagerState
from turncraft.online.dialogue.planners import create_planner, plan_action
from turncraft.online.dialogue.summary_space import count_turns_left, summarise_belief
from turncraft.online.interface import Algorithm
from turncraft.progress import log_elapsed_time

# Learning assumes at least this rate, or a configured rate of 0 could never explain an error.
MIN_MISHEARD = 0.02


class Decision(NamedTuple):
    """An action in indices, with the belief that led to it."""

    action: int
    slot: int
    value: int
    items: list[int]
    """The best answer, whatever the action."""
    success_probability: float
    relaxed_slots: list[int]
    state: int | None
    """The summary state, or None if the policy did not select the action."""


class DialogueModel:
    """Selects actions and learns from outcomes. It is not thread-safe.

    Raises `ValueError` if the parts of `state` do not fit each other.
    """

    def __init__(self, state: ManagerState, algorithm: Algorithm | None = None) -> None:
        self._state, self.table = state, state.build_table()
        self.policy, self.dialogue_count = state.policy, state.dialogue_count
        self._configured = domain = build_domain(self.table, state.settings)
        self._belief, self._assessment = create_belief(domain), create_assessment(domain)
        self.learner = state.learner and Learner(state.learner, state.settings, domain, algorithm)
        if not self.learner:
            self._planner = create_planner(state.policy, domain, self._belief, self._assessment)
        self._estimates = Estimates.create(domain)
        if state.estimates is not None:
            self._estimates.restore_arrays(state.estimates)
        self._apply_estimates()

    def get_state(self) -> ManagerState:
        """Return the state to store, with everything learned so far."""
        estimates = {name: array.tolist() for name, array in self._estimates.list_arrays().items()}
        learner = self.learner and self.learner.get_state()
        update = {"dialogue_count": self.dialogue_count, "estimates": estimates, "learner": learner}
        return self._state.model_copy(update=update)

    @log_elapsed_time("compiling the dialogue manager")
    def load_kernels(self) -> None:
        """Call every kernel, so that no user waits for its compilation."""
        heard, confirmed = Observation("heard", 0, (0,)), Observation("yes", 0, (0,))
        observations = [Observation("turn", 0), heard, confirmed, Observation("dontcare", 0)]
        self.select_decision(Evidence(observations))

    def select_decision(self, evidence: Evidence) -> Decision:
        """Return the next action of the dialogue with this `evidence`."""
        if len(evidence.rejected_items) == len(self.domain.popularity):
            return Decision(ANSWER, NO_INDEX, NO_INDEX, [], 0.0, [], None)
        domain, belief, assessment = self.domain, self._belief, self._assessment
        relaxed_slots = self._tracker.replay_evidence(evidence)
        state = summarise_belief(domain, belief, assessment)
        items = [item for item in assessment.answer.tolist() if item != NO_INDEX]
        outlook = items, float(assessment.success_probability[0]), relaxed_slots
        if count_turns_left(domain, belief) > 0:
            # The belief would dismiss as misheard a user who wants what the table lacks.
            for slot, value in evidence.iter_insisted_values():
                if slot not in relaxed_slots and assessment.marginals[value] == 0:
                    return Decision(CONFIRM, slot, value, *outlook, None)
        if self.learner:
            action = self.learner.actions[state]
        else:
            planner = self._planner
            action = plan_action(planner.rule, domain, belief, assessment, planner.buffers)
        slot = NO_INDEX if action == ANSWER else int(assessment.slots[action])
        value = int(assessment.confirmed_value[0]) if action == CONFIRM else NO_INDEX
        return Decision(action, slot, value, *outlook, state)

    def learn_outcome(
        self, evidence: Evidence, offered: Sequence[int], success: bool, goal: int | None
    ) -> None:
        """Update the estimates with a dialogue that `offered` these items, and had this `goal`."""
        self.dialogue_count += 1
        misheard = np.maximum(self.domain.misheard, MIN_MISHEARD)
        tracker = self._tracker._replace(domain=self.domain._replace(misheard=misheard))
        free_slots = {each.slot for each in evidence.observations if each.kind == "dontcare"}
        free_slots.update(tracker.replay_evidence(evidence, merges_items=False))
        posterior: FloatArray = self._belief.probabilities.copy()
        if goal is not None:
            posterior[:] = np.arange(len(posterior)) == goal
        elif offered:
            posterior *= self._match_items(offered, free_slots) == success
        # A failure that no item explains, as when the user wants what the table lacks, is skipped.
        if (total := posterior.sum()) > 0:
            self._estimates.add_goal(self._configured, posterior / total)
            self._estimates.add_replies(self._configured, evidence, posterior / total, free_slots)
            self._apply_estimates()

    def _match_items(self, items: Sequence[int], free_slots: set[int]) -> BoolArray:
        """Return by item whether it equals one of `items` on every slot outside `free_slots`."""
        values = np.delete(self.domain.item_values, list(free_slots), axis=0)
        return np.asarray(np.any([(values == values[:, [item]]).all(0) for item in items], axis=0))

    def _apply_estimates(self) -> None:
        self.domain = self._estimates.update_domain(self._configured)
        shifts = self._estimates.confidence.compute_shifts()
        self._tracker = BeliefTracker(self.domain, self._belief, shifts)
