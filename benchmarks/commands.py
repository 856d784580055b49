"""Start-up, every command on the sample data, the bootstrap on one core and two, and the writers on large results."""

import argparse
import compileall
import contextlib
import io
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import causalmerge
from benchmarks.harness import print_table, process_cost, timed
from causalmerge import Design
from causalmerge.commands import COMMANDS
from causalmerge.report.formats import DOCUMENTS, ENDINGS

ROOT = Path(__file__).parent.parent
Rows = Iterator[tuple[object, ...]]

command_cost = partial(process_cost, "-m", "causalmerge")


def start_up(folder: Path) -> Rows:
    """The least of several runs, so that compiled code comes from its cache."""
    (folder / "slip.yaml").write_text("datsets: []")
    jobs = [("--help", ["--help"], 0, 0.15), ("a spec error", ["iod", folder / "slip.yaml"], 2, 0.3)]
    jobs += [(name, [name, ROOT / f"specs/{name}.yaml", "-o", folder / f"{name}.json"], 0, 1.5) for name in COMMANDS]
    jobs += [
        ("check", ["check", ROOT / "specs/iod.yaml"], 0, 1.5),
        ("init", ["init", ROOT / "sample_data/farms/hill.csv"], 0, 1.5),
        ("render", ["render", folder / "iod.json", "-o", folder / "g.png", "-o", folder / "r.html"], 0, 1.5),
        ("compare", ["compare", folder / "iod.json", ROOT / "sample_data/cohorts/truth.txt"], 0, 1.5),
    ]
    for label, arguments, status, goal in jobs:
        cost = command_cost(*arguments, repeats=3, status=status)
        yield label, cost.wall, goal, cost.megabytes


def bootstrap(folder: Path, seed: int) -> Rows:
    jobs = [
        ("pc", Design(variables=100, degree=3, rows=5000), 200),
        ("pc", Design(variables=100, degree=3, rows=5000), 1000),
        ("gies", Design(variables=100, degree=3, experiments=5), 100),
        ("iod", Design(variables=8, datasets=3, overlap=0.7), 50),
    ]
    for command, design, count in jobs:
        spec = causalmerge.simulate(folder / f"{command}{count}", replace(design, seed=seed))
        one, two = (
            command_cost(command, spec, "--bootstrap", count, "--jobs", jobs, "-o", spec.with_name(f"{jobs}.json"))
            for jobs in (1, 2)
        )
        same = spec.with_name("1.json").read_bytes() == spec.with_name("2.json").read_bytes()
        yield f"{command}, {design.variables}", count, one.wall, two.wall, one.wall / two.wall, same, one.megabytes


LARGE = [
    ("pc", Design(variables=2000)),
    ("fci", Design(variables=500, confounders=25)),
    ("gies", Design(variables=300, degree=3)),
    ("iod", Design(variables=10, datasets=3, overlap=0.6)),
    ("pool-test", Design(variables=300, datasets=3)),
]


def steps(folder: Path, command: str, design: Design) -> dict[str, float]:
    """CPU seconds of each call of the API, from DataFrames to every format."""
    import pandas as pd

    causalmerge.simulate(folder, design)
    frames = {path.stem: pd.read_csv(path) for path in folder.glob("site*.csv")}
    study, loading = timed(partial(causalmerge.load, frames, {"jobs": 1}))
    result, searching = timed(partial(causalmerge.run, command, study))
    graphs = COMMANDS[command].searches
    calls = {
        f"save {ending}": partial(causalmerge.save, result, folder / f"result{ending}")
        for ending in sorted(ENDINGS if graphs else DOCUMENTS)
    }
    calls["read_result"] = partial(causalmerge.read_result, folder / "result.json")
    calls["show"] = partial(causalmerge.show, result)
    if graphs:
        calls["status_frame"] = result.status_frame
        calls["compare"] = partial(causalmerge.compare, result, folder / "truth.txt")
    with contextlib.redirect_stdout(io.StringIO()):
        return {"load DataFrames": loading, "run": searching} | {step: timed(call)[1] for step, call in calls.items()}


def large_results(folder: Path, seed: int) -> Rows:
    columns = [steps(folder / f"large-{name}", name, replace(d, seed=seed)) for name, d in LARGE]
    return ((step, *(column.get(step, "") for column in columns)) for step in columns[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    compileall.compile_dir(Path(causalmerge.__file__).parent, quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table("Whole process on the sample data", ("command", "wall s", "goal s", "peak MB"), start_up(folder))
        header = "command, variables", "resamples", "one core s", "two cores s", "ratio", "same bytes", "peak MB"
        print_table("Bootstrap, whole process, wall time (goal: a ratio of 1.7)", header, bootstrap(folder, seed))
        header = "step", *(f"{command}, {design.variables:,} variables" for command, design in LARGE)
        print_table("The API and the writers on large results, CPU seconds", header, large_results(folder, seed))


if __name__ == "__main__":
    main()
