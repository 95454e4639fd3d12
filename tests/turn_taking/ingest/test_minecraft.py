import json

import pytest

from turncraft.errors import InputError

PATH = "corpus/data/logs/day/logs/B1-A3-C9-1522435497386/raw-observations.json"


def build_state(second, *heights, **keys):
    blocks = [{"X": 0, "Y": y, "Z": -1, "Type": "cwc_minecraft_red_rn"} for y in heights]
    return {
        "Timestamp": f"2018-03-30 10:00:{second:02}",
        **(keys or {"BuilderGridAbsolute": blocks}),
    }


def test_world_states_become_messages_edits_and_an_outcome(
    write_file, load_corpus, select_rows, get_exclusions
):
    states = [
        build_state(0, Chat=["<Builder> Mission has started."]),
        build_state(0),
        build_state(2, Chat=["<Architect> up", "<Architect> up", "<Builder> ok"]),
        build_state(2, 2, 1),
        build_state(3, XPos=0.5),
        build_state(4, 1, 2),
        build_state(5, 1),
        build_state(5, 1, 2),
    ]
    write_file(PATH, json.dumps({"WorldStates": states}))
    corpus = load_corpus(format="minecraft", path="corpus")
    both = "0,1,-1,red 0,2,-1,red"
    assert select_rows(corpus.events, "time", "actor", "text") == [
        *((0, "tutor", "up"), (0, "tutor", "up"), (0, "student", "ok")),
        *((0, "student", both), (3, "student", "0,1,-1,red"), (3, "student", both)),
    ]
    assert select_rows(corpus.sessions, "student", "tutor", "task", "outcome") == [
        ("B1", "A3", "C9", -0.5)
    ]
    assert get_exclusions(corpus) == {("automatic message", "Mission has started."): 1}


@pytest.mark.parametrize("content", ['{"WorldStates": [', "{}", '{"WorldStates": [{"Chat": []}]}'])
def test_error_names_the_corrupt_file(write_file, load_corpus, content):
    write_file(PATH, content)
    with pytest.raises(InputError, match=r"raw-observations\.json is not a log of the Minecraft"):
        load_corpus(format="minecraft", path="corpus")
