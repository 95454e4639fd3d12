"""A model-based learner that assumes no state structure and plans on transition counts.

    Q(s, a) = (Σ r + γ · Σ V(s′) + k · Q₀(a)) / (n + k)

The sums run over the n visits of the pair, and k is `prior_weight`. The prior Q₀(a) pools the
action's outcomes over states, so one wrong answer lowers the value of answering in every state.
Planning is real-time dynamic programming (Barto, Bradtke and Singh 1995). The exploration bonus
grows with a state's visit count. A pair's counts are reset when its constant reward changes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from turncraft.mdp.model import FloatArray, IntArray
from turncraft.online.agents.choice import best_value, epsilon_greedy
from turncraft.online.interface import (
    Algorithm,
    Context,
    Parameters,
    Step,
    Task,
    agent,
    between,
    log_between,
    near_one,
)
from turncraft.online.jit import register_methods
from turncraft.online.randomness import Stream, below

NO_NODE = -1
MAX_NODES = 4_000_000
# A reward that is constant over this many visits is treated as deterministic.
MIN_CONSTANT_VISITS = 8

# `reward` and `terminal` are means over the visits. `head` starts a linked list of successors.
PAIR_DTYPE = np.dtype([("visits", "f8"), ("reward", "f8"), ("terminal", "f8"), ("head", "i8")])
NODE_DTYPE = np.dtype([("state", "i4"), ("next", "i4"), ("count", "f8")])
# `states` counts the states in which the action was taken. The next three fields sum the pair
# means over those states. `stochastic` is 1 once the action's reward has varied within a pair.
ACTION_DTYPE = np.dtype(
    [(name, "f8") for name in ("states", "reward", "abs_reward", "terminal", "stochastic")]
)


@register_methods
class EmpiricalModel(NamedTuple):
    """Transition counts and mean rewards, by state-action pair and pooled by action."""

    pairs: Any  # PAIR_DTYPE by state and action
    nodes: Any  # NODE_DTYPE: storage for the successor lists
    pooled: Any  # ACTION_DTYPE by action
    node_count: IntArray  # one element

    def count_transition(self, step: Step) -> None:
        """Add `step` to the statistics of its pair and its action."""
        pair, pooled = self.pairs[step.state, step.action], self.pooled[step.action]
        self.pool_pair_means(step, -1.0)
        if pair["visits"] > 0 and step.reward != pair["reward"] and not pooled["stochastic"]:
            if pair["visits"] >= MIN_CONSTANT_VISITS:
                pair["visits"], pair["head"] = 0, NO_NODE
            else:
                pooled["stochastic"] = 1
        pair["visits"] += 1
        pair["reward"] += (step.reward - pair["reward"]) / pair["visits"]
        pair["terminal"] += (step.terminal - pair["terminal"]) / pair["visits"]
        self.pool_pair_means(step, 1.0)

        index = pair["head"]
        while index != NO_NODE and self.nodes[index]["state"] != step.next_state:
            index = self.nodes[index]["next"]
        if index == NO_NODE and self.node_count[0] < len(self.nodes):
            index, node = self.node_count[0], self.nodes[self.node_count[0]]
            node["state"], node["next"], node["count"] = step.next_state, pair["head"], 0
            pair["head"], self.node_count[0] = index, index + 1
        # When `nodes` is full, a new successor is counted as the pair's most recently added one.
        index = pair["head"] if index == NO_NODE else index
        if index != NO_NODE:
            self.nodes[index]["count"] += 1

    def pool_pair_means(self, step: Step, sign: float) -> None:
        """Add (`sign` = 1) or remove (−1) the means of the pair of `step` in `pooled`."""
        pair, pooled = self.pairs[step.state, step.action], self.pooled[step.action]
        if pair["visits"] > 0:
            pooled["states"] += sign
            pooled["reward"] += sign * pair["reward"]
            pooled["abs_reward"] += sign * abs(pair["reward"])
            pooled["terminal"] += sign * pair["terminal"]


# Indices into `ModelBased.lengths`.
VISITED, TRAJECTORY = range(2)


@agent
class ModelBased(NamedTuple):
    """Acts on Q plus an exploration bonus, and backs up V after each episode."""

    model: EmpiricalModel
    values: FloatArray  # V by state
    visit_counts: FloatArray  # by state
    visited: IntArray  # states in order of first visit
    trajectory: IntArray  # ring buffer of the episode's states
    lengths: IntArray  # of `visited` and `trajectory`
    value_sum: FloatArray  # one element: Σ V over `visited`
    action_values: FloatArray  # buffer for Q(s, ·)
    discount: float
    prior_weight: float
    optimism: float
    curiosity: float
    sweeps: int

    def act(self, state: int, context: Context) -> int:
        self.apply_model_backup(state, context)
        if context.exploring:
            scale = self.curiosity * math.sqrt(self.visit_counts[state])
            for action in range(len(self.action_values)):
                pair, pooled = self.model.pairs[state, action], self.model.pooled[action]
                bonus = scale * pooled["abs_reward"] / max(pooled["states"], 1)
                self.action_values[action] += bonus / (pair["visits"] + 1)
        return epsilon_greedy(self.action_values, state, context)

    def learn(self, step: Step, context: Context) -> None:
        lengths, trajectory = self.lengths, self.trajectory
        self.model.count_transition(step)
        if self.visit_counts[step.state] == 0:
            self.visited[lengths[VISITED]] = step.state
            lengths[VISITED] += 1
            self.value_sum[0] += self.values[step.state]
        self.visit_counts[step.state] += 1
        trajectory[lengths[TRAJECTORY] % len(trajectory)] = step.state
        lengths[TRAJECTORY] += 1
        if step.last:
            # Back up the trajectory in reverse, then `sweeps` random visited states.
            length = min(lengths[TRAJECTORY], len(trajectory))
            for index in range(length + self.sweeps):
                if index < length:
                    state = trajectory[(lengths[TRAJECTORY] - 1 - index) % len(trajectory)]
                else:
                    state = self.visited[below(context.stream, lengths[VISITED])]
                self.apply_model_backup(state, context)
            lengths[TRAJECTORY] = 0

    def apply_model_backup(self, state: int, context: Context) -> None:
        """Write Q(`state`, ·) to `action_values`, and its maximum to V(`state`)."""
        prior_value = (1 - self.optimism) * self.value_sum[0] / max(self.lengths[VISITED], 1)
        for action in range(len(self.action_values)):
            pair, pooled = self.model.pairs[state, action], self.model.pooled[action]
            continuation = self.discount * (pooled["states"] - pooled["terminal"]) * prior_value
            prior = (pooled["reward"] + continuation) / max(pooled["states"], 1)
            numerator = pair["visits"] * pair["reward"] + self.prior_weight * prior
            denominator = pair["visits"] + self.prior_weight
            index = pair["head"]
            while index != NO_NODE:
                node = self.model.nodes[index]
                if node["state"] == state:
                    denominator -= self.discount * node["count"]  # a self-loop, in closed form
                else:
                    numerator += self.discount * node["count"] * self.values[node["state"]]
                index = node["next"]
            self.action_values[action] = numerator / denominator
        value = best_value(self.action_values, state, context)
        if self.visit_counts[state] > 0:
            self.value_sum[0] += value - self.values[state]
        self.values[state] = value


def _create_agent(task: Task, parameters: Parameters, _: Stream) -> ModelBased:
    pairs = np.zeros((task.states, task.actions), PAIR_DTYPE)
    pairs["head"] = NO_NODE
    capacity = min(task.max_run_steps, pairs.size * min(task.states, 64), MAX_NODES)
    nodes, pooled = np.zeros(capacity, NODE_DTYPE), np.zeros(task.actions, ACTION_DTYPE)
    return ModelBased(
        model=EmpiricalModel(pairs, nodes, pooled, np.zeros(1, np.int64)),
        values=np.zeros(task.states + 1),
        visit_counts=np.zeros(task.states),
        visited=np.zeros(task.states, np.int64),
        trajectory=np.zeros(task.states, np.int64),
        lengths=np.zeros(2, np.int64),
        value_sum=np.zeros(1),
        action_values=np.zeros(task.actions),
        discount=parameters["discount"],
        prior_weight=parameters["prior_weight"],
        optimism=parameters["optimism"],
        curiosity=parameters["curiosity"],
        sweeps=int(parameters["sweeps"]),
    )


MODEL_BASED = Algorithm(
    _create_agent,
    {"discount": 0.999, "prior_weight": 0.03, "optimism": 0.0, "curiosity": 0.05, "sweeps": 4.0},
    {
        "discount": near_one(0.9, 0.9999),
        "prior_weight": log_between(1e-3, 3),
        "optimism": between(-1, 1),
        "curiosity": log_between(1e-3, 3),
    },
)
