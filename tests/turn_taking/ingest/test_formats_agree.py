"""One seeded corpus, written in every format and cut into files, gives the same events."""

import gzip
import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.ingest import parsed_rows, text_columns
from turncraft.turn_taking.ingest.assembly import assemble_events
from turncraft.turn_taking.ingest.corpus import parse_files, read_events
from turncraft.turn_taking.ingest.settings import CorpusSettings

PIECES = ["x", " = ", '"', "'", ",", ";", "\n", "\t", "é", "名", "\\", "{", "007", "NA"]
COLUMNS = ["session", "time", "actor", "event", "text"]
EPOCH = 1_743_429_599
SEEDS = range(4)


def generate_events(seed, gaps=(1, 250, 1500, 40_000)):
    """Events in their true order, with times in milliseconds from each session's start."""
    rng = random.Random(seed)
    events = []
    for session in sorted(["007", "7", "NA", "1e3", "é b"]):
        time, work = 0, ""
        for order in range(rng.randint(2, 20)):
            kind = rng.choice(["edit", "edit", "tutor", "student"]) if order else "edit"
            index, typed = rng.randint(0, len(work)), "".join(rng.choices(PIECES, k=3)) + "z"
            removed = work[index : index + rng.randint(0, 2)]
            if kind == "edit":
                work = work[:index] + typed + work[index + len(removed) :]
            events.append(
                {
                    **{"session": session, "ms": time, "time": time / 1000, "position": order},
                    "actor": "tutor" if kind == "tutor" else "student",
                    "event": "edit" if kind == "edit" else "message",
                    "text": {"edit": work, "tutor": typed, "student": None}[kind],
                    **{"SourceLocation": index, "InsertText": typed, "DeleteText": removed},
                }
            )
            time += rng.choice(gaps)
    return pd.DataFrame(events)


def as_rows(frame):
    return [tuple(row.values()) for row in pa.Table.from_pandas(frame[COLUMNS]).to_pylist()]


def compute_timestamps(frame):
    return pd.to_datetime(frame["ms"] + EPOCH * 1000, unit="ms")


def save_table(frame, path):
    kind = path.name.split(".")[1]
    if kind == "parquet":
        frame.to_parquet(path)
    elif kind == "xlsx":
        frame.to_excel(path, index=False, engine="openpyxl")
    elif kind == "jsonl":
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        path.write_text("".join(json.dumps(record, default=str) + "\n" for record in records))
    else:
        delimiters = {"csv": (",", "."), "tsv": ("\t", "."), "CSV": (";", ",")}[kind]
        frame.to_csv(path, index=False, sep=delimiters[0], decimal=delimiters[1])
    if kind != "xlsx" and len(frame) % 2:
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["csv", "CSV", "tsv", "jsonl", "parquet", "xlsx"])
def test_every_file_type_gives_the_same_events(tmp_path, load_corpus, select_rows, seed, kind):
    expected_events = generate_events(seed)
    times = [
        expected_events["time"],
        expected_events["time"] + EPOCH,
        expected_events["ms"] + EPOCH * 1000,
        compute_timestamps(expected_events),
    ]
    shuffled = expected_events.assign(time=times[seed])[COLUMNS].sample(frac=1, random_state=seed)
    for part in range(3):
        save_table(shuffled[part::3], tmp_path / f"{part}.{kind}")
    corpus = load_corpus(events=str(tmp_path))
    assert select_rows(corpus.events, *COLUMNS) == as_rows(expected_events)
    assert corpus.exclusions.num_rows == 0


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_in_memory_tables_give_the_same_events(select_rows, seed):
    frame = generate_events(seed)[COLUMNS]
    table = pa.Table.from_pandas(frame)
    categories = frame.astype({"session": "category", "text": object}).set_index("session")
    for table_input in (frame, categories, table, table.to_pylist(), [frame[::2], table[1:]]):
        assert select_rows(read_events(table_input).events, *COLUMNS) == as_rows(frame)


@pytest.mark.parametrize("seed", SEEDS[:2])
@pytest.mark.parametrize("code", ["column", "table", "directories", "keystrokes"])
def test_every_progsnap2_code_representation_gives_the_same_events(
    write_file, load_corpus, select_rows, seed, code
):
    expected_events = generate_events(seed, gaps=(0, 0, 250, 1500))
    types = {"tutor": "Intervention", "student": "X-HintRequest"}
    main = pd.DataFrame(
        {
            "SubjectID": expected_events["session"],
            "ClientTimestamp": compute_timestamps(expected_events),
            "Order": expected_events["position"],
            "EventType": expected_events["actor"]
            .map(types)
            .mask(expected_events["event"] == "edit", "File.Edit"),
            "InterventionMessage": expected_events["text"],
        }
    )
    states = (
        expected_events["text"][expected_events["event"] == "edit"]
        .rename("Code")
        .rename_axis("CodeStateID")
    )
    if code == "column":
        main["X-CodeState"] = expected_events["text"]
    elif code == "keystrokes":
        main = main.join(expected_events[["SourceLocation", "InsertText", "DeleteText"]])
    else:
        main["CodeStateID"] = main.index
        files = {f"{state}/main.py": text for state, text in states.items()}
        for name, content in (
            {"CodeStates.csv": states.to_csv()} if code == "table" else files
        ).items():
            write_file(f"set/CodeStates/{name}", content)
    write_file("set/MainTable.csv", main.sample(frac=1, random_state=seed).to_csv(index=False))
    assert select_rows(load_corpus(format="progsnap2", path="set").events, *COLUMNS) == as_rows(
        expected_events
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_assembly_is_independent_of_row_order_and_sharding(tmp_path, seed):
    frame = generate_events(seed, gaps=(0, 0, 1000))[COLUMNS]
    for part, start in enumerate(range(0, len(frame), 20)):
        save_table(frame[start : start + 25], tmp_path / f"{part}.csv")
    corpus = CorpusSettings.parse_values({"name": "test", "events": str(tmp_path)})
    config = corpus.build_parser_config(TurnTakingConfig())
    table = parsed_rows.concat_rows(parse_files(config, corpus))
    unsharded = assemble_events(config, table)
    shuffled = table.take(random.Random(seed).sample(range(len(table)), len(table)))
    shards = [
        assemble_events(config, shuffled.filter(pa.compute.field("session") == session))
        for session in frame["session"].unique()
    ]
    for expected, parts in zip(unsharded, zip(*shards, strict=True), strict=True):
        assert pa.concat_tables(parts).equals(expected)
    last = frame[frame["event"] == "edit"].groupby("session")["text"].last()
    actual = unsharded.events.to_pandas().query("event == 'edit'").groupby("session")["text"].last()
    assert actual.to_dict() == last.to_dict()


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_live_tutor_log_round_trips_through_each_file_type(tmp_path, kind):
    style = json.dumps({"idle_time": [0.5, -1]})
    log = [
        {"actor": "student", "event": "status", "distance": 9.0},
        {"actor": "tutor", "event": "decision", "speak": False, "probability": 0.125}
        | {"reason": "policy", "style": style, "policy_id": "0012", "distance": 9.0},
        {"actor": "student", "event": "edit", "text": "x", "distance": 8.0},
        {"actor": "tutor", "event": "message"},
        {"actor": "tutor", "event": "message"},
    ]
    log = [{"session": "a", "time": 0.0, "order": index, **row} for index, row in enumerate(log)]
    save_table(pd.DataFrame(log), tmp_path / f"log.{kind}")
    for table_input in (log, pd.DataFrame(log), tmp_path):
        events = read_events(table_input).events.to_pylist()
        actual = [
            {name: value for name, value in row.items() if value is not None} for row in events
        ]
        assert [row | {"order": index} for index, row in enumerate(actual)] == log


@pytest.mark.parametrize("min_slice_bytes", [1, 40, 10**6])
@pytest.mark.parametrize("indices", [[], [0, 1, 2, 4, 5], [2, 0, 5, 3, 4], [5, 0, 4, 1]])
def test_taking_texts_by_chunk_equals_arrows_take(monkeypatch, min_slice_bytes, indices):
    monkeypatch.setattr(text_columns, "MIN_SLICE_BYTES", min_slice_bytes)
    texts = pa.chunked_array([["a", None, "bc"], [], ["", "d", "é"]], pa.large_string())
    indices = np.array(indices, np.int64)
    assert text_columns.take_text(texts, indices).equals(texts.take(indices))
