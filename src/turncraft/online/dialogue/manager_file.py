"""The JSON file of a dialogue manager. It holds only data, and reading it validates every field."""

import json
import os
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeInt, ValidationError, model_validator

from turncraft.config.base import Settings
from turncraft.config.registry import DIALOGUE_PLANNERS
from turncraft.errors import InputError
from turncraft.online.dialogue.domain import DialogueSettings, ItemTable
from turncraft.online.dialogue.learner import LearnerState
from turncraft.tabular.atomic import write_atomically
from turncraft.tabular.files import expand_path

FORMAT = "turncraft.dialogue_manager"
VERSION = 1


class SlotColumn(Settings):
    name: str
    values: list[str]
    codes: Annotated[list[NonNegativeInt], Field(min_length=1)]
    """By row: the index in `values`."""


class ManagerState(Settings):
    """The content of the file, after its header."""

    policy: str
    """The name of the planner, or of the algorithm that `learner` holds."""
    settings: DialogueSettings
    dialogue_count: NonNegativeInt = 0
    learner: LearnerState | None = None
    estimates: dict[str, list[float]] | None = None
    slots: list[SlotColumn]

    @classmethod
    def from_table(cls, table: ItemTable, **fields: object) -> Self:
        """Return the state with the items of `table` and the other `fields`."""
        slots = [
            {"name": name, "values": values, "codes": codes.tolist()}
            for (name, values), codes in zip(table.slots.items(), table.row_codes, strict=True)
        ]
        return cls.model_validate({"slots": slots, **fields})

    def build_table(self) -> ItemTable:
        """Return the items."""
        codes = np.array([slot.codes for slot in self.slots], np.int32)
        return ItemTable({slot.name: slot.values for slot in self.slots}, codes)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        # The kernels do not check their indices.
        names = {slot.name for slot in self.slots}
        if (
            not len(names)
            == len(self.slots)
            == len(self.settings.missed)
            == len(self.settings.misheard)
        ):
            raise ValueError("slots, missed and misheard must have one entry for each slot")
        for slot in self.slots:
            if len(slot.codes) != len(self.slots[0].codes) or max(slot.codes) >= len(slot.values):
                raise ValueError(f'the codes of slot "{slot.name}" do not fit the table')
        if self.learner is None and self.policy not in DIALOGUE_PLANNERS:
            raise ValueError(f'policy="{self.policy}" is no planner, and learner is missing')
        return self


def write_manager_file(state: ManagerState, path: str | os.PathLike[str]) -> None:
    """Replace `path` atomically, and only once the content is on disk."""
    content = {"format": FORMAT, "format_version": VERSION, **state.model_dump()}
    with write_atomically(path) as temporary_path, temporary_path.open("w") as file:
        file.write(json.dumps(content, separators=(",", ":"), allow_nan=False) + "\n")
        file.flush()
        os.fsync(file.fileno())


def read_manager_file(path: str | os.PathLike[str]) -> ManagerState:
    """Return the content of `path`, or raise `InputError` with what is wrong."""
    try:
        content = json.loads(Path(expand_path(path)).read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise build_damage_error(path, f"it is not valid JSON: {error}") from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise InputError(
            f"{path} is not a dialogue manager. Load the export of an experiment with "
            "environment: dialogue; that of environment: database is a QuestionPolicy."
        )
    if (version := content.pop("format_version", None)) != VERSION:
        raise InputError(
            f"{path} has format version {version}, and this turncraft reads {VERSION}. "
            "Upgrade turncraft."
        )
    try:
        return ManagerState.model_validate(content)
    except ValidationError as error:
        detail = error.errors()[0]
        location = ".".join(map(str, detail["loc"])) or "content"
        cause = detail["msg"].removeprefix("Value error, ").rstrip(".")
        raise build_damage_error(path, f"{location}: {cause}") from None


def build_damage_error(path: str | os.PathLike[str], cause: str) -> InputError:
    """Return the error for a file that cannot be loaded because of `cause`."""
    return InputError(f"{path} is damaged ({cause}). Restore a backup, or export it again.")
