import subprocess
import sys

import pytest

from turncraft.turn_taking.timeline.features import STATE_FEATURES


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("tutor_moves", (29, 30, 59, 60)),
        ("edit_distance", (19, 20, 49, 50)),
        ("idle_time", (6.9, 7, 15, 15.001)),
    ],
)
def test_default_bins_match_the_paper_at_their_edges(name, values):
    [feature] = (feature for feature in STATE_FEATURES if feature.name == name)
    assert [feature.compute_bin_index(value) for value in values] == [0, 1, 1, 2]


def test_importing_the_timeline_loads_no_array_library():
    code = (
        "import sys;"
        "from turncraft.turn_taking.timeline import edit_distance, state_machine;"
        "print(*{'pandas', 'numpy', 'pyarrow', 'numba', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
