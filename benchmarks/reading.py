"""Reading speed and memory beside pandas. Each job is a whole process, so imports count."""

import argparse
import compileall
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import causalmerge
from benchmarks.harness import print_table
from causalmerge.simulation.models import LinearModel, random_graph

OURS = "from causalmerge.study.loading import load_study; load_study(folder / 'spec.yaml')"
PANDAS = "import pandas; frames = [pandas.read_csv(path) for path in folder.glob('*.csv')]"
PROCESS = "import pathlib, sys; folder = pathlib.Path(sys.argv[1]); {}"
# A small parent in between, since a child's peak memory starts from that of its parent.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
BATCH = 100_000  # rows that are formatted once and then repeated, which keeps the writing short


def write_study(folder: Path, rng: np.random.Generator, files: int, rows: int, columns: int, messy: bool) -> None:
    model = LinearModel.random(rng, random_graph(rng, columns, columns))
    header = ",".join(f"V{number}" for number in range(columns)) + ",group" * messy + "\n"
    for number in range(files):
        values = model.sample(rng, min(rows, BATCH))
        if messy:
            values[rng.random(values.shape) < 0.05] = np.nan
        line = ",".join(["%.6g"] * columns)
        ends = rng.choice([",control\n", ",treated\n"] if messy else ["\n"], len(values))
        text = "".join(line % tuple(row) + end for row, end in zip(values.tolist(), ends, strict=True))
        with (folder / f"site{number}.csv").open("w") as stream:
            stream.writelines([header, *[text.replace("nan", "")] * (rows // len(values))])
    (folder / "spec.yaml").write_text("datasets:\n" + "".join(f"- path: site{n}.csv\n" for n in range(files)))


def measure(code: str, folder: Path, repeats: int) -> tuple[float, int]:
    """The least CPU seconds, and the peak memory in MB."""
    command = [sys.executable, "-c", METER, sys.executable, "-c", PROCESS.format(code), str(folder)]
    runs = [subprocess.run(command, capture_output=True, check=True).stdout.split() for _ in range(repeats)]
    return min(float(run[0]) for run in runs), int(runs[0][1]) // (1 << 20 if sys.platform == "darwin" else 1 << 10)


def results(seed: int, most_rows: int) -> Iterator[tuple[object, ...]]:
    jobs = [(3, 1000, 10, False), (1, 5000, 100, False), (1, 2000, 500, False), (1, 1000, 2000, False)]
    jobs += [(1, 100_000, 20, True), (1000, 200, 10, False), (1, most_rows, 20, False)]
    for files, rows, columns, messy in jobs:
        with tempfile.TemporaryDirectory() as name:
            write_study(Path(name), np.random.default_rng(seed), files, rows, columns, messy)
            ours, peer = (measure(code, Path(name), 3 if rows <= BATCH else 1) for code in (OURS, PANDAS))
        job = f"{files:,} x {rows:,} rows x {columns:,}" + ", gaps and text" * messy
        yield job, ours[0], peer[0], peer[0] / ours[0], ours[1], peer[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the streamed file (1.7 GB on disk)")
    options = parser.parse_args()
    compileall.compile_dir(Path(causalmerge.__file__).parent, quiet=1)  # as an installation does
    header = ("Files", "load_study (s)", "read_csv (s)", "Ratio", "load_study (MB)", "read_csv (MB)")
    print_table("Reading: with every check, against pandas with none", header, results(options.seed, options.rows))


if __name__ == "__main__":
    main()
