"""Greedy selection with both metrics, against pandas groupby and QuantEcon's DiscreteDP.

The Deep Thought row needs the public data sets, in the directory that TURNCRAFT_DATA names.

Both implementations start from the unbinned steps in memory, score each feature subset once, and
must agree on every selected feature and on its ECR and SR. The baseline uses integer bin indices,
sparse matrices for large models, and policy iteration.
"""

import os
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from quantecon.markov import DiscreteDP
from scipy import sparse
from timing import measure_cpu_seconds, print_table

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.ingest.formats.decisions import read_decisions
from turncraft.turn_taking.ingest.settings import CorpusSettings
from turncraft.turn_taking.selection.decision_study import DecisionStudy
from turncraft.turn_taking.selection.episodes import (
    build_decision_episode_table,
    build_episode_table,
)
from turncraft.turn_taking.selection.turn_study import TurnStudy
from turncraft.turn_taking.simulation.corpus import simulate
from turncraft.turn_taking.states.binning import compute_tertile_edges
from turncraft.turn_taking.states.bursts import segment_edits
from turncraft.turn_taking.states.distances import measure_distances
from turncraft.turn_taking.states.reference_solutions import ReferenceSolutions
from turncraft.turn_taking.states.steps import build_steps
from turncraft.turn_taking.timeline.features import STATE_FEATURES

DENSE_STATE_LIMIT = 150
TIE_TOLERANCE = 1e-9

# The feature, ECR and SR of each iteration.
type Ordering = list[tuple[str, float, float]]


def select_with_baseline(
    table: pd.DataFrame, bin_indices: pd.DataFrame, settings: TurnTakingConfig
) -> Ordering:
    """Select by ECR and then by SR. `table` has the columns `session`, `action` and `reward`."""
    is_last = (table.session != table.session.shift(-1)).to_numpy()
    is_first = np.roll(is_last, 1)
    steps = pd.DataFrame({"action": pd.factorize(table.action)[0], "reward": table.reward})

    @cache
    def score_subset(subset: frozenset[str]) -> tuple[float, float]:
        state = bin_indices.groupby(sorted(subset), sort=False).ngroup().to_numpy()
        terminal = state.max() + 1
        transitions = steps.assign(
            state=state, successor=np.where(is_last, terminal, np.roll(state, -1))
        )
        counts = transitions.groupby(["state", "action", "successor"]).reward.agg(["size", "sum"])
        states, actions, successors = (
            counts.index.get_level_values(n).to_numpy() for n in range(3)
        )
        is_new_pair = np.append(True, (np.diff(states) != 0) | (np.diff(actions) != 0))
        pair = np.cumsum(is_new_pair) - 1
        visits = np.bincount(pair, counts["size"])
        probabilities = np.append(counts["size"].to_numpy() / visits[pair], 1)
        coordinates = np.append(pair, len(visits)), np.append(successors, terminal)
        matrix = sparse.csr_matrix((probabilities, coordinates))
        matrix = matrix.toarray() if terminal < DENSE_STATE_LIMIT else matrix
        rewards = np.append(np.bincount(pair, counts["sum"]) / visits, 0)
        pairs = np.append(states[is_new_pair], terminal), np.append(actions[is_new_pair], 0)
        values = DiscreteDP(rewards, matrix, settings.discount, *pairs).solve("pi").v
        q = np.full((terminal + 1, 2), np.nan)
        q[pairs] = rewards + settings.discount * (matrix @ values)
        q = q[~np.isnan(q).any(axis=1)]
        gap, magnitude = np.ptp(q, axis=1), np.abs(q).mean(axis=1)
        ratios = np.divide(
            gap, magnitude, out=np.zeros(len(q)), where=gap > TIE_TOLERANCE * magnitude.max()
        )
        return values[state[is_first]].mean(), ratios.mean()

    ordering = []
    for metric in (0, 1):
        selected, remaining = frozenset(), list(bin_indices)
        while remaining and len(selected) < settings.max_features:
            scores = np.array([score_subset(selected | {name})[metric] for name in remaining])
            name = remaining.pop(
                np.argmax(scores >= scores.max() - TIE_TOLERANCE * abs(scores.max()))
            )
            selected |= {name}
            ordering.append((name, *score_subset(selected)))
    return ordering


def compute_bin_indices(values: pd.Series, edges: list[float]) -> np.ndarray:
    return np.searchsorted(edges, values, side="right")


def compare_implementations(
    name: str,
    run_turncraft: Callable[[], pa.Table],
    run_baseline: Callable[[], Ordering],
    repeats: int,
):
    seconds, selection = measure_cpu_seconds(run_turncraft)
    baseline_seconds, expected = measure_cpu_seconds(run_baseline, repeats)
    features, *scores = zip(*expected, strict=True)
    assert selection["feature"].to_pylist() == list(features)
    np.testing.assert_allclose([selection["ecr"], selection["sr"]], scores, rtol=1e-6, atol=1e-8)
    return name, seconds, baseline_seconds, f"{baseline_seconds / seconds:.1f}×"


def compare_on_simulation(session_count: int, distinct_count: int):
    """Compare on `session_count` sessions: copies of `distinct_count`, with random outcomes."""
    settings = TurnTakingConfig()
    events, session_table = simulate(sessions=distinct_count, snapshots="distance")
    session_table = session_table.select(["session"]).append_column(
        "student", session_table["session"]
    )
    session_table = session_table.append_column("task", [[""] * distinct_count])
    distances = measure_distances(
        segment_edits(events, settings.burst_gap), session_table, ReferenceSolutions(), "java", {}
    )
    steps = build_steps(events, distances, settings).to_pandas()
    copies = [
        steps.assign(session=f"{copy:02}" + steps.session)
        for copy in range(session_count // distinct_count)
    ]
    shards = [pa.Table.from_pandas(copy) for copy in copies]
    table = pd.concat(copies, ignore_index=True)
    names = table.session.unique()
    outcomes = pd.Series(np.random.default_rng(0).normal(size=session_count), names)
    sessions = pa.table({"session": names, "student": names, "outcome": outcomes})

    def run_turncraft() -> pa.Table:
        return TurnStudy(
            shards, build_episode_table(shards, sessions, 5, 0), settings
        ).select_features()

    def run_baseline() -> Ordering:
        rewards = np.zeros(len(table))
        is_last = table.session != table.session.shift(-1)
        rewards[is_last] = np.where(outcomes > outcomes.median(), 100, -100)
        bin_indices = pd.DataFrame(
            {f.name: compute_bin_indices(table[f.name], f.edges) for f in STATE_FEATURES}
        )
        return select_with_baseline(table.assign(reward=rewards), bin_indices, settings)

    label = f"{session_count:,} simulated sessions, {len(table):,} steps"
    return compare_implementations(
        label, run_turncraft, run_baseline, repeats=3 if session_count < 1000 else 1
    )


def compare_on_deep_thought(path: str):
    settings = TurnTakingConfig(discount=0.9, bins="tertiles")
    corpus = CorpusSettings(
        name="deep_thought",
        format="decisions",
        path=path,
        columns={"session": "student", "action": "priorTutorAction"},
        action_leads="into_row",
        ignore=["currProb", "session"],
    )
    decisions, session_tables = read_decisions(corpus)
    table, names = decisions.to_pandas(), decisions.column_names[4:]

    def run_turncraft() -> pa.Table:
        episodes = build_decision_episode_table(decisions, session_tables.sessions, 5, 0)
        return DecisionStudy(decisions, episodes, settings).select_features()

    def run_baseline() -> Ordering:
        edges = compute_tertile_edges(
            [decisions], [name for name in names if table[name].nunique() > 3]
        )
        bin_indices = {
            n: compute_bin_indices(table[n], edges[n]) if n in edges else table[n] for n in names
        }
        return select_with_baseline(table, pd.DataFrame(bin_indices).astype(float), settings)

    return compare_implementations(
        f"Deep Thought, {len(names)} features, 10 iterations",
        run_turncraft,
        run_baseline,
        repeats=1,
    )


def main() -> None:
    rows = [
        compare_on_simulation(66, distinct_count=66),
        compare_on_simulation(5000, distinct_count=500),
    ]
    if data_directory := os.environ.get("TURNCRAFT_DATA"):
        rows.append(compare_on_deep_thought(f"{data_directory}/deep-thought/all-features.csv"))
    else:
        rows.append(("Deep Thought: TURNCRAFT_DATA is not set", "", "", ""))
    print_table(("greedy selection", "turncraft, s", "pandas + QuantEcon, s", "speed-up"), rows)


if __name__ == "__main__":
    main()
