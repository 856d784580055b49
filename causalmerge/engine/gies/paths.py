"""Required ancestry. It is no property of single families, so it is met by requiring the cheapest path's edges."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from causalmerge.arrays import Floats
from causalmerge.engine.gies.families import Families
from causalmerge.engine.gies.greedy import EquivalenceClass
from causalmerge.engine.gies.rules import Parents, Rules, reached
from causalmerge.errors import InputError
from causalmerge.records import Name

STEP = 1e-3  # so that of two paths that cost nothing the shorter is taken


def unmet_paths(rules: Rules, dag: Sequence[Parents]) -> Iterator[tuple[int, int]]:
    return ((a, b) for a, b in sorted(rules.background.paths) if a not in reached([b], dag.__getitem__))


def with_paths(families: Families, dag: Sequence[Parents], source: int, target: int, names: Sequence[Name]) -> Rules:
    """Rules that also require a path from source to target, and all the others if no time is left to search between."""
    costs = _costs(families, dag)
    rules = _with_path(families.rules, costs, source, target, names)
    while families.deadline.passed and (path := next(unmet_paths(rules, rules.least_dag()), None)):
        rules = _with_path(rules, costs, *path, names)
    return rules


def _with_path(rules: Rules, costs: Floats, source: int, target: int, names: Sequence[Name]) -> Rules:
    """Rules that also require the edges of the path from source to target that costs the least score."""
    from scipy.sparse.csgraph import dijkstra

    costs = np.where(rules.allowed.T, costs, np.inf)
    while True:
        previous = dijkstra(costs, indices=source, return_predecessors=True)[1]
        path = [target]
        while previous[path[-1]] >= 0:
            path.append(int(previous[path[-1]]))
        if path[-1] != source:
            raise InputError(
                f"gies found no path from {names[source]} to {names[target]} that the other knowledge allows. "
                "Use sat-search."
            )
        arrows, ancestry = list(pairwise(reversed(path))), rules.background.ancestry()
        if (barred := next((arrow for arrow in arrows if not ancestry.add(*arrow)), None)) is None:
            return rules.requiring(arrows)
        costs[barred] = np.inf


def _costs(families: Families, dag: Sequence[Parents]) -> Floats:
    """What it would cost to have each arrow, by adding it or by turning the one that is there."""
    score, rules = families.score, families.rules
    lines = EquivalenceClass(dag, rules.refine(score.regimes.of)).lines
    costs = np.zeros((families.size, families.size))
    for child, parents in enumerate(map(sorted, dag)):
        gains, losses = score.changes(child, parents)
        costs[:, child] -= gains.clip(-families.bonus)
        costs[child, parents] -= losses
    for child, free in enumerate(lines):
        costs[list(dag[child] | free), child] = 0
    return costs.clip(0) + STEP
