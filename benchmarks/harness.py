"""What the benchmarks share: CPU time, peak memory, the distance between graphs and the table they print."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from causalmerge.graphs.marked import MarkedGraph

T = TypeVar("T")

MEGABYTE = 1 << (20 if sys.platform == "darwin" else 10)  # in the unit of ru_maxrss

# A small parent in between, since a child's peak memory starts from that of its parent.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: int


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[T, float]:
    """The result and the least CPU seconds of the repeats."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def process_cost(*arguments: object, repeats: int = 1, status: int = 0) -> Cost:
    """The least that `python ARGUMENTS` costs in the repeats. It must end with that exit status."""
    line, costs = [sys.executable, "-c", _METER, sys.executable, *map(str, arguments)], []
    for _ in range(repeats):
        done = subprocess.run(line, capture_output=True, text=True, check=True)
        found, cpu, wall, memory = map(float, done.stdout.split())
        if found != status:
            raise RuntimeError(f"{arguments} ended with status {found:.0f}:\n{done.stderr}")
        costs.append(Cost(cpu, wall, int(memory) // MEGABYTE))
    return Cost(*map(min, zip(*costs, strict=True)))


def peak_megabytes() -> int:
    """Of this process so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // MEGABYTE


def shd(found: MarkedGraph, truth: MarkedGraph) -> int:
    """The number of pairs whose edge is missing, extra or marked differently."""
    return len({frozenset((a, b)) for a, _, b in set(found.edges()) ^ set(truth.edges())})


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row printed as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
