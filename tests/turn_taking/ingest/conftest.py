from collections import Counter

import pytest

from turncraft.turn_taking.ingest.corpus import read_corpus
from turncraft.turn_taking.ingest.settings import CorpusSettings


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """Return a function that writes a file in a temporary working directory."""
    monkeypatch.chdir(tmp_path)

    def write_content(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write_content


@pytest.fixture(scope="session")
def load_corpus():
    """Return a function that reads the corpus with the config keys in its arguments."""
    return lambda **keys: read_corpus(CorpusSettings.parse_values({"name": "test", **keys}))


@pytest.fixture(scope="session")
def select_rows():
    """Return a function that converts the named columns of a table to a list of tuples."""
    return lambda table, *columns: [
        tuple(row.values()) for row in table.select(columns).to_pylist()
    ]


@pytest.fixture(scope="session")
def get_exclusions():
    """Return a function that counts a corpus's exclusions by reason, and by detail if any."""

    def count_by_reason(corpus):
        counts = Counter()
        for row in corpus.exclusions.to_pylist():
            key = (row["reason"], row["detail"]) if row["detail"] else row["reason"]
            counts[key] += row["count"]
        return dict(counts)

    return count_by_reason
