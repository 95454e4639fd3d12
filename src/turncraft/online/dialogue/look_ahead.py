"""Selects the question that minimises the expected cost of the whole dialogue, two turns ahead.

This is expectimax over beliefs, with costs in turns. A belief at the search horizon costs the less
of answering, (1 − P(success)) · failure_turns, and an estimate for continuing that is linear in
the entropy of the goal. The items of the answer count as one outcome in that entropy, so a question
that only separates them gains nothing.

A reply scales the items with one value by `match` and all others by `mismatch`. Every reply's
entropy and answer therefore follow from sums and rankings by value, in one pass over the table.
"""

import math
from typing import NamedTuple

import numpy as np

from turncraft.mdp.model import FloatArray, IntArray
from turncraft.online.dialogue.assessment import (
    ANSWER,
    CONFIRM,
    REQUEST,
    Assessment,
    compute_entropy_term,
    compute_reply_rate,
    find_mode,
    insert_ranked,
    select_answer,
    sum_by_value,
)
from turncraft.online.dialogue.belief import (
    DONTCARE,
    Belief,
    apply_bayes_rule,
    compute_mismatch,
    fill_likelihoods,
    filter_support,
    predict_goal,
)
from turncraft.online.dialogue.domain import NO_INDEX, Domain, Items, dialogue_kernel
from turncraft.online.dialogue.summary_space import count_turns_left

# The second turn is searched for this many questions, and about this many replies to each.
SEARCHED_QUESTIONS, SEARCHED_REPLIES = 4, 6
# That takes about ten times as long, so a table with more items × slots is searched one turn.
MAX_SEARCHED_CELLS = 50_000
MIN_REPLY_PROBABILITY = 1e-3
# Costs this close are equal, so rounding never turns a request into a confirmation.
TOLERANCE = 1e-9

# The estimated cost of continuing, in turns. It is a constant, plus terms for the entropy, the
# probability of failure, and the fraction of goal changes that go undetected.
BASE_TURNS, TURNS_PER_BIT, TURNS_PER_FAILURE, UNDETECTED_FRACTION = 1.2, 1.0, 1.0, 0.25


class Ply(NamedTuple):
    """The evaluation of every question in one belief."""

    costs: FloatArray  # by slot and REQUEST or CONFIRM: the expected cost, with this turn
    modes: IntArray  # by slot: the value to confirm
    marginals: FloatArray  # by value
    reply_costs: FloatArray  # by value: the cost after hearing it
    confirmation_costs: FloatArray  # by slot: the cost after "no" and after "yes"


class SearchBuffers(NamedTuple):
    """The arrays that `select_question` overwrites."""

    first: Ply
    second: Ply
    posterior: FloatArray  # by item
    support: Items
    entropy_terms: FloatArray  # by item
    entropy_sums: FloatArray  # by value
    # By value, the most probable items that have it. The last row ranks those without the mode.
    rankings: IntArray
    thresholds: FloatArray  # by row of `rankings`


def create_search_buffers(domain: Domain) -> SearchBuffers:
    """Return the arrays that `select_question` needs for `domain`."""
    (slot_count, item_count), value_count = domain.item_values.shape, domain.offsets[-1]

    def create_ply() -> Ply:
        by_slot, by_value = np.zeros((2, slot_count, 2)), np.zeros((2, value_count))
        modes = np.zeros(slot_count, np.int64)
        return Ply(by_slot[0], modes, by_value[0], by_value[1], by_slot[1])

    return SearchBuffers(
        first=create_ply(),
        second=create_ply(),
        posterior=np.zeros(item_count),
        support=np.zeros(item_count, np.uint32),
        entropy_terms=np.zeros(item_count),
        entropy_sums=np.zeros(value_count),
        rankings=np.zeros((value_count + 1, domain.matches), np.int64),
        thresholds=np.zeros(value_count + 1),
    )


@dialogue_kernel
def select_question(
    domain: Domain, belief: Belief, assessment: Assessment, buffers: SearchBuffers
) -> int:
    """Return the best summary action, and write its slot and value to `assessment`."""
    first = buffers.first
    _evaluate_questions(domain, belief, assessment.predicted, buffers, first)
    is_deep = count_turns_left(domain, belief) > 1 and domain.item_values.size <= MAX_SEARCHED_CELLS
    best_action, best_cost = ANSWER, (1 - assessment.success_probability[0]) * domain.failure_turns
    for _ in range(SEARCHED_QUESTIONS if is_deep else 1):
        slot, action = _find_cheapest(first.costs)
        cost, first.costs[slot, action] = first.costs[slot, action], math.inf
        if is_deep and cost < math.inf:
            change = _search_replies(domain, belief, assessment.predicted, buffers, slot, action)
            cost += compute_reply_rate(domain, slot, belief.statuses[slot]) * change
        if cost < best_cost - TOLERANCE:
            best_action, best_cost = action, cost
            assessment.slots[action], assessment.confirmed_value[0] = slot, first.modes[slot]
    return best_action


@dialogue_kernel
def _search_replies(
    domain: Domain,
    belief: Belief,
    probabilities: FloatArray,
    buffers: SearchBuffers,
    slot: int,
    action: int,
) -> float:
    """Return the expected change of a question's cost when its replies are searched one turn on.

    Replies are sampled at evenly spaced quantiles, and the likely ones have their exact weight.
    """
    first, mode, change = buffers.first, buffers.first.modes[slot], 0.0
    start, match = domain.offsets[slot], 1 - domain.misheard[slot]
    mismatch = compute_mismatch(domain, slot, 1, match)
    items, posterior = belief.support[: belief.support_size[0]], buffers.posterior
    step = 1 / SEARCHED_REPLIES
    reply_count = domain.offsets[slot + 1] - start if action == REQUEST else 2
    residual = step / 2
    for reply in range(reply_count):
        if action == REQUEST:
            value, estimate = start + reply, first.reply_costs[start + reply]
        else:
            value, estimate = mode, first.confirmation_costs[slot, reply]
            match, mismatch = float(reply), 1.0 - reply
        weight = match * first.marginals[value] + mismatch * (1 - first.marginals[value])
        if weight < step and reply_count > SEARCHED_REPLIES:
            residual += weight
            if residual < step:
                continue
            weight, residual = step, residual - step
        fill_likelihoods(domain, slot, value, match, mismatch, belief.likelihoods)
        if weight > MIN_REPLY_PROBABILITY and apply_bayes_rule(
            domain, slot, items, belief.likelihoods, probabilities, posterior
        ):
            success = select_answer(domain, items, posterior, buffers.rankings[0])
            risk = (1 - success) * domain.failure_turns
            if risk > 1:
                predict_goal(domain, items, belief.prior, posterior, posterior)
                _evaluate_questions(domain, belief, posterior, buffers, buffers.second)
                risk = min(risk, buffers.second.costs[_find_cheapest(buffers.second.costs)])
            change += weight * (risk - estimate)
    return change


@dialogue_kernel
def _find_cheapest(costs: FloatArray) -> tuple[int, int]:
    best = (0, 0)
    for slot in range(len(costs)):
        for action in (REQUEST, CONFIRM):
            best = (slot, action) if costs[slot, action] < costs[best] - TOLERANCE else best
    return best


@dialogue_kernel
def _evaluate_questions(
    domain: Domain, belief: Belief, probabilities: FloatArray, buffers: SearchBuffers, ply: Ply
) -> None:
    """Fill `ply` with the expected cost of each question, estimated from the belief after it."""
    items = belief.support[: belief.support_size[0]]
    support, entropy = buffers.support[: filter_support(items, probabilities, buffers.support)], 0.0
    for item in support:
        buffers.entropy_terms[item] = compute_entropy_term(probabilities[item])
        entropy += buffers.entropy_terms[item]
    sum_by_value(domain, support, probabilities, ply.marginals)
    sum_by_value(domain, support, buffers.entropy_terms, buffers.entropy_sums)
    for slot in range(len(ply.modes)):
        ply.costs[slot, REQUEST] = ply.costs[slot, CONFIRM] = math.inf
        if belief.statuses[slot] == DONTCARE:
            continue
        mode = ply.modes[slot] = find_mode(domain, slot, ply.marginals)
        if ply.marginals[mode] > 1 - TOLERANCE:
            continue
        _rank_by_value(domain, slot, mode, support, probabilities, buffers)

        sums = (domain, probabilities, entropy, buffers, ply.marginals, mode)
        match, request_cost = 1 - domain.misheard[slot], 0.0
        mismatch = compute_mismatch(domain, slot, 1, match)
        for value in range(domain.offsets[slot], domain.offsets[slot + 1]):
            weight = match * ply.marginals[value] + mismatch * (1 - ply.marginals[value])
            if weight > 0:
                ply.reply_costs[value] = _estimate_cost(*sums, value, match, mismatch)
                request_cost += weight * ply.reply_costs[value]
        no_cost = ply.confirmation_costs[slot, 0] = _estimate_cost(*sums, mode, 0.0, 1.0)
        yes_cost = ply.confirmation_costs[slot, 1] = _estimate_cost(*sums, mode, 1.0, 0.0)
        confirm_cost = no_cost + ply.marginals[mode] * (yes_cost - no_cost)
        rate = compute_reply_rate(domain, slot, belief.statuses[slot])
        # A reply that is missed, or is "I do not care", leaves the estimate as it is.
        base_cost = 1 + (1 - rate) * _estimate_cost(*sums, mode, 1.0, 1.0)
        ply.costs[slot, REQUEST] = base_cost + rate * request_cost
        ply.costs[slot, CONFIRM] = base_cost + rate * confirm_cost


@dialogue_kernel
def _rank_by_value(
    domain: Domain,
    slot: int,
    mode: int,
    items: Items,
    probabilities: FloatArray,
    buffers: SearchBuffers,
) -> None:
    rankings, thresholds, sizes = buffers.rankings, buffers.thresholds, domain.item_sizes
    values, others = domain.item_values[slot], len(rankings) - 1
    for value in range(domain.offsets[slot], domain.offsets[slot + 1]):
        thresholds[value] = 0.0
        for rank in range(domain.matches):
            rankings[value, rank] = NO_INDEX
    thresholds[others] = 0.0
    for rank in range(domain.matches):
        rankings[others, rank] = NO_INDEX
    for item in items:
        value = values[item]
        if probabilities[item] > thresholds[value] * sizes[item]:
            thresholds[value] = insert_ranked(rankings[value], np.int64(item), probabilities, sizes)
            if value != mode and probabilities[item] > thresholds[others] * sizes[item]:
                thresholds[others] = insert_ranked(
                    rankings[others], np.int64(item), probabilities, sizes
                )


@dialogue_kernel
def _estimate_cost(
    domain: Domain,
    probabilities: FloatArray,
    entropy: float,
    buffers: SearchBuffers,
    marginals: FloatArray,
    mode: int,
    value: int,
    match: float,
    mismatch: float,
) -> float:
    """Return the cost of the belief after a reply with the likelihood `match` at `value`."""
    marginal = marginals[value]
    total = match * marginal + mismatch * (1 - marginal)
    match, mismatch, sizes = match / total, mismatch / total, domain.item_sizes
    match_term, mismatch_term = compute_entropy_term(match), compute_entropy_term(mismatch)
    value_entropy = buffers.entropy_sums[value]
    entropy = match * value_entropy + mismatch * (entropy - value_entropy)
    entropy += match_term * marginal + mismatch_term * (1 - marginal)

    # The answer merges two rankings: of the value, and of its strongest rivals.
    own = buffers.rankings[value]
    rivals = buffers.rankings[len(buffers.rankings) - 1 if value == mode else mode]
    own_rank, rival_rank, capacity, success = 0, 0, domain.matches, 0.0
    while capacity > 0 and own_rank + rival_rank < domain.matches:
        item, rival = own[own_rank], rivals[rival_rank]
        density = 0.0 if item == NO_INDEX else match * probabilities[item] / sizes[item]
        if rival != NO_INDEX and mismatch * probabilities[rival] > density * sizes[rival]:
            item, scale, scale_term, rival_rank = rival, mismatch, mismatch_term, rival_rank + 1
        elif density > 0:
            scale, scale_term, own_rank = match, match_term, own_rank + 1
        else:
            break
        if sizes[item] <= capacity:
            capacity, success = capacity - sizes[item], success + scale * probabilities[item]
            entropy -= scale * buffers.entropy_terms[item] + scale_term * probabilities[item]
    entropy += compute_entropy_term(success)
    continuing = BASE_TURNS + TURNS_PER_BIT * entropy + TURNS_PER_FAILURE * (1 - success)
    continuing += UNDETECTED_FRACTION * domain.goal_change_probability * domain.failure_turns
    return float(min((1 - success) * domain.failure_turns, continuing))
