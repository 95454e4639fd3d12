"""A user looks for one item of a table, and the agent requests slots (Papangelis 2012, section 3).

A state gives each slot a status: empty, heard with a value that may be wrong, or certain. A slot
with `misheard` = 0 is certain once heard. The agent may request an empty slot, confirm a heard one,
or answer. A denial empties the slot, and the state keeps no record of it.

All probabilities follow from a state's weight, W(s) = Σ over items of Π over slots of

    1 if empty;    [the item has the value] if certain;    P(heard value | item) if heard.

By Bayes' rule, the reply to a request is v with probability W(s with v) / W(s), and a confirmation
succeeds with probability (1 − misheard) · W(s with the value certain) / W(s).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turncraft.config.experiments import DatabaseConfig
from turncraft.errors import InputError
from turncraft.mdp.model import MDP, BoolArray, FloatArray, IntArray, build_mdp
from turncraft.online.environments.base import Phase, StationaryEnvironment
from turncraft.online.environments.items import get_error_rates, read_items
from turncraft.online.interface import Task, build_features

MAX_STATES = 250_000
# Counting stops above this many states, so an oversized problem is rejected quickly.
MAX_COUNTED_STATES = 20_000_000
DEFAULT_STEPS_PER_ACTION = 10

# By state and slot. For a slot with V values, 0 is empty, 1 to V certain, and V + 1 to 2V heard.
type Statuses = NDArray[np.uint32]


class Slot(NamedTuple):
    """A column of the table, with its distinct values and its recognition error rates."""

    name: str
    values: list[str]
    missed: float
    misheard: float


@dataclass(frozen=True)
class DatabaseEnvironment(StationaryEnvironment):
    """The MDP of a database, with the meaning of its state and action indices."""

    slots: list[Slot]
    statuses: Statuses
    actions: list[tuple[str, str | None]]
    """By action index: the kind (`request`, `confirm` or `answer`) and the slot name."""


def build_database_environment(config: DatabaseConfig) -> DatabaseEnvironment:
    """Read the table of `config` and return its MDP. Raise `InputError` above `MAX_STATES`."""
    slots, items, row_counts = _encode_items(config)
    _check_state_count(config, slots, items)
    statuses, weights, match_counts = _enumerate_states(slots, items, row_counts)
    is_empty, is_heard = statuses == 0, statuses > np.array([len(slot.values) for slot in slots])
    can_answer = (match_counts > 0) & ((match_counts <= config.matches) | ~is_empty.any(axis=1))
    p_no_error = np.where(is_heard, [1 - slot.misheard for slot in slots], 1).prod(axis=1)
    p_correct = np.where(can_answer, np.minimum(match_counts * p_no_error / weights, 1), 0)

    noisy_slots = [index for index, slot in enumerate(slots) if slot.misheard]
    actions: list[tuple[str, str | None]] = [("request", slot.name) for slot in slots]
    actions += [*(("confirm", slots[index].name) for index in noisy_slots), ("answer", None)]
    mdp = _build_dialogue_mdp(config, slots, statuses, weights, p_correct)
    max_steps = config.max_steps or DEFAULT_STEPS_PER_ACTION * len(actions)
    preferences = [float(kind != "answer") for kind, _ in actions]
    task = Task(
        states=len(statuses),
        actions=len(actions),
        max_run_steps=config.episodes * max_steps,
        rewards=(-max(config.wrong_cost, config.turn_cost), 0.0),
        features=build_features(np.c_[~can_answer, can_answer, is_empty, is_heard[:, noisy_slots]]),
        baseline_preferences=np.tile(preferences, (len(statuses), 1)),
    )
    phase = Phase(mdp, np.zeros(config.episodes), max_steps, truncation_reward=-config.wrong_cost)
    return DatabaseEnvironment(task, phase, slots, statuses, actions)


def _encode_items(config: DatabaseConfig) -> tuple[list[Slot], Statuses, IntArray]:
    """Return the slots, the distinct items as certain statuses, and each item's row count."""
    columns = read_items(config)
    rates = [get_error_rates(config, key, list(columns)) for key in ("missed", "misheard")]
    slots, encoded_columns = [], []
    for (name, column), missed, misheard in zip(columns.items(), *rates, strict=True):
        codes = {value: code for code, value in enumerate(sorted(set(column)), 1)}
        # A slot with a single value cannot be misheard as another.
        slots.append(Slot(name, list(codes), missed, misheard * (len(codes) > 1)))
        encoded_columns.append([codes[value] for value in column])
    items, item_indices = _find_unique_rows(np.array(encoded_columns).T)
    return slots, items, np.bincount(item_indices)


def _check_state_count(config: DatabaseConfig, slots: list[Slot], items: Statuses) -> None:
    # Each subset of certain slots contributes the number of its distinct value combinations,
    # times the number of empty or heard statuses of the other slots.
    state_count, stack = 0, [(0, np.zeros(len(items), np.int64), 1)]
    while stack and state_count <= MAX_COUNTED_STATES:
        index, groups, multiplier = stack.pop()
        if index == len(slots):
            state_count += (int(groups.max()) + 1) * multiplier
            continue
        size = len(slots[index].values)
        subgroups = np.unique(groups * (size + 1) + items[:, index], return_inverse=True)[1]
        stack.append((index + 1, groups, multiplier * (1 + size * bool(slots[index].misheard))))
        stack.append((index + 1, subgroups, multiplier))
    if state_count > MAX_STATES:
        raise InputError(
            f'Experiment "{config.name}" has {"more than " * bool(stack)}{state_count:,} states, '
            f"and the limit is {MAX_STATES:,}. Use fewer slots, or set misheard for fewer of them."
        )


def _pack_rows(statuses: Statuses) -> NDArray[np.bytes_]:
    """Return a byte string per row. It is big-endian, so it sorts like the row."""
    rows = np.ascontiguousarray(statuses, ">u4")
    return rows.view(f"S{rows.shape[1] * rows.itemsize}")[:, 0]


def _find_unique_rows(statuses: Statuses) -> tuple[Statuses, IntArray]:
    """Return the sorted distinct rows, and the index among them of each input row."""
    _, indices, inverse = np.unique(_pack_rows(statuses), return_index=True, return_inverse=True)
    return statuses[indices].astype(np.uint32), inverse


def _with_status(statuses: Statuses, slot: int, status: int | NDArray[np.integer]) -> Statuses:
    updated = statuses.copy()
    updated[:, slot] = status
    return updated


def _enumerate_states(
    slots: list[Slot], items: Statuses, row_counts: IntArray
) -> tuple[Statuses, FloatArray, FloatArray]:
    """Return every reachable state in sorted order, its weight W, and its matching row count.

    Items are expanded into states one slot at a time, so the cost is linear in the state count.
    """
    # The columns of `sums` are the weight and the matching row count.
    statuses, sums = items, np.c_[row_counts, row_counts].astype(float)
    for index, slot in enumerate(slots):
        empty, groups = _find_unique_rows(_with_status(statuses, index, 0))
        empty_sums = np.stack([np.bincount(groups, column) for column in sums.T], axis=1)
        parts = [(empty, empty_sums), (statuses, sums)]
        if slot.misheard:
            size = len(slot.values)
            heard_sums = np.zeros((len(empty), size, 2))
            heard_sums[groups, statuses[:, index] - 1] = sums
            error_weights = (empty_sums[:, :1] - heard_sums[..., 0]) * slot.misheard / (size - 1)
            heard_sums[..., 0] = heard_sums[..., 0] * (1 - slot.misheard) + error_weights
            codes = np.tile(np.arange(size + 1, 2 * size + 1), len(empty))
            heard = _with_status(empty.repeat(size, 0), index, codes)
            parts.append((heard, heard_sums.reshape(-1, 2)))
        statuses, sums = (np.concatenate(part) for part in zip(*parts, strict=True))
    order = np.argsort(_pack_rows(statuses))
    return statuses[order], sums[order, 0], sums[order, 1]


def _build_dialogue_mdp(
    config: DatabaseConfig,
    slots: list[Slot],
    statuses: Statuses,
    weights: FloatArray,
    p_correct: FloatArray,
) -> MDP:
    """Return the MDP whose actions are the requests, then the confirmations, then the answer."""
    keys, state_count, turn_reward = _pack_rows(statuses), len(statuses), -config.turn_cost

    def find_states(rows: Statuses) -> tuple[IntArray, BoolArray]:
        """Return the state index of each row, and whether that state exists."""
        indices = np.searchsorted(keys, _pack_rows(rows)).clip(max=state_count - 1)
        return indices, keys[indices] == _pack_rows(rows)

    # Each block is (states, action, successors, probabilities, reward).
    blocks: list[tuple[IntArray, int, IntArray | int, FloatArray | float, float]] = []
    next_action = len(slots)
    for index, slot in enumerate(slots):
        size, status = len(slot.values), statuses[:, index]
        empty = np.flatnonzero(status == 0)
        heard = np.flatnonzero(status > (size if slot.misheard else 0))
        cleared, _ = find_states(_with_status(statuses[heard], index, 0))
        p_heard = (1 - slot.missed) * weights[heard] / weights[cleared]
        blocks.append((cleared, index, heard, p_heard, turn_reward))
        blocks.append((empty, index, empty, slot.missed, turn_reward))
        if slot.misheard:
            confirmed_rows = _with_status(statuses[heard], index, status[heard] - size)
            certain, exists = find_states(confirmed_rows)
            p_yes = (1 - slot.misheard) * weights[certain] / weights[heard]
            p_yes = np.where(exists, np.minimum(p_yes, 1), 0)
            blocks.append((heard, next_action, certain, p_yes, turn_reward))
            blocks.append((heard, next_action, cleared, _compute_complement(p_yes), turn_reward))
            next_action += 1
    states, p_wrong = np.arange(state_count), _compute_complement(p_correct)
    blocks.append((states, next_action, state_count, p_correct, 0.0))
    blocks.append((states, next_action, state_count, p_wrong, -config.wrong_cost))
    columns = zip(*(np.broadcast_arrays(*block) for block in blocks), strict=True)
    transitions = map(np.concatenate, columns)
    return build_mdp((state_count, next_action + 1), transitions, start=states == 0)


def _compute_complement(probabilities: FloatArray) -> FloatArray:
    """Return 1 − `probabilities`, with exactly 0 where the difference is only rounding error."""
    return np.where(probabilities > 1 - 1e-12, 0, 1 - probabilities)
