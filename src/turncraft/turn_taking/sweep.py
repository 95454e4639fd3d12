"""Sensitivity analysis: a corpus's analysis repeated with one setting changed."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from turncraft.turn_taking.artifacts import CorpusArtifacts
from turncraft.turn_taking.pipeline import CorpusPipeline
from turncraft.turn_taking.selection.loading import load_study
from turncraft.turn_taking.selection.schemas import METRICS
from turncraft.turn_taking.selection.study import SelectionStudy
from turncraft.turn_taking.selection.summary import build_dialogue_table, build_held_out_table

# The results with `setting` at `value`, one row per metric. `learned`, `anti` and `logged` are the
# means of Table 3. A `decisions` corpus has `held_out_value` instead, and no timing tests.
SWEEP = pa.schema(
    [
        ("setting", pa.string()),
        ("value", pa.float64()),
        ("outcome_finding", pa.string()),
        ("outcome_p_value", pa.float64()),
        ("outcome_adjusted_p_value", pa.float64()),
        ("progress_finding", pa.string()),
        ("progress_p_value", pa.float64()),
        ("progress_adjusted_p_value", pa.float64()),
        ("placebo_p_value", pa.float64()),
        ("metric", pa.string()),
        ("features", pa.list_(pa.string())),
        *((name, pa.float64()) for name in ("ecr", "logged_return", "held_out_value")),
        *((name, pa.float64()) for name in ("learned", "anti", "logged")),
    ]
)


def compute_sweep_point(
    corpus: CorpusArtifacts, setting: str, value: float, spill_directory: Path
) -> pa.Table:
    """Return a `SWEEP` table for `corpus` with `setting` changed to `value`.

    Recomputed shards are stored in `spill_directory`, which bounds the memory.
    """
    settings, paths, seed = (
        corpus.settings.model_copy(update={setting: value}),
        corpus.paths,
        corpus.seed,
    )
    if setting == "discount":
        # Neither the steps nor the timing tests depend on `discount`.
        inputs = paths["steps"], paths["episodes"], paths["overview"]
        study = load_study(*inputs, settings, not corpus.has_timeline, seed)
        verdict = corpus.read_json("verdict")
    else:
        events, sessions = corpus.read_shards("events"), corpus.read_table("sessions")
        pipeline = CorpusPipeline.from_events(events, sessions, settings, seed, spill_directory)
        study, verdict = pipeline.study, pipeline.verdict
    point: dict[str, Any] = {"setting": setting, "value": value}
    if corpus.has_timeline:
        for test in ("outcome", "progress"):
            keys = ("finding", "p_value", "adjusted_p_value")
            point |= {f"{test}_{key}": verdict[test][key] for key in keys}
        point["placebo_p_value"] = verdict["progress"]["placebo_p_value"]
    rows = [point | _summarise_study(study, metric, corpus.has_timeline) for metric in METRICS]
    return pa.Table.from_pylist(rows, SWEEP)


def _summarise_study(study: SelectionStudy, metric: str, has_timeline: bool) -> dict[str, Any]:
    if study.skip_reason:
        return {"metric": metric}
    selection = study.select_features([metric])
    selected = [row for row in selection.to_pylist() if row["selected"]]
    row = {**selected[-1], "features": [iteration["feature"] for iteration in selected]}
    if has_timeline:
        table3 = build_dialogue_table(study.evaluate_policies([metric]), False).to_pylist()
        # The mean of a stalled policy is largely that of the logged tutors, who complete it.
        return row | {
            result["policy"]: None if result["stalled_folds"] else result["task_actions"]
            for result in table3
        }
    held_out = build_held_out_table(selection, study.select_features_by_fold([metric]))
    return row | {"held_out_value": held_out["value"][len(selected) - 1].as_py()}
