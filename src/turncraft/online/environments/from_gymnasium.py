"""Adapter for a Gymnasium environment with a transition table, such as the toy-text ones."""

from typing import Any

import gymnasium
import numpy as np

from turncraft.config.experiments import GymnasiumConfig
from turncraft.errors import InputError
from turncraft.mdp.model import IntArray, build_mdp
from turncraft.online.environments.base import Phase, StationaryEnvironment
from turncraft.online.interface import MAX_ACTIONS, Features, Task

DEFAULT_MAX_STEPS = 1000
VALIDATION_STEPS = 2000
REBUILD_COUNT = 3

type GymnasiumEnv = gymnasium.Env[Any, Any]


def build_gymnasium_environment(config: GymnasiumConfig) -> StationaryEnvironment:
    """Return the MDP in the table `P` of the environment `config.id`.

    Raise `InputError` if there is no table, if sampled steps contradict it, or if it is random.
    """
    prefix = f'Experiment "{config.name}": id="{config.id}"'
    with _make_env(config, prefix) as env:
        environment = _convert_transition_table(env, config, prefix)
        _validate_transition_table(env, environment.phase.solution.policy, prefix)
    # Each job builds the environment again, so all builds must give the same table.
    for seed in range(REBUILD_COUNT):
        with _make_env(config, prefix) as env:
            env.reset(seed=seed)
            rebuilt = _convert_transition_table(env, config, prefix)
        if not all(map(np.array_equal, environment.phase.mdp, rebuilt.phase.mdp, strict=True)):
            raise InputError(
                f"{prefix} has a different transition table each time it is made or reset, so the "
                "algorithms would run on different problems. Set options that determine it, such "
                "as map_name or desc for FrozenLake, or seed its generator."
            )
    return environment


def _make_env(config: GymnasiumConfig, prefix: str) -> GymnasiumEnv:
    try:
        return gymnasium.make(config.id, **config.options)
    except (gymnasium.error.Error, ImportError, TypeError, KeyError, ValueError) as error:
        raise InputError(f"{prefix}: Gymnasium cannot make this environment. {error}") from None


def _convert_transition_table(
    env: GymnasiumEnv, config: GymnasiumConfig, prefix: str
) -> StationaryEnvironment:
    table = getattr(env.unwrapped, "P", None)
    initial_distribution = getattr(env.unwrapped, "initial_state_distrib", None)
    if table is None or initial_distribution is None:
        raise InputError(
            f"{prefix} has no transition table. It needs the attributes P and "
            "initial_state_distrib, as in FrozenLake, CliffWalking and Taxi."
        )
    state_count, action_count = len(table), len(table[0])
    if action_count > MAX_ACTIONS:
        raise InputError(f"{prefix} has {action_count} actions, and the limit is {MAX_ACTIONS}.")
    transitions = [
        (state, action, state_count if terminated else next_state, probability, reward)
        for state, action in np.ndindex(state_count, action_count)
        for probability, next_state, reward, terminated in table[state][action]
    ]
    *_, reward = columns = np.array(transitions).T
    mdp = build_mdp((state_count, action_count), columns, initial_distribution)
    max_steps = config.max_steps or (env.spec and env.spec.max_episode_steps) or DEFAULT_MAX_STEPS
    one_hot_offsets = np.arange(state_count + 2).clip(max=state_count)
    task = Task(
        states=state_count,
        actions=action_count,
        max_run_steps=config.episodes * max_steps,
        rewards=(min(float(reward.min()), 0.0), max(float(reward.max()), 0.0)),
        features=Features(one_hot_offsets, np.arange(state_count), state_count),
    )
    return StationaryEnvironment(task, Phase(mdp, np.zeros(config.episodes), max_steps))


def _validate_transition_table(env: GymnasiumEnv, optimal_policy: IntArray, prefix: str) -> None:
    """Raise `InputError` if `env` makes a transition that is not in its table."""
    table = env.get_wrapper_attr("P")
    env.action_space.seed(0)
    state, _ = env.reset(seed=0)
    for step in range(VALIDATION_STEPS):
        # Half of the actions are optimal, because random actions rarely reach late states.
        action = int(optimal_policy[state]) if step % 2 else env.action_space.sample()
        next_state, reward, terminated, truncated, _ = env.step(action)
        if (next_state, reward, terminated) not in [tuple(row[1:]) for row in table[state][action]]:
            raise InputError(
                f"{prefix} made a transition that its table P does not list, from state {state} "
                f"with action {action}. Remove the options or wrappers that change the dynamics."
            )
        state = env.reset()[0] if terminated or truncated else next_state
