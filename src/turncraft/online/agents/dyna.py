"""Dyna (Sutton and Barto 1998, section 9.2), as a wrapper around any tabular learner."""

from typing import Any, NamedTuple

import numpy as np

from turncraft.mdp.model import IntArray
from turncraft.online.agents.tabular import AC_QV, Q_LAMBDA, Q_LEARNING, SARSA_LAMBDA
from turncraft.online.interface import NO_ACTION, Algorithm, Context, Parameters, Step, Task, agent
from turncraft.online.randomness import Stream, below

UNVISITED = -1
TRANSITION_DTYPE = np.dtype(
    [("state", "u4"), ("action", "u4"), ("next_state", "u4"), ("reward", "f8")], align=True
)


@agent
class Dyna(NamedTuple):
    """After each real step, replays the latest transitions of `planning_steps` random pairs."""

    learner: Any
    model: Any  # TRANSITION_DTYPE for each visited state-action pair, in order of first visit
    model_indices: IntArray  # by state and action: the index in `model`, or UNVISITED
    model_size: IntArray  # one element
    planning_steps: int

    def needs_next_action(self) -> bool:
        return bool(self.learner.needs_next_action())

    def act(self, state: int, context: Context) -> int:
        return int(self.learner.act(state, context))

    def learn(self, step: Step, context: Context) -> None:
        self.learner.learn(step, context)
        self.store_latest_transition(step)
        model_size, terminal_state = self.model_size[0], len(self.model_indices)
        for _ in range(self.planning_steps):
            entry = self.model[below(context.stream, model_size)]
            next_state, next_action = entry["next_state"], NO_ACTION
            if self.learner.needs_next_action():
                next_action = self.learner.act(next_state, context)
            state, action, reward = entry["state"], entry["action"], entry["reward"]
            terminal = next_state == terminal_state
            replay = Step(state, action, reward, next_state, next_action, terminal, terminal, True)
            self.learner.learn(replay, context)

    def store_latest_transition(self, step: Step) -> None:
        """Overwrite the model's entry for the state-action pair of `step`."""
        if self.model_indices[step.state, step.action] == UNVISITED:
            self.model_indices[step.state, step.action] = self.model_size[0]
            self.model_size[0] += 1
        entry = self.model[self.model_indices[step.state, step.action]]
        entry["state"], entry["action"] = step.state, step.action
        entry["next_state"], entry["reward"] = step.next_state, step.reward


def with_dyna(algorithm: Algorithm, **defaults: float) -> Algorithm:
    """Return `algorithm` with Dyna planning and the parameter `planning`, in updates per step.

    `defaults` override the default parameters of `algorithm`.
    """

    def create(task: Task, parameters: Parameters, stream: Stream) -> Dyna:
        indices = np.full((task.states, task.actions), UNVISITED)
        model, model_size = np.zeros(indices.size, TRANSITION_DTYPE), np.zeros(1, np.int64)
        learner = algorithm.create(task, parameters, stream)
        return Dyna(learner, model, indices, model_size, int(parameters["planning"]))

    return Algorithm(create, {**algorithm.defaults, "planning": 15.0, **defaults}, algorithm.search)


# The overrides are from Table 2 of Papangelis (2012).
DYNA_SARSA_LAMBDA = with_dyna(SARSA_LAMBDA, discount=0.25, trace_decay=0.25)
DYNA_Q = with_dyna(Q_LEARNING, discount=0.4)
DYNA_Q_LAMBDA = with_dyna(Q_LAMBDA, discount=0.4)
DYNA_AC_QV = with_dyna(AC_QV, beta=0.05)
