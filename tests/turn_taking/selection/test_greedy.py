import numpy as np
import pyarrow as pa
import pytest

from turncraft.errors import InputError
from turncraft.turn_taking.selection import model, transitions
from turncraft.turn_taking.selection.greedy import compute_separation_ratios
from turncraft.turn_taking.selection.study import read_policy_features
from turncraft.turn_taking.timeline.features import STATE_FEATURES


def test_ecr_and_sr_match_closed_form_in_two_state_mdp(build_raw_steps, build_study):
    """Two states A and B, and γ = 1/2. Every feature separates them, so the first is selected.

    In B, silence ended low twice and a move ended high twice: Q(B) = (−100, 100).
    In A, a move led to B twice: Q = 50. Silence led to B once and ended low once: Q = −25.
    Four sessions start in A and one in B, so ECR = 0.8·50 + 0.2·100 = 60.
    SR = (75 / 37.5 + 200 / 100) / 2 = 2. The sessions earned (50 + 50 − 50 − 100 − 100) / 5.
    """
    paths = [([0, 1], [1, 1]), ([0, 1], [0, 1]), ([0, 1], [1, 0]), ([0], [0]), ([1], [0])]
    shards = []
    for n, (states, actions) in enumerate(paths):
        feature_columns = {f.name: np.multiply(states, int(f.edges[0])) for f in STATE_FEATURES}
        shards.append(build_raw_steps(f"s{n}", action=actions, **feature_columns))
    outcomes = {f"s{n}": gain for n, gain in enumerate([0.9, 0.8, 0.3, 0.2, 0.1])}
    study = build_study(shards, outcomes, discount=0.5, max_features=1, sparse_visits=0.8)
    assert study.select_features(["ecr"]).to_pylist() == [
        {"metric": "ecr", "iteration": 1, "feature": "current_action", "states": 2}
        | {"ecr": pytest.approx(60), "sr": pytest.approx(2), "logged_return": -30}
        | {"logged_total": -20}
        | {"sparse_share": 1 / 3, "selected": True, "ecr_rising": True}
    ]
    policy = study.learn_policy("ecr")
    assert policy["state"].to_pylist() == ["current_action=no_action", "current_action=task"]
    assert policy["action"].to_pylist() == ["tutor_move", "tutor_move"]
    assert policy["q_no_move"].to_pylist() == pytest.approx([-25, -100])
    assert policy["q_tutor_move"].to_pylist() == pytest.approx([50, 100])
    assert policy["sessions"].to_pylist() == [4, 4]
    assert read_policy_features(policy)[0].labels == ("no_action", "task", "student_dialogue")


def test_separation_ratio_handles_negative_tied_and_unavailable_actions():
    q = np.array([[30, 10, 0], [-10, -30, -90], [5, -np.inf, -np.inf], [0, 1e-15, -1], [1, -3, -9]])
    np.testing.assert_allclose(compute_separation_ratios(q), [1, 1, np.nan, 0, 2])


def compute_reference_scores(shards, outcomes, features, discount):
    """Compute ECR and SR from the steps by dense value iteration."""
    states, observations, initial_states = {}, [], []
    for shard in shards:
        rows = shard.to_pylist()
        keys = [
            tuple(feature.compute_bin_index(row[feature.name]) for feature in features)
            for row in rows
        ]
        path = [states.setdefault(key, len(states)) for key in keys]
        final = -1 if outcomes[rows[0]["session"]] > np.median(list(outcomes.values())) else -2
        observations += zip(path, (row["action"] for row in rows), [*path[1:], final], strict=True)
        initial_states.append(path[0])
    counts = np.zeros((len(states), 2, len(states) + 2))
    np.add.at(counts, tuple(np.transpose(observations)), 1)
    visits, values = counts.sum(axis=2), np.zeros(len(states))
    for _ in range(300):
        q = counts @ np.append(discount * values, [-100, 100]) / visits.clip(1)
        values = np.where(visits > 0, q, -np.inf).max(axis=1)
    q = q[visits.all(axis=1)]
    return {
        "ecr": values[initial_states].mean(),
        "sr": np.mean(np.ptp(q, axis=1) / abs(q).mean(axis=1)),
    }


@pytest.mark.parametrize("metric", ["ecr", "sr"])
def test_each_iteration_adds_the_highest_scoring_feature(generate_corpus, build_study, metric):
    shards, outcomes = generate_corpus(1)
    candidates, selected = {feature.name: feature for feature in STATE_FEATURES}, []
    for row in (
        build_study(shards, outcomes, discount=0.9, max_features=3)
        .select_features([metric])
        .to_pylist()
    ):
        scores = {
            n: compute_reference_scores(shards, outcomes, [*selected, f], 0.9)
            for n, f in candidates.items()
        }
        assert row["feature"] == max(scores, key=lambda name: scores[name][metric])
        assert {"ecr": row["ecr"], "sr": row["sr"]} == pytest.approx(scores[row["feature"]])
        selected.append(candidates.pop(row["feature"]))
    assert len(selected) == 3


@pytest.mark.parametrize("limit", [0, 1 / 3, 0.9, 1])
def test_selection_stops_at_last_iteration_within_max_sparse_share(
    generate_corpus, build_study, limit
):
    study = build_study(*generate_corpus(2), max_sparse_share=limit)
    rows = study.select_features(["sr"]).to_pylist()
    expected = [row["iteration"] == 1 or row["sparse_share"] <= limit for row in rows]
    assert len(rows) == len(STATE_FEATURES)
    assert [row["selected"] for row in rows] == expected == sorted(expected, reverse=True)
    names = [feature.name for feature in read_policy_features(study.learn_policy("sr"))]
    assert names == [row["feature"] for row in rows if row["selected"]]


@pytest.mark.parametrize("bins", ["paper", "tertiles"])
@pytest.mark.parametrize("seed", range(3))
def test_results_are_independent_of_sharding(generate_corpus, build_study, monkeypatch, seed, bins):
    shards, outcomes = generate_corpus(seed)
    outcomes["s03"] = None
    unsharded = build_study([pa.concat_tables(shards)], outcomes, bins=bins)
    monkeypatch.setattr(transitions, "MAX_PENDING_TRANSITIONS", 200)
    shuffled = [
        shards[0][:0],
        *(shards[index] for index in np.random.default_rng(seed).permutation(20)),
    ]
    sharded = build_study(shuffled, outcomes, bins=bins)
    for name in ("select_features", "select_features_by_fold", "evaluate_policies"):
        assert getattr(unsharded, name)() == getattr(sharded, name)()
    assert unsharded.learn_policy("sr") == sharded.learn_policy("sr")


def test_fold_selection_is_independent_of_held_out_sessions(generate_corpus, build_study):
    shards, outcomes = generate_corpus(3)
    study = build_study(shards, outcomes, bins="tertiles")
    training = [
        shard
        for shard, fold in zip(shards, study.episodes["fold"].to_pylist(), strict=True)
        if fold != 2
    ]
    expected_rows = build_study(training, outcomes, bins="tertiles").select_features().to_pylist()
    actual_rows = [row for row in study.select_features_by_fold().to_pylist() if row["fold"] == 2]
    for expected, actual in zip(expected_rows, actual_rows, strict=True):
        assert {name: actual[name] for name in expected} == pytest.approx(expected)


def test_model_above_state_action_limit_raises_input_error(
    generate_corpus, build_study, monkeypatch
):
    monkeypatch.setattr(model, "MAX_STATE_ACTIONS", 20)
    with pytest.raises(InputError, match="the limit is 20 pairs"):
        build_study(*generate_corpus(0)).select_features()
