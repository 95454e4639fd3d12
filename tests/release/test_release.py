"""Files of release 0.1.0 stay readable, and its policies make the same decisions."""

import json
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import turncraft
from turncraft.online import schemas as grid_schemas
from turncraft.tabular.storage import read_json, read_table
from turncraft.turn_taking.inference.schemas import EFFECTS
from turncraft.turn_taking.ingest import schemas as ingest_schemas
from turncraft.turn_taking.selection import schemas as selection_schemas
from turncraft.turn_taking.simulation.calibration.schemas import TRIALS
from turncraft.turn_taking.states.schemas import TASK_ACTIONS

RELEASE = Path(__file__).parent / "0.1.0"
RESULTS = RELEASE / "results"
CORPORA = RESULTS / "turn_taking"
POLICIES = [
    "simulated/policy.json",
    "simulated/policy_ecr.json",
    "simulated_randomised/policy.json",
]
PARQUET_FILES = sorted(
    path.relative_to(RESULTS).as_posix() for path in RESULTS.rglob("*.parquet") if path.is_file()
)
# Today's schema of each artifact. The columns of `steps` depend on the config, so it has none.
SCHEMAS = {
    "costs": grid_schemas.COSTS,
    "curves": grid_schemas.CURVES,
    "decisions": ingest_schemas.DECISIONS,
    "effects": EFFECTS,
    "episodes": selection_schemas.EPISODES,
    "evaluation": selection_schemas.EVALUATION,
    "events": ingest_schemas.EVENTS,
    "fold_selection": selection_schemas.FOLD_SELECTION,
    "left_out": grid_schemas.LEFT_OUT,
    "pairwise_tests": grid_schemas.PAIRWISE_TESTS,
    "paper_tables": grid_schemas.PAPER_TABLES,
    "parameters": grid_schemas.PARAMETERS,
    "questions": grid_schemas.QUESTIONS,
    "returns": grid_schemas.RETURNS,
    "runs": grid_schemas.RUNS,
    "selection": selection_schemas.SELECTION,
    "sessions": ingest_schemas.SESSIONS,
    "steps": None,
    "summary": grid_schemas.SUMMARY,
    "task_actions": TASK_ACTIONS,
    "trials": TRIALS,
}
# The other columns of `decisions.parquet` are the input table's own features.
INPUT_FEATURES = {"errors", "seconds"}


@pytest.fixture(scope="module")
def analysis():
    """Today's analysis of the released `events.parquet`, with the released settings."""
    events, sessions = CORPORA / "simulated/events.parquet", RELEASE / "inputs/sessions.csv"
    return turncraft.analyse(str(events), str(sessions), bank_size=4, min_support=5)


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def select_keys(content, template):
    """Drop the keys of `content` that `template` lacks, at any depth: adding keys is allowed."""
    if not isinstance(template, dict):
        return content
    return {key: select_keys(content[key], value) for key, value in template.items()}


def test_fixtures_match_their_checksums():
    lines = (RELEASE / "SHA256SUMS").read_text().splitlines()
    expected = {name: digest for digest, name in map(str.split, lines)}
    actual = {
        path.relative_to(RELEASE).as_posix(): sha256(path.read_bytes()).hexdigest()
        for path in RELEASE.rglob("*")
        if path.is_file() and path.name != "SHA256SUMS"
    }
    assert actual == expected


@pytest.mark.parametrize("name", POLICIES)
def test_policy_keeps_every_field_when_loaded_and_saved(name, tmp_path):
    released = json.loads((CORPORA / name).read_text())
    policy = turncraft.Policy.load(CORPORA / name)
    assert policy.id == released["id"]
    assert policy.simulated and policy.references[""].solutions
    policy.save(tmp_path / "policy.json")
    assert select_keys(read_json(tmp_path / "policy.json"), released) == released


@pytest.mark.parametrize("explore", [False, True])
@pytest.mark.parametrize("name", POLICIES)
def test_policy_makes_the_released_decisions(name, explore, tmp_path):
    expected = pq.read_table(
        RELEASE / "expected/tutor_decisions.parquet",
        filters=[("policy", "==", name), ("explore", "==", explore)],
    ).drop_columns(["policy", "explore"])
    process = subprocess.run(
        [sys.executable, "-m", "turncraft", "decide", CORPORA / name, *["--explore"] * explore],
        input=(RELEASE / "inputs/tutor_requests.jsonl").read_text(),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    decisions = [json.loads(line) for line in process.stdout.splitlines()]
    assert len(decisions) == expected.num_rows == 182
    for decision, released in zip(decisions, expected.to_pylist(), strict=True):
        released["probability"] = pytest.approx(released["probability"], rel=1e-9)
        assert select_keys(decision, released) == released


def test_question_policy_takes_the_released_actions():
    policy = turncraft.QuestionPolicy.load(RESULTS / "algorithm_grid/policies/items.json")
    cases = read_json_lines(RELEASE / "expected/question_actions.jsonl")
    assert len(cases) == 175
    for case in cases:
        if case["action"] is None:
            with pytest.raises(turncraft.InputError):
                policy.next_action(case["heard"], case["confirmed"])
        else:
            action = policy.next_action(case["heard"], case["confirmed"])
            assert [action.kind, action.slot] == case["action"], case


def test_question_policy_keeps_every_field_when_loaded_and_saved(tmp_path):
    path = RESULTS / "algorithm_grid/policies/items.json"
    turncraft.QuestionPolicy.load(path).save(tmp_path / "items.json")
    released = json.loads(path.read_text())
    assert select_keys(read_json(tmp_path / "items.json"), released) == released


def test_live_log_is_read_in_full_and_gives_the_released_ticks():
    analysis = turncraft.analyse(str(RELEASE / "live.jsonl"))
    columns = ["session", "time", "actor", "event", "text", "distance", "speak", "probability"]
    columns += ["reason", "style", "policy_id"]
    expected = pd.DataFrame(read_json_lines(RELEASE / "live.jsonl"))[columns]
    assert analysis.exclusions.empty
    pd.testing.assert_frame_equal(analysis.events[columns], expected, check_dtype=False)
    ticks = pd.read_parquet(RELEASE / "expected/live_ticks.parquet")
    pd.testing.assert_frame_equal(analysis.ticks[ticks.columns], ticks)


@pytest.mark.parametrize("name", PARQUET_FILES)
def test_parquet_artifact_is_read_in_full_and_fits_the_current_schema(name):
    table = read_table(RESULTS / name)
    released = pq.read_table(RESULTS / name)
    assert table.num_rows > 0
    pd.testing.assert_frame_equal(table.to_pandas(), released.to_pandas())
    artifact = next(part for part in Path(name).parts if part.endswith(".parquet"))
    if schema := SCHEMAS[artifact.removesuffix(".parquet")]:
        fields = [field for field in table.schema if field.name not in INPUT_FEATURES]
        assert [(field.name, field.type) for field in fields] == [
            (field.name, schema.field(field.name).type) for field in fields
        ]


def test_released_events_are_read_in_full(analysis):
    expected = pd.read_parquet(CORPORA / "simulated/events.parquet")
    # The file has no `order` column, so events with equal times may be read in another order.
    actual, expected = (
        events.sort_values(["session", "time", "actor", "event"], ignore_index=True)
        for events in (analysis.events[expected.columns], expected)
    )
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("name", ["sessions", "task_actions"])
def test_released_events_give_the_released_table(analysis, name):
    expected = pd.read_parquet(CORPORA / f"simulated/{name}.parquet")
    pd.testing.assert_frame_equal(getattr(analysis, name)[expected.columns], expected)


@pytest.mark.parametrize("corpus", ["simulated", "simulated_randomised", "simulated_decisions"])
def test_current_verdict_has_every_released_key(analysis, corpus):
    released = read_json(CORPORA / corpus / "verdict.json")
    assert released["format_version"] == 1
    # Only the verdict of a `decisions` corpus has a headline.
    assert released.keys() - {"headline"} <= analysis.verdict.keys()
    for key, value in released.items():
        if isinstance(value, dict):
            assert value.keys() <= analysis.verdict[key].keys()
