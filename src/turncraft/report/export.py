"""Writes a part's figures and tables as files, and renders the part as self-contained HTML."""

import base64
import html
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa

from turncraft.progress import log_progress
from turncraft.report.blocks import Block, CollapsibleSection, Part, Picture, Table
from turncraft.report.latex import render_latex
from turncraft.report.page import templates
from turncraft.report.palette import GREY
from turncraft.report.plotting import save_figure
from turncraft.tabular.csv_writer import write_csv

MAX_ROWS_ON_PAGE = 200
SIMULATED_LABEL = "Simulated data"


def export_part(part: Part, output_directory: Path, relative_path: str) -> dict[str, object]:
    """Write the files of `part` to the empty `output_directory`, and return its entry of the page.

    `relative_path` is the final path of that directory within results/report/. The entry has the
    keys `title`, `headline`, `simulated`, `anchor` and `html`.
    """
    figures, tables, captions = (
        output_directory / name for name in ("figures", "tables", "captions")
    )
    for directory in (figures, tables, captions / "figures", captions / "tables"):
        directory.mkdir(parents=True)
    prefix, images = f"{SIMULATED_LABEL}. " if part.simulated else "", {}
    blocks = list(_iter_captioned_blocks(part.blocks))
    for block in log_progress(blocks, "figures and tables", len(blocks)):
        caption = prefix + block.caption
        if isinstance(block, Picture):
            images[block.name] = _save_picture(block, figures, part.simulated)
            file = f"figures/{block.name}.svg"
        else:
            _save_csv(block, tables, part.simulated)
            (tables / f"{block.name}.tex").write_text(render_latex(block, caption), "utf-8")
            file = f"tables/{block.name}.csv"
        # A figure and a table may have the same name, so a caption has its file's whole path.
        (captions / f"{file}.html").write_text(f"<p>{html.escape(caption)}</p>", "utf-8")
    content = templates.get_template("part.html").render(
        blocks=part.blocks,
        images=images,
        prefix=prefix,
        link=quote(f"report/{relative_path}"),
        max_row_count=MAX_ROWS_ON_PAGE,
    )
    entry = {"title": part.title, "headline": part.headline, "simulated": part.simulated}
    return {**entry, "anchor": relative_path.replace("/", "-"), "html": content}


def _iter_captioned_blocks(blocks: Sequence[Block]) -> Iterator[Picture | Table]:
    for block in blocks:
        if isinstance(block, CollapsibleSection):
            yield from _iter_captioned_blocks(block.blocks)
        elif isinstance(block, Picture | Table):
            yield block


def _save_picture(picture: Picture, directory: Path, simulated: bool) -> str:
    """Write the SVG and PDF files, and return the SVG in Base64."""
    if simulated:
        picture.figure.text(0.003, 0.003, SIMULATED_LABEL, color=GREY, size=7.5, va="bottom")
    for suffix in ("svg", "pdf"):
        save_figure(picture.figure, directory / f"{picture.name}.{suffix}")
    return base64.b64encode((directory / f"{picture.name}.svg").read_bytes()).decode()


def _save_csv(table: Table, directory: Path, simulated: bool) -> None:
    keys = [key for column in table.columns for key in (column.key, *column.interval)]
    columns = {key: [row.get(key) for row in table.rows] for key in keys}
    if simulated:
        columns["data"] = ["simulated"] * len(table.rows)
    write_csv(pa.table(columns), directory / f"{table.name}.csv")
