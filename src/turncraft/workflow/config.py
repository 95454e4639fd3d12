"""The whole config of a run."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from turncraft.config.base import Settings
from turncraft.config.grid import GridConfig
from turncraft.config.simulation import Calibration, Simulation
from turncraft.config.sweep import Sweep
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.ingest.settings import CorpusSettings
from turncraft.workflow.config_file import read_config_file

DEFAULT_CORPORA = [
    CorpusSettings(
        name="simulated",
        format="simulated",
        simulation=Simulation(sessions=66, world="no_effect"),
    ),
    CorpusSettings(
        name="simulated_randomised",
        format="simulated",
        simulation=Simulation(
            sessions=500, world="timing_matters", randomised=True, snapshots="burst"
        ),
    ),
]


class RunConfig(Settings):
    seed: NonNegativeInt = 0
    """Every random draw derives from this."""
    results: Annotated[str, Field(pattern=r"^[^{}]+$")] = "results"
    """The directory for results, relative to the working directory."""
    shards: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """Groups of sessions that are processed as separate jobs. It changes no result."""
    corpora: list[CorpusSettings] = DEFAULT_CORPORA
    """The logs to learn from. The default ones are simulated."""
    turn_taking: TurnTakingConfig = TurnTakingConfig()
    """The analysis of every corpus, unless its format or its own `settings` say otherwise."""
    sweep: Sweep = Sweep()
    """Shows in the report how each corpus's results move with three of its settings."""
    calibration: Calibration = Calibration()
    """The target `calibration`, which is no part of the default run."""


class Config(GridConfig, RunConfig):
    """A user's file holds only what differs from the defaults. Maps merge; lists replace."""

    @model_validator(mode="after")
    def _check_corpora(self) -> Self:
        # Some file systems would give `Week1` and `week1` one directory.
        for name, count in Counter(corpus.name.casefold() for corpus in self.corpora).items():
            if count > 1:
                raise ValueError(f'{count} corpora are named "{name}". Give each its own name.')
        for corpus in self.corpora:
            corpus.resolve_settings(self.turn_taking)
        return self

    @model_validator(mode="after")
    def _check_results(self) -> Self:
        directory = Path(self.results).expanduser().resolve()
        if directory == Path.cwd() or directory == directory.parent:
            raise ValueError(
                f'results="{self.results}" must not be the working directory or the file system '
                'root. Use a dedicated directory such as "out/".'
            )
        return self

    @property
    def includes_turn_taking(self) -> bool:
        """False for a config that sets `experiments` and no key of the turn-taking study."""
        explicit_keys = self.model_fields_set
        return "experiments" not in explicit_keys or bool(
            explicit_keys & {"corpora", "turn_taking"}
        )

    @property
    def includes_grid(self) -> bool:
        """False for a config that sets `corpora` and no key of the grid."""
        explicit_keys = self.model_fields_set
        return "corpora" not in explicit_keys or bool(
            explicit_keys & GridConfig.model_fields.keys()
        )

    def list_corpus_paths(self) -> list[str]:
        """Return every file, directory and glob that a corpus reads."""
        paths = []
        for corpus in self.corpora:
            paths += corpus.input_paths
            paths += list_reference_paths(corpus.resolve_settings(self.turn_taking))
        return paths

    @classmethod
    def load(cls, *files: str | Path) -> Self:
        """Return the config that `--configfile` with `files` gives."""
        overrides: dict[str, Any] = {}
        for file in files:
            overrides = _merge_mappings(overrides, read_config_file(file, cls))
        return cls.parse_values(overrides)

    @classmethod
    def load_with_overrides(cls, base_file: Path, overrides: Mapping[str, Any]) -> Self:
        """Return `overrides` merged over `base_file`, the defaults, which a user may have edited.

        Only edited keys count as explicitly set, which Snakemake's own merge cannot distinguish.
        """
        defaults = get_default_values()
        edited = {
            key: value
            for key, value in read_config_file(base_file, cls).items()
            if key not in defaults or value != defaults[key]
        }
        return cls.parse_values(_merge_mappings(edited, overrides))


def list_reference_paths(settings: TurnTakingConfig) -> list[str]:
    """Return the paths of the starter code and of the reference solutions, where they are set."""
    target = None if settings.target in ("peers", "own") else settings.target
    return list(filter(None, (settings.starter, target)))


def get_default_values() -> dict[str, Any]:
    """Return the defaults as in a config file, where list entries have only the keys they set."""
    config = Config()
    values = config.model_dump(mode="json", by_alias=True)
    for key, value in config:
        if isinstance(value, list):
            values[key] = [
                entry.model_dump(mode="json", by_alias=True, exclude_unset=True)
                if isinstance(entry, Settings)
                else entry
                for entry in value
            ]
    return values


def _merge_mappings(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**base, **overrides}
    for key in base.keys() & overrides.keys():
        if isinstance(base[key], Mapping) and isinstance(overrides[key], Mapping):
            merged[key] = _merge_mappings(base[key], overrides[key])
    return merged
