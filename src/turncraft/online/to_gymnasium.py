"""The slot-filling and database environments for Gymnasium. Importing this registers them.

Keyword arguments are the keys of an experiment. An observation is a state index, and
`info["action_mask"]` is 1 for each available action.
"""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from turncraft.config.experiments import DatabaseConfig
from turncraft.config.grid import parse_experiment
from turncraft.mdp.model import BoolArray
from turncraft.mdp.sampling import sample_step
from turncraft.online.environments.base import Phase
from turncraft.online.environments.slot_filling import REQUEST_REWARD
from turncraft.online.factory import create_environment


class DialogueEnv(gymnasium.Env[Any, Any]):
    """A Gymnasium environment with the dynamics of a grid experiment."""

    def __init__(self, render_mode: None = None, **settings: Any) -> None:
        config = parse_experiment({"name": "gymnasium", "runs": 1, **settings})
        self.environment = create_environment(config)
        self.observation_space = Discrete(self.environment.task.states)
        self.action_space = Discrete(self.environment.task.actions)
        turn_cost = config.turn_cost if isinstance(config, DatabaseConfig) else -REQUEST_REWARD
        self._turn_reward = -turn_cost
        self._episodes: Iterator[tuple[Phase, float]] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Start the run's next episode, and return (observation, info).

        A `seed` starts a new run, which samples the query and the action mask. After the
        configured number of `episodes`, the last query and mask remain in effect.
        """
        super().reset(seed=seed)
        if seed is not None or self._episodes is None:
            self._episodes = self._iter_episodes(int(self.np_random.integers(2**63)))
        self._phase, self._jump_probability = next(self._episodes)
        self._state = self._step_count = 0
        return self._state, self._get_info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Return (observation, reward, terminated, truncated, info) after `action`.

        An unavailable action costs one turn. It and the answer leave the observation unchanged.
        """
        if not self.action_space.contains(action):
            raise gymnasium.error.InvalidAction(f"action={action!r} is not in {self.action_space}.")
        mdp, state, reward = self._phase.mdp, self._state, self._turn_reward
        if mdp.available[state, action]:
            draws = self.np_random.random(2)
            state, reward = sample_step(mdp, state, int(action), self._jump_probability, *draws)
        terminated = state == len(mdp.available)
        self._state, self._step_count = self._state if terminated else state, self._step_count + 1
        truncated = not terminated and self._step_count >= self._phase.max_steps
        return self._state, reward, terminated, truncated, self._get_info()

    def action_masks(self) -> BoolArray:
        """Return the available actions. Maskable learners look this method up by name."""
        return np.array(self._phase.mdp.available[self._state])

    def _get_info(self) -> dict[str, Any]:
        return {"action_mask": self.action_masks().astype(np.int8)}

    def _iter_episodes(self, seed: int) -> Iterator[tuple[Phase, float]]:
        for phase in self.environment.iter_phases(seed):
            yield from ((phase, jump) for jump in phase.jump_probabilities)
        while True:
            yield from ((phase, jump) for jump in phase.jump_probabilities)


for _id, _environment in (("SlotFilling", "slot_filling"), ("Database", "database")):
    gymnasium.register(
        f"turncraft/{_id}-v0", f"{__name__}:DialogueEnv", kwargs={"environment": _environment}
    )
