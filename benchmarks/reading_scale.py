"""CPU time and peak memory of each stage from raw logs to distances, at two sizes.

The logs are simulated: many short sessions with a gradebook, which is the worst case for whatever
grows with the number of sessions. Each stage runs in its own process, as a job does.
"""

import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from timing import measure_cpu_seconds, print_table

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.tabular.storage import StoredShards, read_table, write_table
from turncraft.turn_taking.ingest.assembly import assemble_events
from turncraft.turn_taking.ingest.corpus import parse_files
from turncraft.turn_taking.ingest.sessions import join_sessions
from turncraft.turn_taking.ingest.settings import CorpusSettings
from turncraft.turn_taking.ingest.sharding.plan import plan_shards
from turncraft.turn_taking.ingest.sharding.spill import fetch_rows, write_spill
from turncraft.turn_taking.pipeline import build_references
from turncraft.turn_taking.states import shard_references
from turncraft.turn_taking.states.bursts import segment_edits
from turncraft.turn_taking.states.distances import measure_distances

SESSION_COUNTS = (10_000, 100_000)
EVENTS = ("edit", "edit", "message", "edit", "click", "edit", "message", "edit")
SETTINGS = TurnTakingConfig(language="java", bank_size=4)


class Corpus:
    """The stages, which exchange their results through files in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.spills = directory, [directory / "spill"]
        paths = {name: str(directory / f"{name}.csv") for name in ("events", "sessions")}
        self.settings = CorpusSettings.parse_values({"name": "log", **paths})

    def list_shards(self, name: str) -> list[Path]:
        return sorted((self.directory / name).iterdir())

    def write_logs(self, session_count: int) -> None:
        rng, names = np.random.default_rng(0), [f"s{number:07}" for number in range(session_count)]
        session, step = np.divmod(np.arange(session_count * len(EVENTS)), len(EVENTS))
        events = pd.DataFrame({"session": np.take(names, session), "event": np.take(EVENTS, step)})
        events["time"] = (1.7e9 + session + 5 * step + rng.random(len(step))).round(3)
        events["actor"] = np.where(events["event"] == "message", "tutor", "student")
        events["text"] = np.take([f"int x = {i};\n" * i for i in range(1, len(EVENTS) + 1)], step)
        events.sort_values("time").to_csv(self.directory / "events.csv", index=False)
        grades = pd.DataFrame(
            rng.integers(0, 100, (session_count, 2)), None, ["pretest", "posttest"]
        )
        grades = grades.assign(session=names, student=names, section=rng.integers(0, 9, len(names)))
        grades.assign(email=grades["student"] + "@example.org").to_csv(
            self.directory / "sessions.csv", index=False
        )

    def parse_logs(self) -> None:
        config = self.settings.build_parser_config(SETTINGS)
        write_spill(parse_files(config, self.settings), self.spills[0])

    def assemble_events(self) -> None:
        config = self.settings.build_parser_config(SETTINGS)
        for shard in plan_shards(self.spills, "auto"):
            tables = assemble_events(config, fetch_rows(shard, self.spills))
            for name, table in tables._asdict().items():
                write_table(table, self.directory / name / shard)

    def segment_edits(self) -> None:
        for path in self.list_shards("events"):
            bursts = segment_edits(read_table(path), SETTINGS.burst_gap)
            write_table(bursts, self.directory / "bursts" / path.name)

    def join_sessions(self) -> None:
        shards = (StoredShards(self.list_shards(name)) for name in ("statistics", "exclusions"))
        config = self.settings.build_outcome_config(SETTINGS)
        tables = join_sessions(config, *map(pa.concat_tables, shards), [])
        write_table(tables.sessions, self.directory / "sessions")

    def build_reference_solutions(self) -> None:
        paths = self.list_shards("bursts")
        sessions = read_table(self.directory / "sessions", shard_references.SESSION_TASKS.names)
        references = build_references(lambda _: StoredShards(paths), sessions, SETTINGS)
        shards, directory = [path.name for path in paths], self.directory / "references"
        shard_references.write_references(sessions, *references, shards, directory)

    def measure_distances(self) -> None:
        for path in self.list_shards("bursts"):
            references_path = self.directory / "references" / f"{path.name}.json"
            sessions, solutions, starters = shard_references.read_references(references_path)
            measure_distances(read_table(path), sessions, solutions, SETTINGS.language, starters)


# Whether the stage's job holds something for every session of the corpus, and not of one shard.
STAGES = {
    "parse_logs": True,
    "assemble_events": False,
    "segment_edits": False,
    "join_sessions": True,
    "build_reference_solutions": True,
    "measure_distances": False,
}


def measure_stage(directory: Path, stage: str) -> tuple[float, float]:
    """Return the CPU seconds and the process's peak megabytes."""
    pa.set_cpu_count(1)
    seconds, _ = measure_cpu_seconds(getattr(Corpus(directory), stage), repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    context = get_context("forkserver")
    context.set_forkserver_preload(["__main__"])
    results: dict[str, list[tuple[float, float]]] = {stage: [] for stage in STAGES}
    counts = [int(argument) for argument in sys.argv[1:]] or SESSION_COUNTS
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for count in counts:
            with tempfile.TemporaryDirectory() as directory:
                pool.submit(Corpus(Path(directory)).write_logs, count).result()
                for stage, measures in results.items():
                    measures.append(pool.submit(measure_stage, Path(directory), stage).result())
    rows = []
    for stage, [(small_seconds, small_peak), (seconds, peak)] in results.items():
        slope = (peak - small_peak) / (counts[1] - counts[0])
        limit = peak + slope * (1e6 - counts[1]) if STAGES[stage] else "one shard"
        rows.append(
            (stage, small_seconds, seconds, seconds / small_seconds, small_peak, peak, limit)
        )
    header = ["stage", *(f"{count:,} sessions, s" for count in counts), "ratio"]
    print_table([*header, *(f"{count:,}, MB" for count in counts), "a million, MB"], rows)


if __name__ == "__main__":
    main()
