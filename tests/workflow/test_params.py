import os
import time

import pytest

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.workflow import checksums
from turncraft.workflow.job import parse_rule_settings


def test_checksum_detects_new_content_of_the_same_size_and_age(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checksums, "MIN_CACHED_AGE_SECONDS", -1)
    file = tmp_path / "log.csv"
    file.write_text("old")
    first, status = checksums.compute_checksums([file]), file.stat()
    time.sleep(0.05)
    file.write_text("new")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert checksums.compute_checksums([file]) != first
    file.write_text("old")
    assert checksums.compute_checksums([file]) == first
    with pytest.raises(InputError, match="absent cannot be read"):
        checksums.compute_checksums(["absent"])


def test_a_script_cannot_read_a_setting_that_its_rule_did_not_declare():
    settings = parse_rule_settings(TurnTakingConfig, {"tick": 4})
    assert settings.tick == 4
    with pytest.raises(AttributeError, match="discount"):
        _ = settings.discount
