"""The policy of a database, as a file that a bot loads. Needs only the standard library."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from turncraft.errors import InputError
from turncraft.online.item_values import fold_value
from turncraft.tabular.atomic import write_atomically
from turncraft.tabular.labels import normalize_label

FORMAT = "turncraft.question_policy"
VERSION = 1


class Action(NamedTuple):
    kind: str
    """`request`, `confirm` or `answer`."""
    slot: str | None = None


@dataclass(frozen=True)
class QuestionPolicy:
    """Selects the bot's next action from the slots that are filled so far."""

    slots: Mapping[str, list[str]]
    """Each slot's values."""
    actions: list[Action]
    choices: Mapping[tuple[int, ...], int]
    """The action index for each state. A state has one status per slot: with V values, 0 is
    empty, 1 to V are confirmed values, and V + 1 to 2V are unconfirmed values."""

    def next_action(
        self,
        heard: Mapping[str, object] | None = None,
        confirmed: Mapping[str, object] | None = None,
    ) -> Action:
        """Return the bot's next action.

        `heard` maps slots to the values heard so far, and `confirmed` to those that the user
        confirmed. A slot whose value the user denied is in neither. Raises `InputError` for an
        unknown slot or value, or a combination of values that no item has.
        """
        confirmed = confirmed or {}
        filled = {**(heard or {}), **confirmed}
        indices = {slot: self._find_value_index(slot, value) for slot, value in filled.items()}
        state = []
        for slot, values in self.slots.items():
            unconfirmed = slot not in confirmed and Action("confirm", slot) in self.actions
            state.append(indices[slot] + 1 + unconfirmed * len(values) if slot in filled else 0)
        if tuple(state) not in self.choices:
            raise InputError(f"No item has {filled}. Tell the user, and omit one of the values.")
        return self.actions[self.choices[tuple(state)]]

    def _find_value_index(self, slot: str, value: object) -> int:
        """Match `value` against the slot's values, in any letter case or number notation."""
        if slot not in self.slots:
            raise InputError(f'"{slot}" is not one of the slots: {", ".join(self.slots)}.')
        # An exact match comes first, since a stored policy may hold two spellings of one value.
        if (text := normalize_label(str(value))) in self.slots[slot]:
            return self.slots[slot].index(text)
        key = fold_value(value)
        for index, known_value in enumerate(self.slots[slot]):
            if fold_value(known_value) == key:
                return index
        raise InputError(f'No item has {slot} "{value}". Omit the slot, and request it again.')

    def save(self, path: str | Path) -> None:
        """Write the policy to `path` as JSON, atomically."""
        content = {
            "format": FORMAT,
            "format_version": VERSION,
            "slots": [{"name": name, "values": values} for name, values in self.slots.items()],
            "actions": self.actions,
            "choices": [[*state, action] for state, action in self.choices.items()],
        }
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(content, separators=(",", ":")) + "\n")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read the policy at `path`. Raises `InputError` if the file holds no valid policy."""
        try:
            content = json.loads(Path(path).read_bytes())
            if content["format"] != FORMAT:
                raise ValueError
            if content["format_version"] != VERSION:
                problem = (
                    f"has format version {content['format_version']}, and this turncraft reads "
                    f"{VERSION}. Upgrade turncraft."
                )
            elif "error" in content:
                problem = f"holds no policy. {content['error']}"
            else:
                return cls._parse_content(content)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None
        except ValueError, KeyError, TypeError:
            problem = "is not a question policy, or is damaged. Export it again."
        raise InputError(f"{path} {problem}")

    @classmethod
    def _parse_content(cls, content: Any) -> Self:
        slots = {slot["name"]: slot["values"] for slot in content["slots"]}
        actions = [Action(*action) for action in content["actions"]]
        choices = {tuple(state): action for *state, action in content["choices"]}
        for state, action in choices.items():
            if len(state) != len(slots) or action not in range(len(actions)):
                raise ValueError
        return cls(slots, actions, choices)
