import numpy as np
import pytest

from turncraft.config.grid import GridConfig
from turncraft.errors import InputError
from turncraft.online.episodes import EPISODE_DTYPE
from turncraft.online.run_metrics import compute_run_metrics


@pytest.mark.parametrize(
    ("success", "optimum"), [(1, -3), (0.8, -3.3742), (0.6, -3.907), (0.4, -4.7372)]
)
def test_optimal_return_matches_reference_by_success(make_environment, success, optimum):
    (phase,) = make_environment(dimension=4, success=success).iter_phases(0)
    assert phase.optimal_returns == pytest.approx(optimum, abs=5e-5)


def test_uncertainty_increases_expected_requests(make_environment):
    # A third of the confidences from [0.25, 1] are below one half.
    (phase,) = make_environment(dimension=4, uncertainty=0.75).iter_phases(0)
    assert phase.solution.start_value == pytest.approx(-3 * 1.5)


def test_ask_everything_earns_each_episodes_optimum_under_drift(make_environment, run_algorithm):
    env = make_environment(dimension=4, success=0.7, drift=0.4, uncertainty=0.6, episodes=1000)
    episodes = run_algorithm("ask_everything", env, runs=8)
    optima = np.array([next(env.iter_phases(seed)).optimal_returns for seed in range(8)])
    for subset in (optima > np.median(optima), optima <= np.median(optima)):
        assert episodes["total"][subset].mean() == pytest.approx(optima[subset].mean(), abs=0.12)
    assert episodes["optimal"].mean() > 0.999


@pytest.mark.parametrize("seed", range(10))
def test_masks_preserve_density_and_optimal_path(make_environment, seed):
    phases = list(
        make_environment(dimension=5, density=0.5, mask_changes=3, episodes=20).iter_phases(seed)
    )
    masks = np.array([phase.mdp.available for phase in phases])
    assert (masks.mean(axis=(1, 2)) == 0.5).all()
    assert masks[..., -1].all() and masks[..., :-1].any(axis=2).all()
    assert ((masks[1:] != masks[:-1]).sum(axis=(1, 2)) == 6).all()
    assert [phase.solution.start_value for phase in phases] == [-4] * 20


@pytest.mark.parametrize("seed", range(10))
def test_change_at_starts_phase_with_different_query(make_environment, seed):
    before, after = make_environment(
        dimension=3, query_size=1, change_at=7, episodes=10
    ).iter_phases(seed)
    assert (
        len(before.jump_probabilities),
        len(after.jump_probabilities),
        after.resets_step_sizes,
    ) == (7, 3, True)
    assert {before.solution.policy[0], after.solution.policy[0]} == {0, 1}


def test_episode_is_truncated_at_max_steps(make_environment, run_algorithm):
    episodes = run_algorithm(
        "ask_everything", make_environment(dimension=6, max_steps=4, episodes=2)
    )
    assert episodes[["total", "ended", "optimal"]].tolist() == [[(-104, False, False)] * 2]


def test_step_limit_never_raises_optimum(make_environment):
    environments = (make_environment(dimension=4, max_steps=limit) for limit in (2, 3, 4, None))
    optima = [next(env.iter_phases(0)).solution.start_value for env in environments]
    assert optima == [-100, -100, -3, -3]


def test_run_metrics_report_convergence_and_recovery_episodes():
    episodes = np.zeros(20, EPISODE_DTYPE)
    episodes["ended"][:-2] = True
    episodes["optimal"][[1, 2, 4, 5, 6, 14, 15]] = True
    episodes["last_reward"][[10, 12]] = -100
    (metrics,) = compute_run_metrics(episodes[None], change_at=10)
    assert (metrics["first_optimal_episode"], metrics["converged_episode"]) == (2, 5)
    assert (metrics["disturbed"], metrics["recovered_episode"], metrics["collapsed"]) == (
        True,
        14,
        True,
    )
    assert np.isnan(metrics["reconverged_episode"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dimension": 4, "query_size": 4}, "has 3 slots"),
        ({"dimension": 4, "query": [1, 4]}, "different slots"),
        ({"query": [2, 2]}, "different slots"),
        ({"dimension": 4, "density": 0.45}, "disconnects"),
        ({"dimension": 1000}, "would not fit"),
        ({"dimension": 16, "density": 0.9, "mask_changes": 1}, "its own tables"),
        ({"change_at": 10}, "cannot change"),
        ({"query_size": 2, "change_at": 300}, "below episodes"),
        ({"mask_changes": 1}, "to open and to close"),
        ({"episodes": 10**9}, "limit"),
        ({"environment": "maze"}, "slot_filling, database, dialogue or gymnasium"),
    ],
)
def test_invalid_experiment_settings_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        GridConfig.parse_values({"experiments": [{"name": "bad", **settings}]})


@pytest.mark.parametrize(
    ("algorithms", "message"),
    [
        (["qlearning"], 'nearest known one is "q_learning"'),
        (["nac", {"name": "nac"}], "listed 2 times"),
        ([{"name": "nac", "file": "mine.py"}], "another name"),
    ],
)
def test_ambiguous_algorithm_entries_are_rejected(algorithms, message):
    with pytest.raises(InputError, match=message):
        GridConfig.parse_values({"algorithms": algorithms})
