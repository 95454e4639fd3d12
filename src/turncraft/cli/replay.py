"""Show where a policy would have spoken in a recorded session, and where the tutor did.

Prints the ticks at which either spoke, and writes every tick as CSV and the timeline as PNG. The
student in the recording did not react to the policy, so this shows timing and not outcomes.
"""

import argparse
from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from turncraft.errors import InputError
from turncraft.progress import log_elapsed_time
lazy from turncraft.config.turn_taking import TurnTakingConfig
lazy from turncraft.report.session_figure import draw_session
lazy from turncraft.tabular.atomic import write_atomically
lazy from turncraft.tabular.csv_writer import write_csv
lazy from turncraft.turn_taking.ingest.corpus import read_sharded_corpus
lazy from turncraft.turn_taking.ingest.settings import CorpusSettings
lazy from turncraft.turn_taking.runtime.policy import Policy
lazy from turncraft.turn_taking.runtime.replay import replay_session

# Stored in the PNG's metadata, to identify the file as this command's output.
_PNG_SOFTWARE = "turncraft replay"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("policy", help="a policy file")
    parser.add_argument("events", help="a log in the events format, or a run's events.parquet")
    parser.add_argument("--session", help="the session to replay (default: the first)")
    parser.add_argument("--task", help="its task, if the policy has several and the log names none")
    parser.add_argument("--seed", type=int, default=0, help="determines the policy's draws")
    parser.add_argument(
        "--out", type=Path, default="replay", help="writes OUT.csv and OUT.png (default: replay)"
    )


@log_elapsed_time("replaying")
def run_command(arguments: argparse.Namespace) -> int:
    """Replay one session, write both output files, and return the exit status."""
    policy = Policy.load(arguments.policy)
    sessions, session, events = _read_session(arguments.events, arguments.session, policy)
    in_session = pc.field("session") == session
    task = arguments.task
    if task is None and list(policy.references) != [""]:
        task = sessions.filter(in_session)["task"][0].as_py() or None
    reference = policy.get_reference(task)
    # A logged task without a reference is no error: it uses the logged timing, as it does live.
    if policy.references and not reference and (task is None or arguments.task):
        task_names = ", ".join(f'"{name}"' for name in sorted(policy.references)[:20])
        raise InputError(f"--task must name one of the policy's tasks: {task_names}.")
    ticks = replay_session(policy, events, reference, arguments.seed)
    if not ticks:
        raise InputError(f'session "{session}" ends before its first tick.')

    csv_path, png_path = Path(f"{arguments.out}.csv"), Path(f"{arguments.out}.png")
    _check_overwrite(csv_path, f"\ufeff{','.join(ticks[0])}\r\n")
    _check_overwrite(png_path, f"tEXtSoftware\0{_PNG_SOFTWARE}")
    figure = draw_session(events, ticks)
    with write_atomically(png_path) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=150, metadata={"Software": _PNG_SOFTWARE})
        write_csv(pa.Table.from_pylist(ticks), csv_path)

    print(f"{'time':>9}  tutor  policy  probability  reason")
    for tick in ticks:
        if tick["tutor_moves_begun"] or tick["speak"]:
            actual, decided = ("speaks" if tick[k] else "-" for k in ("tutor_moves_begun", "speak"))
            probability, reason = tick["probability"], tick["reason"]
            print(f"{tick['time']:9.1f}  {actual:6} {decided:7} {probability:11.2f}  {reason}")
    tutor_count, policy_count = (sum(t[k] for t in ticks) for k in ("tutor_moves_begun", "speak"))
    print(
        f'Session "{session}" (of {len(sessions)}): in {len(ticks)} ticks the tutor made '
        f"{tutor_count} moves, and the policy would have made {policy_count}. "
        f"Wrote {csv_path} and {png_path}."
    )
    return 0


def _read_session(
    path: str, session: str | None, policy: Policy
) -> tuple[pa.Table, str, list[dict[str, Any]]]:
    """Return the log's sessions, and the name and events of `session`, by default the first."""
    extras = [
        {"name": feature.name} | ({} if feature.numeric else {"categories": list(feature.labels)})
        for feature in policy.features
        if feature.name in policy.initial
    ]
    settings = TurnTakingConfig.parse_values({"target": "own", "extra_features": extras})
    corpus = CorpusSettings.parse_values({"name": "events", "events": path})
    with TemporaryDirectory(prefix="turncraft-") as name:
        shards, tables = read_sharded_corpus(corpus, corpus.resolve_settings(settings), Path(name))
        names = tables.sessions["session"].to_pylist()
        session = min(names) if session is None else session
        if session not in names:
            raise InputError(f'{path} has no session "{session}". One is "{min(names)}".')
        events = pa.concat_tables(shard.filter(pc.field("session") == session) for shard in shards)
    return tables.sessions, session, events.to_pylist()


def _check_overwrite(path: Path, signature: str) -> None:
    """Raise `InputError` if `path` exists, unless it is a file with `signature` near its start."""
    if path.is_file():
        with path.open("rb") as file:
            if signature.encode() in file.read(len(signature) + 64):
                return
    if path.exists(follow_symlinks=False):
        raise InputError(
            f"{path} exists and is not the output of an earlier replay with the same features. "
            "Choose another --out, or remove the file."
        )
