import zipfile

import pytest

from turncraft.errors import InputError
from turncraft.tabular import limits as table_limits
from turncraft.turn_taking.ingest import limits
from turncraft.turn_taking.ingest.corpus import read_corpus, read_events
from turncraft.turn_taking.ingest.settings import CorpusSettings

HEADER = "session,time,actor,event,text\n"


def test_snapshot_is_accepted_up_to_the_size_limit(tmp_path):
    path = tmp_path / "log.csv"
    content = HEADER + "a,0,student,edit," + "x" * limits.MAX_TEXT_BYTES
    path.write_text(content)
    assert len(read_events(path).events["text"][0].as_py()) == limits.MAX_TEXT_BYTES
    path.write_text(content + "x" * limits.MAX_TEXT_BYTES * 2)
    with pytest.raises(InputError, match=r"row 2: .*text .* the limit"):
        read_events(path)


@pytest.mark.parametrize("file_count", [1, 2])
def test_session_event_limit_applies_within_and_across_files(tmp_path, monkeypatch, file_count):
    monkeypatch.setattr(limits, "MAX_SESSION_EVENTS", 5)
    lines = [f"a,{time},student,edit,x\n" for time in range(6)]
    for index in range(file_count):
        (tmp_path / f"{index}.csv").write_text(HEADER + "".join(lines[index::file_count]))
    with pytest.raises(InputError, match='Session "a" exceeds the limit of 5 events'):
        read_events(tmp_path)


def test_progsnap2_archive_over_the_compression_ratio_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(table_limits, "RATIO_EXEMPT_BYTES", 100_000)
    path = tmp_path / "set.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("MainTable.csv", b"\n" * 1_000_000)
    with pytest.raises(InputError, match=r"set\.zip decompresses to more than"):
        read_corpus(CorpusSettings(name="test", format="progsnap2", path=str(path)))
