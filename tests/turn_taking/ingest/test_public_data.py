"""The example configs give the counts that the public data sets are known to have."""

import tarfile

import pytest

from turncraft.turn_taking.ingest.corpus import read_corpus
from turncraft.turn_taking.ingest.formats.decisions import read_decisions
from turncraft.workflow.config import Config


@pytest.fixture
def load_example(repository, real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name in ("fitech", "blockpy", "deep-thought", "realhumaneval"):
        (tmp_path / "data" / name).symlink_to(real_data / name)
    return lambda name: Config.load(repository / "config" / "examples" / f"{name}.yaml").corpora


def get_counts(corpus, *measures):
    summary = dict(zip(*corpus.summary.to_pydict().values(), strict=True))
    return [int(summary[measure]) for measure in measures]


def test_minecraft_has_the_expected_counts(load_example, real_data, get_exclusions):
    with tarfile.open(real_data / "minecraft" / "minecraft-dialogue.tar.xz") as archive:
        archive.extractall("data/minecraft", filter="data")
    corpus = read_corpus(*load_example("minecraft"))
    measures = ("sessions", "tutor messages", "student messages", "edits")
    assert get_counts(corpus, *measures) == [445, 9689, 3612, 21794]
    assert get_exclusions(corpus)["the build ends empty"] == 1


def test_fitech_has_the_expected_counts(load_example):
    corpus = read_corpus(*load_example("fitech"))
    assert get_counts(corpus, "sessions", "edits", "sessions with an outcome") == [25, 3133, 0]


def test_blockpy_has_the_expected_counts(load_example):
    corpus = read_corpus(*load_example("blockpy"))
    edits, moves, unused = get_counts(corpus, "edits", "tutor messages", "excluded rows")
    assert (edits, moves, edits + moves + unused) == (282, 229, 1309)


def test_realhumaneval_has_the_expected_counts(load_example):
    corpus = read_corpus(*load_example("realhumaneval"))
    measures = ("sessions", "students", "tutor messages", "student messages")
    assert get_counts(corpus, *measures) == [388, 107, 1055, 1055]


def test_deep_thought_has_the_expected_counts(load_example):
    actual = [
        get_counts(read_decisions(item)[1], "students", "features")
        for item in load_example("deep_thought")
    ]
    assert actual == [[303, 2], [303, 8], [184, 124]]
