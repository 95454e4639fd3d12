"""The Java source code that a simulated student writes."""

import re
from itertools import chain, cycle

from numpy.random import Generator
from rapidfuzz.distance import Prefix

_PLACEHOLDER_VALUES = {
    "name": ("player", "hero", "name", "who", "user", "traveller"),
    "number": ("score", "points", "gold", "total", "coins"),
    "site": ("cave", "castle", "forest", "harbour", "tower"),
}
_HEADER = "class Adventure {\n    public static void main(String[] args) {"
# These occur in no solution, so each adds exactly one to the edit distance.
_STRAY_TOKENS = ("Strng", "prinln", "itn", "els", "Scaner", "nxt")

# The alternative implementations of each step of the task.
_STEP_VARIANTS = (
    ("Scanner in = new Scanner(System.in);", "var in = new Scanner(System.in);"),
    ('System.out.println("Welcome to the {site}");', 'System.out.print("The {site}! Name?");'),
    ("String {name} = in.nextLine();", "String {name};\n{name} = in.nextLine();"),
    ("int {number} = {digit};", "int {number} = in.nextInt();"),
    (
        "if ({number} > {digit}) {{\n    {number} += 10;\n}}",
        "if ({number} >= {digit}) {{\n    {number} = {number} + 10;\n}}",
    ),
    ('System.out.println({name} + " has " + {number});',),
    (
        "while ({number} < 50) {{\n    {number}++;\n}}",
        "for (int i = 0; i < {digit}; i++) {{\n    {number}++;\n}}",
    ),
)
# Matches a token with its leading white space and comments.
_TOKEN_PATTERN = re.compile(r'(?:\s|//.*)*(?:"[^"]*"|\w+|\+\+|[+>]=|\S)')


class JavaProgram:
    """A random solution of about `token_count` tokens. Joined, its `tokens` are its source code."""

    def __init__(self, token_count: int, rng: Generator) -> None:
        words = {key: pool[rng.integers(len(pool))] for key, pool in _PLACEHOLDER_VALUES.items()}
        self.tokens = _TOKEN_PATTERN.findall(_HEADER)
        for variants in chain(_STEP_VARIANTS, cycle(_STEP_VARIANTS[4:])):
            if len(self.tokens) + 6 >= token_count:
                break
            step = variants[rng.integers(len(variants))].format(**words, digit=rng.integers(1, 10))
            comment = "\n// next step" if rng.random() < 0.15 else ""
            self.tokens += _TOKEN_PATTERN.findall(f"{comment}\n{step}".replace("\n", "\n        "))
        self.tokens += ["\n    }", "\n}"]

    def render_snapshot(self, correct_count: int, stray_count: int) -> str:
        """Return the first `correct_count` tokens, followed by `stray_count` incorrect ones."""
        indices = range(correct_count, correct_count + stray_count)
        strays = (f" {_STRAY_TOKENS[index % len(_STRAY_TOKENS)]}" for index in indices)
        return "".join([*self.tokens[:correct_count], *strays])


def interpolate_keystrokes(before: str, after: str, start: int, end: int) -> list[tuple[int, str]]:
    """Return (time, text) for each keystroke that turns `before` into a different `after`.

    The keystrokes delete back to the common prefix, then type the rest. They are evenly spaced from
    `start` to `end`, in microseconds. If those are equal, the result is the one final snapshot.
    """
    if start == end:
        return [(end, after)]
    prefix_length = Prefix.similarity(before, after)
    texts = [before[:length] for length in reversed(range(prefix_length, len(before)))]
    texts += [after[:length] for length in range(prefix_length + 1, len(after) + 1)]
    # A burst needs an edit at both its start and its end.
    texts = texts if len(texts) > 1 else texts * 2
    interval = (end - start) / (len(texts) - 1)
    return [(start + int(round(index * interval, -3)), text) for index, text in enumerate(texts)]
