"""Search over causal orders: move one variable to its best place, and give each variable its best earlier parents.

This is the neighbourhood of BOSS (Andrews and others, 2023). One such move can turn, add and drop several edges at
once, which leads out of the optima where GIES stops. A variable matters to another only as its parent or as a parent
that it wants, so a move visits those few places and not the whole order.
"""

import random
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from causalmerge import progress
from causalmerge.engine.gies.families import Families
from causalmerge.engine.gies.rules import Parents

SLACK = 2.5  # a variable is moved no further once the score is this many edges' penalties below the best
PER_TRIANGLE = 0.25  # and this many more for each triangle that it is in
KICKS, KICK_SLACK = 3, 5.0  # the most variables that a restart throws, and how far
FEW_VARIABLES = 30  # with more, only variables in triangles are moved at first
MOST_IDLE = 40  # restarts without a gain
MOST_RESTARTS, MOST_WORK = 2000, 100_000
MOST_VISITS = 30  # to one variable in one descent; only incomplete rows come near it


class Place(NamedTuple):
    gain: float
    past: int  # the last variable that the mover passes
    changed: dict[int, Parents]


class OrderSearch:
    def __init__(self, families: Families, dag: Sequence[Parents]) -> None:
        self.families = families
        self.order = list(TopologicalSorter({child: sorted(p) for child, p in enumerate(dag)}).static_order())
        self.rank = [0.0] * len(dag)
        self._renumber(0, len(dag))
        self.parents: list[Parents] = [frozenset()] * len(dag)
        self.children: list[set[int]] = [set() for _ in dag]
        self.wanted: list[Iterable[int]] = [()] * len(dag)
        self.wanted_by: list[set[int]] = [set() for _ in dag]
        self.earlier: dict[int, Parents] = {}  # the parents before the present restart, where they changed
        for child, parents in enumerate(dag):
            self._assign(child, parents)

    def run(self, restarts: int | None, seed: int) -> list[Parents]:
        """Without a number, restarts go on while they pay and the budget lasts."""
        with progress.task("Search over orders") as advance:
            for child in self.order:
                gain, parents = self._settle(child, self.parents[child])
                if gain > 0 and self.families.accepts(self.parents, {child: parents}):
                    self._assign(child, parents)
            self._descend(dict.fromkeys(self._tangled()), advance)
        rng, tangled, idle = random.Random(seed), self._tangled(), 0
        last = self.families.evaluations + MOST_WORK / (4 + self.families.score.effort)
        with progress.task("Restarts", restarts) as advance:
            for _ in range(MOST_RESTARTS if restarts is None else restarts):
                tired = idle >= self._patience(len(tangled)) or self.families.evaluations > last
                if self.families.deadline.passed or (tired and restarts is None):
                    break
                idle += 1
                if self._restart(rng, rng.choice(tangled or self.order)) > self.families.score.edge_cost:
                    tangled, idle = self._tangled(), 0
                advance(1)
        return self.parents

    def _tangled(self) -> list[int]:
        """The corners of the triangles. A wrong order shows itself in the extra edges that make up for it."""
        arrows = ((parent, child) for child, parents in enumerate(self.parents) for parent in sorted(parents))
        corners = [node for a, b in arrows for c in sorted(self.parents[a] & self.parents[b]) for node in (c, a, b)]
        return corners + self.order * (len(self.order) <= FEW_VARIABLES)

    def _patience(self, corners: int) -> float:
        """One idle restart for each corner, and fewer where the triangles lie so far apart that they seldom meet."""
        return min(corners * min(2 * corners / len(self.order), 1), MOST_IDLE)

    def _descend(self, nodes: Iterable[int], advance: progress.Advance | None = None) -> float:
        """Move each of the nodes, and those near every change, until none has a better place."""
        waiting = deque(nodes)
        queued, total = set(waiting), 0.0
        visits: dict[int, int] = {}
        while waiting and not self.families.deadline.passed:
            node = waiting.popleft()
            queued.remove(node)
            visits[node] = visits.get(node, 0) + 1
            if advance and visits[node] == 1:
                advance(1)
            better = [place for place in self._places(node, self._slack(node)) if place.gain > self.families.tolerance]
            for place in sorted(better, key=lambda place: -place.gain):
                if self.families.accepts(self.parents, place.changed):
                    total += place.gain
                    woken = [n for n in self._move(node, place) if n not in queued and visits.get(n, 0) < MOST_VISITS]
                    waiting.extend(woken)
                    queued.update(woken)
                    break
        return total

    def _restart(self, rng: random.Random, start: int) -> float:
        """Throw a few neighbouring variables to other places, descend, and keep the outcome unless it is worse."""
        order, self.earlier = self.order.copy(), {}
        near, total = [start], 0.0
        touched: set[int] = set()
        for _ in range(rng.randint(1, KICKS)):
            node = rng.choice(near)
            places = [p for p in self._places(node, KICK_SLACK) if self.families.rules.admit(self.parents, p.changed)]
            if places:
                place = rng.choice(places)
                total += place.gain
                near = self._move(node, place)
                touched.update(near)
        total += self._descend(rng.sample(sorted(touched), len(touched)))
        before = [self.earlier.get(node, parents) for node, parents in enumerate(self.parents)]
        changed = {node: self.parents[node] for node in self.earlier}
        if total > -self.families.tolerance and not self.families.score.complete:
            total = self.families.gain(before, changed)  # steps that were judged on different rows do not add up
        if total < -self.families.tolerance:
            self.order = order
            self._renumber(0, len(order))
            for node in changed:
                self._assign(node, before[node])
            return 0
        return total

    def _slack(self, node: int) -> float:
        """The more triangles a variable is in, the higher the ridges between its good places."""
        around = self.parents[node] | self.children[node]
        return SLACK + PER_TRIANGLE * sum(len(around & self.parents[other]) for other in around)

    def _places(self, node: int, slack: float) -> Iterator[Place]:
        home = self.rank[node]
        limit = slack * self.families.score.edge_cost
        places = [*self._leftwards(node, limit)]
        self.rank[node] = home
        places += self._rightwards(node, limit)
        self.rank[node] = home
        return iter(places)

    def _leftwards(self, node: int, slack: float) -> Iterator[Place]:
        rank, parents, best, total = self.rank, self.parents[node], 0.0, 0.0
        changed: dict[int, Parents] = {}
        suitors = sorted((other for other in self.wanted_by[node] if rank[other] < rank[node]), key=rank.__getitem__)
        while total > best - slack and (parents or suitors):
            other = max([*parents, *suitors[-1:]], key=rank.__getitem__)
            rank[node] = rank[other] - 0.5
            if other in parents:
                gain, parents = self._drop(node, parents, other)
                total += gain
            if suitors and suitors[-1] == other:
                gain, changed[other] = self._settle(suitors.pop(), self.parents[other])
                total += gain
            best = max(best, total)
            yield Place(total, other, changed | {node: parents})

    def _rightwards(self, node: int, slack: float) -> Iterator[Place]:
        rank, parents, best, total = self.rank, self.parents[node], 0.0, 0.0
        changed: dict[int, Parents] = {}
        children = sorted(self.children[node], key=rank.__getitem__, reverse=True)
        while total > best - slack:
            wanted, here = self.families.at(node, parents).additions, rank[node]
            ahead = [other for other in wanted if rank[other] > here] + children[-1:]
            if not ahead:
                break
            other = min(ahead, key=rank.__getitem__)
            rank[node] = rank[other] + 0.5
            if children and children[-1] == other:
                gain, changed[other] = self._drop(children.pop(), self.parents[other], node)
                total += gain
            gain, parents = self._settle(node, parents)
            total += gain
            best = max(best, total)
            yield Place(total, other, changed | {node: parents})

    def _drop(self, child: int, parents: Parents, lost: int) -> tuple[float, Parents]:
        gain, settled = self._settle(child, parents - {lost})
        return gain + self.families.at(child, parents).removals[lost], settled

    def _settle(self, child: int, parents: Parents) -> tuple[float, Parents]:
        """Shrink and grow the parents among the earlier variables while that raises the score."""
        rank, total, seen = self.rank, 0.0, set()
        while parents not in seen:
            seen.add(parents)
            additions, removals = self.families.at(child, parents)
            other, gain = next(iter(removals.items()), (child, 0.0))
            if gain <= self.families.tolerance:
                limit = rank[child]
                for other, gain in additions.items():  # noqa: B007
                    if rank[other] < limit:
                        break
                else:
                    break
            total += gain
            parents = parents ^ {other}
        return total, parents

    def _move(self, node: int, place: Place) -> list[int]:
        """Returns the variables whose best place may differ now."""
        start, end = int(self.rank[node]), int(self.rank[place.past])
        self.order.insert(end, self.order.pop(start))
        self._renumber(min(start, end), max(start, end) + 1)
        near = {node}
        for child, parents in place.changed.items():
            if parents != self.parents[child]:
                near.update(self.parents[child], parents, self.children[child], (child,))
                self.earlier.setdefault(child, self.parents[child])
                self._assign(child, parents)
        return sorted(near)

    def _assign(self, child: int, parents: Parents) -> None:
        for parent in self.parents[child]:
            self.children[parent].remove(child)
        for parent in parents:
            self.children[parent].add(child)
        for other in self.wanted[child]:
            self.wanted_by[other].remove(child)
        self.parents[child], self.wanted[child] = parents, self.families.at(child, parents).additions
        for other in self.wanted[child]:
            self.wanted_by[other].add(child)

    def _renumber(self, start: int, stop: int) -> None:
        for position in range(start, stop):
            self.rank[self.order[position]] = position
