"""A trained agent in deployment: its stored form, and its learning from real dialogues."""

import base64
import zlib
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from pydantic import PositiveInt

from turncraft.config.base import Settings
from turncraft.config.registry import BUILT_IN_ALGORITHMS
from turncraft.mdp.model import IntArray
from turncraft.online.agent_arrays import iter_arrays
from turncraft.online.dialogue.domain import DialogueSettings, Domain
from turncraft.online.dialogue.summary_space import TERMINAL_STATE, build_action_mask, build_task
from turncraft.online.interface import (
    NO_ACTION,
    Agent,
    Algorithm,
    Context,
    Parameters,
    Step,
    pack_action_masks,
)
from turncraft.online.randomness import create_stream

# α and β in deployment. One failure at the default costs then moves a value by half a turn.
STEP_SIZE = 0.005

# The summary state and the action of each turn, up to the answer.
type Trajectory = Sequence[tuple[int, int]]


class LearnerState(Settings):
    """A trained agent as data."""

    built_in: str | None = None
    """The algorithm's name in the registry, or None for a plugin."""
    parameters: dict[str, float]
    episodes: PositiveInt
    """The length of the training run, which sizes some agents' arrays."""
    actions: list[int]
    """The greedy action by summary state."""
    arrays: list[str]
    """The agent's arrays, each compressed with zlib and encoded in Base64."""

    @classmethod
    def from_agent(
        cls,
        agent: Agent,
        actions: IntArray,
        parameters: Parameters,
        episodes: int,
    ) -> Self:
        """Return the state of `agent`, whose greedy policy is `actions`."""
        return cls(
            parameters=dict(parameters),
            episodes=episodes,
            actions=actions.tolist(),
            arrays=_encode_arrays(agent),
        )


class Learner:
    """Follows the greedy actions of an agent, and updates the agent after each answer.

    A plugin's agent is rebuilt only if its `algorithm` is given. Without it, the actions are fixed.
    Raises `ValueError` if `state` does not fit the algorithm.
    """

    def __init__(
        self,
        state: LearnerState,
        settings: DialogueSettings,
        domain: Domain,
        algorithm: Algorithm | None = None,
    ) -> None:
        self._state, self._settings, self.actions = state, settings, list(state.actions)
        self._available = build_action_mask(domain)
        if len(self.actions) != TERMINAL_STATE or not all(
            action in np.flatnonzero(row)
            for action, row in zip(self.actions, self._available, strict=False)
        ):
            raise ValueError("actions does not hold an available action for each state")
        if state.built_in is not None:
            if state.built_in not in BUILT_IN_ALGORITHMS:
                raise ValueError(f'built_in="{state.built_in}" is not a known algorithm')
            algorithm = resolve_name(BUILT_IN_ALGORITHMS[state.built_in].import_path)
        self._agent: Any = None
        if algorithm:
            if missing := algorithm.defaults.keys() - state.parameters.keys():
                raise ValueError(f'parameters lacks "{min(missing)}"')
            task = build_task(settings, state.episodes)
            self._agent = algorithm.create(task, state.parameters, create_stream())
            _restore_arrays(self._agent, state.arrays)

    def get_state(self) -> LearnerState:
        """Return the current state, with everything learned so far."""
        arrays = self._state.arrays if self._agent is None else _encode_arrays(self._agent)
        return self._state.model_copy(update={"actions": list(self.actions), "arrays": arrays})

    def learn_episode(self, trajectory: Trajectory, success: bool, seed: int) -> None:
        """Update the agent with a whole episode, so that open dialogues never mix their traces."""
        if (agent := self._agent) is None:
            return
        bits = pack_action_masks(self._available)
        context = Context(
            STEP_SIZE, STEP_SIZE, 0.0, False, self._available, bits, create_stream(seed)
        )
        successors = [*trajectory[1:], (TERMINAL_STATE, 0)]
        for (state, action), (next_state, next_action) in zip(trajectory, successors, strict=True):
            is_last = next_state == TERMINAL_STATE
            cost = (
                self._settings.wrong_cost * (not success) if is_last else self._settings.turn_cost
            )
            next_action = next_action if agent.needs_next_action() else NO_ACTION
            agent.act(state, context)  # policy-gradient agents learn from the latest call's policy
            step = Step(state, action, -float(cost), next_state, next_action, is_last, is_last)
            agent.learn(step, context)
        for state, _ in trajectory:
            self.actions[state] = int(agent.act(state, context))


def _encode_arrays(agent: Agent) -> list[str]:
    return [base64.b64encode(zlib.compress(each.tobytes())).decode() for each in iter_arrays(agent)]


def _restore_arrays(agent: Agent, encoded: list[str]) -> None:
    """Copy in place, since some arrays are views of others."""
    arrays = list(iter_arrays(agent))
    if len(arrays) != len(encoded):
        raise ValueError(f"the algorithm has {len(arrays)} arrays, and the file {len(encoded)}")
    for index, (array, text) in enumerate(zip(arrays, encoded, strict=True)):
        try:
            content = zlib.decompress(base64.b64decode(text))
            array[...] = np.frombuffer(content, array.dtype).reshape(array.shape)
        except ValueError, zlib.error:
            raise ValueError(f"array {index} does not fit the algorithm") from None
