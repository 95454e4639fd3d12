import csv

import numpy as np
import pytest

import turncraft

MENU = [
    ("food", "area", "price"),
    ("Thai", "north", 10),
    ("Thai", "south", 10),
    ("Thai", "south", 10),
    ("Greek", "north", 20),
    ("Greek", "west", 10),
    ("Sushi", "west", ""),
]


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return {"path": str(path), "slots": list(rows[0])}


@pytest.fixture(scope="session")
def shop_settings(tmp_path_factory):
    """The `path` and `slots` of a table of 40 random rows."""
    rows = np.random.default_rng(0).integers([2, 3, 4, 6], size=(40, 4)).tolist()
    return write_rows(tmp_path_factory.mktemp("shop") / "shop.csv", [list("abcd"), *rows])


@pytest.fixture
def create_menu_manager(tmp_path):
    table = write_rows(tmp_path / "menu.csv", MENU)
    return lambda **settings: turncraft.DialogueManager.create(**table | settings)


@pytest.fixture(scope="session")
def run_user():
    def run_dialogue(manager, goal, misheard=0.0, rng=None, confidence=None):
        """Reply truthfully for the row `goal`; return the dialogue, its answer and its turns."""
        dialogue, item, turn_count = manager.start_dialogue(), manager.get_item(goal), 0
        while (action := dialogue.select_action()).kind != "answer":
            value, turn_count = item[action.slot], turn_count + 1
            if action.kind == "confirm":
                dialogue.observe_confirmation(action.slot, action.value, action.value == value)
                continue
            if misheard and rng.random() < misheard:
                value = rng.choice([each for each in manager.slots[action.slot] if each != value])
            dialogue.observe_slot(action.slot, value, confidence)
        return dialogue, action, turn_count

    return run_dialogue
