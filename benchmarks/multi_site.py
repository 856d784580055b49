"""What pooling is worth: errors on multi-site studies, beside andrey-core on the stacked files and on the best one."""

import argparse
from dataclasses import replace
from functools import partial
from statistics import mean

import numpy as np

from benchmarks.harness import peak_megabytes, print_table, shd, timed
from benchmarks.pc_fci import COMMANDS, graph_of, peer_graph, tables_of, true_class
from causalmerge.simulation.design import Design
from causalmerge.simulation.studies import simulate

SEEDS = 20
STUDIES = [
    ("pc", Design(30, 3, datasets=3, rows=500, site_effects=True)),
    ("pc", Design(30, 3, datasets=5, rows=200, site_effects=True)),
    ("pc", Design(30, 3, datasets=10, rows=200, site_effects=True)),
    ("pc", Design(30, 3, datasets=20, rows=100, site_effects=True)),
    ("pc", Design(100, 2, datasets=10, rows=300, site_effects=True)),
    ("fci", Design(20, 2, confounders=3, datasets=10, rows=300, site_effects=True)),
    ("pc", Design(30, 3, datasets=10, rows=200)),  # sites that are all alike, where stacking is the right thing to do
]


def errors(command: str, design: Design, seeds: range) -> tuple[object, ...]:
    """The best file is picked with the true graph in hand, which no user could do."""
    measured = []
    for seed in seeds:
        simulation = simulate(replace(design, seed=seed))
        truth, tables = true_class(command, simulation), tables_of(simulation)
        result, seconds = timed(partial(COMMANDS[command], simulation.study))
        stacked = shd(peer_graph(command, np.concatenate(tables)), truth)
        single = min(shd(peer_graph(command, values), truth) for values in tables)
        measured.append((seconds, shd(graph_of(result), truth), stacked, single))
    seconds, ours, stacked, single = (float(mean(column)) for column in zip(*measured, strict=True))
    sites = f"{design.datasets} x {design.rows}, {'own units' if design.site_effects else 'alike'}"
    job = f"{command} {design.variables}, {design.degree:g}"
    return job, sites, seconds, ours, stacked, single, ours / stacked, ours / single


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    print_table(
        f"Multi-site studies: SHD to the true class, mean of {SEEDS} seeds",
        ("Variables, degree", "Sites x rows", "Seconds", "Pooled", "Stacked", "Best file", "/ stacked", "/ best"),
        (errors(command, design, range(seed, seed + SEEDS)) for command, design in STUDIES),
    )
    print(f"\nPeak memory, the peer's included: {peak_megabytes()} MB")


if __name__ == "__main__":
    main()
