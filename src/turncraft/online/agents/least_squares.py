"""LS-SARSA(λ) (Chen and Wei 2008): the fixed point of SARSA, by recursive least squares.

With φ the features of (s, a), d = φ − γφ′ and the trace z = γλz + φ, the weights x solve
(ridge · I + Σ z dᵀ) x = Σ z r. The Sherman–Morrison formula updates that matrix's inverse P:

    K = Pz / (1 + dᵀPz),    x += K · (r − dᵀx),    P −= K · dᵀP

The weights w that select actions then follow x: w = (1 − α) · w + α · x.
"""

from typing import NamedTuple

import numpy as np

from turncraft.mdp.model import FloatArray
from turncraft.online.agents import linear
from turncraft.online.agents.choice import epsilon_greedy
from turncraft.online.agents.linear import add_scaled, get_active_features, scale_vector
from turncraft.online.agents.search_ranges import define_algorithm
from turncraft.online.interface import Context, Features, Parameters, Step, Task, agent, log_between
from turncraft.online.randomness import Stream

# An update with a smaller |1 + dᵀPz| would make the matrix nearly singular, and is skipped.
MIN_DENOMINATOR = 1e-6


@agent
class LeastSquaresSarsa(NamedTuple):
    """The state of LS-SARSA(λ). Vectors are indexed by feature · action_count + action."""

    features: Features
    weights: FloatArray  # w, by feature and action
    solution: FloatArray  # x
    inverse: FloatArray  # P
    gain: FloatArray  # Pz. The update of P turns it into K, so z itself is not stored.
    row: FloatArray  # dᵀP
    action_values: FloatArray  # buffer for Q(s, ·)
    discount: float
    trace_decay: float

    def needs_next_action(self) -> bool:
        return True

    def act(self, state: int, context: Context) -> int:
        active = get_active_features(self.features, state)
        linear.compute_action_values(self.weights, active, self.action_values)
        return epsilon_greedy(self.action_values, state, context)

    def learn(self, step: Step, context: Context) -> None:
        action_count, size = len(self.action_values), len(self.solution)
        scale_vector(self.gain, self.discount * self.trace_decay)
        for feature in get_active_features(self.features, step.state):
            for index in range(size):
                self.gain[index] += self.inverse[index, feature * action_count + step.action]

        scale_vector(self.row, 0.0)
        td_error, denominator = step.reward, 1.0
        for state, action, coefficient in (
            (step.state, step.action, 1.0),
            (step.next_state, step.next_action, -self.discount),
        ):
            for feature in get_active_features(self.features, state):
                index = feature * action_count + action
                add_scaled(self.row, coefficient, self.inverse[index])
                td_error -= coefficient * self.solution[index]
                denominator += coefficient * self.gain[index]

        if abs(denominator) > MIN_DENOMINATOR:
            scale_vector(self.gain, 1 / denominator)
            add_scaled(self.solution, td_error, self.gain)
            for index in range(size):
                if self.gain[index] != 0:
                    add_scaled(self.inverse[index], -self.gain[index], self.row)
        for feature in range(len(self.weights)):
            weights = self.weights[feature]
            scale_vector(weights, 1 - context.alpha)
            add_scaled(weights, context.alpha, self.solution[feature * action_count :])
        if step.last:
            scale_vector(self.gain, 0.0)


def _create_agent(task: Task, parameters: Parameters, _: Stream) -> LeastSquaresSarsa:
    size = task.features.size * task.actions
    linear.check_system_size(size)
    solution = np.repeat(linear.initialize_weights(task, parameters["initial"]), task.actions)
    return LeastSquaresSarsa(
        features=task.features,
        weights=solution.reshape(-1, task.actions).copy(),
        solution=solution,
        inverse=np.eye(size) / parameters["ridge"],
        gain=np.zeros(size),
        row=np.zeros(size),
        action_values=np.zeros(task.actions),
        discount=parameters["discount"],
        trace_decay=parameters["trace_decay"],
    )


LS_SARSA_LAMBDA = define_algorithm(
    _create_agent,
    {"ridge": log_between(1e-3, 300)},
    alpha=0.95,
    discount=0.55,
    trace_decay=0.4,
    epsilon=0.01,
    ridge=100.0,
)
