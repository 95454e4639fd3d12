"""Fits and applies the features' bins. It runs last, so changing a bin recomputes no distance."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.timeline.features import (
    ACTIONS,
    STATE_FEATURES,
    Feature,
    create_categorical_feature,
    create_numeric_feature,
)


def fit_features(shards: Iterable[pa.Table], settings: TurnTakingConfig) -> tuple[Feature, ...]:
    """Return the built-in and the extra features, with the bins that `settings` requests.

    `shards` are steps or ticks. They are read once, and only if tertiles are requested.
    """
    features = {feature.name: feature for feature in STATE_FEATURES}
    numeric_names = [name for name, feature in features.items() if feature.numeric]
    requested_bins: dict[str, Sequence[float] | str] = {}
    if isinstance(settings.bins, dict):
        requested_bins.update(settings.bins)
    elif settings.bins == "tertiles":
        requested_bins.update(dict.fromkeys(numeric_names, "tertiles"))
    if unknown_names := requested_bins.keys() - set(numeric_names):
        raise InputError(f'bins: "{min(unknown_names)}" is not one of {", ".join(numeric_names)}.')
    for extra in settings.extra_features:
        if extra.categories:
            features[extra.name] = create_categorical_feature(extra.name, extra.labels)
        else:
            features[extra.name] = create_numeric_feature(extra.name, ())
            requested_bins[extra.name] = extra.bins
    tertile_names = [name for name, bins in requested_bins.items() if bins == "tertiles"]
    tertile_edges = compute_tertile_edges(shards, tertile_names)
    for name, bins in requested_bins.items():
        edges = tertile_edges[name] if isinstance(bins, str) else bins
        features[name] = features[name].with_edges(edges)
    return tuple(features.values())


def compute_tertile_edges(
    shards: Iterable[pa.Table], columns: Sequence[str]
) -> dict[str, list[float]]:
    """Return, for each of `columns`, up to two edges that split its finite values in thirds."""
    histograms = {column: (np.empty(0), np.empty(0)) for column in columns}
    for shard in shards if columns else ():
        for column, (values, counts) in histograms.items():
            array = shard[column].to_numpy()
            shard_values, shard_counts = np.unique(array[np.isfinite(array)], return_counts=True)
            merged, indices = np.unique(np.append(values, shard_values), return_inverse=True)
            merged_counts = np.bincount(indices, np.append(counts, shard_counts))
            histograms[column] = merged, merged_counts.astype(np.float64)
    return {column: _find_tertile_edges(*histogram) for column, histogram in histograms.items()}


def _find_tertile_edges(values: NDArray[np.float64], counts: NDArray[np.float64]) -> list[float]:
    if len(values) < 2:
        return []
    fractions = np.cumsum(counts)[:-1] / counts.sum()
    return sorted({float(values[1 + np.abs(fractions - cut).argmin()]) for cut in (1 / 3, 2 / 3)})


def compute_bin_indices(table: pa.Table, features: Sequence[Feature]) -> NDArray[np.uint8]:
    """Return `Feature.compute_bin_index` of every row, with shape (row_count, feature_count)."""
    bin_indices = np.zeros((len(features), table.num_rows), np.uint8)
    for feature_indices, feature in zip(bin_indices, features, strict=True):
        values = table[feature.name].to_numpy()
        for edge in feature.edges:
            feature_indices += values >= edge
    return bin_indices.T


def label_steps(raw_steps: pa.Table, features: Sequence[Feature]) -> pa.Table:
    """Return the session and time of `raw_steps`, with the action and `features` as labels."""
    columns = {name: raw_steps[name] for name in ("session", "time")}
    columns["action"] = pa.array(ACTIONS).take(raw_steps["action"])
    for feature, indices in zip(features, compute_bin_indices(raw_steps, features).T, strict=True):
        columns[feature.name] = pa.array(feature.labels).take(indices)
    return pa.table(columns)
