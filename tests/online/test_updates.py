"""Each update rule, run as plain Python, against analytically derived values."""

import numpy as np
import pytest

from turncraft.config.grid import AlgorithmConfig
from turncraft.online.agents.choice import best_value, epsilon_greedy, softmax
from turncraft.online.agents.traces import no_traces
from turncraft.online.factory import create_runner
from turncraft.online.interface import (
    NO_ACTION,
    Context,
    Step,
    Task,
    build_features,
    pack_action_masks,
)
from turncraft.online.randomness import create_stream

TERMINAL = 2


def make_agent(name, **parameters):
    """Return an agent for two states and two actions. State 0 has feature 0; state 1 has both."""
    features = build_features(np.array([[True, False], [True, True]]))
    task = Task(states=2, actions=2, max_run_steps=100, rewards=(-100, 0), features=features)
    algorithm = create_runner(AlgorithmConfig(name=name, fixed=parameters)).algorithm
    return algorithm.create(task, algorithm.defaults, create_stream("test"))


def make_context(epsilon=0.0, available=None):
    """Return a context with α = 0.5 and β = 0.25. By default every action is available."""
    available = np.ones((3, 2), bool) if available is None else available
    available_bits = pack_action_masks(available)
    return Context(0.5, 0.25, epsilon, True, available, available_bits, create_stream("test"))


def make_step(state, action, reward, next_state, next_action=NO_ACTION):
    terminal = next_state == TERMINAL
    return Step(state, action, float(reward), next_state, next_action, terminal, terminal)


def test_q_learning_bootstraps_from_best_available_action():
    agent = make_agent("q_learning", discount=0.8)
    agent.values[:2] = [[1, 0], [5, 10]]
    agent.learn(make_step(0, 0, -1, 1), make_context())
    assert agent.values[0, 0] == 1 + 0.5 * (-1 + 0.8 * 10 - 1)
    agent.learn(
        make_step(0, 1, -1, 1), make_context(available=np.array([[1, 1], [1, 0], [1, 1]], bool))
    )
    assert agent.values[0, 1] == 0.5 * (-1 + 0.8 * 5)


def test_sarsa_propagates_td_error_along_trace():
    agent = make_agent("sarsa_lambda", discount=0.5, trace_decay=0.4)
    agent.values[1] = [-4, 6]
    agent.learn(
        make_step(0, 1, -1, 1, next_action=0), make_context()
    )  # TD error −1 + 0.5 · −4 = −3
    agent.learn(
        make_step(1, 0, 6, TERMINAL, next_action=0), make_context()
    )  # TD error 10, trace 0.2
    assert agent.values[:2].tolist() == [[0, -1.5 + 0.5 * 10 * 0.2], [1, 6]]
    agent.learn(
        make_step(1, 1, 0, TERMINAL, next_action=0), make_context()
    )  # a new episode has no trace
    assert agent.values[:2].tolist() == [[0, -0.5], [1, 3]]


def test_revisited_pair_replaces_its_trace():
    agent = make_agent("sarsa_lambda", discount=1, trace_decay=1)
    for _ in range(2):
        agent.learn(make_step(0, 0, -1, 0, next_action=0), make_context())
    assert agent.values[0, 0] == -1  # accumulating traces would give −1.5


@pytest.mark.parametrize(("action", "first_value"), [(1, 0.5 + 0.5 * 4 * 0.5), (0, 0.5)])
def test_non_greedy_action_resets_watkins_trace(action, first_value):
    agent = make_agent("q_lambda", discount=1, trace_decay=0.5)
    agent.values[1] = [0, 2]
    agent.learn(make_step(0, 0, -1, 1), make_context())  # TD error −1 + 2
    agent.learn(make_step(1, action, 6, TERMINAL), make_context())
    assert agent.values[0, 0] == first_value


def test_ac_qv_updates_actor_and_critic_towards_same_target():
    agent = make_agent("ac_qv", discount=0.75)
    agent.actor[0, 1], agent.critic[:2] = 1, [-3, 8]
    agent.learn(make_step(0, 1, -1, 1), make_context())  # target 5
    assert (agent.actor[0, 1], agent.critic[0]) == (3, -1)


def test_dyna_replays_latest_transition():
    agent = make_agent("dyna_q", planning=2)
    agent.learn(make_step(1, 0, 8, TERMINAL), make_context())  # 4, 6, 7
    assert agent.learner.values[1, 0] == 7
    agent.learn(make_step(1, 0, -1, TERMINAL), make_context())  # 3, 1, 0
    assert agent.learner.values[1, 0] == 0


@pytest.mark.parametrize("name", ["dyna_sarsa_lambda", "dyna_q_lambda"])
def test_dyna_planning_does_not_change_traces(name):
    agent = make_agent(name, planning=2, discount=1, trace_decay=1)
    agent.learn(make_step(0, 0, 8, 1, next_action=0), make_context())
    traces = agent.learner.traces
    assert (agent.learner.values[0, 0], traces.length[0], traces.weights[0]) == (7, 1, 1)


def test_iac_updates_actor_along_score():
    agent = make_agent("iac", discount=0.75)
    agent.critic[:] = [2, 2]
    agent.act(1, make_context())
    agent.learn(
        make_step(1, 0, -1.5, 0), make_context()
    )  # δ = −1.5 + 0.75 · 2 − 4 = −4, over two features
    assert agent.critic.tolist() == [1, 1]
    assert agent.policy.weights.tolist() == [[-0.25, 0.25], [-0.25, 0.25]]


def test_score_equals_gradient_of_log_policy():
    policy = make_agent("iac").policy
    policy.weights[:] = np.random.default_rng(0).normal(size=(2, 2))

    def compute_log_probability():
        policy.act(1, make_context())
        return np.log(policy.probabilities[0])

    score, baseline = np.zeros((2, 2)), compute_log_probability()
    policy.add_score(score, 1.0, make_step(1, 0, 0, TERMINAL))
    for index in np.ndindex(2, 2):
        policy.weights[index] += 1e-6
        assert (compute_log_probability() - baseline) / 1e-6 == pytest.approx(
            score[index], abs=1e-5
        )
        policy.weights[index] -= 1e-6


def test_nac_first_update_matches_closed_form():
    # φ = (½, −½, 0, 0; 1, 0) and |φ|² = 1.5, so with ridge=0.5 the solution is φ · 4 / 2.
    agent = make_agent("nac", ridge=0.5, batch=0)
    agent.act(0, make_context())
    agent.learn(make_step(0, 0, 4, TERMINAL), make_context())
    assert agent.solution == pytest.approx([1, -1, 0, 0, 2, 0])
    assert agent.policy.weights.ravel() == pytest.approx([0.5, -0.5, 0, 0])
    assert agent.sums[4, 4] == 0.25


def test_nac_solution_equals_natural_gradient():
    agent = make_agent("nac", ridge=1e-7, discount=1)
    agent.policy.weights[0] = [np.log(3), 0]
    rewards, probabilities = np.array([2.0, -6.0]), np.array([0.75, 0.25])
    for action in (0, 0, 0, 1):
        agent.act(0, make_context())
        agent.accumulate_lstd_sums(make_step(0, action, rewards[action], TERMINAL))
    agent.solve_natural_gradient()
    scores = np.eye(2) - probabilities
    fisher, gradient = (
        scores.T @ (probabilities[:, None] * scores),
        (probabilities * rewards) @ scores,
    )
    assert agent.solution[:2] == pytest.approx(np.linalg.pinv(fisher) @ gradient, abs=1e-5)


def test_ls_sarsa_first_update_matches_closed_form():
    agent = make_agent("ls_sarsa_lambda", ridge=1)
    agent.learn(
        make_step(1, 0, 6, TERMINAL, next_action=0), make_context()
    )  # two features: x = 6 / (1 + 2) each
    assert agent.weights.ravel() == pytest.approx([1, 0, 1, 0])


def test_ls_sarsa_matches_direct_least_squares():
    agent = make_agent("ls_sarsa_lambda", ridge=2, discount=0.9, trace_decay=0.5)
    rng = np.random.default_rng(0)
    matrix, vector, trace, state, action = 2 * np.eye(4), np.zeros(4), np.zeros(4), 0, 0

    def build_basis(state, action):
        return np.kron([[1, 0], [1, 1], [0, 0]][state], np.eye(2)[action])

    for _ in range(40):
        next_state, next_action, reward = *rng.integers([3, 2]).tolist(), rng.normal()
        agent.learn(make_step(state, action, reward, next_state, next_action), make_context())
        trace = 0.45 * trace + build_basis(state, action)
        matrix += np.outer(
            trace, build_basis(state, action) - 0.9 * build_basis(next_state, next_action)
        )
        vector += trace * reward
        state, action, trace = next_state % TERMINAL, next_action, trace * (next_state != TERMINAL)
    assert agent.solution == pytest.approx(np.linalg.solve(matrix, vector))


def test_model_based_pools_by_action_and_resets_on_reward_change():
    agent = make_agent("model_based", prior_weight=1, sweeps=0)
    for _ in range(9):
        agent.learn(make_step(0, 1, -100, TERMINAL), make_context())
    agent.apply_model_backup(1, make_context())
    assert agent.action_values.tolist() == [0, -100]
    agent.learn(make_step(1, 1, 0, TERMINAL), make_context())
    assert agent.action_values[1] == (0 + -50) / 2
    agent.learn(make_step(0, 1, -10, TERMINAL), make_context())
    assert agent.action_values[1] == (-10 + -5) / 2


@pytest.mark.parametrize("action_count", [1, 6, 8, 9, 25, 56])
def test_epsilon_greedy_is_uniform_over_eligible_actions(action_count):
    rng = np.random.default_rng(action_count)
    for _ in range(10):
        values = rng.integers(-3, 0, action_count).astype(float)
        available = rng.random((1, action_count)) < 0.7
        available[0, -1] = True
        best = values[available[0]].max()
        assert best_value(values, 0, make_context(available=available)) == best
        for epsilon, eligible in ((0.0, available[0] & (values == best)), (1.0, available[0])):
            context = make_context(epsilon=epsilon, available=available)
            selected = [epsilon_greedy(values, 0, context) for _ in range(1000)]
            frequencies = np.bincount(selected, minlength=action_count) / 1000
            assert (frequencies > 0).tolist() == eligible.tolist()
            assert frequencies == pytest.approx(eligible / eligible.sum(), abs=0.06)


@pytest.mark.parametrize("values", [[np.nan, np.nan], [np.inf, np.nan], [0, -np.inf]])
def test_action_selection_tolerates_non_finite_values(values):
    context, values = make_context(available=np.array([[False, True]])), np.array(values, float)
    assert epsilon_greedy(values, 0, context) == 1
    with np.errstate(invalid="ignore"):
        softmax(values, 0, context)
    assert values.tolist() == [0, 1]


@pytest.mark.parametrize("fade", [0, 1e-5, 0.01, 0.1, 0.22, 0.9, 1])
def test_traces_have_capacity_for_longest_episode(fade):
    task = Task(200, 1, 200, (0, 0), build_features(np.ones((200, 1), bool)))
    traces, values = no_traces(task, fade), task.table()
    for state in range(200):
        traces.credit(values, Step(state, 0, 0.0, state + 1, 0, False, False), 1.0)
    assert values[0, 0] == pytest.approx(sum(fade**age for age in range(200)), rel=2e-4)
