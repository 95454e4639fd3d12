import json

import pandas as pd
import pytest

CORPUS = {"format": "simulated", "simulation": {"sessions": 30, "snapshots": "distance"}}


def test_sweep_point_equals_a_run_with_that_setting(tmp_path, run_workflow):
    """The corpus `changed` has the same logs as `swept`, and the swept value in its settings."""
    config = {
        "corpora": [
            {"name": "swept", **CORPUS},
            {"name": "changed", **CORPUS, "settings": {"burst_gap": 6}},
        ],
        "turn_taking": {"simulations": 50},
        "sweep": {"burst_gap": [6]},
    }
    swept, changed = "results/turn_taking/swept", "results/turn_taking/changed"
    point = f"{swept}/work/sweep/burst_gap-6.0.parquet"
    targets = [f"{directory}/selection.parquet" for directory in (swept, changed)]
    run_workflow(tmp_path, config, point, *targets, f"{changed}/verdict.json", cores=2)

    actual = pd.read_parquet(tmp_path / point).set_index("metric")
    expected, unchanged = (
        pd.read_parquet(tmp_path / name / "selection.parquet").query("selected").groupby("metric")
        for name in (changed, swept)
    )
    assert actual.ecr.tolist() == expected.ecr.last().tolist() != unchanged.ecr.last().tolist()
    assert actual.features.map(list).tolist() == expected.feature.agg(list).tolist()
    table3 = pd.read_csv(tmp_path / changed / "tables/table3.csv").query("policy == 'logged'")
    assert actual.logged.tolist() == pytest.approx(table3.task_actions.tolist())
    verdict = json.loads((tmp_path / changed / "verdict.json").read_text())
    assert actual.outcome_p_value["ecr"] == verdict["outcome"]["p_value"]
