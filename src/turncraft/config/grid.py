"""Settings of the algorithm grid: its algorithms, and the experiments that they run on."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    NonNegativeInt,
    Tag,
    model_validator,
)

from turncraft.config.base import Settings
from turncraft.config.experiments import (
    ExperimentConfig,
    Name,
    ParameterSets,
    SlotFillingConfig,
    TuningBudget,
    reject_duplicates,
)
from turncraft.config.registry import BUILT_IN_ALGORITHMS, DIALOGUE_PLANNERS


def parse_experiment(entry: object) -> ExperimentConfig:
    """Validate one entry of the config's `experiments`, or raise `InputError`."""
    return GridConfig.parse_values({"experiments": [entry]}).experiments[0]


class AlgorithmConfig(Settings):
    """An algorithm in the grid. A built-in one may be given by its name alone."""

    name: Name
    """Names the algorithm in every table, and seeds its runs."""
    base: str | None = None
    """The built-in algorithm, where `name` is a name of your own."""
    file: str | None = None
    """Instead of `base`: a Python file that defines `ALGORITHM`."""
    fixed: dict[str, float] = {}
    """Parameters to set. They replace the defaults and are not tuned."""

    @property
    def built_in(self) -> str | None:
        """The name in `BUILT_IN_ALGORITHMS`, or None for a plugin."""
        return None if self.file else self.base or self.name

    @property
    def plugin_path(self) -> Path:
        return Path(str(self.file)).expanduser()

    @property
    def label(self) -> str:
        return BUILT_IN_ALGORITHMS[self.name].label if self.name == self.built_in else self.name

    @property
    def family(self) -> str:
        return BUILT_IN_ALGORITHMS[self.built_in].family if self.built_in else "new"

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.file and self.base:
            raise ValueError("give base or file, not both.")
        if self.name in BUILT_IN_ALGORITHMS and self.built_in != self.name:
            raise ValueError(f'"{self.name}" is a built-in algorithm. Give yours another name.')
        if self.name in DIALOGUE_PLANNERS and self.name not in BUILT_IN_ALGORITHMS:
            raise ValueError(
                f'"{self.name}" is a planner, which every dialogue experiment runs. Remove it from '
                "algorithms. To run only the planners, set algorithms: [ask_everything]."
            )
        if self.built_in and self.built_in not in BUILT_IN_ALGORITHMS:
            nearest = get_close_matches(self.built_in, BUILT_IN_ALGORITHMS, n=1, cutoff=0)[0]
            raise ValueError(
                f'unknown algorithm "{self.built_in}". The nearest known one is "{nearest}". '
                "For your own, write {name: ..., file: ...}."
            )
        return self


AlgorithmEntry = Annotated[
    Annotated[str, AfterValidator(lambda name: AlgorithmConfig(name=name).name), Tag("name")]
    | Annotated[AlgorithmConfig, Tag("map")],
    Discriminator(lambda entry: "name" if isinstance(entry, str) else "map"),
]


def _build_noisy_experiment(name: str, success: float, density: float) -> SlotFillingConfig:
    return SlotFillingConfig(
        name=name, dimension=4, episodes=100, success=success, density=density, drift=0.05
    )


PAPER_EXPERIMENTS = (
    SlotFillingConfig(name="noise_free"),
    SlotFillingConfig(name="e1", dimension=4, episodes=100),
    _build_noisy_experiment("e2", 0.8, 0.95),
    _build_noisy_experiment("e3", 0.6, 0.9),
    _build_noisy_experiment("e4", 0.4, 0.8),
    SlotFillingConfig(name="change", query_size=4, change_at=300, episodes=500),
    *(
        SlotFillingConfig(
            name=f"dimension_{size}", dimension=size, episodes=1000, parameters=["paper"]
        )
        for size in range(4, 9)
    ),
)


class GridConfig(Settings):
    experiments: list[ExperimentConfig] = [
        *PAPER_EXPERIMENTS,
        SlotFillingConfig(name="few_slots", query_size=2),
    ]
    """The experiments. By default the paper's four studies, and one that needs 2 of 5 slots."""
    algorithms: list[AlgorithmEntry] = list(BUILT_IN_ALGORITHMS)
    """The learners and baselines, each a built-in name or a map."""
    parameters: ParameterSets = ["paper", "tuned"]
    """`paper`: Table 2's values, or an algorithm's defaults. `tuned`: tuned for each experiment."""
    tuning: TuningBudget = TuningBudget()
    """The budget that each algorithm gets on each experiment."""

    @property
    def algorithm_configs(self) -> list[AlgorithmConfig]:
        entries = self.algorithms
        return [AlgorithmConfig(name=item) if isinstance(item, str) else item for item in entries]

    def get_tuning_budget(self, experiment: ExperimentConfig) -> TuningBudget:
        """Return the experiment's own budget, or else the top-level one."""
        return experiment.tuning or self.tuning

    def get_parameter_sets(self, experiment: ExperimentConfig) -> list[str]:
        """Return the experiment's own parameter sets, or else the top-level ones, sorted."""
        return sorted(set(experiment.parameters or self.parameters))

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        reject_duplicates("experiment", [experiment.name for experiment in self.experiments])
        reject_duplicates("algorithm", [algorithm.name for algorithm in self.algorithm_configs])
        if self.experiments and not self.algorithms:
            raise ValueError("algorithms is empty. List some, or set experiments: [] for no grid.")
        return self

    @model_validator(mode="after")
    def _check_exports(self) -> Self:
        learners = [entry.name for entry in self.algorithm_configs if entry.family != "baseline"]
        for experiment in self.experiments:
            if getattr(experiment, "export", None) not in (None, *DIALOGUE_PLANNERS, *learners):
                raise ValueError(
                    f'export of experiment "{experiment.name}" must be a planner or a learner in '
                    f"algorithms: {', '.join([*DIALOGUE_PLANNERS, *learners])}."
                )
        return self


class SeededGridConfig(GridConfig):
    """All the settings that the grid's results depend on."""

    seed: NonNegativeInt = 0
