import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turncraft.turn_taking.ingest.sharding import plan
from turncraft.turn_taking.ingest.sharding.names import KEY_COUNT, compute_shard_key, group_by_shard
from turncraft.turn_taking.ingest.sharding.plan import MAX_SHARD_BYTES, plan_shards
from turncraft.turn_taking.ingest.sharding.spill import fetch_rows, write_spill


def build_rows(sessions, first=0, weight=1):
    numbers = range(first, first + len(sessions))
    return pa.table({"session": sessions, "number": numbers, "_weight": [weight] * len(sessions)})


def plan_batches(directory, batches, shard_count):
    spills = [directory / str(index) for index in range(len(batches))]
    for tables, spill in zip(batches, spills, strict=True):
        write_spill(tables, spill)
    return plan_shards(spills, shard_count)


def fetch_shards(directory, plans):
    return {
        shard: fetch_rows(shard, [directory / name for name in shard_plan["spills"]])
        for shard, shard_plan in plans.items()
    }


_names = st.lists(st.text("ab0é ", max_size=3), min_size=1, max_size=30)


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.lists(_names, min_size=2, max_size=5), st.sampled_from([1, 3, 8, 1000]))
def test_every_row_reaches_the_one_shard_of_its_session(files, count):
    tables = [build_rows(sessions, 100 * number) for number, sessions in enumerate(files)]
    with tempfile.TemporaryDirectory() as directory:
        shards = plan_batches(Path(directory), [tables[::2], tables[1::2]], count)
        fetched = fetch_shards(Path(directory), shards)
    whole = pa.concat_tables(tables)
    for name, positions in group_by_shard(whole["session"].to_pylist(), shards).items():
        assert fetched[name].sort_by("number") == whole.take(positions)


def test_sessions_that_share_a_piece_are_told_apart(tmp_path):
    table = build_rows([f"s{number}" for number in range(100)])
    shards = plan_batches(tmp_path, [[table]], 1000)
    assert len({shard["checksum"] for shard in shards.values()}) < len(shards)
    fetched = pa.concat_tables(fetch_shards(tmp_path, shards).values())
    assert fetched.sort_by("number") == table


def test_rows_added_to_a_file_change_only_their_shards_digest(tmp_path):
    sessions = [f"s{number}" for number in range(200)]
    before = plan_batches(tmp_path / "before", [[build_rows(sessions)]], 8)
    after = plan_batches(tmp_path / "after", [[build_rows([*sessions, "s7"])]], 8)
    changed = [name for name in before if before[name]["checksum"] != after[name]["checksum"]]
    assert changed == [name for name, indices in group_by_shard(["s7"], before).items() if indices]


def test_shards_stay_within_their_weight_however_heavy_the_corpus(tmp_path):
    table = build_rows([f"s{number}" for number in range(3000)], weight=5 * 2**20)
    shards = fetch_shards(tmp_path, plan_batches(tmp_path, [[table]], "auto")).values()
    assert max(sum(shard["_weight"].to_pylist()) for shard in shards) <= MAX_SHARD_BYTES
    assert len(shards) <= 128


@pytest.mark.parametrize(("max_bytes", "is_split"), [(MAX_SHARD_BYTES, False), (15_000, True)])
def test_shards_in_one_process_hold_whole_sessions(monkeypatch, max_bytes, is_split):
    monkeypatch.setattr(plan, "MAX_SHARD_BYTES", max_bytes)
    tables = [build_rows([f"s{number}" for number in range(20)], 20 * part) for part in range(3)]
    shards = list(plan.iter_shards(tables))
    assert (len(shards) > 1) == is_split
    assert sum(len(shard["session"].unique()) for shard in shards) == 20
    assert pa.concat_tables(shards).sort_by("number") == pa.concat_tables(tables)


def test_names_that_count_up_spread_evenly():
    sixteenths = [compute_shard_key(f"s{number:04}") * 16 // KEY_COUNT for number in range(4000)]
    assert all(190 < sixteenths.count(part) < 310 for part in range(16))
