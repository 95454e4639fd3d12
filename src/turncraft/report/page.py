"""The HTML page, assembled from parts that separate jobs rendered."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

TEMPLATES = Path(__file__).parent / "templates"

templates = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(parts: Sequence[Mapping[str, object]]) -> str:
    """Return the HTML of the page. `parts` are results of `export.export_part`, in page order."""
    return templates.get_template("page.html").render(parts=parts, version=version("turncraft"))
