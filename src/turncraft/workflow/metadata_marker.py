"""An input of every rule, which makes Snakemake re-run a job that it has no valid metadata for.

Without metadata Snakemake cannot detect a changed param, and accepts any existing output. The
marker is always newer than the outputs, so a job is up to date only if its metadata holds the
marker's checksum. The content changes when another working directory has written the results.
"""

import hashlib
import os
from pathlib import Path

STATE_DIRECTORY = Path(".snakemake/turncraft")


def get_marker_path(results: str) -> str:
    """Return the path of the marker for the results directory `results`."""
    return str(STATE_DIRECTORY / f"metadata-{hashlib.sha256(results.encode()).hexdigest()[:12]}")


def refresh_marker(results: str, is_dry_run: bool) -> None:
    """Update the marker's modification time, and its token unless `results` holds the same one."""
    marker, copy = Path(get_marker_path(results)), Path(results, ".metadata_marker")
    if marker.exists() and copy.exists() and marker.read_bytes() == copy.read_bytes() != b"":
        marker.touch()
        return
    token = os.urandom(16).hex()
    for path in [marker] if is_dry_run else [marker, copy]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(token)
