"""The episode loop, which runs an agent on an environment's dynamics."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from turncraft.caching.kernels import compile_kernel
from turncraft.mdp.model import BoolArray, IntArray
from turncraft.online.dynamics import Dynamics
from turncraft.online.interface import MAX_ACTIONS, NO_ACTION, Context, Step
from turncraft.online.jit import compiled
from turncraft.online.randomness import Stream

# total: the undiscounted return. ended: the episode terminated and was not truncated.
# optimal: it terminated, and every action was optimal.
EPISODE_DTYPE = np.dtype(
    [("total", "f8"), ("last_reward", "f8"), ("steps", "i4"), ("ended", "?"), ("optimal", "?")],
    align=True,
)
type EpisodeRecords = NDArray[np.void]


def run_episodes(
    agent: Any,
    dynamics: Dynamics,
    episode_seeds: Stream,
    max_steps: int,
    truncation_reward: float,
    is_optimal: BoolArray,
    context: Context,
    decay: float,
    episodes: EpisodeRecords,
    policy: IntArray,
) -> None:
    """Train `agent`, write a record to each of `episodes`, then write its greedy `policy`.

    `episode_seeds` has one entry per episode, so an episode's random numbers do not depend on the
    algorithm or on earlier episodes. The seeds are overwritten. An episode that reaches `max_steps`
    without terminating has `truncation_reward` added to its last reward.
    `is_optimal` marks the optimal actions by state. α, β and ε start at their values in `context`
    and are multiplied by `decay` after each episode. An empty `policy` skips the extraction.
    """
    terminal_state = len(context.available) - 1
    alpha, beta, epsilon, _, available, available_bits, stream = context
    for episode in range(len(episodes)):
        context = Context(alpha, beta, epsilon, True, available, available_bits, stream)
        episode_stream = episode_seeds[episode : episode + 1]
        state = _mark_nonnegative(dynamics.start_episode(episode, episode_stream))
        action, total, reward, step_count, optimal = NO_ACTION, 0.0, 0.0, 0, True
        while state != terminal_state and step_count < max_steps:
            if action == NO_ACTION:
                action = agent.act(state, context)
            _check_action(action, state, context)
            next_state, reward = dynamics.sample_transition(state, action, episode, episode_stream)
            next_state, step_count = _mark_nonnegative(next_state), step_count + 1
            optimal &= is_optimal[state, action]
            terminal, next_action = next_state == terminal_state, NO_ACTION
            if agent.needs_next_action():
                next_action = 0 if terminal else agent.act(next_state, context)
            last = terminal or step_count == max_steps
            reward += truncation_reward if last and not terminal else 0.0
            total += reward
            step = Step(state, action, reward, next_state, next_action, terminal, last, False)
            agent.learn(step, context)
            state, action = next_state, next_action
        record, terminated = episodes[episode], state == terminal_state
        record["total"], record["last_reward"], record["steps"] = total, reward, step_count
        record["ended"], record["optimal"] = terminated, optimal and terminated
        alpha, beta, epsilon = alpha * decay, beta * decay, epsilon * decay
    greedy_context = Context(0.0, 0.0, 0.0, False, available, available_bits, stream)
    for state in range(len(policy)):
        policy[state] = agent.act(state, greedy_context)
        _check_action(policy[state], state, context)


@compiled
def _mark_nonnegative(state: int) -> int:
    """Clear the sign bits, so the compiler omits the negative-index check at each use."""
    return state & 0x7FFFFFFF


@compiled
def _check_action(action: int, state: int, context: Context) -> None:
    if not (0 <= action < MAX_ACTIONS and np.int64(context.available_bits[state]) >> action & 1):
        raise ValueError("act returned an action that is not available in this state.")


# Reference counting would dominate the cost of a step. Only agents that allocate arrays need it.
_OPTIONS = {"forceinline": True, "nogil": True}
run_episodes_without_allocation = compile_kernel(**_OPTIONS, _nrt=False)(run_episodes)
run_episodes_with_allocation = compile_kernel(**_OPTIONS)(run_episodes)
