"""Knowledge and interventions in the terms of a search for one acyclic graph."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from causalmerge.arrays import Bools
from causalmerge.engine.colliders import End
from causalmerge.engine.skeleton import Pair, pair
from causalmerge.errors import InputError
from causalmerge.graphs.ancestry import Ancestry, mask_of
from causalmerge.graphs.marked import ARROW, CIRCLE, TAIL, MarkedGraph
from causalmerge.graphs.orientation import uncovered_reach
from causalmerge.graphs.pag import ancestor_bounds
from causalmerge.study.knowledge import Knowledge


@dataclass(frozen=True)
class Background:
    barred: tuple[int, ...]  # for each node, the bits of the nodes that it is no ancestor of
    targets: frozenset[int] = frozenset()  # nothing points into these
    arrows: frozenset[Pair] = frozenset()
    no_arrows: frozenset[Pair] = frozenset()
    joined: frozenset[Pair] = frozenset()
    apart: frozenset[Pair] = frozenset()
    paths: frozenset[Pair] = frozenset()  # from an ancestor to its descendant

    def orders(self) -> bool:
        """Whether anything is known about directions."""
        return any(self.barred) or bool(self.arrows or self.no_arrows or self.paths)

    def required(self) -> Bools:
        required = np.zeros((len(self.barred),) * 2, bool)
        for a, b in self.joined:
            required[a, b] = required[b, a] = True
        return required

    def ancestry(self) -> Ancestry:
        ancestry = Ancestry(len(self.barred), self.barred)
        for a, b in sorted(self.arrows | self.paths):
            ancestry.add(a, b)
        return ancestry

    def ends(self, graph: MarkedGraph) -> Iterator[End]:
        """The circles that the knowledge decides, together with the arrows that the graph has."""
        if not self.orders():
            return
        ancestry = self.ancestry()
        for a, edge, b in graph.edges():
            if edge == "-->":
                ancestry.add(a, b)
        for a, row in enumerate(graph.marks):
            for b in [b for b, mark in row.items() if mark == CIRCLE]:
                if b in self.targets or ancestry.leads(b, a):
                    yield a, b, TAIL
                elif (b, a) in self.no_arrows or not ancestry.allows(b, a):
                    yield a, b, ARROW

    def ruled_out(self, graph: MarkedGraph, bidirected: bool) -> list[Pair]:
        """The edges that no marks would reconcile with the knowledge."""
        heads = {(a, b) for a, b, mark in self.ends(graph) if mark == ARROW}
        ancestry = self.ancestry()
        return [
            (a, b)
            for a, _, b in (graph.edges() if self.orders() or self.apart else ())
            if (a, b) in self.apart
            or (not bidirected and (a, b) in heads and (b, a) in heads)
            or any(
                u in self.targets and ((u, v) in self.no_arrows or not ancestry.allows(u, v))
                for u, v in ((a, b), (b, a))
            )
        ]


def background_of(knowledge: Knowledge, size: int, targets: Collection[int], command: str) -> Background:
    """The searches describe the system under its interventions, so what is required to reach a target is cut."""
    stated: dict[tuple[str, bool], set[Pair]] = defaultdict(set)
    for fact in knowledge.facts:
        a, b = fact.source, fact.target
        if fact.relation == "confounder" and command == "pc" and not fact.holds:
            continue
        if fact.relation == "confounder" or (fact.through is not None and not fact.holds):
            what = "a hidden confounder" if fact.through is None else "a forbidden path through a variable"
            raise InputError(f"{command} cannot use knowledge of {what}, but sat-search can: {fact.text}")
        if fact.relation == "adjacent":
            stated["adjacent", fact.holds].add(pair(a, b))
        else:
            steps = [(a, b)] if fact.through is None else [(a, fact.through), (fact.through, b)]
            stated[fact.relation, fact.holds] |= {step for step in steps if step[1] not in targets}
    barred, earlier = [mask_of(targets)] * size, 0
    for tier in knowledge.tiers:
        for node in tier:
            barred[node] |= earlier
        earlier |= mask_of(tier)
    for a, b in stated["ancestor", False]:
        barred[a] |= 1 << b
    return Background(
        tuple(mask & ~(1 << node) if node in targets else mask for node, mask in enumerate(barred)),
        frozenset(targets),
        arrows=frozenset(stated["direct", True]),
        no_arrows=frozenset(stated["direct", False]),
        joined=frozenset(stated["adjacent", True] | {pair(*arrow) for arrow in stated["direct", True]}),
        apart=frozenset(stated["adjacent", False]),
        paths=frozenset(stated["ancestor", True]),
    )


def with_paths(
    orient: Callable[[Background], MarkedGraph], background: Background, names: Sequence[str]
) -> MarkedGraph:
    """Orient until the graph shows every required path. A path that has one way to start is drawn that way."""
    while True:
        graph = orient(background)
        certain = ancestor_bounds(graph)[0] if background.paths else None
        if certain is None or not (lacking := [path for path in sorted(background.paths) if not certain[path]]):
            return graph
        a, b = lacking[0]
        firsts = [c for c in graph.marks[a] if graph.marks[c][a] != ARROW and b in uncovered_reach(graph, a, c)]
        if len(firsts) != 1 or (a, firsts[0]) in background.arrows:
            ways = "several ways" if firsts else "no way"
            raise InputError(
                f"The knowledge requires a path from {names[a]} to {names[b]}, and the tests leave {ways} to draw it. "
                "Require the edges themselves, or use sat-search, which weighs every path."
            )
        background = replace(background, arrows=background.arrows | {(a, firsts[0])})
