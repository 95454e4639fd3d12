import numpy as np
import pandas as pd
import pytest
from scipy import stats

import turncraft
from turncraft.online import statistics
from turncraft.online.records import RecordArchive, write_records

E2 = {"name": "e2", "dimension": 4, "success": 0.8, "density": 0.95, "drift": 0.05, "episodes": 100}


@pytest.fixture(scope="module")
def study():
    algorithms = ["q_learning", "q_lambda", "factored", "ask_everything"]
    return turncraft.run_experiment(E2 | {"runs": 30}, algorithms, parameters=["paper"])


def test_summary_agrees_with_episode_returns(study):
    summary = study.summary.set_index("algorithm")
    means = study.returns.groupby("algorithm")["return"].mean()[summary.index]
    assert summary.mean_return.tolist() == pytest.approx(means.tolist())
    assert summary.regret.tolist() == pytest.approx((summary.optimal_return - means).tolist())
    assert ((summary.ci_low < means) & (means < summary.ci_high)).all()
    assert (summary.ci_low < summary.optimal_return).all()
    assert summary.best.tolist() == [False, False, True, False]
    assert summary.tied_with_best.tolist()[:3] == [False, False, True]
    assert summary["rank"]["ask_everything"] == 1
    curve = study.curves.query("algorithm == 'factored'")
    assert curve["mean"].mean() == pytest.approx(means["factored"])


def test_pairwise_tests_match_scipy_paired_t_test(study):
    runs = study.runs.pivot(index="run", columns="algorithm", values="mean_return")
    assert len(study.pairwise_tests) == 6
    for row in study.pairwise_tests.itertuples():
        expected = stats.ttest_rel(runs[row.algorithm], runs[row.other])
        assert row.p_value == pytest.approx(expected.pvalue)
        assert (row.ci_low, row.ci_high) == pytest.approx(expected.confidence_interval())


def test_holm_correction_matches_worked_example():
    adjusted = statistics.apply_holm_correction(np.array([0.04, 0.01, 0.03, 0.9]))
    assert adjusted == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_bootstrap_interval_coverage_is_near_95_percent():
    samples = np.random.default_rng(0).exponential(size=(200, 100))
    low, high = statistics.compute_bootstrap_intervals(samples, [0]).T
    assert 0.9 <= np.mean((low < 1) & (high > 1)) <= 0.98


def test_run_depends_only_on_seed_experiment_algorithm_and_run_number(study):
    def compute_returns(**settings):
        result = turncraft.run_experiment(
            E2 | {"runs": 2}, ["q_lambda"], parameters=["paper"], **settings
        )
        return result.returns

    expected = study.returns.query("algorithm == 'q_lambda' and run <= 2").reset_index(drop=True)
    pd.testing.assert_frame_equal(compute_returns(), expected)
    assert not compute_returns(seed=1).equals(expected)


def test_published_values_are_joined_only_to_paper_experiments(study):
    published = study.paper_tables.dropna(subset="paper")
    assert published[["table", "algorithm", "paper"]].values.tolist() == [
        [4, "q_learning", -15.71],
        [4, "q_lambda", -23.27],
    ]
    other = turncraft.run_experiment(E2 | {"episodes": 1, "runs": 1}, ["q_learning", "random"])
    assert other.paper_tables.empty
    assert other.summary.ci_low.isna().all()
    assert other.pairwise_tests.significant.isna().all()
    assert other.summary.tied_with_best.isna().all()


@pytest.mark.parametrize(
    ("experiment", "is_scaled"),
    [({"episodes": 1000}, False), ({"episodes": 1001}, True), ({"episodes": 50}, False)],
)
def test_decay_is_scaled_only_for_long_runs_outside_paper(experiment, is_scaled):
    result = turncraft.run_experiment(experiment | {"runs": 1}, ["q_lambda"], parameters=["paper"])
    decay = result.parameters.set_index("parameter").value["decay"]
    assert decay > 0.997 if is_scaled else decay == 0.995


@pytest.mark.parametrize("values", [[-100.0, 3.0], [0.5], [40_000.0], [np.nan, 1.0], [np.inf]])
def test_records_round_trip_exactly(tmp_path, values):
    write_records({"cell": {"returns": np.array(values)}}, tmp_path / "cells.npz")
    actual = RecordArchive([tmp_path / "cells.npz"])["cell"]["returns"]
    np.testing.assert_array_equal(actual, np.array(values), strict=True)
