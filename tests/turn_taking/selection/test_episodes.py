import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import ttest_ind

from turncraft.errors import InputError
from turncraft.turn_taking.selection.episodes import (
    EpisodeTable,
    assign_folds,
    split_at_median,
)
from turncraft.turn_taking.selection.proxy import run_proxy_test
from turncraft.turn_taking.selection.summary import (
    build_overview,
    build_paper_tables,
    describe_split,
)


@pytest.mark.parametrize(
    ("outcomes", "high"),
    [
        ([1, 2, 3, 4], [0, 0, 1, 1]),
        ([1, 2, 3], [0, 0, 1]),
        ([1, 1, 1, 2], [0, 0, 0, 1]),
        ([1, 2, 2, 2], [0, 1, 1, 1]),
        ([0, 0, 0.1 + 0.2, 0.3, 0.3, 1], [0, 0, 1, 1, 1, 1]),
    ],
)
def test_median_ties_join_the_smaller_group(outcomes, high):
    assert split_at_median(np.array(outcomes, float)).is_high.tolist() == high


def test_split_description_counts_ties():
    split = describe_split(pa.table({"outcome": [1.0, 2, 2, 2]}))
    assert split == {"median": 2, "high": 3, "low": 1, "ties": 3, "ties_side": "high"}


def test_folds_are_balanced_grouped_by_student_and_order_independent():
    students = [f"p{session % 10}" for session in range(30)]
    folds = assign_folds(students, 5, seed=0)
    assert folds[:10] == folds[10:20] == folds[20:]
    assert np.bincount(folds).tolist() == [0, 6, 6, 6, 6, 6]
    assert assign_folds(students[::-1], 5, seed=0) == folds[::-1]
    assert assign_folds(students, 5, seed=1) != folds


def test_equal_outcomes_or_too_few_students_raise_input_error(generate_corpus, build_study):
    shards, outcomes = generate_corpus(0)
    with pytest.raises(InputError, match=r"all equal \(0.5 in 20 sessions\)"):
        build_study(shards, dict.fromkeys(outcomes, 0.5))
    with pytest.raises(InputError, match="fewer students than folds: 4 with an outcome, for 5"):
        build_study(shards, outcomes, students=list("abcd") * 5)


@pytest.mark.parametrize("reason", ["No session has an outcome", "never speaks"])
def test_tables_give_skip_reason_when_no_policy_can_be_learned(
    generate_corpus, build_study, reason
):
    shards, outcomes = generate_corpus(0)
    is_silent = reason == "never speaks"
    if is_silent:
        shards = [shard.set_column(2, "action", [np.zeros(len(shard), "i1")]) for shard in shards]
    study = build_study(shards, outcomes if is_silent else dict.fromkeys(outcomes))
    results = {
        "selection": study.select_features(),
        "fold_selection": study.select_features_by_fold(),
        "evaluation": study.evaluate_policies(),
    }
    overview = build_overview(EpisodeTable(study.episodes, study.skip_reason))
    tables = build_paper_tables(
        results, [study.learn_policy("ecr"), study.learn_policy("sr")], overview, False
    )
    assert reason in tables["table3"]["not_computed"][0].as_py()
    assert ("p_value" in tables["proxy_test"].column_names) == is_silent


def build_episodes(counts, high, students):
    return pa.table({"task_actions": counts, "high": high, "student": list(map(str, students))})


def test_proxy_test_matches_welch_and_holds_only_for_fewer_actions():
    counts, high = np.array([10, 12, 15, 11, 20, 26, 19, 30, 22]), np.arange(9) < 4
    result = run_proxy_test(build_episodes(counts, high, range(9)))
    expected_p_value = ttest_ind(counts[high], counts[~high], equal_var=False).pvalue
    assert result == {
        "high_mean": 12,
        "low_mean": 23.4,
        "p_value": pytest.approx(expected_p_value),
        "holds": True,
    }
    assert not run_proxy_test(build_episodes(counts, ~high, range(9)))["holds"]
    repeated = run_proxy_test(
        build_episodes(np.tile(counts, 3), np.tile(high, 3), list(range(9)) * 3)
    )
    assert repeated["p_value"] == pytest.approx(expected_p_value)
