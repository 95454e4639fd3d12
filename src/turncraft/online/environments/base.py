"""The interface between environments and the grid."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from turncraft.mdp.model import MDP, BoolArray, FloatArray, IntArray
from turncraft.mdp.solver import MDPSolution, evaluate_policy, solve_mdp
from turncraft.online.dynamics import MDPDynamics
from turncraft.online.interface import ActionMasks, Parameters, Task, pack_action_masks

# An action is optimal if its Q is within this fraction of the largest |V| of the state's V.
OPTIMALITY_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Phase:
    """Consecutive episodes whose MDPs differ at most in the jump probability."""

    mdp: MDP
    """Has the jump probability without drift. Its only terminal state has index S."""
    jump_probabilities: FloatArray
    """By episode."""
    max_steps: int
    resets_step_sizes: bool = False
    """Whether α and β return to their initial values at the start of this phase."""
    truncation_reward: float = 0.0
    """Added to the last reward of an episode that reaches `max_steps` without terminating."""

    @property
    def episode_count(self) -> int:
        return len(self.jump_probabilities)

    @cached_property
    def is_deterministic(self) -> bool:
        """Whether the first state and every transition are certain."""
        has_one_start = np.count_nonzero(self.mdp.initial_distribution) == 1
        return bool(
            not self.jump_probabilities.any()
            and has_one_start
            and np.diff(self.mdp.offsets).max() <= 1
        )

    @cached_property
    def dynamics(self) -> MDPDynamics:
        return MDPDynamics(self.mdp, self.jump_probabilities)

    @cached_property
    def available(self) -> BoolArray:
        """`mdp.available`, with a row of True for the terminal state."""
        return np.vstack([self.mdp.available, np.ones_like(self.mdp.available[0])])

    @cached_property
    def available_bits(self) -> ActionMasks:
        """Each row of `available` as a bit mask."""
        return pack_action_masks(self.available)

    @cached_property
    def solution(self) -> MDPSolution:
        """The undiscounted optimum of `mdp` within `max_steps`."""
        return self._solve(self.mdp)

    @cached_property
    def best_actions(self) -> BoolArray:
        """Whether an action is optimal, by state and action."""
        values, action_values = self.solution.values, self.solution.action_values
        tolerance = OPTIMALITY_TOLERANCE * np.abs(values).max()
        return np.asarray(action_values >= values[:, None] - tolerance)

    def compute_policy_return(self, policy: IntArray) -> float:
        """Return the exact expected return of `policy`, which holds an action by state."""
        values = evaluate_policy(self.mdp, policy, 1.0, self.max_steps, self.truncation_reward)
        return float((self.mdp.initial_distribution * values).sum())

    @cached_property
    def optimal_returns(self) -> FloatArray:
        """The optimal expected return by episode, at each episode's jump probability."""
        jumps, indices = np.unique(self.jump_probabilities, return_inverse=True)
        optima = [
            self.solution.start_value
            if jump == self.mdp.jump_probabilities[0, 0]
            else self._solve(with_jump(self.mdp, jump)).start_value
            for jump in jumps
        ]
        return np.array(optima)[indices]

    def _solve(self, mdp: MDP) -> MDPSolution:
        return solve_mdp(mdp, horizon=self.max_steps, final_values=self.truncation_reward)


def with_jump(mdp: MDP, probability: float) -> MDP:
    """Return `mdp` with the same jump `probability` for all states and actions."""
    return mdp._replace(jump_probabilities=np.full(mdp.available.shape, probability))


class Environment(Protocol):
    """A task and a distribution over runs."""

    @property
    def task(self) -> Task: ...

    def iter_phases(self, seed: int) -> Iterator[Phase]:
        """Yield the phases of the run that `seed` determines."""
        ...


@runtime_checkable
class SampledEnvironment(Protocol):
    """An environment without an MDP to solve, which evaluates policies on held-out episodes."""

    def evaluate_planners(self, seed: int) -> Mapping[str, Any]:
        """Return the records that take the place of the optimum."""
        ...

    def evaluate_algorithm(self, runner: Any, values: Parameters, seed: int) -> Mapping[str, Any]:
        """Return the cell of the `AlgorithmRunner` with the parameter `values`."""
        ...


@dataclass(frozen=True)
class StationaryEnvironment:
    """An environment with the same MDP in every episode of every run."""

    task: Task
    phase: Phase

    def iter_phases(self, seed: int) -> Iterator[Phase]:
        """Yield the only phase."""
        yield self.phase
