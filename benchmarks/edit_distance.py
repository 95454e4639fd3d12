"""Tokenising and edit distance, against one regular expression and rapidfuzz on each snapshot."""

import re

import numpy as np
from peers.distances import TOKEN
from rapidfuzz.distance import Levenshtein
from timing import measure_cpu_seconds, print_table

from turncraft.turn_taking.simulation.program import JavaProgram
from turncraft.turn_taking.timeline.edit_distance import EditDistanceCalculator
from turncraft.turn_taking.timeline.tokenizer import Tokenizer

SESSION_COUNT = 5
SNAPSHOTS_PER_SESSION = 300


def generate_snapshots(token_count: int, order: str, seed: int) -> list[str]:
    """Return the snapshots of a simulated program with distinct lines. The last is complete."""
    rng = np.random.default_rng(seed)
    lines = "".join(JavaProgram(token_count, rng).tokens).split("\n")
    variables = r"\b(score|points|gold|total|coins)\b"
    lines = [re.sub(variables, rf"\g<1>{index // 2}", line) for index, line in enumerate(lines)]
    ranks = np.arange(len(lines)) if order == "top down" else rng.permutation(len(lines))
    snapshots = []
    for lines_written in np.linspace(0, len(lines), SNAPSHOTS_PER_SESSION):
        pairs = zip(lines, np.clip(lines_written - ranks, 0, 1), strict=True)
        prefixes = (line[: round(fraction * len(line))] for line, fraction in pairs if fraction)
        snapshots.append("\n".join(prefixes))
    return snapshots


def measure_with_turncraft(snapshots: list[str]) -> list[int]:
    calculator = EditDistanceCalculator.from_final_snapshot(Tokenizer("java"), snapshots[-1])
    return [calculator.measure_distance(snapshot) for snapshot in snapshots]


def measure_with_baseline(snapshots: list[str]) -> list[int]:
    final = list(filter(None, TOKEN.findall(snapshots[-1])))
    return [Levenshtein.distance(list(filter(None, TOKEN.findall(s))), final) for s in snapshots]


def compare_implementations(token_count: int, order: str) -> list[object]:
    sessions = [generate_snapshots(token_count, order, seed) for seed in range(SESSION_COUNT)]
    seconds, actual = measure_cpu_seconds(lambda: [*map(measure_with_turncraft, sessions)])
    baseline, expected = measure_cpu_seconds(lambda: [*map(measure_with_baseline, sessions)])
    assert actual == expected
    scale = 1e6 / (SESSION_COUNT * SNAPSHOTS_PER_SESSION)
    return [token_count, order, seconds * scale, baseline * scale, baseline / seconds]


def main() -> None:
    print_table(
        ["tokens", "line order", "turncraft, µs per snapshot", "baseline, µs", "speed-up"],
        [
            compare_implementations(n, order)
            for n in (300, 3000)
            for order in ("top down", "random")
        ],
    )


if __name__ == "__main__":
    main()
