"""For each shard, what measuring its distances needs: its sessions' tasks and their solutions.

A shard's file holds no outcomes and no other shard's tasks, so changes to those leave it unchanged.
"""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

import pyarrow as pa

from turncraft.tabular.directories import update_directory
from turncraft.tabular.storage import read_json
from turncraft.turn_taking.ingest.sharding.names import group_by_shard
from turncraft.turn_taking.states.reference_solutions import ReferenceSolutions

SESSION_TASKS = pa.schema([(name, pa.string()) for name in ("session", "student", "task")])


def write_references(
    sessions: pa.Table,
    solutions: ReferenceSolutions,
    starters: Mapping[str, str],
    shards: Collection[str],
    directory: Path,
) -> None:
    """Write `<shard>.json` in `directory` for each of `shards`. `sessions` has SESSION_TASKS."""
    with update_directory(directory) as staging:
        for shard, indices in group_by_shard(sessions["session"].to_pylist(), shards).items():
            columns = sessions.take(pa.array(indices, pa.int64())).to_pydict()
            tasks = set(columns["task"])
            content = {
                "sessions": columns,
                "solutions": solutions.select_tasks(tasks).to_json(),
                "starters": {task: starters[task] for task in tasks & starters.keys()},
            }
            (staging / f"{shard}.json").write_text(json.dumps(content, sort_keys=True))


def read_references(path: str | Path) -> tuple[pa.Table, ReferenceSolutions, dict[str, str]]:
    """Return the sessions, the reference solutions and the starter code in one shard's file."""
    content = read_json(path)
    solutions = ReferenceSolutions.from_json(content["solutions"])
    return pa.table(content["sessions"], SESSION_TASKS), solutions, content["starters"]
