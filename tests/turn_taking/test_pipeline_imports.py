import subprocess
import sys

PROGRAM = """
import sys, turncraft
rows = [{"session": name, "time": time, "actor": "student", "event": "edit", "text": f"x = {time}"}
        for name in "ab" for time in (0, 5)]
print(len(turncraft.analyse(rows).task_actions), "numba" in sys.modules)
"""


def test_distances_are_computed_without_numba():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "4 False\n"
