"""The intermediate results that the grid's jobs exchange, and their storage as .npz files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_ZSTANDARD, ZipFile

import numpy as np
from numpy.typing import NDArray

from turncraft.config.experiments import ExperimentConfig
from turncraft.config.grid import AlgorithmConfig, SeededGridConfig
from turncraft.config.registry import DIALOGUE_PLANNERS
from turncraft.tabular.atomic import write_atomically

type Record = Mapping[str, NDArray[Any]]
type Records = Mapping[str, Record]
type Row = dict[str, Any]

CELL_KEY = ("experiment", "algorithm", "parameters")


def format_cell_key(experiment: str, algorithm: str, parameters: str) -> str:
    """Return the key of a cell: one algorithm on one experiment, with one parameter set."""
    return f"{experiment}/{algorithm}/{parameters}"


def format_planner_key(experiment: str, planner: str) -> str:
    """Return the key of a planner's cell among the optima. It serves every parameter set."""
    return f"{experiment}/{planner}"


def write_records(records: Records, path: str | Path) -> None:
    """Write `records` to `path` atomically, for `RecordArchive` to read."""
    # `np.savez_compressed` uses Deflate, which is several times slower than Zstandard.
    with (
        write_atomically(path) as temporary_path,
        ZipFile(temporary_path, "w", ZIP_ZSTANDARD, compresslevel=1) as archive,
    ):
        for key, record in records.items():
            for field, array in record.items():
                with archive.open(f"{key}/{field}.npy", "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, _compact(np.asarray(array)), allow_pickle=False)


def _compact(array: NDArray[Any]) -> NDArray[Any]:
    """Return floats that are all small integers, as most returns are, in a quarter of the bytes."""
    if array.dtype != np.float64:
        return array
    with np.errstate(invalid="ignore"):
        integers = array.astype(np.int16)
    return integers if np.array_equal(integers, array) else array


def _expand(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.float64) if array.dtype == np.int16 else array


class RecordArchive(Mapping[str, Record]):
    """The records of several files, read on access because they may not all fit in memory."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self._locations: dict[str, tuple[str | Path, list[str]]] = {}
        for path in paths:
            with np.load(path) as arrays:
                for entry in arrays.files:
                    key, _, field = entry.rpartition("/")
                    self._locations.setdefault(key, (path, []))[1].append(field)

    def __getitem__(self, key: str) -> Record:
        path, fields = self._locations[key]
        with np.load(path) as arrays:
            return {field: _expand(arrays[f"{key}/{field}"]) for field in fields}

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)


class PlannerEntry(NamedTuple):
    """Describes a planner as `AlgorithmConfig` describes an algorithm."""

    name: str
    label: str
    family: str = "baseline"
    built_in: None = None


@dataclass(frozen=True)
class GridResults:
    grid: SeededGridConfig
    optima: Records
    """By experiment name, and by `format_planner_key`."""
    cells: Records
    """By `format_cell_key`."""

    def iter_comparisons(self) -> Iterator[tuple[ExperimentConfig, str]]:
        """Yield each experiment and parameter set; algorithms are ranked within such a pair."""
        for experiment in self.grid.experiments:
            for parameter_set in self.grid.get_parameter_sets(experiment):
                yield experiment, parameter_set

    def iter_cells(
        self, experiment: ExperimentConfig, parameter_set: str
    ) -> Iterator[tuple[AlgorithmConfig | PlannerEntry, Row, Record]]:
        """Yield each algorithm of a comparison, its cell's key columns, and the cell."""
        planners = DIALOGUE_PLANNERS if experiment.environment == "dialogue" else {}
        algorithms: list[AlgorithmConfig | PlannerEntry] = [
            *(entry for entry in self.grid.algorithm_configs if entry.name not in planners),
            *(PlannerEntry(*entry) for entry in planners.items()),
        ]
        for algorithm in algorithms:
            key = (experiment.name, algorithm.name, parameter_set)
            key_columns = dict(zip(CELL_KEY, key, strict=True))
            if isinstance(algorithm, PlannerEntry):
                yield algorithm, key_columns, self.optima[format_planner_key(*key[:2])]
            else:
                yield algorithm, key_columns, self.cells[format_cell_key(*key)]
