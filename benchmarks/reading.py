"""Reading logs against pandas: to sorted Parquet, and in a new process to edit distances.

The first baseline is `read_csv` or its equivalent, a stable sort, subtraction of each session's
start time, and `to_parquet`. It holds the whole file in memory and validates nothing. turncraft
runs once in memory, as `analyse` does, and once by the workflow's stages: parse, spill to disk by
session, then assemble and write each shard.
The second baseline is `peers/distances.py`. All logs are simulated.
"""

import compileall
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import get_cpu_seconds, measure_cpu_seconds, print_table

import turncraft
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import write_table
from turncraft.turn_taking.ingest.assembly import assemble_events
from turncraft.turn_taking.ingest.corpus import parse_files, read_events
from turncraft.turn_taking.ingest.settings import CorpusSettings
from turncraft.turn_taking.ingest.sharding.plan import plan_shards
from turncraft.turn_taking.ingest.sharding.spill import fetch_rows, write_spill

CONCURRENT_SESSIONS = 25
REPEATS = 2
PRINT_DISTANCES = (
    "import sys, turncraft; analysis = turncraft.analyse(sys.argv[1], target='own'); "
    "print(analysis.task_actions['distance'].astype(int).tolist())"
)
PROGRAM = "".join(f'    int v{line} = read("x{line}", {line});\n' for line in range(40))


def generate_log(session_count: int, events_per_session: int) -> pd.DataFrame:
    """Return keystrokes and chat in time order, with `CONCURRENT_SESSIONS` interleaved."""
    rng = np.random.default_rng(0)
    session, step = np.divmod(np.arange(session_count * events_per_session), events_per_session)
    elapsed_ms = rng.integers(50, 900, (session_count, events_per_session)).cumsum(axis=1).ravel()
    start_ms = 1_700_000_000_000 + session // CONCURRENT_SESSIONS * 1000 * events_per_session
    is_chat = rng.random(len(step)) < 0.05
    lengths = step * len(PROGRAM) // events_per_session + 1
    frame = pd.DataFrame(
        {
            "session": [f"s{number:05}" for number in session],
            "time": (start_ms + elapsed_ms) / 1000,
            "actor": np.where(is_chat, "tutor", "student"),
            "event": np.where(is_chat, "message", "edit"),
            "text": [
                "Try that loop again" if chat else f"// {number}\n{PROGRAM[:length]}"
                for chat, number, length in zip(is_chat, session, lengths, strict=True)
            ],
            "distance": np.where(is_chat, np.nan, len(PROGRAM) - lengths + 1),
        }
    )
    return frame.sort_values("time", kind="stable")


def convert_with_pandas(path: Path, output_path: Path) -> None:
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path)
    elif path.suffix in (".json", ".jsonl"):
        frame = pd.read_json(path, lines=path.suffix == ".jsonl", dtype=False, precise_float=True)
    else:
        frame = pd.read_csv(path, dtype={"session": str})
    if not pd.api.types.is_numeric_dtype(frame["time"]):
        frame["time"] = pd.to_datetime(frame["time"], format="ISO8601").dt.as_unit("us")
        frame["time"] = frame["time"].astype("int64") / 1e6
    frame = frame.sort_values(["session", "time"], kind="stable", ignore_index=True)
    frame["time"] -= frame.groupby("session", sort=False)["time"].transform("first")
    frame.to_parquet(output_path, compression="zstd")


def convert_with_turncraft(path: Path, output_path: Path) -> Counter[str]:
    """Return the CPU seconds of each stage."""
    shutil.rmtree(output_path, ignore_errors=True)
    stage_seconds, last_time = Counter(), get_cpu_seconds()

    def record_stage(stage: str, result=None):
        nonlocal last_time
        previous_time, last_time = last_time, get_cpu_seconds()
        stage_seconds[stage] += last_time - previous_time
        return result

    def iter_parsed_tables():
        for table in parse_files(parser_config, corpus):
            yield record_stage("parse", table)
            record_stage("shuffle")

    corpus = CorpusSettings.parse_values({"name": "log", "events": str(path)})
    parser_config = corpus.build_parser_config(TurnTakingConfig())
    spills = [output_path / "rows"]
    write_spill(iter_parsed_tables(), spills[0])
    for name in plan_shards(spills, "auto"):
        rows = record_stage("shuffle", fetch_rows(name, spills))
        events = record_stage("assemble", assemble_events(parser_config, rows).events)
        record_stage("write", write_table(events, output_path / "events" / f"{name}.parquet"))
    return stage_seconds


def convert_in_memory(path: Path, output_path: Path) -> None:
    write_table(read_events(path).events, output_path)


def measure_alternately(*functions: Callable[[], object]) -> list[tuple[float, object]]:
    """Return the CPU seconds and the result of each function's fastest call."""
    rounds = [[measure_cpu_seconds(f, repeats=1) for f in functions] for _ in range(REPEATS)]
    return [min(calls, key=lambda call: call[0]) for calls in zip(*rounds, strict=True)]


def compare_implementations(name: str, path: Path) -> tuple[object, ...]:
    baseline_path, output_path = path.with_name("pandas.out"), path.with_name("turncraft")
    memory_path = path.with_name("turncraft.out")
    (baseline_seconds, _), (memory_seconds, _), (seconds, stage_seconds) = measure_alternately(
        partial(convert_with_pandas, path, baseline_path),
        partial(convert_in_memory, path, memory_path),
        partial(convert_with_turncraft, path, output_path),
    )
    expected = pd.read_parquet(baseline_path)
    for result_path in (memory_path, output_path / "events"):
        actual = pd.read_parquet(result_path, columns=list(expected))
        actual = actual.sort_values("session", kind="stable", ignore_index=True)
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=0, atol=1e-6)
    megabytes = path.stat().st_size / 1e6
    path.unlink()
    fractions = ", ".join(
        f"{stage} {cost / stage_seconds.total():.0%}" for stage, cost in stage_seconds.items()
    )
    return (
        name,
        f"{len(actual):,}",
        megabytes,
        baseline_seconds,
        baseline_seconds / memory_seconds,
        baseline_seconds / seconds,
        fractions,
    )


def write_event_files(directory: Path):
    path = directory / "events.csv"
    keystrokes = generate_log(200, 1500).drop(columns="distance")
    keystrokes.to_csv(path, index=False)
    yield "CSV, a snapshot per keystroke", path
    dates = pd.to_datetime((keystrokes["time"] * 1000).round(), unit="ms", utc=True)
    keystrokes.assign(time=dates).to_csv(path, index=False)
    yield "the same with dates and zones", path
    generate_log(4000, 500).drop(columns="text").to_csv(path, index=False)
    yield "CSV, distances only", path
    keystrokes.to_json(path := directory / "events.jsonl", orient="records", lines=True)
    yield "JSON Lines, a snapshot per keystroke", path
    keystrokes.to_json(path := directory / "events.json", orient="records")
    yield "JSON array, a snapshot per keystroke", path
    keystrokes.to_parquet(path := directory / "events.parquet", index=False)
    yield "Parquet, a snapshot per keystroke", path


def run_python(*arguments: object) -> bytes:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def compare_distances(session_count: int, directory: Path) -> tuple[object, ...]:
    path = directory / "simulated.csv"
    events = turncraft.simulate(seed=1000, sessions=session_count).events
    pyarrow.csv.write_csv(events.select(["session", "time", "actor", "event", "text"]), path)
    (baseline_seconds, expected), (seconds, actual) = measure_alternately(
        partial(run_python, Path(__file__).parent / "peers" / "distances.py", path),
        partial(run_python, "-c", PRINT_DISTANCES, path),
    )
    assert actual == expected
    size = f"{session_count:,}", f"{len(events):,}", path.stat().st_size / 1e6
    return *size, baseline_seconds, seconds, baseline_seconds / seconds


def write_other_formats(directory: Path):
    """Yield the name, row count and `turncraft check` arguments of one corpus in each format."""
    events = generate_log(500, 40).drop(columns="distance")
    events[:6].to_csv(directory / "tiny.csv", index=False)
    yield "a tiny CSV (start-up)", 6, [directory / "tiny.csv"]
    (directory / "sessions").mkdir()
    for session, rows in events.groupby("session"):
        rows.to_csv(directory / "sessions" / f"{session}.csv", index=False)
    yield "500 CSV files", len(events), [directory / "sessions"]
    dates = pd.to_datetime(events["time"], unit="s").dt.strftime("%m/%d/%Y %I:%M:%S %p")
    events.assign(time=dates).to_csv(directory / "saved.csv.gz", index=False, sep=";")
    yield "gzipped, semicolons, US dates", len(events), [directory / "saved.csv.gz"]
    events.to_excel(directory / "events.xlsx", index=False)
    yield "xlsx", len(events), [directory / "events.xlsx"]
    main_table = pd.DataFrame({"SubjectID": events["session"], "ServerTimestamp": events["time"]})
    main_table = main_table.assign(EventType="File.Edit", CodeStateID=events.index)
    for name in ("states", "keys"):
        (directory / name).mkdir()
    main_table.to_csv(directory / "states/MainTable.csv")
    events["text"].rename("Code").to_csv(
        directory / "states/CodeStates.csv", index_label="CodeStateID"
    )
    yield "ProgSnap2, table of states", len(events), ["--format=progsnap2", directory / "states"]
    main_table.assign(InsertText=PROGRAM[:30], SourceLocation=0).to_csv(
        directory / "keys/MainTable.csv"
    )
    yield "ProgSnap2, keystrokes", len(events), ["--format=progsnap2", directory / "keys"]


def measure_check_seconds(arguments: list) -> float:
    run_check = partial(run_python, "-m", "turncraft", "check", *arguments)
    return measure_cpu_seconds(run_check, repeats=1)[0]


def main() -> None:
    pa.set_cpu_count(1)
    # An installed package has its bytecode, as the baseline's libraries do.
    compileall.compile_dir(Path(turncraft.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as directory:
        print_table(
            ["events file", "rows", "MB", "pandas, s", "in memory, ×", "workflow, ×", "by stage"],
            [
                compare_implementations(name, path)
                for name, path in write_event_files(Path(directory))
            ],
        )
        print_table(
            ["sessions", "rows", "MB", "script, s", "turncraft, s", "speed-up"],
            [compare_distances(count, Path(directory)) for count in (66, 1000)],
        )
        logs = write_other_formats(Path(directory))
        print_table(
            ["turncraft check", "rows", "CPU s"],
            [
                (name, f"{count:,}", measure_check_seconds(arguments))
                for name, count, arguments in logs
            ],
        )


if __name__ == "__main__":
    main()
