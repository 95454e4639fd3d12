"""Size limits that reject malformed files and decompression bombs before they exhaust memory."""

from pathlib import Path
lazy from zipfile import ZipFile

from turncraft.errors import InputError

MAX_ROW_BYTES = 16_000_000
MAX_SHEET_CELLS = 20_000_000
# A document that is parsed whole in memory, such as a workbook's XML or a JSON file.
MAX_DOCUMENT_BYTES = 300_000_000
MAX_ARCHIVE_BYTES = 50_000_000_000
MAX_ARCHIVE_MEMBERS = 5_000_000
# Keystroke logs, the most repetitive real input, compress by a factor of about 100.
MAX_COMPRESSION_RATIO = 300
RATIO_EXEMPT_BYTES = 100_000_000


def check_decompressed_size(path: str, byte_count: int, max_bytes: float = float("inf")) -> None:
    """Raise `InputError` if `byte_count` exceeds `max_bytes` or the ratio allowed for `path`."""
    ratio_limit = max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * Path(path).stat().st_size)
    if byte_count > (limit := min(max_bytes, ratio_limit)):
        raise InputError(
            f"{path} decompresses to more than {limit / 1e6:,.0f} MB, the limit for a file of its "
            "type and size. If the file is valid, decompress it first or save it as CSV."
        )


def check_archive_size(path: str, archive: ZipFile, max_bytes: int) -> None:
    """Raise `InputError` if `archive` has too many members, or they total over `max_bytes`."""
    members = archive.infolist()
    if len(members) > MAX_ARCHIVE_MEMBERS:
        raise InputError(f"{path} has more than {MAX_ARCHIVE_MEMBERS:,} files. Extract it first.")
    check_decompressed_size(path, sum(member.file_size for member in members), max_bytes)
