import numpy as np
import pyarrow as pa
import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.ingest.formats.decisions import read_decisions
from turncraft.turn_taking.selection.decision_study import DecisionStudy
from turncraft.turn_taking.selection.decision_verdict import build_decision_verdict
from turncraft.turn_taking.selection.episodes import build_decision_episode_table
from turncraft.turn_taking.selection.summary import build_held_out_table
from turncraft.workflow.config import Config


def build_study(decisions, **overrides):
    sessions = pa.table(dict.fromkeys(("session", "student"), decisions["session"].unique()))
    episode_table = build_decision_episode_table(decisions, sessions, folds=5, seed=0)
    return DecisionStudy(
        decisions, episode_table, TurnTakingConfig(**{"discount": 0.9, **overrides})
    )


def generate_hint_decisions(effect, noise_feature_count=5):
    """The hint that matches the tertile of `skill` earns `effect`. Other features are noise."""
    rng = np.random.default_rng(0)
    skill, hint = rng.random(1500), rng.integers(3, size=1500)
    return pa.table(
        {
            "session": np.repeat([f"s{n:03}" for n in range(150)], 10),
            "action": np.array(["a", "b", "c"])[hint],
            "reward": effect * (hint == (3 * skill).astype(int)) + rng.normal(size=1500),
            **{f"noise_{n}": rng.random(1500) for n in range(noise_feature_count)},
            "skill": skill,
        }
    )


def test_true_feature_is_selected_and_has_positive_held_out_gain():
    study = build_study(generate_hint_decisions(2), max_features=1)
    assert study.learn_policy("ecr")["action"].to_pylist() == ["a", "b", "c"]
    row = build_held_out_table(
        study.select_features(), study.select_features_by_fold()
    ).to_pylist()[0]
    assert row["feature"] == "skill"
    assert row["gain_low"] > 0
    assert row["value"] == pytest.approx(row["ecr"], rel=0.1)


def test_ecr_exceeds_held_out_value_when_features_are_noise():
    study = build_study(generate_hint_decisions(0))
    row = build_held_out_table(
        study.select_features(["ecr"]), study.select_features_by_fold(["ecr"])
    ).to_pylist()[4]
    assert row["ecr"] > row["value_high"] + 3
    assert row["gain_low"] < 0 < row["gain_high"]


def test_logged_return_is_discounted_by_step_index():
    decisions = generate_hint_decisions(1)
    rewards = decisions["reward"].to_numpy().reshape(150, 10)
    logged = build_study(decisions, max_features=1).select_features()["logged_return"][0].as_py()
    assert logged == pytest.approx(np.mean(rewards @ 0.9 ** np.arange(10)))


@pytest.mark.parametrize(
    ("values", "bins", "labels"),
    [
        ([1.0, 2, 3, 4, None], "tertiles", ["missing", "low", "mid", "high"]),
        ([1.0, 2, 3, 4, None], {"x": [3]}, ["missing", "low", "high"]),
        ([1.0, 2, 3, 4, 2.5], "none", ["1", "2", "2.5", "3", "4"]),
        (["b", "a", None, "a", "a"], "tertiles", ["a", "b", "missing"]),
        (["missing", "a", None, "a", "a"], "tertiles", ["a", "missing", "(missing)"]),
        (
            ["missing", "(missing)", None, None, None],
            "none",
            ["(missing)", "missing", "((missing))"],
        ),
        ([0.3, 0.1 + 0.2, 0.3, 0.3, 0.3], "none", ["0.3", "0.30000000000000004"]),
    ],
)
def test_feature_labels_follow_column_type_and_bins(values, bins, labels):
    decisions = (
        generate_hint_decisions(1, 0).drop_columns("skill").append_column("x", [values * 300])
    )
    policy = build_study(decisions, bins=bins).learn_policy("sr")
    assert policy["state"].to_pylist() == [f"x={label}" for label in labels]


def test_bins_for_unknown_feature_raise_input_error():
    with pytest.raises(InputError, match='"skil" is not a numeric feature'):
        build_study(generate_hint_decisions(1), bins={"skil": [1]})


def test_deep_thought_ecr_matches_reference_and_verdict_reports_overfitting(real_data, repository):
    ecr_by_state_count = {}
    config = Config.load(repository / "config/examples/deep_thought.yaml")
    for corpus in config.corpora[:2]:
        path = real_data / corpus.path.removeprefix("data/")
        decisions, _ = read_decisions(corpus.model_copy(update={"path": str(path)}))
        study = build_study(decisions, **corpus.settings)
        selection = study.select_features(["ecr"])
        last = selection.to_pylist()[-1]
        ecr_by_state_count[last["states"]] = last["ecr"]
    assert ecr_by_state_count == pytest.approx({11: 36.717316, 304: 216.825498}, abs=5e-7)
    summary = build_decision_verdict(
        decisions, selection, study.select_features_by_fold(["ecr"]), None
    )["summary"]
    assert "217, is overfitting" in summary
    assert "−8.65" in summary
    assert "No reward ever follows WE" in summary


@pytest.mark.parametrize("skip_reason", [None, "Every reward is zero."])
def test_verdict_summary_is_headline_findings_and_next_step(skip_reason):
    decisions = generate_hint_decisions(2)
    study = build_study(decisions, max_features=1)
    verdict = build_decision_verdict(
        decisions, study.select_features(), study.select_features_by_fold(), skip_reason
    )
    assert verdict["summary"] == "{headline} {findings} {next_step}".format(**verdict)
    expected = "Check the columns" if skip_reason else "Try the policy"
    assert verdict["recommendation"].startswith(expected)
    assert verdict["next_step"].lower() == f"next, {verdict['recommendation'].lower()}"


def test_held_out_return_uses_fold_sessions_when_sessions_are_unsorted():
    decisions = generate_hint_decisions(1).sort_by([("session", "descending")])
    study = build_study(decisions, max_features=1, discount=1)
    totals = decisions.to_pandas().groupby("session")["reward"].sum()
    folds = study.episodes.to_pandas().set_index("session")["fold"]
    actual = study.evaluate_policies(["ecr"]).to_pandas().groupby("fold")["real_return"].first()
    assert actual.tolist() == pytest.approx(totals.groupby(folds).mean().tolist())
