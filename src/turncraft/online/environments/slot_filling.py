"""The slot-filling problem of Papangelis (2012), section 3.

Bit i of a state is set when slot i + 1 is filled. Action i requests that slot, and the last action
answers. The last bit has no request action: only a jump sets it, and no query requires it.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from turncraft.config.experiments import SlotFillingConfig
from turncraft.mdp.model import MDP, IntArray, build_mdp
from turncraft.online.environments.base import Phase, with_jump
from turncraft.online.interface import Task, build_features

REQUEST_REWARD, WRONG_REWARD, CORRECT_REWARD = -1.0, -100.0, 0.0


class SlotFillingEnvironment:
    """Samples the queries, the drift and the action masks of each run from `config`."""

    def __init__(self, config: SlotFillingConfig) -> None:
        self.config = config
        self.states = np.arange(1 << config.dimension)
        self.max_steps = config.max_steps or 2 * len(self.states)
        # A free truncation would raise the optimum. The default limit is too high for that, and
        # only ends the episodes of a learner that never answers.
        self.truncation_reward = WRONG_REWARD if config.max_steps else 0.0
        is_empty = (self.states[:, None] >> np.arange(config.slot_count)) & 1 == 0
        has_empty = is_empty.any(axis=1)
        self.task = Task(
            states=len(self.states),
            actions=config.dimension,
            max_run_steps=config.episodes * self.max_steps,
            rewards=(WRONG_REWARD, CORRECT_REWARD),
            features=build_features(np.c_[has_empty, ~has_empty, is_empty]),
            slot_bits=config.dimension,
            baseline_preferences=np.c_[is_empty, np.where(has_empty, -1.0, 1.0)].copy("C"),
        )
        self._base_mdp = self._build_base_mdp()
        has_fixed_query = config.query or config.query_slot_count == config.slot_count
        is_fixed = not (config.drift or config.unavailable_pair_count or config.change_at)
        # Where nothing is sampled, all runs share one phase, which is then solved once.
        self._fixed_phases = (
            list(self._sample_phases(np.random.default_rng(0)))
            if is_fixed and has_fixed_query
            else []
        )

    def iter_phases(self, seed: int) -> Iterator[Phase]:
        """Yield the phases of one run. A new phase starts where the query or the mask changes."""
        if self._fixed_phases:
            return iter(self._fixed_phases)
        return self._sample_phases(np.random.default_rng(seed))

    def _sample_phases(self, rng: np.random.Generator) -> Iterator[Phase]:
        config, queries = self.config, self._sample_queries(rng)
        drifts = rng.uniform(-config.drift, config.drift, config.episodes)
        jumps = 1 - np.clip(config.success + drifts, 0, 1)
        pairs, masked_count = self._sample_maskable_pairs(rng), config.unavailable_pair_count
        change_at = config.change_at or config.episodes
        mask_starts = range(config.episodes) if config.mask_changes else []
        for start, stop in pairwise(sorted({0, change_at, config.episodes, *mask_starts})):
            mdp = self._build_phase_mdp(queries[start >= change_at], pairs[:masked_count])
            yield Phase(
                mdp, jumps[start:stop], self.max_steps, start == change_at, self.truncation_reward
            )
            if swaps := config.mask_changes:
                old = rng.choice(masked_count, swaps, replace=False)
                new = masked_count + rng.choice(len(pairs) - masked_count, swaps, replace=False)
                pairs[old], pairs[new] = pairs[new], pairs[old]

    def _build_base_mdp(self) -> MDP:
        """Return the dynamics, with every action available and every answer wrong."""
        slot_count, state_count = self.config.slot_count, len(self.states)
        # Equation 10: the probability that a confidence from U[1 − ε, 1] is below 0.5.
        p_rejected = 1 - 0.5 / max(self.config.uncertainty, 0.5)
        state, slot = np.divmod(np.arange(state_count * slot_count), slot_count)
        sizes = [len(state), len(state), state_count]
        transitions = (  # state, action, successor, weight, reward
            np.r_[state, state, self.states],
            np.r_[slot, slot, np.full(state_count, slot_count)],
            np.r_[state | 1 << slot, state, np.full(state_count, state_count)],
            np.repeat([1 - p_rejected, p_rejected, 1], sizes),
            np.repeat([REQUEST_REWARD, REQUEST_REWARD, WRONG_REWARD], sizes),
        )
        mdp = build_mdp((state_count, slot_count + 1), transitions, start=self.states == 0)
        return with_jump(mdp, 1 - self.config.success)

    def _build_phase_mdp(self, query: int, masked_pairs: IntArray) -> MDP:
        """Return the MDP for the slot mask `query`, with `masked_pairs` unavailable."""
        mdp, action_count = self._base_mdp, self.config.dimension
        answer_entries = mdp.offsets[action_count - 1 :: action_count]
        rewards, available = mdp.rewards.copy(), np.ones_like(mdp.available)
        rewards[answer_entries[self.states & query == query]] = CORRECT_REWARD
        available.flat[masked_pairs] = False
        return mdp._replace(rewards=rewards, available=available)

    def _sample_queries(self, rng: np.random.Generator) -> list[int]:
        """Return the first query as a slot mask and, with `change_at`, a different second one."""
        config = self.config
        queries = [sum(1 << slot - 1 for slot in config.query)] if config.query else []
        while len(queries) < 1 + bool(config.change_at):
            query = int(np.sum(1 << rng.permutation(config.slot_count)[: config.query_slot_count]))
            if query not in queries:
                queries.append(query)
        return queries

    def _sample_maskable_pairs(self, rng: np.random.Generator) -> IntArray:
        """Return the flat indices of the state-request pairs that may be masked, shuffled."""
        config = self.config
        if not config.unavailable_pair_count:
            return np.zeros(0, np.int64)
        protected_slots = rng.integers(config.slot_count, size=len(self.states))
        if config.success + config.drift >= 1:
            # An episode may have no jumps, so one complete path must remain available.
            order = rng.permutation(config.slot_count)
            protected_slots[np.cumsum(1 << order) - (1 << order)] = order
        state, slot = np.nonzero(np.arange(config.slot_count) != protected_slots[:, None])
        return rng.permutation(state * config.dimension + slot)
