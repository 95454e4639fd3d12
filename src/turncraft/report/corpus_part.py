"""The report's part for one corpus: the verdict, then the results that support it."""

import re
from collections.abc import Iterator

from turncraft.report import inference_figures as figures
from turncraft.report.blocks import Block, Column, Heading, Part, Picture, Row, Table, Text
from turncraft.report.conversation_section import build_conversation_section
from turncraft.report.formatting import join_names
from turncraft.report.methods_section import build_methods_section
from turncraft.report.policy_section import build_policy_section
from turncraft.report.selection_section import build_selection_section
from turncraft.report.session_figure import draw_session
from turncraft.report.sweep_section import build_sweep_section
from turncraft.report.verdict_section import build_dose_response, build_test_blocks, format_headline
from turncraft.turn_taking.artifacts import CorpusArtifacts

# The summary's measures with these prefixes are warnings.
_WARNING_PREFIXES = ("doubtful ", "unused group columns")


def build_corpus_part(name: str, corpus: CorpusArtifacts) -> Part:
    """Return the part titled `name`, with all sections that apply to the corpus's format."""
    verdict, data = corpus.read_json("verdict"), corpus.read_json("report_data")
    summary = corpus.read_rows("summary")
    headline = format_headline(verdict) if corpus.has_timeline else verdict["headline"]
    blocks: list[Block] = [
        Text(verdict["findings"], headline, "verdict"),
        Text(re.sub("`(.+?)`", r"“\1”", verdict["recommendation"]), "What to do next."),
    ]
    if verdict.get("assumptions"):
        blocks.append(Text(verdict["assumptions"]))
    blocks += [
        Text(row["value"], f"{row['measure'].capitalize()}:", "caution")
        for row in summary
        if row["measure"].startswith(_WARNING_PREFIXES)
    ]
    if corpus.has_timeline:
        blocks += build_test_blocks(verdict, corpus.settings.progress_ticks)
    blocks += _build_input_summary(summary, data)
    if corpus.has_timeline:
        blocks += build_conversation_section(verdict["conversation"])
        blocks += _build_example_session(data["example_session"])
        blocks += build_dose_response(verdict)
        blocks += _build_effects(corpus.read_rows("effects"), verdict["progress"])
        blocks += build_policy_section(corpus.policy, verdict, data)
    for build_section in (build_selection_section, build_sweep_section, build_methods_section):
        blocks += build_section(corpus)
    return Part(name, headline, blocks, corpus.format == "simulated")


def _build_input_summary(summary: list[Row], data: Row) -> Iterator[Block]:
    counts = "; ".join(f"{name}: {count:,}" for name, count in data["counts"].items())
    outcome = "".join(
        f" Outcome: {row['value']}." for row in summary if row["measure"] == "outcome"
    )
    yield Heading("What was read")
    yield Text(f"{counts.capitalize()}.{outcome}")
    columns = [Column("measure", "Measure"), Column("value", "Value")]
    table = Table("corpus_summary", "What was read from the logs.", columns, summary)
    yield table.as_collapsible("The whole summary")
    if data["skipped_columns"]:
        names = join_names(data["skipped_columns"])
        remedy = "To include one, list it under “features”, together with all other features."
        yield Text(f"{names}. {remedy}", "Skipped columns:", "caution")
    if not data["exclusions"]:
        yield Text("Nothing was excluded.")
        return
    columns = [
        Column("excluded", "Excluded"),
        Column("count", "Count", ",d"),
        Column("reason", "Reason"),
    ]
    caption = "What was left out. The corpus's tables/exclusions.csv names each session."
    yield Table("exclusions", caption, columns, data["exclusions"])


def _build_example_session(session: Row) -> Iterator[Block]:
    yield Heading("One session")
    yield Picture(
        "session",
        "A session of median length, and where the exported policy would have spoken in it. The "
        "policy draws its moves at random from its chances, and the student did not react to them. "
        "The replay ends at the session's last event.",
        draw_session(session["events"], session["ticks"]),
    )


def _build_effects(effects: list[Row], progress_test: Row) -> Iterator[Block]:
    if not effects:
        return
    yield Heading("What a move is worth, by state")
    if progress_test["finding"] == "no_evidence" and (reason := progress_test["reason"]):
        lead = "The estimates for progress may be biased."
        yield Text(f"{reason.capitalize()}.", lead, "caution")
    caption = (
        "The estimated worth of a tutor move in each state, less that of the average logged move"
    )
    yield Picture(
        "effects",
        f"{caption}, with 95% intervals and the sessions that support it. Go by the verdict and "
        "not by one interval: the test weighs them all together, and says whether these are "
        "effects or associations.",
        figures.draw_effects(effects),
    )
    columns = [
        Column("unit", "In"),
        Column("state", "State"),
        Column("effect", "Estimate [95% interval]", ".3f", ("ci_low", "ci_high")),
        Column("sessions", "Sessions", ",d"),
        Column("ticks", "Ticks", ",d"),
    ]
    rows = [
        {**row, "state": figures.format_state(row), "unit": figures.EFFECT_UNITS[row["objective"]]}
        for row in effects
    ]
    yield Table("effects", f"{caption}.", columns, rows).as_collapsible("The estimates as a table")
