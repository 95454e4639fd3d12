from hypothesis import given, settings
from hypothesis import strategies as st

from turncraft.turn_taking.timeline.edit_distance import EditDistanceCalculator, TaskReference
from turncraft.turn_taking.timeline.tokenizer import Tokenizer


def compute_levenshtein_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        previous, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(previous[j] + 1, row[-1] + 1, previous[j - 1] + (x != y)))
    return row[-1]


snapshots = st.lists(
    st.sampled_from(["a ", "b ", "if ", "1 ", ";", "\n", "\n", "/*", "*/", "//", '"', "=="]),
    max_size=120,
).map("".join)


@settings(derandomize=True, deadline=None)
@given(st.lists(snapshots, min_size=1, max_size=5), st.lists(snapshots, min_size=1, max_size=4))
def test_distances_equal_the_dynamic_programming_result(history, solutions):
    def tokenize_java(text):
        return Tokenizer("java").tokenize_text(text)

    calculator = EditDistanceCalculator.from_reference(
        Tokenizer("java"), TaskReference([tokenize_java(s) for s in solutions])
    )
    for snapshot in history:
        nearest = min(
            compute_levenshtein_distance(tokenize_java(snapshot), tokenize_java(s))
            for s in solutions
        )
        assert calculator.measure_distance(snapshot) == nearest
