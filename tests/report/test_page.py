"""The report of a small run of both studies, loaded in a browser."""

import base64
import csv
import json
import re
import shutil
import zipfile

import pytest
from playwright.sync_api import sync_playwright

from turncraft.workflow.config import Config

SECRET = "my_private_words"
MARKUP = '=<img src="http://localhost:1/x">$\\a_'
STUDENT_NAMES = ("Okonkwo Adaeze", "Lindqvist Tove", "Marchetti Ugo")
STUDENT_NUMBER = 31_415_900
LEVELS = ("novice_track", "expert_track")

CORPORA = [
    {
        "name": "graded",
        "format": "simulated",
        "simulation": {"sessions": 40, "snapshots": "distance"},
    },
    {
        "name": "ungraded",
        "format": "events",
        "events": "events.csv",
        "sessions": {"path": "classes.csv", "columns": {"outcome": []}},
    },
    {"name": "choices", "format": "decisions", "path": "decisions.csv", "features": [MARKUP]},
    {"name": "named", "format": "decisions", "path": "named.csv"},
]
GRID = {
    "algorithms": ["q_learning", "ask_everything"],
    "parameters": ["paper"],
    "experiments": [
        {"name": name, "dimension": 3, "episodes": 30, "runs": 5, **overrides}
        for name, overrides in {
            "plain": {},
            "noisy": {"success": 0.8},
            "larger": {"dimension": 4},
            "changing": {"query_size": 1, "change_at": 15},
        }.items()
    ],
}
TURN_TAKING = {"corpora": CORPORA, "turn_taking": {"simulations": 50}, "sweep": {"discount": [0.9]}}
SELECTION_FIGURES = {"orderings", "policy_ecr", "policy_sr", "stability", "sweep"}
FIGURES = {
    "turn_taking-graded": {"session", "effects", "policy", "table3", *SELECTION_FIGURES},
    "turn_taking-ungraded": {"session"},
    "turn_taking-choices": SELECTION_FIGURES,
    "turn_taking-named": SELECTION_FIGURES,
    "algorithm_grid": {"noise", "scaling", "costs", "recovery_changing"}
    | {f"curves_{experiment['name']}" for experiment in GRID["experiments"]},
}


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(scope="module")
def project(tmp_path_factory, run_workflow, repository):
    # A stale default file counts as edited, and the runs of GRID would analyse the default corpora.
    config = Config.load_with_overrides(repository / "config/config.yaml", GRID)
    assert not config.includes_turn_taking, "config/config.yaml is stale: run `make schema`"
    project = tmp_path_factory.mktemp("report")
    kinds = [("student", "edit"), ("student", "message"), ("tutor", "message"), ("student", SECRET)]
    events = [
        (f"{SECRET}{session}", 7 * step, *kinds[step % 4], f"{SECRET} " * step)
        for session in range(4)
        for step in range(40)
    ]
    write_rows(project / "events.csv", [("session", "time", "actor", "event", "text"), *events])
    classes = [(f"{SECRET}{session}", LEVELS[session % 2]) for session in range(4)]
    write_rows(project / "classes.csv", [("session", "class"), *classes])
    decisions = [
        (n // 9, [MARKUP, "b"][n % 7 % 2], n % 5, [MARKUP, "y"][n % 2]) for n in range(180)
    ]
    write_rows(project / "decisions.csv", [("session", "action", "reward", MARKUP), *decisions])
    # Only `attempts` is a feature. The names are frequent enough to pass for categories.
    header = ("session", "student_name", "level", "attempts", "action", "badge", "reward")
    named_decisions = [
        (
            f"{SECRET}{n // 9}",
            STUDENT_NAMES[n // 9 % 3],
            LEVELS[n % 2],
            n % 4,
            "ab"[n % 7 % 2] if n else f"praise {SECRET}",
            STUDENT_NUMBER + n // 9,
            n % 5,
        )
        for n in range(180)
    ]
    write_rows(project / "named.csv", [header, *named_decisions])
    run_workflow(project, TURN_TAKING | GRID)
    return project


@pytest.fixture(scope="module")
def open_page():
    """A function that loads a page, and asserts that it logs no error and makes no request."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        context = browser.new_context(viewport={"width": 360, "height": 800})

        def load_page(path):
            page = context.new_page()
            errors, requests = [], []
            page.on("console", lambda message: errors.append(message.text))
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            assert errors == []
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
            return page

        yield load_page
        browser.close()


@pytest.fixture(scope="module")
def page(project, open_page, tmp_path_factory):
    """A copy of the report without its other files, in a narrow viewport."""
    copy = tmp_path_factory.mktemp("copy") / "copy.html"
    return open_page(shutil.copy(project / "results/report.html", copy))


def list_figures_by_section(page):
    sections = page.evaluate(
        """[...document.querySelectorAll("section")].map(section => [
            section.id,
            [...section.querySelectorAll("img")]
                .filter(image => image.naturalWidth).map(image => image.dataset.name)
        ])"""
    )
    return {anchor: set(names) for anchor, names in sections}


def read_page_source(project):
    """Return the page's HTML, followed by its decoded SVG images."""
    html = (project / "results/report.html").read_text()
    images = [base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)', html)]
    return "".join([html, *images])


def test_page_contains_every_verdict_and_figure_without_other_files(project, page):
    assert list_figures_by_section(page) == FIGURES
    for corpus in CORPORA:
        verdict = json.loads(
            (project / f"results/turn_taking/{corpus['name']}/verdict.json").read_text()
        )
        first = page.locator(f"#turn_taking-{corpus['name']} > h2 + .verdict")
        assert verdict["summary"].split(". ")[1] in first.inner_text()
    assert "No session has an outcome" in page.inner_text("#turn_taking-ungraded")
    assert "40 sessions of 40 students" in page.inner_text("#turn_taking-graded .quotable")
    assert "adjusting for pretest and tutor." in page.inner_text("#turn_taking-graded .quotable")
    assert page.locator("h2:has(.badge)").all_inner_texts() == ["graded simulated"]


def test_reply_only_corpus_has_descriptive_tables_and_no_tests(project, page):
    assert page.inner_text("#turn_taking-ungraded .verdict").startswith("The tutor only replies")
    assert "p-value" not in page.inner_text("#turn_taking-ungraded .quotable")
    tables = project / "results/report/turn_taking/ungraded/tables"
    [latency], [messages], help_seeking = (
        list(csv.DictReader((tables / f"{name}.csv").read_text("utf-8-sig").splitlines()))
        for name in ("reply_latency", "messages_per_student", "help_seeking")
    )
    assert (float(latency["median"]), float(messages["mean"])) == (7, 10)
    assert sum(int(row["messages"]) for row in help_seeking if row["feature"] == "idle time") == 40


def test_summary_warning_is_a_caution_outside_the_collapsed_table(page):
    assert page.locator("#turn_taking-ungraded > .caution", has_text="Unused group").count() == 1


def test_page_does_not_overflow_a_narrow_viewport(page):
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_user_defined_names_are_escaped(project, page):
    assert MARKUP in page.inner_text("#turn_taking-choices")
    assert '<img src="http' not in read_page_source(project)
    tables = project / "results/report/turn_taking/choices/tables"
    assert ",\"'=<img" in (tables / "table2.csv").read_text()
    assert r"\$\textbackslash{}a\_" in (tables / "table2.tex").read_text()


def test_report_omits_student_text_and_values_of_skipped_columns(project):
    paths = [path for path in (project / "results/report").rglob("*") if path.is_file()]
    texts = [path.read_text() for path in paths if path.suffix != ".pdf"]
    content = "".join([read_page_source(project), *texts])
    assert "Features by ECR" in content
    private_values = [SECRET, str(STUDENT_NUMBER // 100), *LEVELS, *" ".join(STUDENT_NAMES).split()]
    assert [value for value in private_values if value in content] == []


def test_page_lists_skipped_columns_by_name(page):
    notice = page.locator("#turn_taking-named p", has_text="Skipped columns:")
    assert "level, student_name and badge." in notice.inner_text()
    assert "Skipped columns" not in page.inner_text("#turn_taking-choices")


def test_each_figure_and_table_links_to_two_files(project):
    html = (project / "results/report.html").read_text()
    links = re.findall(r'href="(report/[^"]+)"', html)
    assert len(set(links)) == 2 * html.count("<figure>")
    for link in links:
        content = (project / "results" / link).read_bytes()
        signatures = {
            "svg": b"<?xml",
            "pdf": b"%PDF",
            "csv": b"\xef\xbb\xbf",
            "tex": b"\\begin{table}",
        }
        assert content.startswith(signatures[link[-3:]])
        if "/graded/" in link and not link.endswith("pdf"):
            assert b"simulated" in content.lower()


def test_snakemake_report_contains_the_captions(project, run_workflow, tmp_path):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    # A user's file has no caption, which must not fail the report.
    (tmp_path / "results/report/algorithm_grid/figures/edited.svg").write_text("<svg/>")
    run_workflow(tmp_path, TURN_TAKING | GRID, options=["--report", "snakemake.zip"])
    with zipfile.ZipFile(tmp_path / "snakemake.zip") as archive:
        page = archive.read("snakemake/report.html").decode()
    assert "A session of median length" in page
    assert "Learning curves on noisy" in page
    # The figure and the table named table3 each have their own caption.
    assert "Results of simulated dialogues" in page
    assert "simulated dialogues a fold" in page


@pytest.mark.parametrize(
    ("config", "anchor"),
    [
        (GRID, "algorithm_grid"),
        (TURN_TAKING | {"corpora": CORPORA[1:2]}, "turn_taking-ungraded"),
    ],
)
def test_removed_parts_leave_the_page_and_keep_their_files(
    project, run_workflow, open_page, tmp_path, config, anchor
):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    paths_before = set(tmp_path.glob("results/report/**/*"))
    results = run_workflow(tmp_path, config).results
    page = open_page(results / "report.html")
    assert list_figures_by_section(page) == {anchor: FIGURES[anchor]}
    assert set(results.glob("report/**/*")) == paths_before


def test_redrawing_a_part_deletes_only_its_obsolete_outputs(project, run_workflow, tmp_path):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    figures = tmp_path / "results/report/algorithm_grid/figures"
    (figures / "edited.svg").write_text("<svg/>")
    assert (figures / "curves_changing.svg").exists()
    run_workflow(tmp_path, GRID | {"experiments": GRID["experiments"][:1]})
    assert (figures / "edited.svg").read_text() == "<svg/>"
    assert not (figures / "curves_changing.svg").exists()
