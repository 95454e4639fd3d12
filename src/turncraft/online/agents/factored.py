"""A learner that assumes only that a state is a set of filled slots, and knows the reward range.

It infers which action fills which slot, which action answers, and which slots the query requires.
It then follows the shortest path to a state with those slots. The query is learned as a
conjunction: correct answers eliminate slots (Valiant 1984), and omitting a slot is a membership
query (Angluin 1988). Sets of slots are bit masks.
"""

import math
from typing import NamedTuple

import numpy as np

from turncraft.mdp.model import BoolArray, FloatArray, IntArray
from turncraft.online.agents.choice import epsilon_greedy
from turncraft.online.interface import (
    Algorithm,
    Context,
    NotApplicable,
    Parameters,
    Step,
    Task,
    agent,
    between,
    log_between,
)
from turncraft.online.jit import register_methods
from turncraft.online.randomness import Stream

# The likelihood assumes that a request fills its slot, has no effect or jumps at these rates.
P_FILL, P_NO_EFFECT, P_JUMP = 0.6, 0.1, 0.3
# A slot this far below the maximum log-likelihood is rejected as an action's effect.
REJECTION_THRESHOLD = 5.0
# A Bellman residual above this many turns triggers value iteration.
TOLERANCE = 0.02
MAX_SWEEPS = 200


@register_methods
class EffectModel(NamedTuple):
    """The estimated effect of each action."""

    log_likelihoods: FloatArray  # by action and slot: that the action fills the slot
    best_slot: IntArray  # by action: the maximum-likelihood slot as a mask, or 0
    candidates: IntArray  # by action: the slots not rejected; all slots until the action is taken
    is_answer: BoolArray  # by action: it terminates the episode
    request_counts: FloatArray  # [requests without a jump, all requests]

    def update_action_effect(self, step: Step) -> None:
        """Update the estimates for the action of `step`."""
        action, scores = step.action, self.log_likelihoods[step.action]
        if step.terminal:
            self.is_answer[action], self.best_slot[action], self.candidates[action] = True, 0, 0
            return
        p_noise = P_JUMP / (1 << len(scores)) + P_NO_EFFECT * (step.next_state == step.state)
        best = 0
        for slot in range(len(scores)):
            if step.next_state == step.state | 1 << slot:
                scores[slot] += math.log(1 + P_FILL / p_noise)
            best = slot if scores[slot] > scores[best] else best
        self.best_slot[action], self.candidates[action] = 1 << best, 0
        for slot in range(len(scores)):
            self.candidates[action] |= (scores[best] - scores[slot] < REJECTION_THRESHOLD) << slot
        self.request_counts[0] += step.next_state in (step.state, step.state | 1 << best)
        self.request_counts[1] += 1

    def get_fillable_slots(self) -> int:
        """Return the slots that some action may fill."""
        slots = 0
        for action in range(len(self.candidates)):
            slots |= self.candidates[action]
        return slots

    def has_untried_action(self) -> bool:
        """Return whether some action has never been taken."""
        for action in range(len(self.best_slot)):
            if self.best_slot[action] == 0 and not self.is_answer[action]:
                return True
        return False


# Indices into `QueryModel.slots`: the slots known to suffice, those known to be required, the one
# omitted in this episode, and the goal of the current plan.
SUFFICIENT, REQUIRED, OMITTED, PLANNED = range(4)


@register_methods
class QueryModel(NamedTuple):
    """The estimate of the slots that a correct answer requires."""

    slots: IntArray
    reward_threshold: float  # an answer with a higher reward is correct
    error_cost: float  # of a wrong answer
    required_prior: float  # the prior probability that a slot is required
    payback: float  # the return gained over the remaining episodes by one request fewer

    def update_query_slots(self, step: Step, fillable: int) -> None:
        """Update the sufficient and required slots from the answer in `step`."""
        slots = self.slots
        missing = slots[SUFFICIENT] & fillable & ~step.state
        if step.reward > self.reward_threshold:
            slots[SUFFICIENT] &= step.state
        elif not missing:
            slots[SUFFICIENT], slots[REQUIRED] = -1, 0  # the query has changed
        elif missing == slots[OMITTED]:
            slots[REQUIRED] |= missing

    def select_omitted_slot(self, fillable: int, slot_count: int) -> None:
        """Omit an untested slot in the next episode if the expected gain exceeds the cost."""
        slots = self.slots
        required_count, resolved_count, untested = 2 * self.required_prior, 2.0, 0
        for slot in range(slot_count):
            if fillable & 1 << slot:
                if slots[REQUIRED] & 1 << slot:
                    required_count, resolved_count = required_count + 1, resolved_count + 1
                elif slots[SUFFICIENT] & 1 << slot:
                    untested = 1 << slot
                else:
                    resolved_count += 1
        gain = (resolved_count - required_count) * self.payback
        slots[OMITTED] = untested if gain > required_count * self.error_cost else 0


@agent
class Factored(NamedTuple):
    """Explores actions with uncertain effects, and otherwise minimises the expected turns."""

    effects: EffectModel
    query: QueryModel
    turns: FloatArray  # by state: expected requests until the goal; the last element is their mean
    scores: FloatArray  # buffer, by action

    def act(self, state: int, context: Context) -> int:
        effects, slots, scores = self.effects, self.query.slots, self.scores
        # Explore uncertain actions that may fill an empty slot, known requests first.
        explores, goal = False, 0
        for action in range(len(scores)):
            candidates, best_slot = effects.candidates[action], effects.best_slot[action]
            is_informative = candidates != best_slot and candidates & ~state != 0
            scores[action] = is_informative * (1 + (best_slot != 0))
            explores |= is_informative and context.available[state, action]
            goal |= best_slot
        if explores:
            return epsilon_greedy(scores, state, context)

        goal &= slots[SUFFICIENT] & ~slots[OMITTED]
        if goal != slots[PLANNED] or abs(self.update_turns(state, goal, context)) > TOLERANCE:
            self.plan_to_goal(goal, context)
            self.update_turns(state, goal, context)
        return epsilon_greedy(scores, state, context)

    def learn(self, step: Step, context: Context) -> None:
        self.effects.update_action_effect(step)
        if step.terminal:
            fillable = self.effects.get_fillable_slots()
            self.query.update_query_slots(step, fillable)
            self.query.select_omitted_slot(fillable, self.effects.log_likelihoods.shape[1])

    def update_turns(self, state: int, goal: int, context: Context) -> float:
        """Back up `turns[state]`, write the negated costs to `scores`, and return the change."""
        effects, turns, scores = self.effects, self.turns, self.scores
        p_success = (effects.request_counts[0] + 1) / (effects.request_counts[1] + 1.1)
        min_cost = np.inf
        for action in range(len(scores)):
            next_state = state | effects.best_slot[action]
            if effects.best_slot[action] == 0:
                # An untried action is free. So is the answer, at the goal, once all are tried.
                is_final = goal & ~state == 0 and not effects.has_untried_action()
                cost = 0.0 if not effects.is_answer[action] or is_final else np.inf
            elif next_state == state:
                cost = 1 / (1 - p_success) + turns[-1]
            else:
                cost = 1 + p_success * turns[next_state] + (1 - p_success) * turns[-1]
            scores[action] = -cost
            if context.available[state, action]:
                min_cost = min(min_cost, cost)
        change = min_cost - turns[state]
        turns[state] = min_cost
        turns[-1] += change / (len(turns) - 1)
        return float(change)

    def plan_to_goal(self, goal: int, context: Context) -> None:
        """Run value iteration in descending state order, since a request raises the index."""
        self.query.slots[PLANNED] = goal
        for _ in range(MAX_SWEEPS):
            max_change = 0.0
            for state in range(len(self.turns) - 2, -1, -1):
                max_change = max(max_change, abs(self.update_turns(state, goal, context)))
            if max_change < TOLERANCE / 4:
                break


def _create_agent(task: Task, parameters: Parameters, _: Stream) -> Factored:
    if not task.slot_bits:
        raise NotApplicable("it needs states that are sets of filled slots, as in slot_filling")
    effects = EffectModel(
        log_likelihoods=np.zeros((task.actions, task.slot_bits)),
        best_slot=np.zeros(task.actions, np.int64),
        candidates=np.full(task.actions, task.states - 1),
        is_answer=np.zeros(task.actions, np.bool_),
        request_counts=np.zeros(2),
    )
    min_reward, max_reward = task.rewards
    query = QueryModel(
        slots=np.array([-1, 0, 0, -1]),
        reward_threshold=(min_reward + max_reward) / 2,
        error_cost=max_reward - min_reward,
        required_prior=parameters["needed_share"],
        payback=parameters["payback"],
    )
    return Factored(effects, query, np.zeros(task.states + 1), np.zeros(task.actions))


FACTORED = Algorithm(
    _create_agent,
    {"needed_share": 0.8, "payback": 100.0},
    {"needed_share": between(0.05, 0.95), "payback": log_between(10, 3000)},
)
