"""The generated API reference is current and complete."""

from runpy import run_path

import turncraft


def test_api_reference_matches_the_docstrings(repository):
    expected = run_path(str(repository / "docs/generate_api.py"))["generate_page"]()
    actual = (repository / "docs/api.md").read_text(encoding="utf-8")
    assert actual == expected, "docs/api.md is out of date. Run `make schema`."


def test_api_reference_has_every_exported_name(repository):
    page = (repository / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in turncraft.__all__ if f"### `turncraft.{name}`\n" not in page] == []
