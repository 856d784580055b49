"""Knowledge as the edges that a search may use, the pairs that it must join and the paths that it must not make."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from causalmerge.arrays import Bools
from causalmerge.engine.independence.background import Background, background_of
from causalmerge.errors import InputError
from causalmerge.graphs.ancestry import members
from causalmerge.study.model import Study

Parents = frozenset[int]
NONE: Parents = frozenset()


def background_for(study: Study) -> Background:
    """A required path bars the one back."""
    background = background_of(study.knowledge, len(study.variables), (), "gies")
    barred = list(background.barred)
    for a, b in background.paths:
        barred[b] |= 1 << a
    return replace(background, barred=tuple(barred))


class Rules:
    def __init__(self, background: Background, most_parents: int | None = None, skeleton: Bools | None = None) -> None:
        size = len(background.barred)
        self.background, self.most_parents, self.skeleton = background, most_parents or size, skeleton
        self.allowed = ~np.eye(size, dtype=bool)  # by child, then parent
        usable = self.allowed.copy() if skeleton is None else skeleton.copy()
        self.joined = [NONE] * size
        for a, b in background.joined:
            self.joined[a] |= {b}
            self.joined[b] |= {a}
            usable[a, b] = usable[b, a] = True
        for a, b in background.no_arrows | background.apart:
            self.allowed[b, a] = False
        for a, b in background.arrows | background.apart:
            self.allowed[a, b] = False
        sources = defaultdict(list)
        for node, barred in enumerate(background.barred):
            sources[barred].append(node)
        bars = [(set(nodes), list(members(barred))) for barred, nodes in sources.items() if barred]
        for nodes, targets in bars:
            self.allowed[np.ix_(targets, list(nodes))] = False
        self.lawful, self.allowed = self.allowed, self.allowed & usable  # by knowledge alone, and within the skeleton
        # Where tiers hold every variable, no allowed edges can make a barred path, and no move needs checking.
        self.bars = [
            (nodes, targets) for nodes, targets in bars if self._possible_ancestors(targets)[list(nodes)].any()
        ]

    def _possible_ancestors(self, targets: list[int]) -> Bools:
        reached = frontier = np.logical_or.reduce(self.allowed[targets])
        while frontier.any():
            frontier = self.allowed[frontier].any(axis=0) & ~reached
            reached = reached | frontier
        return reached

    def requiring(self, arrows: Iterable[tuple[int, int]]) -> "Rules":
        more = frozenset(arrows)
        background = replace(
            self.background, arrows=self.background.arrows | more, joined=self.background.joined | more
        )
        return Rules(background, self.most_parents, self.skeleton)

    def least_dag(self) -> list[Parents]:
        """A DAG of the required pairs alone."""
        ancestry, dag = self.background.ancestry(), [NONE] * len(self.joined)
        for pair in sorted(self.background.joined, key=lambda p: (self.allowed[p] and self.allowed[p[::-1]], p)):
            ways = ((a, b) for a, b in (pair, pair[::-1]) if self.allowed[b, a] and ancestry.add(a, b))
            if (way := next(ways, None)) is None:
                raise InputError("gies found no way to direct all the required adjacencies at once. Use sat-search.")
            dag[way[1]] |= {way[0]}
        return dag

    def admit(self, dag: Sequence[Parents], changed: Mapping[int, Parents]) -> bool:
        """Whether the DAG with these new parents is free of barred paths."""
        return all(
            sources.isdisjoint(reached(targets, lambda node: changed.get(node, dag[node])))
            for sources, targets in self.bars
        )

    def barred_path(self, dag: Sequence[Parents]) -> list[tuple[int, int]]:
        """The arrows of a shortest barred path in the DAG, if it has one."""
        for sources, targets in self.bars:
            onward: dict[int, int | None] = dict.fromkeys(targets)
            for node in (queue := list(targets)):
                if node in sources:
                    path = [node]
                    while (step := onward[path[-1]]) is not None:
                        path.append(step)
                    return list(pairwise(path))
                for parent in sorted(dag[node] - onward.keys()):
                    onward[parent] = node
                    queue.append(parent)
        return []

    def refine(self, regimes: Sequence[int]) -> list[int]:
        """Regimes within which every edge that may point one way may point the other, and the bars are the same."""
        named = {node for pair in self.background.arrows | self.background.no_arrows for node in pair}
        bars = sorted(set(self.background.barred))
        numbers: dict[tuple, int] = {}
        keys = (
            (regime, node if node in named else -1, barred, *(bar >> node & 1 for bar in bars))
            for node, (regime, barred) in enumerate(zip(regimes, self.background.barred, strict=True))
        )
        return [numbers.setdefault(key, len(numbers)) for key in keys]


def reached(starts: Iterable[int], onward: Callable[[int], Iterable[int]]) -> set[int]:
    """The starts and every node that steps lead to from them."""
    seen = set(starts)
    frontier = seen
    while frontier := set().union(*map(onward, frontier)) - seen:
        seen |= frontier
    return seen
