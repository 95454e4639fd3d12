"""Settings of a simulated corpus: its size and its ground truth."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from turncraft.config.base import Settings

# The prefix of every simulated session's name.
SIMULATED_PREFIX = "simulated-"

WorldName = Literal[
    "no_effect",
    "weak_students",
    "hidden_confusion",
    "tutor_habits",
    "idle_prompts",
    "repeat_students",
    "skewed_outcomes",
    "unequal_sessions",
    "attrition",
    "reply_only",
    "help_seeking",
    "sections",
    "timing_matters",
    "edits_drive_learning",
    "wears_off",
    "interacting",
    "distance_matters",
    "untidy",
    "action_and_distance",
    "action_and_trajectory",
    "reversed_confounding",
    "coarse_clock",
    "course_grade",
    "additive_learning",
    "more_is_better",
    "less_is_better",
]


class Simulation(Settings):
    sessions: Annotated[int, Field(ge=1, le=1_000_000)] = 66
    """The number of sessions to simulate."""
    world: WorldName = "no_effect"
    """The ground truth: the effect of the tutor's timing, and its confounders."""
    strength: Annotated[float, Field(ge=0, le=10)] = 1
    """Multiplies the world's effect on learning. At 1 the best policy gains about one SD."""
    randomised: bool = False
    """Whether the tutor draws a timing style for each session and logs its decisions."""
    snapshots: Literal["keystroke", "burst", "distance"] = "keystroke"
    """Log the code at every keystroke or once per burst, or log only its edit distance."""


Design = Literal[
    "ordinary",
    "randomised",
    "planned",
    "advised",
    "looks",
    "mixed",
    "drifting",
    "two_versions",
    "exploration_cost",
]


class CalibrationCell(Settings):
    """Corpora of one world, design and size."""

    world: WorldName
    """The ground truth."""
    design: Design = "ordinary"
    """How the sessions are run and analysed. docs/calibration.md describes each design."""
    sessions: Annotated[int, Field(ge=20, le=20_000)] = 500
    """The size of a corpus. With `advised`, that of the ordinary corpus which gives the advice."""
    corpora: Annotated[int, Field(ge=1)] = 20
    """The number of corpora."""
    strength: Annotated[float, Field(ge=0, le=10)] = 1
    """Multiplies the world's effect on learning."""
    paper: bool = False
    """Whether to score the paper's two metrics too."""


_PAPER_WORLDS: list[WorldName] = ["no_effect", "unequal_sessions", "timing_matters"]
_RANDOMISED_WORLDS: list[WorldName] = [
    "idle_prompts",
    "timing_matters",
    "distance_matters",
    "edits_drive_learning",
]
# The worlds without an effect whose logged tutors give a policy to explore with.
_NULL_WORLDS: list[WorldName] = [
    "no_effect",
    "weak_students",
    "hidden_confusion",
    "tutor_habits",
    "idle_prompts",
    "repeat_students",
    "skewed_outcomes",
    "unequal_sessions",
    "attrition",
    "sections",
]
# The worlds with an effect on two features, and the strength at which its best gain is 0.5 SD.
_HALF_SD_STRENGTHS: dict[WorldName, float] = {
    "timing_matters": 0.5,
    "action_and_distance": 0.45,
    "action_and_trajectory": 0.43,
    "interacting": 0.5,
}
_ONE_SD_WORLDS: list[WorldName] = [
    "timing_matters",
    "additive_learning",
    "edits_drive_learning",
    "more_is_better",
    "less_is_better",
]
# By design: the world, the sessions in a corpus, the number of corpora and the strength.
_DEFAULT_CELLS: dict[Design, list[tuple[WorldName, int, int, float]]] = {
    "ordinary": [
        *((world, 66, 40, 1) for world in _PAPER_WORLDS),
        *((world, 500, 20, 1) for world in _PAPER_WORLDS),
        ("reversed_confounding", 2000, 10, 1),
    ],
    "mixed": [("idle_prompts", 2500, 10, 1)],
    "drifting": [("timing_matters", 600, 30, 1)],
    "two_versions": [("no_effect", 500, 20, 1)],
    "looks": [("no_effect", 560, 100, 1), ("attrition", 560, 40, 1)],
    "randomised": [(world, 500, 10, 1) for world in _RANDOMISED_WORLDS],
    "planned": [
        *((world, 200, 40, 1) for world in _NULL_WORLDS),
        ("attrition", 4000, 10, 1),
        ("course_grade", 1000, 20, 1),
        ("more_is_better", 400, 40, 1),
        ("less_is_better", 400, 40, 1),
        ("timing_matters", 300, 200, 0.5),
        ("timing_matters", 100, 200, 1),
        ("distance_matters", 200, 200, 0.2),
        ("distance_matters", 60, 200, 0.5),
        ("action_and_trajectory", 250, 200, 0.43),
        ("additive_learning", 300, 200, 0.5),
        ("additive_learning", 100, 200, 1),
    ],
    "exploration_cost": [
        *((world, 3000, 8, strength) for world, strength in _HALF_SD_STRENGTHS.items()),
        ("distance_matters", 3000, 8, 0.5),
        *((world, 3000, 8, 1) for world in _ONE_SD_WORLDS),
    ],
    "advised": [(world, 500, 100, strength) for world, strength in _HALF_SD_STRENGTHS.items()],
}


class Calibration(Settings):
    """Simulated corpora with a known ground truth, on which the methods are scored."""

    sizes: list[Annotated[int, Field(ge=20, le=20_000)]] = [66, 500]
    """The corpus sizes, in sessions, for `worlds` and `randomised_worlds`."""
    corpora: list[Annotated[int, Field(ge=1)]] = [10, 10]
    """The number of corpora to simulate at each of `sizes`."""
    worlds: list[WorldName] = list(get_args(WorldName))
    """Worlds to simulate with observational logs."""
    randomised_worlds: list[WorldName] = []
    """Worlds to simulate with a tutor that draws a timing style for each student."""
    paper_worlds: list[WorldName] = _PAPER_WORLDS
    """Those of `worlds` in which the paper's two metrics are scored too."""
    cells: list[CalibrationCell] = [
        CalibrationCell(
            world=world,
            design=design,
            sessions=size,
            corpora=count,
            strength=strength,
            paper=design == "ordinary" and world in _PAPER_WORLDS,
        )
        for design, rows in _DEFAULT_CELLS.items()
        for world, size, count, strength in rows
    ]
    """Further corpora, each with a design and a size of its own."""

    @model_validator(mode="after")
    def _validate_list_lengths(self) -> Self:
        if len(self.sizes) != len(self.corpora):
            raise ValueError(f"sizes={self.sizes} and corpora={self.corpora} must be equally long.")
        return self

    def group_cells(self) -> dict[str, list[CalibrationCell]]:
        """Return every cell that the settings ask for, by world.

        Of several cells that differ only in `corpora` and `paper`, the last one counts.
        """
        designs: list[tuple[Design, list[WorldName]]] = [
            ("ordinary", self.worlds),
            ("randomised", self.randomised_worlds),
        ]
        cells = [
            CalibrationCell(
                world=world,
                design=design,
                sessions=size,
                corpora=count,
                paper=design == "ordinary" and world in self.paper_worlds,
            )
            for design, worlds in designs
            for world in worlds
            for size, count in zip(self.sizes, self.corpora, strict=True)
        ]
        groups: dict[str, dict[object, CalibrationCell]] = {}
        for cell in cells + self.cells:
            groups.setdefault(cell.world, {})[cell.design, cell.sessions, cell.strength] = cell
        return {world: list(group.values()) for world, group in groups.items()}
