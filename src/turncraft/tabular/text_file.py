"""Reads the lines of a plain or gzipped text file, within the size limits."""

from collections.abc import Iterator
from io import StringIO

from turncraft.errors import InputError
from turncraft.tabular import limits
from turncraft.tabular.files import open_text
from turncraft.tabular.raw_batch import SourceInfo

# Counted towards the size limits for each line, because even an empty line takes time and memory.
LINE_OVERHEAD_BYTES = 200


def read_blocks(path: str, source: SourceInfo, size: int = 1 << 19) -> Iterator[tuple[str, int]]:
    """Yield the text of `path` in blocks of whole lines of about `size`, with their line counts."""
    byte_count = 0
    with open_text(path, source.options.encoding) as file:
        while head := file.read(size):
            block = head + file.readline(limits.MAX_ROW_BYTES + 1)
            if len(block) - max(map(head.rfind, "\r\n")) - 1 > limits.MAX_ROW_BYTES:
                raise InputError(
                    f"{source.name} has a line of more than {limits.MAX_ROW_BYTES:,} characters, "
                    "the limit. Check that the file is a table, and remove that line."
                )
            line_count = block.count("\n") + (block[-1] not in "\r\n")
            if "\r" in block:
                line_count += block.count("\r") - block.count("\r\n")
            byte_count += len(block) + line_count * LINE_OVERHEAD_BYTES
            limits.check_decompressed_size(path, byte_count)
            yield block, line_count


def read_lines(path: str, source: SourceInfo) -> Iterator[str]:
    """Yield the lines of `path` with their line endings, and without a byte-order mark."""
    for block, _ in read_blocks(path, source, 1 << 15):
        yield from split_lines(block)


def split_lines(text: str) -> Iterator[str]:
    """Return the lines of `text`. Unlike `str.splitlines`, it splits only at CR and LF."""
    return StringIO(text, newline="")
