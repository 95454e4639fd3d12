"""A finite Markov decision process with sparse transitions.

The agent acts in states 0 to S − 1. A successor index of S or more is terminal and has value 0,
as does a state with no available action.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]


class MDP(NamedTuple):
    """An MDP with S states and A actions. It holds only arrays, so a kernel can take it.

    Transitions are in compressed sparse row form: those of (s, a) are the entries from
    `offsets[s·A + a]` up to `offsets[s·A + a + 1]`, and their probabilities sum to 1.

    With probability `jump_probabilities[s, a]`, the successor of a non-terminal transition is
    replaced by one of the other S − 1 states, chosen uniformly, with the same reward. Storing
    these jumps as entries would make the transition matrix dense.
    """

    offsets: IntArray
    successors: IntArray
    probabilities: FloatArray
    rewards: FloatArray
    available: BoolArray  # shape (S, A)
    jump_probabilities: FloatArray  # shape (S, A)
    initial_distribution: FloatArray  # shape (S,)


def build_mdp(shape: tuple[int, int], transitions: Iterable[ArrayLike], start: ArrayLike) -> MDP:
    """Return the MDP of `shape` (state_count, action_count) with these transitions and no jumps.

    `transitions` holds five parallel arrays: state, action, successor, weight and reward. `start`
    weights the initial states. Weights may be counts or probabilities and are normalised. A
    state-action pair with no weight is unavailable.
    """
    state, action, successor, weight, reward = transitions
    rows = np.asarray(state, np.int64) * shape[1] + np.asarray(action, np.int64)
    weights, rewards = np.asarray(weight, np.float64), np.asarray(reward, np.float64)
    entries = np.flatnonzero(weights > 0)
    entries = entries[np.argsort(rows[entries], kind="stable")]
    rows, weights = rows[entries], weights[entries]
    row_totals = np.bincount(rows, weights, shape[0] * shape[1])
    start_weights = np.asarray(start, np.float64)
    return MDP(
        offsets=np.searchsorted(rows, np.arange(len(row_totals) + 1)),
        successors=np.asarray(successor, np.int64)[entries],
        probabilities=weights / row_totals[rows],
        rewards=rewards[entries],
        available=(row_totals > 0).reshape(shape),
        jump_probabilities=np.zeros(shape),
        initial_distribution=start_weights / start_weights.sum(),
    )
