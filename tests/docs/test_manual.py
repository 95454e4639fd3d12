"""The manual's commands and code run as written, and its links resolve."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from turncraft.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PLAIN_COMMANDS = re.compile(r"(turncraft [\w ./=,#-]+\n)+")
WALKTHROUGH = ROOT / "docs/walkthrough.md"
TRIAL_SECTION, CORPUS_SECTION = WALKTHROUGH.read_text().split("\n## Starting from human tutors")


def run_block(language, code):
    """Run a block in this process, which has the libraries loaded, unless it needs a shell."""
    if language == "python":
        exec(code, {"__name__": "__main__"})
        return
    for command in code.splitlines() if PLAIN_COMMANDS.fullmatch(code) else [code]:
        # Snakemake changes the global state of its process.
        if PLAIN_COMMANDS.fullmatch(f"{command}\n") and not command.startswith("turncraft run"):
            assert main(shlex.split(command, comments=True)[1:]) == 0, command
        else:
            assert subprocess.run(["bash", "-ec", command]).returncode == 0, command


@pytest.fixture
def run_code_blocks(tmp_path, monkeypatch, capfd):
    """A function that runs the blocks of a text in order in `tmp_path`, and returns their output.

    A block that starts with a YAML file's name in a comment is written to that file.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def run_text(text):
        for language, code in CODE_BLOCK.findall(text):
            if file_name := re.match(r"# (\S+\.yaml)\n", code):
                Path(file_name[1]).write_text(code)
            # `make` and `pip` set up these tests, and tests/workflow covers the default run.
            elif language in ("sh", "python") and not re.search(r"(?m)^(make|pip) ", code):
                run_block(language, code)
        return "".join(capfd.readouterr())

    return run_text


def read_page(path):
    return (ROOT / path).read_text()


def test_walkthrough_leads_from_an_empty_directory_to_a_deployed_policy(run_code_blocks, tmp_path):
    output = run_code_blocks(TRIAL_SECTION)
    assert "These data are simulated" in output
    assert "rate: effect\ntiming: no_evidence\nmoves per minute: 2.0\nreply\n" in output
    assert "deployed: The baseline's timing, at the rate that did best" in output
    assert (tmp_path / "results/report.html").stat().st_size


def test_planning_page_runs(run_code_blocks):
    assert "students with an outcome" in run_code_blocks(read_page("docs/trials.md"))


def test_corpus_section_and_dependent_pages_run_in_an_empty_directory(run_code_blocks, tmp_path):
    output = run_code_blocks(CORPUS_SECTION)
    assert "These data are simulated" in output and "\nno_evidence\n" in output
    assert all((tmp_path / name).stat().st_size for name in ("results/report.html", "replay.png"))

    (tmp_path / "results/turn_taking/simulated").symlink_to("course")
    assert '"speak"' in run_code_blocks(read_page("docs/live-tutor.md"))
    assert "error" not in (tmp_path / "live.jsonl").read_text()
    run_code_blocks(read_page("docs/simulator.md"))


def test_readme_examples_run_and_its_make_targets_exist(run_code_blocks):
    assert "students with an outcome" in run_code_blocks(read_page("README.md"))
    targets = re.findall(r"^make ([\w-]+)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert targets == ["run", "test"]
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, capture_output=True)


def test_readme_links_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve_to_a_file_and_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target_path = page.parent / target if target else page
        assert target_path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target_path.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in anchors
