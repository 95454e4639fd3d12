"""The simulator of a `dialogue` experiment, in the form that the episode loop runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from turncraft.config.experiments import DialogueConfig
from turncraft.mdp.model import BoolArray
from turncraft.online.dialogue.domain import DialogueSettings, ItemTable
from turncraft.online.dialogue.simulator import Simulator
from turncraft.online.environments.items import get_error_rates, read_items
from turncraft.online.interface import ActionMasks, Task, pack_action_masks

DEFAULT_MAX_STEPS = 40


@dataclass(frozen=True, eq=False)
class DialoguePhase:
    """A number of simulated dialogues. It is an environment, and that environment's only phase."""

    task: Task
    dynamics: Simulator
    episode_count: int
    available: BoolArray

    resets_step_sizes = False
    # The last step is always the answer, so no dialogue is truncated.
    truncation_reward = 0.0

    @property
    def max_steps(self) -> int:
        return self.dynamics.domain.max_steps

    @property
    def available_bits(self) -> ActionMasks:
        return pack_action_masks(self.available)

    def iter_phases(self, seed: int) -> Iterator[Any]:
        """Yield the only phase."""
        yield self


def read_dialogue_table(config: DialogueConfig) -> tuple[ItemTable, DialogueSettings]:
    """Return the experiment's items, and its settings with one error rate for each slot."""
    table = ItemTable.from_columns(read_items(config))
    settings = DialogueSettings(
        **config.model_dump(include={"matches", "turn_cost", "wrong_cost"}),
        **config.user.model_dump(include={"dontcare_probability", "goal_change_probability"}),
        max_steps=config.max_steps or DEFAULT_MAX_STEPS,
        missed=get_error_rates(config, "missed", list(table.slots)),
        misheard=get_error_rates(config, "misheard", list(table.slots)),
    )
    return table, settings
