"""The summary space (Young and others 2010): a few hundred states that stand for any belief.

A state holds five bins: the probability of success, the best request's information gain, whether a
confirmation gains more, the lowest confidence in a heard value, and whether few turns are left.
The actions are the best request, the best confirmation, and the answer.
"""

import math

import numpy as np

from turncraft.mdp.model import BoolArray
from turncraft.online.dialogue.assessment import (
    ANSWER,
    CONFIRM,
    MIN_GAIN,
    REQUEST,
    Assessment,
    evaluate_belief,
)
from turncraft.online.dialogue.belief import Belief
from turncraft.online.dialogue.domain import NO_INDEX, DialogueSettings, Domain, dialogue_kernel
from turncraft.online.interface import Task, build_features
from turncraft.online.jit import compiled

SUCCESS_EDGES = (0.25, 0.6, 0.85, 0.95, 0.98)
GAIN_EDGES = (0.5, 1.0, 2.0)
CONFIDENCE_EDGES = (0.7, 0.95)
FEW_TURNS = 3
BIN_COUNTS = (len(SUCCESS_EDGES) + 1, len(GAIN_EDGES) + 1, 2, len(CONFIDENCE_EDGES) + 1, 2)

# The state of every belief in which no question is allowed, or none can be worth its cost.
ANSWER_STATE = math.prod(BIN_COUNTS)
TERMINAL_STATE = ANSWER_STATE + 1
# A learner may not answer where the expected cost of failure certainly exceeds this many turns.
MAX_RISK_TURNS = 30


def build_task(settings: DialogueSettings, episode_count: int) -> Task:
    """Return the summary space as a task for runs of `episode_count` dialogues."""
    bins = np.unravel_index(np.arange(ANSWER_STATE), BIN_COUNTS)
    features = np.zeros((TERMINAL_STATE, sum(BIN_COUNTS) + 1), np.bool_)
    one_hot = [np.eye(count)[index] for count, index in zip(BIN_COUNTS, bins, strict=True)]
    features[:ANSWER_STATE, :-1], features[ANSWER_STATE, -1] = np.hstack(one_hot), True
    return Task(
        states=TERMINAL_STATE,
        actions=ANSWER + 1,
        max_run_steps=episode_count * settings.max_steps,
        rewards=(-max(settings.wrong_cost, settings.turn_cost), 0.0),
        features=build_features(features),
    )


def build_action_mask(domain: Domain) -> BoolArray:
    """Return whether a learner may take an action, by state and action, with the terminal row."""
    available = np.ones((TERMINAL_STATE + 1, ANSWER + 1), np.bool_)
    success_bins = np.unravel_index(np.arange(ANSWER_STATE), BIN_COUNTS)[0]
    least_risks = (1 - np.array([*SUCCESS_EDGES, 1.0])) * domain.failure_turns
    available[:ANSWER_STATE, ANSWER] = least_risks[success_bins] <= MAX_RISK_TURNS
    available[ANSWER_STATE, :ANSWER] = False
    return available


@dialogue_kernel
def summarise_belief(domain: Domain, belief: Belief, assessment: Assessment) -> int:
    """Fill `assessment` from `belief`, and return the summary state."""
    evaluate_belief(domain, belief, assessment)
    if is_answer_dominant(domain, belief, assessment):
        return ANSWER_STATE
    confidence, gains = 1.0, assessment.gains
    for value in belief.heard_values:
        if value != NO_INDEX:
            confidence = min(confidence, assessment.marginals[value])
    state = _find_bin(SUCCESS_EDGES, assessment.success_probability[0])
    state = state * BIN_COUNTS[1] + _find_bin(GAIN_EDGES, gains[REQUEST])
    state = state * BIN_COUNTS[2] + (gains[CONFIRM] > gains[REQUEST])
    state = state * BIN_COUNTS[3] + _find_bin(CONFIDENCE_EDGES, confidence)
    return int(state * BIN_COUNTS[4] + (count_turns_left(domain, belief) <= FEW_TURNS))


@dialogue_kernel
def count_turns_left(domain: Domain, belief: Belief) -> int:
    """Return how many more questions are allowed. The last of `max_steps` is the answer."""
    return int(domain.max_steps - 1 - belief.turn_count[0])


@dialogue_kernel
def is_answer_dominant(domain: Domain, belief: Belief, assessment: Assessment) -> bool:
    """Return whether no question is allowed, informative, or cheaper than the risk of failure."""
    risk = (1 - assessment.success_probability[0]) * domain.failure_turns
    is_uninformative = assessment.gains[CONFIRM] < MIN_GAIN
    return bool(risk <= 1 or is_uninformative or count_turns_left(domain, belief) <= 0)


@compiled
def _find_bin(edges: tuple[float, ...], value: float) -> int:
    index = 0
    for edge in edges:
        index += value >= edge
    return index
