"""Policies that need no training. They read the belief, and choose their own slots and values."""

from typing import NamedTuple

from turncraft.config.registry import DIALOGUE_PLANNERS
from turncraft.online.dialogue.assessment import (
    ANSWER,
    CONFIRM,
    MIN_GAIN,
    REQUEST,
    Assessment,
    compute_entropy_term,
)
from turncraft.online.dialogue.belief import SETTLED, Belief
from turncraft.online.dialogue.domain import NO_INDEX, Domain, dialogue_kernel
from turncraft.online.dialogue.look_ahead import (
    SearchBuffers,
    create_search_buffers,
    select_question,
)
from turncraft.online.dialogue.summary_space import count_turns_left, is_answer_dominant
from turncraft.online.interface import Context, Step, agent

ASK_EVERYTHING, ENTROPY_RULE, INFORMATION_GAIN, LOOK_AHEAD = range(len(DIALOGUE_PLANNERS))

# The probability of success at which each rule answers.
ENTROPY_RULE_THRESHOLD, INFORMATION_GAIN_THRESHOLD = 1 - 1e-9, 0.99


@agent
class Planner(NamedTuple):
    """An agent that shares `belief` and `assessment` with the simulator or the manager."""

    rule: int  # an index in DIALOGUE_PLANNERS
    domain: Domain
    belief: Belief
    assessment: Assessment
    buffers: SearchBuffers

    def act(self, state: int, context: Context) -> int:
        return plan_action(self.rule, self.domain, self.belief, self.assessment, self.buffers)

    def learn(self, step: Step, context: Context) -> None:
        pass


def create_planner(name: str, domain: Domain, belief: Belief, assessment: Assessment) -> Planner:
    """Return the planner that has this `name` in `DIALOGUE_PLANNERS`."""
    rule = list(DIALOGUE_PLANNERS).index(name)
    return Planner(rule, domain, belief, assessment, create_search_buffers(domain))


@dialogue_kernel
def plan_action(
    rule: int, domain: Domain, belief: Belief, assessment: Assessment, buffers: SearchBuffers
) -> int:
    """Return the summary action of `rule`, and write its slot and value to `assessment`."""
    success_probability, gains = assessment.success_probability[0], assessment.gains
    if count_turns_left(domain, belief) <= 0:
        return ANSWER
    if rule == LOOK_AHEAD:
        if is_answer_dominant(domain, belief, assessment):
            return ANSWER
        return select_question(domain, belief, assessment, buffers)
    # A user who changes goal puts the thresholds out of reach, so they allow for that.
    change = domain.goal_change_probability
    if rule == INFORMATION_GAIN:
        threshold = min(INFORMATION_GAIN_THRESHOLD, 1 - change)
        if success_probability >= threshold or gains[CONFIRM] < MIN_GAIN:
            return ANSWER
        return CONFIRM if gains[CONFIRM] > gains[REQUEST] + MIN_GAIN else REQUEST
    threshold = ENTROPY_RULE_THRESHOLD * (1 - change) ** belief.turn_count[0]
    if rule == ENTROPY_RULE and success_probability >= threshold:
        return ANSWER
    return _fill_slots(domain, belief, assessment, rule == ENTROPY_RULE)


@dialogue_kernel
def _fill_slots(domain: Domain, belief: Belief, assessment: Assessment, by_entropy: bool) -> int:
    """Confirm a heard value, or else request an unsettled slot: the first, or the least certain."""
    action, highest_entropy = ANSWER, -1.0
    for slot in range(len(belief.statuses)):
        if belief.heard_values[slot] != NO_INDEX:
            assessment.slots[CONFIRM] = slot
            assessment.confirmed_value[0] = belief.heard_values[slot]
            return CONFIRM
        if belief.statuses[slot] < SETTLED:
            entropy = 0.0
            for value in range(domain.offsets[slot], domain.offsets[slot + 1]):
                entropy += by_entropy * compute_entropy_term(assessment.marginals[value])
            if entropy > highest_entropy:
                action, highest_entropy, assessment.slots[REQUEST] = REQUEST, entropy, slot
    return action
