"""The optimal policy of a database: its file, its expected turns and its question tree."""

from dataclasses import replace
from textwrap import indent

import numpy as np

from turncraft.config.experiments import DatabaseConfig
from turncraft.config.grid import GridConfig
from turncraft.mdp.model import IntArray
from turncraft.online.question_policy import Action, QuestionPolicy
from turncraft.online.records import Row

# These load numba, which a grid without a database does not need for its summary.
lazy from turncraft.mdp.solver import solve_mdp
lazy from turncraft.online.environments.database import (
    DatabaseEnvironment,
    build_database_environment,
)

# The tree omits branches that a dialogue reaches with a lower probability.
MIN_BRANCH_PROBABILITY = 1e-4


def export_optimal_policies(grid: GridConfig) -> tuple[list[Row], dict[str, QuestionPolicy]]:
    """Return the `QUESTIONS` rows, and the solved policy of each database experiment by name."""
    rows, policies = [], {}
    for experiment in grid.experiments:
        if not isinstance(experiment, DatabaseConfig):
            continue
        environment = build_database_environment(experiment)
        policy = solve_question_policy(environment)
        rows.append(
            {
                "experiment": experiment.name,
                "algorithm": "optimum",
                "parameters": None,
                "run": None,
                "policy_return": environment.phase.compute_policy_return(policy),
                "optimal_return": environment.phase.solution.start_value,
                "requests": compute_expected_turns(environment, policy, "request"),
                "confirmations": compute_expected_turns(environment, policy, "confirm"),
                "tree": format_question_tree(environment, policy),
            }
        )
        policies[experiment.name] = build_question_policy(environment, policy)
    return rows, policies


def solve_question_policy(environment: DatabaseEnvironment) -> IntArray:
    """Return each state's optimal action at the earliest turn at which the state can occur.

    A `QuestionPolicy` does not count turns. So it falls short of the optimum only if `max_steps`
    is so low that a missed or denied reply changes the best action.
    """
    phase, statuses = environment.phase, environment.statuses
    # A certain value of a slot that can be misheard takes a request and a confirmation.
    sizes = [len(slot.values) * bool(slot.misheard) for slot in environment.slots]
    turns = ((statuses > 0) * (1 + (statuses <= sizes))).sum(axis=1)
    horizons = np.maximum(phase.max_steps - turns, 1)
    policy, solved_horizon = np.empty(len(statuses), np.int64), 0
    values = np.full(len(statuses), phase.truncation_reward)
    for horizon in np.unique(horizons).tolist():
        solution = solve_mdp(phase.mdp, horizon=horizon - solved_horizon, final_values=values)
        policy[horizons == horizon] = solution.policy[horizons == horizon]
        values, solved_horizon = solution.values, horizon
    return policy


def build_question_policy(environment: DatabaseEnvironment, policy: IntArray) -> QuestionPolicy:
    """Convert `policy`, an action index for each state of `environment`, to its deployable form."""
    return QuestionPolicy(
        {slot.name: slot.values for slot in environment.slots},
        [Action(*action) for action in environment.actions],
        dict(zip(map(tuple, environment.statuses.tolist()), policy.tolist(), strict=True)),
    )


def compute_expected_turns(environment: DatabaseEnvironment, policy: IntArray, kind: str) -> float:
    """Return the expected number of actions of `kind` per dialogue under `policy`."""
    mdp = environment.phase.mdp
    indicators = np.tile([float(action[0] == kind) for action in environment.actions], len(policy))
    counting_mdp = mdp._replace(rewards=np.repeat(indicators, np.diff(mdp.offsets)))
    phase = replace(environment.phase, mdp=counting_mdp, truncation_reward=0.0)
    return phase.compute_policy_return(policy)


def format_question_tree(environment: DatabaseEnvironment, policy: IntArray) -> str:
    """Return `policy` as indented text, in which replies with equal subtrees share a branch."""
    mdp, statuses = environment.phase.mdp, environment.statuses
    slot_indices = {slot.name: index for index, slot in enumerate(environment.slots)}

    def format_subtree(state: int, probability: float, ancestors: tuple[int, ...]) -> str:
        kind, slot = environment.actions[policy[state]]
        if slot is None:
            return "answer"
        verb = "ask for" if kind == "request" else "confirm"
        if state in ancestors:
            return f"{verb} {slot} again"
        values = environment.slots[slot_indices[slot]].values
        row = state * mdp.available.shape[1] + policy[state]
        branches: dict[str, list[str]] = {}
        for entry in range(mdp.offsets[row], mdp.offsets[row + 1]):
            successor = int(mdp.successors[entry])
            branch_probability = probability * mdp.probabilities[entry]
            status = int(statuses[successor, slot_indices[slot]])
            if successor != state and branch_probability >= MIN_BRANCH_PROBABILITY:
                value = values[(status - 1) % len(values)]
                reply = value if kind == "request" else "yes" if status else "no"
                subtree = format_subtree(successor, branch_probability, (*ancestors, state))
                branches.setdefault(subtree, []).append(reply)
        lines = [f"{', '.join(replies)} → {subtree}" for subtree, replies in branches.items()]
        return "\n".join([f"{verb} {slot}", *(indent(line, "  ") for line in lines)])

    return format_subtree(0, 1.0, ()) + "\n"
