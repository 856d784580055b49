"""Knowledge and interventions in the terms of a search for one acyclic graph."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from causalmerge.engine.skeleton import Pair, pair
from causalmerge.errors import InputError
from causalmerge.graphs.ancestry import Ancestry, mask_of
from causalmerge.study.knowledge import Knowledge


@dataclass(frozen=True)
class Background:
    barred: tuple[int, ...]  # for each node, the bits of the nodes that it is no ancestor of
    targets: frozenset[int] = frozenset()  # nothing points into these
    arrows: frozenset[Pair] = frozenset()
    no_arrows: frozenset[Pair] = frozenset()
    joined: frozenset[Pair] = frozenset()
    apart: frozenset[Pair] = frozenset()
    paths: frozenset[Pair] = frozenset()  # required ancestors

    def ancestry(self) -> Ancestry:
        """A fresh one that knows the required arrows and paths."""
        ancestry = Ancestry(len(self.barred), self.barred)
        for a, b in sorted(self.arrows | self.paths):
            ancestry.add(a, b)
        return ancestry


def background_of(knowledge: Knowledge, size: int, targets: Collection[int], command: str) -> Background:
    """The searches describe the system under its interventions, so a required edge into a target does not apply."""
    stated: dict[tuple[str, bool], set[Pair]] = defaultdict(set)
    for fact in knowledge.facts:
        a, b = fact.source, fact.target
        if fact.relation == "confounder" and command == "pc" and not fact.holds:
            continue
        if fact.relation == "confounder" or (fact.through is not None and not fact.holds):
            what = "a hidden confounder" if fact.through is None else "a forbidden path through a variable"
            raise InputError(f"{command} cannot use knowledge about {what} ({fact.text}). Use sat-search.")
        if fact.relation == "adjacent":
            stated["adjacent", fact.holds].add(pair(a, b))
        else:
            steps = [(a, b)] if fact.through is None else [(a, fact.through), (fact.through, b)]
            stated[fact.relation, fact.holds] |= {step for step in steps if step[1] not in targets}
    barred, earlier = [mask_of(targets) & ~(1 << node) for node in range(size)], 0
    for tier in knowledge.tiers:
        for node in tier:
            barred[node] |= earlier
        earlier |= mask_of(tier)
    for a, b in stated["ancestor", False]:
        barred[a] |= 1 << b
    return Background(
        tuple(barred),
        frozenset(targets),
        arrows=frozenset(stated["direct", True]),
        no_arrows=frozenset(stated["direct", False]),
        joined=frozenset(stated["adjacent", True] | {pair(*arrow) for arrow in stated["direct", True]}),
        apart=frozenset(stated["adjacent", False]),
        paths=frozenset(stated["ancestor", True]),
    )
