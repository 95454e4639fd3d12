"""Print each burst's token distance to its session's final snapshot, for the CSV file in argv."""

import re
import sys

import pandas as pd
from rapidfuzz.distance import Levenshtein

# A comment matches with an empty group.
TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|("(?:\\.|[^"\n])*"?|'(?:\\.|[^'\n])*'?|[\w$]+"""
    r"|<<=|>>=|\+\+|--|&&|\|\||<<|>>|->|::|[-+*/%&|^<>=!]=|\S)"
)

if __name__ == "__main__":
    events = pd.read_csv(sys.argv[1], keep_default_na=False)
    edits = events[events["event"] == "edit"].sort_values(["session", "time"], kind="stable")
    gaps = -edits.groupby("session")["time"].diff(-1).round(6)
    distances = []
    for _, texts in edits[~(gaps <= 1.5)].groupby("session")["text"]:
        tokens = [list(filter(None, TOKEN.findall(text))) for text in texts]
        distances += [Levenshtein.distance(snapshot, tokens[-1]) for snapshot in tokens]
    print(distances)
