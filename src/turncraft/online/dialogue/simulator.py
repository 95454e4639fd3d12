"""A simulated user and recogniser, as dynamics for the episode loop."""

from typing import NamedTuple

import numpy as np

from turncraft.config.experiments import SimulatedUser
from turncraft.mdp.model import FloatArray, IntArray
from turncraft.online.dialogue.assessment import ANSWER, REQUEST, Assessment, create_assessment
from turncraft.online.dialogue.belief import (
    DONTCARE,
    UNMENTIONED,
    UNSETTLED,
    Belief,
    advance_turn,
    create_belief,
    is_interchangeable,
    observe_confirmation,
    observe_dontcare,
    observe_hypotheses,
    reset_belief,
)
from turncraft.online.dialogue.domain import (
    NO_INDEX,
    DialogueSettings,
    Domain,
    Index,
    dialogue_kernel,
)
from turncraft.online.dialogue.summary_space import TERMINAL_STATE, summarise_belief
from turncraft.online.jit import register_methods
from turncraft.online.randomness import Stream, below, uniform


class User(NamedTuple):
    """The user's hidden state and behaviour."""

    goal: IntArray  # one element: an item
    statuses: IntArray  # by slot: DONTCARE, or UNSETTLED if the user cares
    cumulative_popularity: FloatArray  # by item
    heard_value: IntArray  # buffer of one element
    confidence: FloatArray  # buffer of one element
    volunteer_probability: float
    confidence_scores: bool


@register_methods
class Simulator(NamedTuple):
    """Holds one dialogue at a time. Its states and actions are those of the summary space."""

    domain: Domain
    belief: Belief
    assessment: Assessment
    user: User
    turn_cost: float
    wrong_cost: float

    def start_episode(self, episode: int, stream: Stream) -> int:
        _start_dialogue(self.domain, self.belief, self.user, stream)
        return summarise_belief(self.domain, self.belief, self.assessment)

    def sample_transition(
        self, state: int, action: int, episode: int, stream: Stream
    ) -> tuple[int, float]:
        if action == ANSWER:
            is_success = _is_goal_satisfied(self.domain, self.user, self.assessment.answer)
            return TERMINAL_STATE, 0.0 if is_success else -self.wrong_cost
        value = NO_INDEX if action == REQUEST else self.assessment.confirmed_value[0]
        slot = self.assessment.slots[action]
        _simulate_turn(self.domain, self.belief, self.user, slot, value, stream)
        return summarise_belief(self.domain, self.belief, self.assessment), -self.turn_cost


def create_simulator(domain: Domain, settings: DialogueSettings, user: SimulatedUser) -> Simulator:
    """Return a simulator whose users behave as `domain` assumes."""
    hidden_state = User(
        goal=np.zeros(1, np.int64),
        statuses=np.zeros(len(domain.missed), np.int64),
        cumulative_popularity=domain.popularity.cumsum(),
        heard_value=np.zeros(1, np.int64),
        confidence=np.zeros(1),
        volunteer_probability=float(user.volunteer_probability),
        confidence_scores=user.confidence_scores,
    )
    costs = float(settings.turn_cost), float(settings.wrong_cost)
    return Simulator(domain, create_belief(domain), create_assessment(domain), hidden_state, *costs)


@dialogue_kernel
def _start_dialogue(domain: Domain, belief: Belief, user: User, stream: Stream) -> None:
    reset_belief(belief, domain.popularity)
    _draw_goal(user, stream)
    for slot in range(len(user.statuses)):
        is_indifferent = uniform(stream) < domain.dontcare_probability
        user.statuses[slot] = DONTCARE if is_indifferent else UNSETTLED
    _add_volunteered_slots(domain, belief, user, stream)


@dialogue_kernel
def _simulate_turn(
    domain: Domain, belief: Belief, user: User, slot: int, value: int, stream: Stream
) -> None:
    advance_turn(domain, belief)
    if uniform(stream) < domain.goal_change_probability:
        _draw_goal(user, stream)
    _simulate_reply(domain, belief, user, slot, value, stream)
    _add_volunteered_slots(domain, belief, user, stream)


@dialogue_kernel
def _draw_goal(user: User, stream: Stream) -> None:
    cumulative, draw = user.cumulative_popularity, uniform(stream)
    user.goal[0] = np.searchsorted(cumulative[:-1], draw, side="right")


@dialogue_kernel
def _simulate_reply(
    domain: Domain, belief: Belief, user: User, slot: Index, value: Index, stream: Stream
) -> None:
    """Update `belief` with the reply to a confirmation of `value`, or to a request if NO_INDEX."""
    slot, value = int(slot), int(value)
    true_value = np.int64(domain.item_values[slot, user.goal[0]])
    if uniform(stream) < domain.missed[slot]:
        return
    if user.statuses[slot] == DONTCARE:
        observe_dontcare(domain, belief, slot)
    elif value != NO_INDEX:
        observe_confirmation(domain, belief, slot, value, value == true_value)
    else:
        misheard = domain.misheard[slot]
        # A calibrated score: its mean is 1 − misheard, and it is the probability of being right.
        score = (1 - uniform(stream)) ** (misheard / (1 - misheard))
        user.confidence[0] = score if user.confidence_scores else 1 - misheard
        user.heard_value[0] = true_value
        if uniform(stream) >= user.confidence[0]:
            start, stop = domain.offsets[slot], domain.offsets[slot + 1]
            other = start + below(stream, stop - start - 1)
            user.heard_value[0] = other + (other >= true_value)
        observe_hypotheses(domain, belief, slot, user.heard_value, user.confidence)


@dialogue_kernel
def _add_volunteered_slots(domain: Domain, belief: Belief, user: User, stream: Stream) -> None:
    """With `volunteer_probability` each time, add another slot that the bot has not heard of."""
    while uniform(stream) < user.volunteer_probability:
        selected, count = np.int64(0), 0
        for slot in range(len(user.statuses)):
            if belief.statuses[slot] == UNMENTIONED:
                count += 1
                selected = np.int64(slot) if below(stream, count) == 0 else selected
        if count == 0:
            return
        _simulate_reply(domain, belief, user, selected, np.int64(NO_INDEX), stream)


@dialogue_kernel
def _is_goal_satisfied(domain: Domain, user: User, answer: IntArray) -> bool:
    is_satisfied = False
    for item in answer:
        if item != NO_INDEX:
            is_satisfied |= is_interchangeable(
                domain.item_values, user.statuses, item, user.goal[0]
            )
    return is_satisfied
