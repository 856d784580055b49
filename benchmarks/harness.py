"""What the benchmarks share: one thread, CPU time, the distance between graphs and the table they print."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from causalmerge.graphs.marked import MarkedGraph

T = TypeVar("T")


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[T, float]:
    """The result and the least CPU seconds of the repeats."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def shd(found: MarkedGraph, truth: MarkedGraph) -> int:
    """The number of pairs whose edge is missing, extra or marked differently."""
    return len({frozenset((a, b)) for a, _, b in set(found.edges()) ^ set(truth.edges())})


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row printed as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
