"""The posterior over the user's goal. The simulator, the planners and a live bot share this code.

The goal is one item. Before each reply the user draws a new goal with probability g, so a turn is

    b(i) ← (1 − g) · b(i) + g · popularity(i),    then    b(i) ∝ b(i) · P(reply | value of i).

"Yes", "no" and "I do not care" are recognised without error. The last says nothing about the
goal, but it makes the items that differ only in that slot interchangeable, so they are merged.
"""

from typing import NamedTuple

import numpy as np

from turncraft.mdp.model import FloatArray, IntArray
from turncraft.online.dialogue.domain import (
    NO_INDEX,
    Domain,
    Index,
    Items,
    ValueMatrix,
    dialogue_kernel,
)

# The status of a slot. UNSETTLED: the user cares about it. SETTLED: its value is certain.
UNMENTIONED, UNSETTLED, SETTLED, DONTCARE = range(4)


class Belief(NamedTuple):
    """The state of one dialogue. Kernels update its arrays in place."""

    probabilities: FloatArray  # by item
    prior: FloatArray  # by item: the popularity, with interchangeable items merged
    support: Items  # starts with the items that are not ruled out; kernels visit only those
    support_size: IntArray  # one element
    statuses: IntArray  # by slot
    heard_values: IntArray  # by slot: the latest value that awaits confirmation, or NO_INDEX
    turn_count: IntArray  # one element
    likelihoods: FloatArray  # buffer, by value
    buckets: IntArray  # buffer: a hash table of items, whose length is a power of 2


def create_belief(domain: Domain) -> Belief:
    """Return the arrays of a belief for `domain`. `reset_belief` initialises them."""
    slot_count, item_count = domain.item_values.shape
    return Belief(
        probabilities=np.zeros(item_count),
        prior=np.zeros(item_count),
        support=np.zeros(item_count, np.uint32),
        support_size=np.zeros(1, np.int64),
        statuses=np.zeros(slot_count, np.int64),
        heard_values=np.zeros(slot_count, np.int64),
        turn_count=np.zeros(1, np.int64),
        likelihoods=np.zeros(domain.offsets[-1]),
        buckets=np.zeros(2 << item_count.bit_length(), np.int64),
    )


@dialogue_kernel
def reset_belief(belief: Belief, prior: FloatArray) -> None:
    """Start a dialogue in which item i is the goal with probability `prior[i]`."""
    for item in range(len(prior)):
        belief.probabilities[item] = belief.prior[item] = prior[item]
        belief.support[item] = item
    for slot in range(len(belief.statuses)):
        belief.statuses[slot], belief.heard_values[slot] = UNMENTIONED, NO_INDEX
    belief.turn_count[0], belief.support_size[0] = 0, len(prior)


@dialogue_kernel
def predict_goal(
    domain: Domain, items: Items, prior: FloatArray, source: FloatArray, out: FloatArray
) -> None:
    """Write to `out` the distribution of the goal one turn after the distribution `source`."""
    change = domain.goal_change_probability
    for item in items:
        out[item] = (1 - change) * source[item] + change * prior[item]


@dialogue_kernel
def advance_turn(domain: Domain, belief: Belief) -> None:
    """Count one question, before whose reply the user may change goal."""
    belief.turn_count[0] += 1
    if domain.goal_change_probability > 0:
        predict_goal(
            domain, belief.support, belief.prior, belief.probabilities, belief.probabilities
        )


@dialogue_kernel
def fill_likelihoods(
    domain: Domain, slot: int, value: int, match: float, mismatch: float, likelihoods: FloatArray
) -> None:
    """Set the likelihood of `value` to `match`, and of the slot's other values to `mismatch`."""
    for other in range(domain.offsets[slot], domain.offsets[slot + 1]):
        likelihoods[other] = mismatch
    likelihoods[value] = match


@dialogue_kernel
def apply_bayes_rule(
    domain: Domain,
    slot: int,
    items: Items,
    likelihoods: FloatArray,
    source: FloatArray,
    out: FloatArray,
) -> bool:
    """Write to `out` the posterior of the prior `source`, given `likelihoods` of a slot's values.

    Return False, and leave `out` unchanged, if the evidence has probability 0.
    """
    values, total = domain.item_values[slot], 0.0
    for item in items:
        total += source[item] * likelihoods[values[item]]
    if total < 1e-300:
        return False
    scale = 1 / total
    for item in items:
        out[item] = source[item] * likelihoods[values[item]] * scale
    return True


@dialogue_kernel
def filter_support(items: Items, probabilities: FloatArray, out: Items) -> int:
    """Write the `items` with a positive probability to the start of `out`; return their count."""
    count = 0
    for item in items:
        out[count] = item
        count += probabilities[item] > 0
    return count


@dialogue_kernel
def _apply_likelihoods(domain: Domain, belief: Belief, slot: int) -> bool:
    items, probabilities = belief.support[: belief.support_size[0]], belief.probabilities
    if not apply_bayes_rule(domain, slot, items, belief.likelihoods, probabilities, probabilities):
        return False
    # A change of goal can bring back an item that was ruled out.
    if domain.goal_change_probability == 0:
        belief.support_size[0] = filter_support(items, probabilities, belief.support)
    return True


@dialogue_kernel
def compute_mismatch(domain: Domain, slot: int, listed_count: int, listed_total: float) -> float:
    """Return the likelihood of a value outside a list whose confidences sum to `listed_total`."""
    other_count = domain.offsets[slot + 1] - domain.offsets[slot] - listed_count
    return float(max(1 - listed_total, 0.0) / max(other_count, 1))


@dialogue_kernel
def observe_hypotheses(
    domain: Domain, belief: Belief, slot: int, values: IntArray, confidences: FloatArray
) -> bool:
    """Update `belief` with an n-best list, best first. Return False if it has probability 0.

    A reply without a confidence score is a list of one value, with confidence 1 − misheard.
    """
    total = 0.0
    for confidence in confidences:
        total += confidence
    mismatch = compute_mismatch(domain, slot, len(values), total)
    fill_likelihoods(domain, slot, values[0], confidences[0], mismatch, belief.likelihoods)
    for rank in range(1, len(values)):
        belief.likelihoods[values[rank]] = confidences[rank]
    is_certain = confidences[0] == 1
    belief.statuses[slot] = SETTLED if is_certain else max(belief.statuses[slot], UNSETTLED)
    belief.heard_values[slot] = NO_INDEX if belief.statuses[slot] == SETTLED else values[0]
    return _apply_likelihoods(domain, belief, slot)


@dialogue_kernel
def observe_confirmation(
    domain: Domain, belief: Belief, slot: int, value: int, confirmed: bool
) -> bool:
    """Update `belief` with a yes or no to `value`. Return False if that has probability 0."""
    match = 1.0 if confirmed else 0.0
    fill_likelihoods(domain, slot, value, match, 1 - match, belief.likelihoods)
    belief.statuses[slot] = SETTLED if confirmed else max(belief.statuses[slot], UNSETTLED)
    if confirmed or belief.heard_values[slot] == value:
        belief.heard_values[slot] = NO_INDEX
    return _apply_likelihoods(domain, belief, slot)


@dialogue_kernel
def observe_dontcare(domain: Domain, belief: Belief, slot: int) -> None:
    """Merge each set of items that now satisfy the same goals into its most popular member."""
    belief.statuses[slot], belief.heard_values[slot] = DONTCARE, NO_INDEX
    buckets, prior, probabilities = belief.buckets, belief.prior, belief.probabilities
    item_values, statuses = domain.item_values, belief.statuses
    for bucket in range(len(buckets)):
        buckets[bucket] = NO_INDEX
    # The first pass elects the representatives, and the second moves the probability to them.
    for is_merging in (False, True):
        for item in range(len(prior)):
            if prior[item] > 0:
                bucket = _find_bucket(item_values, statuses, buckets, item)
                other = buckets[bucket]
                if not is_merging and (other == NO_INDEX or prior[item] > prior[other]):
                    buckets[bucket] = item
                elif is_merging and other != item:
                    prior[other] += prior[item]
                    probabilities[other] += probabilities[item]
                    prior[item] = probabilities[item] = 0.0


@dialogue_kernel
def is_interchangeable(item_values: ValueMatrix, statuses: IntArray, item: int, other: int) -> bool:
    """Return whether two items are equal on every slot whose status is not DONTCARE."""
    for slot in range(len(statuses)):
        if statuses[slot] != DONTCARE and item_values[slot, item] != item_values[slot, other]:
            return False
    return True


@dialogue_kernel
def _find_bucket(item_values: ValueMatrix, statuses: IntArray, buckets: IntArray, item: int) -> int:
    """Return the bucket that holds an item interchangeable with `item`, or else an empty one."""
    bucket: Index = 0
    for slot in range(len(statuses)):
        if statuses[slot] != DONTCARE:
            bucket = (bucket + np.int64(item_values[slot, item])) * 48_271 % 2_147_483_647
    while True:
        bucket &= len(buckets) - 1
        other = buckets[bucket]
        if other == NO_INDEX or is_interchangeable(item_values, statuses, item, other):
            return int(bucket)
        bucket += 1
