import itertools

import numpy as np
import pytest

from turncraft.errors import InputError
from turncraft.mdp.model import build_mdp
from turncraft.mdp.sampling import sample_step
from turncraft.mdp.solver import evaluate_policy, solve_mdp


def build_mdp_from_rows(shape, rows):
    """Return an MDP that starts in state 0, from (state, action, successor, weight, reward)."""
    return build_mdp(shape, zip(*rows, strict=True), start=np.arange(shape[0]) == 0)


def generate_mdp(seed, state_count=4, action_count=3):
    """Return a random MDP with some unavailable actions. It has jumps if `seed` is odd."""
    rng = np.random.default_rng(seed)
    weights = rng.random((state_count, action_count, state_count + 1)) ** 4
    weights[:, 1:] *= rng.random((state_count, action_count - 1, 1)) < 0.7
    indices = np.nonzero(weights)
    transitions = (*indices, weights[indices], rng.normal(size=len(indices[0])))
    mdp = build_mdp((state_count, action_count), transitions, start=rng.random(state_count))
    return mdp._replace(jump_probabilities=rng.random((state_count, action_count)) * (seed % 2))


def convert_to_dense(mdp):
    """Return P by (state, action, successor) and the expected reward by (state, action)."""
    state_count, action_count = shape = mdp.available.shape
    transitions, rewards = np.zeros((*shape, state_count)), np.zeros(shape)
    for row, pair in enumerate(np.ndindex(state_count, action_count)):
        for entry in range(mdp.offsets[row], mdp.offsets[row + 1]):
            probability, jump = mdp.probabilities[entry], mdp.jump_probabilities[pair]
            rewards[pair] += probability * mdp.rewards[entry]
            if mdp.successors[entry] < state_count:
                is_successor = np.arange(state_count) == mdp.successors[entry]
                distribution = np.where(is_successor, 1 - jump, jump / (state_count - 1))
                transitions[pair] += probability * distribution
    return transitions, rewards


def solve_dense_values(mdp, policy, discount):
    transitions, rewards = convert_to_dense(mdp)
    states = np.arange(len(transitions))
    matrix = np.eye(len(transitions)) - discount * transitions[states, policy]
    return np.linalg.solve(matrix, rewards[states, policy])


@pytest.mark.parametrize("discount", [0.5, 0.99, 1])
@pytest.mark.parametrize("seed", range(8))
def test_solution_matches_exhaustive_policy_search(seed, discount):
    mdp = generate_mdp(seed)
    policies = itertools.product(*map(np.flatnonzero, mdp.available))
    expected = np.max([solve_dense_values(mdp, list(policy), discount) for policy in policies], 0)
    solution = solve_mdp(mdp, discount)
    assert solution.values == pytest.approx(expected, rel=1e-9)
    assert evaluate_policy(mdp, solution.policy, discount) == pytest.approx(expected, rel=1e-9)
    assert solve_mdp(mdp, discount, horizon=10**6).values == pytest.approx(expected, rel=1e-8)


def test_action_without_transitions_is_unavailable():
    solution = solve_mdp(build_mdp_from_rows((1, 2), [(0, 1, 1, 1, -100)]), 0.9)
    assert (solution.start_value, solution.policy[0]) == (-100, 1)
    assert solution.action_values[0, 0] == -np.inf


@pytest.mark.parametrize("policy", [[0], [[0.5, 0.5]]])
def test_policy_with_unavailable_action_is_rejected(policy):
    with pytest.raises(ValueError, match="available actions"):
        evaluate_policy(build_mdp_from_rows((1, 2), [(0, 1, 1, 1, -100)]), policy)


def test_finite_horizon_truncates_the_return():
    mdp = build_mdp_from_rows((1, 2), [(0, 0, 0, 1, -1), (0, 1, 1, 1, -2.5)])
    assert [solve_mdp(mdp, horizon=steps).start_value for steps in (1, 2, 3)] == [-1, -2, -2.5]
    assert evaluate_policy(mdp, [0], horizon=7)[0] == -7


@pytest.mark.parametrize("seed", range(3))
def test_solver_converges_on_long_undiscounted_shuffled_path(seed):
    path = [0, *np.random.default_rng(seed).permutation(np.arange(1, 400)), 400]
    self_loops = [(state, 0, state, 1, -1) for state in range(400)]
    edges = [(state, 1, successor, 1, -1) for state, successor in itertools.pairwise(path)]
    solution = solve_mdp(build_mdp_from_rows((400, 2), self_loops + edges))
    assert solution.start_value == pytest.approx(-400, rel=1e-10)


def test_undiscounted_positive_reward_cycle_is_rejected():
    mdp = build_mdp_from_rows((1, 2), [(0, 0, 0, 1, 1), (0, 1, 1, 1, 0)])
    with pytest.raises(InputError, match="discount below 1"):
        solve_mdp(mdp)
    with pytest.raises(InputError, match="discount below 1"):
        evaluate_policy(mdp, [0])


def test_sampled_successors_match_transition_probabilities():
    mdp = generate_mdp(1)
    draws = itertools.product((np.arange(150) + 0.5) / 150, repeat=2)
    successors = [sample_step(mdp, 2, 0, mdp.jump_probabilities[2, 0], *pair)[0] for pair in draws]
    expected = convert_to_dense(mdp)[0][2, 0]
    assert np.bincount(successors)[:4] / 150**2 == pytest.approx(expected, abs=0.01)


def test_values_match_icu_sepsis_reference(real_data):
    with np.load(real_data / "icu-sepsis" / "dynamics.npz") as data:
        transitions, rewards = data["tx_mat"][:713], data["r_mat"][:713]
        start, expert_policy = data["d_0"][:713], data["expert_policy"][:713]
    indices = np.unravel_index(np.flatnonzero(transitions > 0), transitions.shape)
    mdp = build_mdp((713, 25), (*indices, transitions[indices], rewards[indices]), start)
    assert solve_mdp(mdp).start_value == pytest.approx(0.875142, abs=5e-7)
    for policy, expected in ((expert_policy, 0.781845), (np.full((713, 25), 0.04), 0.780071)):
        value = mdp.initial_distribution @ evaluate_policy(mdp, policy)
        assert value == pytest.approx(expected, abs=5e-7)
