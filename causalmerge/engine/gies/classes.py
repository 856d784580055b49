"""From the best DAG to what may be claimed: its class under the experiments and the knowledge, and the statuses."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from causalmerge.arrays import Bools
from causalmerge.engine.gies.rules import Parents, Rules, reached
from causalmerge.evidence.scores.gaussian import LEAST_SPARE
from causalmerge.evidence.scores.protocol import Score
from causalmerge.evidence.scores.sharing import Sharing, tidy
from causalmerge.graphs.cpdag import apply_meek, dag_of, directed, essential_graph, parents
from causalmerge.graphs.marked import TAIL, MarkedGraph
from causalmerge.study.model import Study


class Coverage:
    """Which datasets can show that one variable causes another."""

    def __init__(self, study: Study, score: Score) -> None:
        self.score, regimes = score, score.regimes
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
        datasets = np.logical_and.reduce(self.measured[:, [child, *family]], axis=1)
        if self.evidence(parent, child, datasets) == self.evidence(child, parent, datasets):
            return False
        cut_apart = (self.regimes.free[parent] != self.regimes.free[child]) & datasets
        return bool(cut_apart.any()) or self._shift_shows(parent, child, family)

    def _shift_shows(self, parent: int, child: int, family: Parents) -> bool:
        """A shift that changed nothing leaves the direction to the penalty, so it must win by more than that."""

        def gain(cause: int, effect: int) -> float:
            others = sorted(family - {parent})
            more, fewer = (
                self.score.local(effect, np.array([p], int), [child, *family]) for p in ([*others, cause], others)
            )
            return (more - fewer).item()

        blocks = abs(len(self.regimes[parent]) - len(self.regimes[child]))
        return gain(parent, child) - gain(child, parent) > self.score.edge_cost * max(blocks, 1)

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
    arrows = [(a, b) for b, causes in enumerate(dag) for a in causes]
    known = [(a, b) for a, b in arrows if not rules.allowed[a, b] or coverage.directs(a, b, dag[b])]
    graph = essential_graph(dag_of(dag), known=known)
    forced = bool(rules.bars or rules.background.paths)
    while forced:
        forced = False
        for a, b in arrows:
            if not directed(graph, a, b) and not _may_point(graph, b, a, rules):
                _direct(graph, a, b)
                forced = True
    return graph


def _direct(graph: MarkedGraph, a: int, b: int) -> list[tuple[int, int]]:
    """Draw the arrow and all that follow from it, and list them."""
    graph.join(a, "-->", b)
    return [(a, b), *apply_meek(graph, nodes=[b, *graph.neighbours(b)])]


def _may_point(graph: MarkedGraph, a: int, b: int, rules: Rules) -> bool:
    """Whether a --> b, with all that follows from it, would make no barred path and cut no required one."""

    def onward(node: int) -> list[int]:
        return [other for other in graph.neighbours(node) if graph.marks[other][node] == TAIL]

    drawn = _direct(graph, a, b)
    barred = any(sources & reached(targets, partial(parents, graph)) for sources, targets in rules.bars)
    cut = any(end not in reached([start], onward) for start, end in rules.background.paths)
    for tail, head in drawn:
        graph.join(tail, "---", head)
    return not (barred or cut)
