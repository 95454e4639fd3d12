"""CPU timing and Markdown output for the benchmarks."""

import resource
from collections.abc import Callable, Iterable, Sequence


def get_cpu_seconds() -> float:
    """Return the CPU time of this process, its threads and the children that it has waited for."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure_cpu_seconds[Result](
    function: Callable[[], Result], repeats: int = 3
) -> tuple[float, Result]:
    """Return the minimum CPU seconds of `repeats` calls, and the last call's result.

    With more than one call, the minimum excludes compilation.
    """
    durations = []
    for _ in range(repeats):
        start = get_cpu_seconds()
        result = function()
        durations.append(get_cpu_seconds() - start)
    return min(durations), result


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(_format_cell, row)) + " |")
    print()


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
