"""From the best DAG to what may be claimed: its class under the experiments and the knowledge, and the statuses."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from causalmerge.arrays import Bools
from causalmerge.engine.gies.rules import Parents, Rules, reached
from causalmerge.evidence.scores.gaussian import LEAST_SPARE
from causalmerge.evidence.scores.sharing import Regimes, Sharing, tidy
from causalmerge.graphs.cpdag import apply_meek, dag_of, directed, essential_graph
from causalmerge.graphs.marked import TAIL, MarkedGraph
from causalmerge.study.model import Study


class Coverage:
    """Which datasets can show that one variable causes another."""

    def __init__(self, study: Study, regimes: Regimes) -> None:
        self.regimes, self.rows, self.measured = regimes, regimes.rows, regimes.measured.T
        self.held = np.zeros_like(self.measured)
        for number, dataset in enumerate(study.datasets):
            self.held[number, list(dataset.held)] = True

    def evidence(self, parent: int, child: int, datasets: Bools) -> Sharing:
        """The child's blocks within these datasets, less those that are too small or in which the parent is still."""
        blocks = []
        for block in self.regimes[child]:
            groups = [[number for number in group if datasets[number]] for group in block]
            groups = [group for group in groups if self.rows[group].sum() > 1]
            varies = any(len(group) > 1 or not self.held[group[0], parent] for group in groups)
            if varies and sum(self.rows[group].sum() - 1 for group in groups) > LEAST_SPARE:
                blocks.append(groups)
        return tidy(blocks)

    def directs(self, parent: int, child: int, family: Parents) -> bool:
        """Whether the score can tell the edge from its reverse."""
        if self.regimes.of[parent] == self.regimes.of[child]:
            return False
        datasets = self.measured[:, [child, *family]].all(axis=1)
        return self.evidence(parent, child, datasets) != self.evidence(child, parent, datasets)

    def untested(self) -> Bools:
        """`[a, b]` says that no dataset could show an edge from a to b."""
        size = self.measured.shape[1]
        untested = np.zeros((size, size), bool)
        plain = self.measured.all(axis=1) & ~self.held.any(axis=1) & (self.rows > LEAST_SPARE + 1)
        for child in np.flatnonzero(~(self.regimes.free @ plain)).tolist():
            datasets = self.regimes.free[child]
            sure = (self.measured & ~self.held)[datasets & (self.rows > LEAST_SPARE + 1)].any(axis=0)
            for parent in np.flatnonzero(~sure).tolist():
                untested[parent, child] = not self.evidence(parent, child, datasets & self.measured[:, parent])
        return untested


def class_of(dag: Sequence[Parents], coverage: Coverage, rules: Rules) -> MarkedGraph:
    arrows = [(a, b) for b, parents in enumerate(dag) for a in parents]
    known = [(a, b) for a, b in arrows if not rules.allowed[a, b] or coverage.directs(a, b, dag[b])]
    graph = essential_graph(dag_of(dag), known=known)
    while (rules.bars or rules.background.paths) and (forced := list(_forced_by_ancestry(graph, arrows, rules))):
        for a, b in forced:
            graph.join(a, "-->", b)
        apply_meek(graph)
    return graph


def _forced_by_ancestry(
    graph: MarkedGraph, arrows: Sequence[tuple[int, int]], rules: Rules
) -> Iterator[tuple[int, int]]:
    """The DAG's arrows, still undirected, whose reverse would make a barred path or cut a required one."""
    ancestry = rules.background.ancestry()
    lines = [arrow for arrow in arrows if not directed(graph, *arrow)]
    for arrow in sorted(set(arrows).difference(lines)):
        ancestry.add(*arrow)

    def onward(node: int, without: tuple[int, int]) -> list[int]:
        return [
            other for other in graph.neighbours(node) if graph.marks[other][node] == TAIL and (node, other) != without
        ]

    for a, b in lines:
        cut = (end not in reached([start], partial(onward, without=(a, b))) for start, end in rules.background.paths)
        if not ancestry.allows(b, a) or any(cut):
            yield a, b
