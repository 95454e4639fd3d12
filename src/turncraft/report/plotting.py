"""The style and helpers of all figures. Importing this module sets matplotlib's `rcParams`."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from numpy.typing import NDArray

from turncraft.report.palette import GREY, PALE

WIDTH_INCHES = 8.4

for _font_path in sorted(Path(__file__).with_name("fonts").glob("*.ttf")):
    fontManager.addfont(_font_path)
matplotlib.rcParams.update(
    {
        # A subset of DejaVu Sans, which is quicker to embed in a PDF. See fonts/README.md.
        "font.family": ["Turncraft Sans", "sans-serif"],
        "font.size": 9,
        "axes.titlesize": 9.5,
        # A fixed position spares each draw a search for overlapping tick labels.
        "axes.titley": 1.0,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": GREY,
        "axes.axisbelow": True,
        "grid.color": PALE,
        "legend.frameon": False,
        "lines.markersize": 5,
        # A dollar sign in a user-defined name must not start mathtext.
        "text.parse_math": False,
        # Text is not converted to paths: journals require that, and the files are smaller.
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
        "svg.hashsalt": "turncraft",
    }
)


def create_subplots(
    height: float, row_count: int = 1, column_count: int = 1, **options: Any
) -> tuple[Figure, NDArray[Any]]:
    """Return a page-wide figure of `height` inches, and its axes indexed by row and column."""
    figure = Figure((WIDTH_INCHES, height), layout="constrained")
    return figure, np.asarray(figure.subplots(row_count, column_count, squeeze=False, **options))


def add_legend(figure: Figure, *sources: Axes) -> None:
    """Add one legend above the subplots, with each label of `sources` once."""
    entries: dict[str, Any] = {}
    for axes in sources:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        ncols = 3 if len(entries) > 4 else 4
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=ncols)


def label_rows(axes: Axes, labels: list[str]) -> None:
    """Label y = 0, 1, … from top to bottom."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write `figure` in the format of `path`'s suffix. Equal figures give equal bytes."""
    metadata = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
    # With a layout engine, `savefig` draws twice. The next format reuses these positions too.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(path, metadata=metadata.get(Path(path).suffix.lower()), dpi=150)
