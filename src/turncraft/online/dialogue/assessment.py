"""What a belief implies: the best answer, and the most informative request and confirmation."""

import math
from typing import NamedTuple

import numpy as np

from turncraft.mdp.model import FloatArray, IntArray
from turncraft.online.dialogue.belief import (
    DONTCARE,
    UNMENTIONED,
    Belief,
    compute_mismatch,
    predict_goal,
)
from turncraft.online.dialogue.domain import NO_INDEX, Domain, Index, Items, dialogue_kernel
from turncraft.online.jit import compiled

# The summary actions.
REQUEST, CONFIRM, ANSWER = range(3)
ACTION_KINDS = ("request", "confirm", "answer")

# A question that gives fewer bits than this is uninformative.
MIN_GAIN = 1e-9


class Assessment(NamedTuple):
    """The result of `evaluate_belief`. A planner may overwrite `slots` and `confirmed_value`."""

    answer: IntArray  # the items to offer, best first, padded with NO_INDEX
    success_probability: FloatArray  # one element: that the goal is in `answer`
    predicted: FloatArray  # by item of the support: the goal's distribution at the next reply
    marginals: FloatArray  # by value, under `predicted`
    gains: FloatArray  # by REQUEST and CONFIRM: the highest mutual information, in bits
    slots: IntArray  # by REQUEST and CONFIRM: the slot that the action asks about
    confirmed_value: IntArray  # one element: the value that CONFIRM asks about


def create_assessment(domain: Domain) -> Assessment:
    """Return the arrays that `evaluate_belief` fills."""
    return Assessment(
        answer=np.zeros(domain.matches, np.int64),
        success_probability=np.zeros(1),
        predicted=np.zeros(len(domain.popularity)),
        marginals=np.zeros(domain.offsets[-1]),
        gains=np.zeros(2),
        slots=np.zeros(2, np.int64),
        confirmed_value=np.zeros(1, np.int64),
    )


@dialogue_kernel
def evaluate_belief(domain: Domain, belief: Belief, assessment: Assessment) -> None:
    """Fill `assessment` from `belief`, in time proportional to the size of the table."""
    items = belief.support[: belief.support_size[0]]
    gains, marginals = assessment.gains, assessment.marginals
    assessment.success_probability[0] = select_answer(
        domain, items, belief.probabilities, assessment.answer
    )
    predict_goal(domain, items, belief.prior, belief.probabilities, assessment.predicted)
    sum_by_value(domain, items, assessment.predicted, marginals)
    gains[REQUEST] = gains[CONFIRM] = -1.0
    for slot in range(len(belief.statuses)):
        if belief.statuses[slot] == DONTCARE:
            continue
        mode = find_mode(domain, slot, marginals)
        reply_rate = compute_reply_rate(domain, slot, belief.statuses[slot])
        gain = reply_rate * _compute_request_gain(domain, slot, marginals)
        if gain > gains[REQUEST]:
            gains[REQUEST], assessment.slots[REQUEST] = gain, slot
        # No other value's probability is closer to 1/2 than the mode's.
        gain = reply_rate * (
            compute_entropy_term(marginals[mode]) + compute_entropy_term(1 - marginals[mode])
        )
        if gain > gains[CONFIRM]:
            gains[CONFIRM], assessment.slots[CONFIRM] = gain, slot
            assessment.confirmed_value[0] = mode


@dialogue_kernel
def select_answer(
    domain: Domain, items: Items, probabilities: FloatArray, answer: IntArray
) -> float:
    """Write the most probable items that fit in `matches` rows to `answer`; return their total."""
    sizes, threshold = domain.item_sizes, 0.0
    for rank in range(len(answer)):
        answer[rank] = NO_INDEX
    for item in items:
        if probabilities[item] > threshold * sizes[item]:
            threshold = insert_ranked(answer, np.int64(item), probabilities, sizes)
    capacity, count, total = domain.matches, 0, 0.0
    for rank in range(len(answer)):
        item, answer[rank] = answer[rank], NO_INDEX
        if item != NO_INDEX and sizes[item] <= capacity:
            answer[count], count, capacity = item, count + 1, capacity - sizes[item]
            total += probabilities[item]
    return min(total, 1.0)


@dialogue_kernel
def insert_ranked(
    ranking: IntArray, item: Index, probabilities: FloatArray, sizes: IntArray
) -> float:
    """Insert `item` in `ranking`, which is ordered by probability per row, and drop the last.

    Return the probability per row that the next item must exceed.
    """
    rank, density = len(ranking) - 1, probabilities[item] / sizes[item]
    while rank > 0:
        other = ranking[rank - 1]
        if other != NO_INDEX and probabilities[other] >= density * sizes[other]:
            break
        ranking[rank], rank = other, rank - 1
    ranking[rank] = item
    last = ranking[len(ranking) - 1]
    return 0.0 if last == NO_INDEX else float(probabilities[last] / sizes[last])


@dialogue_kernel
def sum_by_value(domain: Domain, items: Items, weights: FloatArray, sums: FloatArray) -> None:
    """Write to `sums`, for every value of every slot, the total weight of the `items` with it."""
    for value in range(len(sums)):
        sums[value] = 0.0
    # With the slots innermost, consecutive additions never wait for each other.
    item_rows = domain.item_rows
    for item in items:
        weight = weights[item]
        for slot in range(item_rows.shape[1]):
            sums[item_rows[item, slot]] += weight


@dialogue_kernel
def find_mode(domain: Domain, slot: int, marginals: FloatArray) -> int:
    """Return the most probable value of `slot`."""
    mode = domain.offsets[slot]
    for value in range(mode + 1, domain.offsets[slot + 1]):
        mode = value if marginals[value] > marginals[mode] else mode
    return int(mode)


@dialogue_kernel
def compute_reply_rate(domain: Domain, slot: int, status: int) -> float:
    """Return the probability that a question about `slot` gets a value, a yes or a no."""
    dontcare_probability = domain.dontcare_probability if status == UNMENTIONED else 0.0
    return float((1 - domain.missed[slot]) * (1 - dontcare_probability))


@compiled
def compute_entropy_term(probability: float) -> float:
    """Return −p · log₂ p, which is 0 at p = 0."""
    return -probability * math.log2(probability) if probability > 0 else 0.0


@dialogue_kernel
def _compute_request_gain(domain: Domain, slot: int, marginals: FloatArray) -> float:
    """Return H(heard value) − H(heard value | true value)."""
    start, stop, match = domain.offsets[slot], domain.offsets[slot + 1], 1 - domain.misheard[slot]
    mismatch = compute_mismatch(domain, slot, 1, match)
    gain = -compute_entropy_term(match) - (stop - start - 1) * compute_entropy_term(mismatch)
    for value in range(start, stop):
        gain += compute_entropy_term(match * marginals[value] + mismatch * (1 - marginals[value]))
    return float(gain)
