"""`report.html` exists only while it agrees with the results and the last run succeeded."""

from contextlib import suppress
from pathlib import Path

PAGE = "report.html"
OUTDATED_PAGE = "report.outdated.html"


def mark_report_outdated(results: str) -> None:
    """Rename the page in the directory `results`, if there is one."""
    with suppress(OSError):
        Path(results, PAGE).replace(Path(results, OUTDATED_PAGE))


def remove_superseded_report(results: str) -> None:
    """Remove the outdated page once a current one exists."""
    if Path(results, PAGE).exists():
        Path(results, OUTDATED_PAGE).unlink(missing_ok=True)
