"""The four tabular model-free learners of Papangelis (2012)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from turncraft.mdp.model import FloatArray
from turncraft.online.agents.choice import best_value, epsilon_greedy
from turncraft.online.agents.search_ranges import define_algorithm
from turncraft.online.agents.traces import Traces, no_traces
from turncraft.online.interface import Context, Parameters, Step, Task, agent
from turncraft.online.randomness import Stream


@agent
class QLearning(NamedTuple):
    """Watkins (1989): Q(s, a) += α · (r + γ · max Q(s′, ·) − Q(s, a))."""

    values: FloatArray
    discount: float

    def act(self, state: int, context: Context) -> int:
        return epsilon_greedy(self.values[state], state, context)

    def learn(self, step: Step, context: Context) -> None:
        next_value = best_value(self.values[step.next_state], step.next_state, context)
        td_error = step.reward + self.discount * next_value - self.values[step.state, step.action]
        self.values[step.state, step.action] += context.alpha * td_error


@agent
class SarsaLambda(NamedTuple):
    """Sutton and Barto (1998): Q += α · (r + γ · Q(s′, a′) − Q(s, a)) · e."""

    values: FloatArray
    traces: Traces
    discount: float

    def needs_next_action(self) -> bool:
        return True

    def act(self, state: int, context: Context) -> int:
        return epsilon_greedy(self.values[state], state, context)

    def learn(self, step: Step, context: Context) -> None:
        next_value = self.values[step.next_state, step.next_action]
        td_error = step.reward + self.discount * next_value - self.values[step.state, step.action]
        self.traces.credit(self.values, step, context.alpha * td_error)


@agent
class QLambda(NamedTuple):
    """Watkins (1989): Q += α · (r + γ · max Q(s′, ·) − Q(s, a)) · e.

    A non-greedy action resets e to 0.
    """

    values: FloatArray
    traces: Traces
    discount: float

    def act(self, state: int, context: Context) -> int:
        return epsilon_greedy(self.values[state], state, context)

    def learn(self, step: Step, context: Context) -> None:
        value = self.values[step.state, step.action]
        if not step.imagined and value < best_value(self.values[step.state], step.state, context):
            self.traces.cut()
        next_value = best_value(self.values[step.next_state], step.next_state, context)
        td_error = step.reward + self.discount * next_value - value
        self.traces.credit(self.values, step, context.alpha * td_error)


@agent
class ActorCriticQV(NamedTuple):
    """Wiering and van Hasselt (2009): the actor P and the critic V share one target.

    P(s, a) += α · (r + γ · V(s′) − P(s, a)),    V(s) += β · (r + γ · V(s′) − V(s))
    """

    actor: FloatArray
    critic: FloatArray
    discount: float

    def act(self, state: int, context: Context) -> int:
        return epsilon_greedy(self.actor[state], state, context)

    def learn(self, step: Step, context: Context) -> None:
        state, action = step.state, step.action
        target = step.reward + self.discount * self.critic[step.next_state]
        self.actor[state, action] += context.alpha * (target - self.actor[state, action])
        self.critic[state] += context.beta * (target - self.critic[state])


def _initialize_values(task: Task, parameters: Parameters, stream: Stream) -> FloatArray:
    """Return a table of `initial` minus uniform noise in [0, `scatter`).

    The noise gives each state a persistent action order. Without it, any pair with a cost ranks
    below the untried pairs, so the learner tries a wrong answer in every state.
    """
    values = task.table(parameters["initial"])
    if parameters["scatter"]:
        rng = np.random.default_rng(int(stream[0]))
        values[:-1] -= parameters["scatter"] * rng.random((task.states, task.actions))
    return values


def _create_q_learning(task: Task, parameters: Parameters, stream: Stream) -> QLearning:
    return QLearning(_initialize_values(task, parameters, stream), parameters["discount"])


def _create_sarsa_lambda(task: Task, parameters: Parameters, stream: Stream) -> SarsaLambda:
    traces = no_traces(task, parameters["discount"] * parameters["trace_decay"])
    return SarsaLambda(_initialize_values(task, parameters, stream), traces, parameters["discount"])


def _create_q_lambda(task: Task, parameters: Parameters, stream: Stream) -> QLambda:
    traces = no_traces(task, parameters["discount"] * parameters["trace_decay"])
    return QLambda(_initialize_values(task, parameters, stream), traces, parameters["discount"])


def _create_ac_qv(task: Task, parameters: Parameters, stream: Stream) -> ActorCriticQV:
    actor = _initialize_values(task, parameters, stream)
    return ActorCriticQV(actor, actor[:, 0].copy(), parameters["discount"])


_define_tabular = partial(define_algorithm, epsilon=0.01, scatter=0.0)

Q_LEARNING = _define_tabular(_create_q_learning, alpha=0.8, discount=0.8)
SARSA_LAMBDA = _define_tabular(_create_sarsa_lambda, alpha=0.95, discount=0.55, trace_decay=0.4)
Q_LAMBDA = _define_tabular(_create_q_lambda, alpha=0.8, discount=0.8, trace_decay=0.05)
AC_QV = _define_tabular(_create_ac_qv, alpha=0.9, beta=0.25, discount=0.75)
