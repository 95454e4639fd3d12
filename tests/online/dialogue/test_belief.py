from itertools import product

import numpy as np
import pytest

from turncraft.online.dialogue import belief as kernels
from turncraft.online.dialogue.domain import DialogueSettings, ItemTable, build_domain


@pytest.mark.parametrize("seed", range(30))
def test_belief_equals_brute_force_posterior(seed):
    """The reference sums over every sequence of goals, one for each turn."""
    rng = np.random.default_rng(seed)
    row_count, slot_count, turn_count = 6, 3, 4
    rows = rng.integers(4, size=(row_count, slot_count))
    table = ItemTable.from_columns({str(s): list(map(str, rows[:, s])) for s in range(slot_count)})
    change = float(rng.choice([0, 0.2]))
    settings = DialogueSettings(
        **{"matches": 1, "max_steps": 40, "turn_cost": 1, "wrong_cost": 100},
        **{"missed": [0] * slot_count, "misheard": [0] * slot_count},
        dontcare_probability=0.1,
        goal_change_probability=change,
    )
    domain, row_values = build_domain(table, settings), table.row_codes + table.offsets[:-1, None]
    popularity = rng.dirichlet(np.ones(row_count))
    belief = kernels.create_belief(domain)
    kernels.reset_belief(belief, np.bincount(table.row_items, popularity))

    # The user does not care about slot 0, and says so in one turn of some dialogues.
    likelihoods, dontcare_turn = np.ones((turn_count, row_count)), rng.integers(2 * turn_count)
    for turn in range(turn_count):
        kernels.advance_turn(domain, belief)
        slot = int(rng.integers(1, slot_count))
        values = rng.permutation(np.arange(*table.offsets[slot : slot + 2]))
        if turn == dontcare_turn:
            kernels.observe_dontcare(domain, belief, 0)
        elif rng.random() < 0.4:
            confirmed = bool(row_values[slot, 0] == values[0])
            assert kernels.observe_confirmation(domain, belief, slot, values[0], confirmed)
            likelihoods[turn] = (row_values[slot] == values[0]) == confirmed
        else:
            listed = values[: rng.integers(1, 3)]
            scores = rng.dirichlet(np.ones(len(listed) + 1))
            assert kernels.observe_hypotheses(domain, belief, slot, listed, scores[:-1])
            by_value = dict(zip(listed, scores, strict=False))
            unlisted = scores[-1] / max(len(values) - len(listed), 1)
            likelihoods[turn] = [by_value.get(value, unlisted) for value in row_values[slot]]

    goals = np.array(list(product(range(row_count), repeat=turn_count + 1))).T
    transitions = (1 - change) * (goals[1:] == goals[:-1]) + change * popularity[goals[1:]]
    evidence = np.take_along_axis(likelihoods, goals[1:], axis=1)
    weights = popularity[goals[0]] * (transitions * evidence).prod(axis=0)
    posterior = np.bincount(goals[-1], weights) / weights.sum()

    cared_columns = rows[:, 1:] if dontcare_turn < turn_count else rows
    for row in range(row_count):
        is_equal = (cared_columns == cared_columns[row]).all(axis=1)
        probabilities = belief.probabilities[np.unique(table.row_items[is_equal])]
        # One item holds the probability of all the rows that are interchangeable with it.
        assert probabilities.max() == pytest.approx(posterior[is_equal].sum())
    assert belief.probabilities.sum() == pytest.approx(1)
