"""Actor-critics with a linear critic V(s) = v · f(s) and a softmax policy over θ · f(s).

Both use the score ψ = ∇ log π(a | s), whose entry for feature i and action b is
f_i(s) · ([b = a] − π(b | s)).
"""

from typing import NamedTuple

import numpy as np

from turncraft.mdp.model import FloatArray, IntArray
from turncraft.online.agents import linear
from turncraft.online.agents.choice import sample, softmax
from turncraft.online.agents.linear import add_scaled, get_active_features, scale_vector
from turncraft.online.agents.search_ranges import define_algorithm
from turncraft.online.interface import (
    Context,
    Features,
    Parameters,
    Step,
    Task,
    agent,
    between,
    log_between,
)
from turncraft.online.jit import register_methods
from turncraft.online.randomness import Stream


@register_methods
class SoftmaxPolicy(NamedTuple):
    """π(a | s) ∝ exp(θ_a · f(s)) over the available actions."""

    features: Features
    weights: FloatArray  # θ, by feature and action
    probabilities: FloatArray  # π(· | s) for the state of the latest call to `act`

    def act(self, state: int, context: Context) -> int:
        active = get_active_features(self.features, state)
        linear.compute_action_values(self.weights, active, self.probabilities)
        softmax(self.probabilities, state, context)
        return sample(self.probabilities, state, context)

    def add_score(self, target: FloatArray, factor: float, step: Step) -> None:
        """Set `target` += `factor` · ψ, for the `step` that followed the latest call to `act`."""
        for feature in get_active_features(self.features, step.state):
            add_scaled(target[feature], -factor, self.probabilities)
            target[feature, step.action] += factor


@agent
class IncrementalActorCritic(NamedTuple):
    """Bhatnagar et al. (2007), algorithm 1, discounted: v += α · δ · f(s),  θ += β · δ · ψ.

    δ is the TD error r + γ · V(s′) − V(s), divided by the number of active features. Without the
    division, the critic diverges at the α of Papangelis (2012).
    """

    policy: SoftmaxPolicy
    critic: FloatArray
    discount: float

    def act(self, state: int, context: Context) -> int:
        return self.policy.act(state, context)

    def learn(self, step: Step, context: Context) -> None:
        active = get_active_features(self.policy.features, step.state)
        next_active = get_active_features(self.policy.features, step.next_state)
        target = step.reward + self.discount * linear.compute_state_value(self.critic, next_active)
        delta = (target - linear.compute_state_value(self.critic, active)) / len(active)
        for feature in active:
            self.critic[feature] += context.alpha * delta
        self.policy.add_score(self.policy.weights, context.beta * delta, step)


@agent
class NaturalActorCritic(NamedTuple):
    """Peters, Vijayakumar and Schaal (2005), with LSTD-Q(λ) as the critic.

    With φ = [ψ, f(s)] and z = λz + φ, the system (Σ z (φ − γ[0, f(s′)])ᵀ) [w, v] = Σ z r gives the
    natural gradient w. After an episode that completes a batch, θ += α · w, and the sums are
    multiplied by the forgetting factor β.

    Two safeguards stop early wrong answers from producing a policy that never answers: no weight
    changes by more than `largest_step` per update, and θ is first multiplied by 1 − `entropy`.
    """

    policy: SoftmaxPolicy
    sums: FloatArray  # the augmented matrix of the system
    system: FloatArray  # a copy of `sums` that the solver overwrites
    basis: FloatArray  # [φ, r]
    score: FloatArray  # a view of ψ in `basis`, by feature and action
    trace: FloatArray  # z
    solution: FloatArray  # [w, v]
    step_count: IntArray  # one element: steps since the latest policy update
    batch_size: float  # in steps
    ridge: float
    largest_step: float
    entropy: float
    discount: float
    trace_decay: float

    def act(self, state: int, context: Context) -> int:
        return self.policy.act(state, context)

    def learn(self, step: Step, context: Context) -> None:
        self.accumulate_lstd_sums(step)
        if step.last and self.step_count[0] >= self.batch_size:
            self.solve_natural_gradient()
            weights, step_size = self.policy.weights, context.alpha
            for gradient in self.solution[: weights.size]:
                if step_size * abs(gradient) > self.largest_step:
                    step_size = self.largest_step / abs(gradient)
            for feature in range(len(weights)):
                scale_vector(weights[feature], 1 - self.entropy)
                add_scaled(weights[feature], step_size, self.solution[feature * weights.shape[1] :])
            for row in range(len(self.sums)):
                scale_vector(self.sums[row], context.beta)
            self.step_count[0] = 0

    def accumulate_lstd_sums(self, step: Step) -> None:
        """Update z, and add z · [φ − γ[0, f(s′)], r]ᵀ to `sums`."""
        critic_basis = self.basis[self.score.size : -1]
        scale_vector(self.basis, 0.0)
        self.policy.add_score(self.score, 1.0, step)
        for feature in get_active_features(self.policy.features, step.state):
            critic_basis[feature] = 1.0
        add_scaled(self.trace, 1.0, self.basis)
        for feature in get_active_features(self.policy.features, step.next_state):
            critic_basis[feature] -= self.discount
        self.basis[-1] = step.reward
        for row in range(len(self.trace)):
            if self.trace[row] != 0:
                add_scaled(self.sums[row], self.trace[row], self.basis)
        scale_vector(self.trace, 0.0 if step.last else self.trace_decay)
        self.step_count[0] += 1

    def solve_natural_gradient(self) -> None:
        """Update `solution`. The ridge shrinks w towards 0 and v towards its previous estimate."""
        for row in range(len(self.sums)):
            for column in range(len(self.basis)):
                self.system[row, column] = self.sums[row, column]
            self.system[row, row] += self.ridge
            if row >= self.score.size:
                self.system[row, -1] += self.ridge * self.solution[row]
        linear.solve_linear_system(self.system, self.solution)


def _create_uniform_policy(task: Task) -> SoftmaxPolicy:
    weights = np.zeros((task.features.size, task.actions))
    return SoftmaxPolicy(task.features, weights, np.zeros(task.actions))


def _create_iac(task: Task, parameters: Parameters, _: Stream) -> IncrementalActorCritic:
    critic = linear.initialize_weights(task, parameters["initial"])
    return IncrementalActorCritic(_create_uniform_policy(task), critic, parameters["discount"])


def _create_nac(task: Task, parameters: Parameters, _: Stream) -> NaturalActorCritic:
    score_size = task.features.size * task.actions
    size = score_size + task.features.size
    linear.check_system_size(size)
    basis, critic = np.zeros(size + 1), linear.initialize_weights(task, parameters["initial"])
    return NaturalActorCritic(
        policy=_create_uniform_policy(task),
        sums=np.zeros((size, size + 1)),
        system=np.zeros((size, size + 1)),
        basis=basis,
        score=basis[:score_size].reshape(-1, task.actions),
        trace=np.zeros(size),
        solution=np.append(np.zeros(score_size), critic),
        step_count=np.zeros(1, np.int64),
        batch_size=parameters["batch"] * size,
        ridge=parameters["ridge"],
        largest_step=parameters["largest_step"],
        entropy=parameters["entropy"],
        discount=parameters["discount"],
        trace_decay=parameters["trace_decay"],
    )


_ACTOR_CRITIC_DEFAULTS = {"alpha": 0.9, "beta": 0.25, "discount": 0.75}

IAC = define_algorithm(_create_iac, {"alpha": log_between(0.003, 1)}, **_ACTOR_CRITIC_DEFAULTS)
NAC = define_algorithm(
    _create_nac,
    {
        "alpha": log_between(0.01, 3),
        "beta": between(0, 1),
        "batch": log_between(0.01, 1),
        "ridge": log_between(0.01, 100),
        "entropy": log_between(1e-4, 0.3),
    },
    **_ACTOR_CRITIC_DEFAULTS,
    trace_decay=0.0,
    batch=1.0,
    ridge=1.0,
    largest_step=1.0,
    entropy=0.0,
)
