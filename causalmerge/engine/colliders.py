"""Which unshielded triples are colliders, and the marks that follow when those verdicts are taken firmest first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from causalmerge.engine.skeleton import Pair, Skeleton
from causalmerge.graphs.marked import ARROW, CIRCLE, TAIL, Mark, MarkedGraph

Triple = tuple[int, int, int]
End = tuple[int, int, Mark]  # the mark at the second node on its edge with the first

CERTAIN = 1e6  # stands for the infinite evidence of an exact test
FAINT = 1e-6


def collider_evidence(skeleton: Skeleton, triples: Sequence[Triple]) -> list[float]:
    """For a, b, c with a and c apart: how much better their set separates them without b than with it, in log p.

    Above zero b is a collider. Unlike mere membership of b, this hardly depends on which set was found first.
    """
    tests, holds = [], []
    for a, b, c in triples:
        given = skeleton.separating_set(a, c)
        holds.append(b in given)
        tests.append((a, c, tuple(node for node in given if node != b) if holds[-1] else (*given, b)))
    a_nodes, _, c_nodes = np.array(triples, np.int64).reshape(-1, 3).T
    found = skeleton.log_p[a_nodes, c_nodes].clip(-CERTAIN)
    margin = np.nan_to_num(found - skeleton.ask_each(tests).clip(-CERTAIN), nan=1.0)
    margin[margin == 0] = FAINT
    margin[found <= skeleton.log_alpha] *= FAINT  # only knowledge keeps this pair apart
    return np.where(holds, -margin, margin).tolist()


def weigh_triples(skeleton: Skeleton, graph: MarkedGraph) -> dict[Triple, float]:
    """The evidence on every unshielded triple, the firmest first. A triple's lower end comes first."""
    m = graph.marks
    triples = [(a, b, c) for b, row in enumerate(m) for a, c in combinations(sorted(row), 2) if c not in m[a]]
    return dict(sorted(zip(triples, collider_evidence(skeleton, triples), strict=True), key=lambda item: -abs(item[1])))


def price(evidence: dict[Triple, float], a: int, b: int, c: int) -> float:
    """The evidence that a collider would go against."""
    return max(-evidence.get((a, b, c) if a < c else (c, b, a), 0.0), FAINT)


class Marks:
    """Replaces circles, with all that the accepted non-colliders imply. A verdict that cannot hold is left out."""

    def __init__(self, graph: MarkedGraph, bidirected: bool) -> None:
        self._marks, self._bidirected = graph.marks, bidirected
        self._opposite: dict[Pair, list[int]] = defaultdict(list)  # (a, b) -> each c of a non-collider a, b, c
        self.arrows: list[Pair] = []  # in the order in which their heads were drawn

    def draw(self, ends: Iterable[End]) -> bool:
        """All of these and their consequences, or nothing."""
        m, waiting, drawn = self._marks, list(ends), []
        for a, b, mark in waiting:
            if m[a][b] == CIRCLE:
                m[a][b] = mark
                drawn.append((a, b))
                if mark == TAIL or not self._bidirected:
                    waiting.append((b, a, ARROW if mark == TAIL else TAIL))
                if mark == ARROW and (a, b) in self._opposite:
                    waiting += [(c, b, TAIL) for c in self._opposite[a, b]]
            elif m[a][b] != mark:
                for a, b in drawn:
                    m[a][b] = CIRCLE
                return False
        self.arrows += [(a, b) for a, b in drawn if m[a][b] == ARROW]
        return True

    def follow(self, evidence: dict[Triple, float]) -> None:
        m = self._marks
        for (a, b, c), support in evidence.items():
            first, second = m[a][b], m[c][b]
            if support > 0:
                if not first == second == ARROW:
                    self.draw(((a, b, ARROW), (c, b, ARROW)))
            elif first == second == CIRCLE:
                self._opposite[a, b].append(c)
                self._opposite[c, b].append(a)
            elif TAIL not in (first, second):
                other = c if first == ARROW else a
                if not self.draw([(other, b, TAIL)]):
                    self.draw([(other, b, ARROW)])
