"""Greedy interventional equivalence search (Hauser and Bühlmann, 2012), which is GES where nothing is set.

A class is held as one of its DAGs together with the parents that all its DAGs share. A move redraws one chain
component so that a node's parents are its compelled ones and a clique, and then changes one edge. Only the nodes
near a move are scored again.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

from causalmerge import progress
from causalmerge.engine.gies.families import Families
from causalmerge.engine.gies.rules import NONE, Parents

MOST_CLIQUES = 256  # tried at one node beyond its single neighbours; they double with each member of a dense component
MOST_ROUNDS = 20  # where rows are incomplete, moves are judged on different rows and could go round for ever


class Move(NamedTuple):
    gain: float
    source: int
    target: int
    clique: Parents  # the target's undirected neighbours that become its parents


class EquivalenceClass:
    def __init__(self, dag: Sequence[Parents], regimes: Sequence[int]) -> None:
        self.regimes = regimes  # an edge between two regimes cannot be turned for free
        self.parents = list(dag)
        self.children: list[set[int]] = [set() for _ in dag]
        self.compelled = list(dag)
        self.lines: list[set[int]] = [set() for _ in dag]  # the undirected neighbours
        for child, parents in enumerate(dag):
            for parent in parents:
                self.children[parent].add(child)
        self._relabel(range(len(dag)))

    def adjacent(self, a: int, b: int) -> bool:
        return a in self.parents[b] or b in self.parents[a]

    def cliques(self, node: int) -> list[Parents]:
        """The cliques among a node's undirected neighbours, smallest first."""
        around = self.lines[node]
        cliques = [NONE, *(frozenset((other,)) for other in sorted(around))]
        for clique in islice(cliques, 1, None):  # the list grows as it is read
            if len(cliques) > len(around) + MOST_CLIQUES:
                break
            common, last = around.intersection(*(self.lines[member] for member in clique)), max(clique)
            cliques.extend(clique | {other} for other in sorted(common) if other > last)
        return cliques

    def reach(self, starts: Iterable[int], blocked: Iterable[int]) -> set[int]:
        """The nodes at which a path from the starts arrives, along lines and arrows, and the blocked ones."""
        seen = set(blocked)
        frontier = set(starts) - seen
        while frontier:
            seen |= frontier
            onward: set[int] = set()
            for node in frontier:
                onward |= self.children[node]
                onward |= self.lines[node]
            frontier = onward - seen
        return seen

    def redrawn(self, first: Sequence[int]) -> dict[int, Parents]:
        """New parents for the chain component of `first`, by a maximum cardinality search that favours them."""
        place = {node: position - len(first) for position, node in enumerate(first)}
        before: dict[int, list[int]] = {first[0]: []}
        waiting = [(0, 0, first[0])]
        parents: dict[int, Parents] = {}
        while waiting:
            node = heapq.heappop(waiting)[2]
            if node not in parents:
                parents[node] = self.compelled[node].union(before[node])
                for other in self.lines[node] - parents.keys():
                    before.setdefault(other, []).append(node)
                    heapq.heappush(waiting, (-len(before[other]), place.get(other, 0), other))
        return parents

    def replace(self, changed: dict[int, Parents]) -> set[int]:
        """Give nodes new parents, and return those whose edges changed in the essential graph."""
        changed = {child: new for child, new in changed.items() if new != self.parents[child]}
        earlier = {child: (self.compelled[child], set(self.lines[child])) for child in changed}
        for child in changed:
            for parent in self.parents[child] - self.compelled[child]:
                earlier.setdefault(parent, (self.compelled[parent], set(self.lines[parent])))
        for child, new in changed.items():
            self._label(child, self.parents[child])
            for parent in self.parents[child]:
                self.children[parent].remove(child)
            for parent in new:
                self.children[parent].add(child)
            self.parents[child] = self.compelled[child] = new
        touched = self._relabel({*changed, *(below for child in changed for below in self.children[child])})
        unchanged = {node for node, was in earlier.items() if was == (self.compelled[node], self.lines[node])}
        return (touched | earlier.keys()) - unchanged

    def _relabel(self, nodes: Iterable[int]) -> set[int]:
        waiting, touched = set(nodes), set()
        while waiting:
            child = waiting.pop()
            compelled = self._compelled(child)
            if compelled != self.compelled[child]:
                touched |= {child, *(compelled ^ self.compelled[child])}
                self._label(child, compelled)
                waiting |= self.children[child]
        return touched

    def _compelled(self, child: int) -> Parents:
        """Chickering's (1995) labelling: a child inherits the compelled parents of its last parent, or has no line."""
        parents = self.parents[child]
        for last in parents:
            if len(parents - self.parents[last]) == 1:
                alike = self.regimes[last] == self.regimes[child] and self.compelled[last] <= parents
                return self.compelled[last] if alike else parents
        return parents

    def _label(self, child: int, compelled: Parents) -> None:
        for parent in compelled - self.compelled[child]:
            self.lines[child].discard(parent)
            self.lines[parent].discard(child)
        for parent in self.compelled[child] - compelled:
            self.lines[child].add(parent)
            self.lines[parent].add(child)
        self.compelled[child] = compelled


Phase = Callable[[int, Parents, float], Iterator[Move]]


class Gies:
    def __init__(self, families: Families, dag: Sequence[Parents]) -> None:
        self.families = families
        regimes = families.rules.refine(families.score.regimes.of)
        self.graph = EquivalenceClass(dag, regimes)
        self.refused: set[tuple[int, int, Parents]] = set()

    def run(self) -> list[Parents]:
        phases = (self.insertions, self.deletions, self.turns)
        idle = 0
        with progress.task("Greedy equivalence search") as advance:
            for phase in phases * MOST_ROUNDS:
                idle = 0 if self._climb(phase, advance) else idle + 1
                if idle == len(phases):
                    break
        return self.graph.parents

    def insertions(self, target: int, clique: Parents, least: float) -> Iterator[Move]:
        graph, reached = self.graph, None
        for source, gain in self.families.at(target, graph.compelled[target] | clique).additions.items():
            if gain <= least:
                break
            if not graph.adjacent(source, target):
                reached = reached or graph.reach([target], clique)  # a common neighbour outside the clique is a path
                if source not in reached and self._covers(clique, source, target):
                    yield Move(gain, source, target, clique)

    def deletions(self, target: int, clique: Parents, least: float) -> Iterator[Move]:
        for source, gain in self.families.at(target, self.graph.compelled[target] | clique).removals.items():
            if gain > least:
                yield Move(gain, source, target, clique)

    def turns(self, target: int, clique: Parents, least: float) -> Iterator[Move]:
        graph = self.graph
        additions = self.families.at(target, graph.compelled[target] | clique).additions
        for source in sorted((graph.children[target] | graph.lines[target]) & additions.keys()):
            line = source in graph.lines[target]
            shared = clique & graph.lines[source] if line else NONE
            if line and shared == clique:
                continue  # the edge is covered, so the class stays the same
            loss = self.families.at(source, graph.compelled[source] | shared | {target}).removals[target]
            valid = self._turns_line if line else self._turns_arrow
            if additions[source] + loss > least and valid(source, target, clique):
                yield Move(additions[source] + loss, source, target, clique)

    def _covers(self, clique: Parents, source: int, target: int) -> bool:
        return not any(self.graph.adjacent(source, other) for other in self.graph.lines[target] - clique)

    def _turns_arrow(self, source: int, target: int, clique: Parents) -> bool:
        graph = self.graph
        starts = (graph.children[target] | graph.lines[target]) - {source}
        return source not in graph.reach(starts, clique | graph.lines[source] | {target})

    def _turns_line(self, source: int, target: int, clique: Parents) -> bool:
        """Within the target's neighbours, the clique must cut its own far members off from the source's."""
        lines = self.graph.lines
        common, left = lines[target] & lines[source], lines[target] - clique - {source}
        frontier = set(clique - common)
        while frontier and not frontier & common:
            frontier = left & set().union(*(lines[node] for node in frontier))
            left -= frontier
        return not frontier

    def outcome(self, move: Move) -> dict[int, Parents]:
        """The parents that change."""
        graph, (_, source, target, clique) = self.graph, move
        base = graph.compelled[target] | clique
        if source in base or not graph.adjacent(source, target):
            changed = {} if graph.parents[target] == base else graph.redrawn([*clique, target])
        else:
            changed = graph.redrawn([*clique, target, source])
            if source not in changed:
                changed |= graph.redrawn([source])
            changed[source] -= {target}
        return changed | {target: base ^ {source}}

    def _best(self, phase: Phase, target: int) -> Move | None:
        best, least = None, self.families.tolerance
        for clique in self.graph.cliques(target):
            for move in phase(target, clique, least):
                if move[1:] not in self.refused:
                    if move.gain > least:
                        best, least = move, move.gain
                    if phase != self.turns:
                        break  # the others come best first
        return best

    def _hope(self, phase: Phase, target: int) -> float:
        """No move of the phase gains more at the target. Insertions wait with their costly search for paths."""
        graph, hope = self.graph, 0.0
        if phase != self.insertions:
            return move.gain if (move := self._best(phase, target)) else hope
        joined = (graph.parents[target] | graph.children[target]).__contains__
        for clique in graph.cliques(target):
            additions = self.families.at(target, graph.compelled[target] | clique).additions
            hope = max(hope, additions.get(next(filterfalse(joined, additions), target), 0))
        return hope

    def _climb(self, phase: Phase, advance: progress.Advance) -> bool:
        """Make the phase's best move until none is left, and say whether there was any."""
        waiting: list[tuple[float, int]] = []
        hopes: dict[int, float] = {}
        made: set[tuple[int, int, Parents]] = set()

        def expect(node: int, gain: float) -> None:
            hopes[node] = gain
            if gain:
                heapq.heappush(waiting, (-gain, node))

        stale: Iterable[int] = range(self.families.size)
        while True:
            for node in stale:
                if self.families.deadline.passed:
                    return False
                expect(node, self._hope(phase, node))
            while waiting and hopes[waiting[0][1]] != -waiting[0][0]:
                heapq.heappop(waiting)
            if not waiting:
                return bool(made)
            node = heapq.heappop(waiting)[1]
            if (move := self._best(phase, node)) and move.gain >= hopes[node]:
                stale = {node} | self._make(move, made)
                advance(1)
            else:
                stale = ()
                expect(node, move.gain if move else 0)

    def _make(self, move: Move, made: set[tuple[int, int, Parents]]) -> set[int]:
        """Make the move if it is accepted, and return the nodes whose moves may differ now."""
        graph, changed = self.graph, self.outcome(move)
        circling = not self.families.score.complete and move[1:] in made
        if circling or not self._accepted(move, changed):
            self.refused.add(move[1:])
            return set()
        made.add(move[1:])
        return graph.replace(changed) | {move.source} | graph.lines[move.source] | graph.lines[move.target]

    def _accepted(self, move: Move, changed: dict[int, Parents]) -> bool:
        """Judge the move against the member of the class that differs from its outcome in the one edge."""
        if self.families.edgewise:
            return True
        _, source, target, _ = move
        member = [changed.get(node, parents) for node, parents in enumerate(self.graph.parents)]
        member[target] = changed[target] ^ {source}
        step = {target: changed[target]}
        if source in changed[target] and self.graph.adjacent(source, target):
            member[source], step[source] = changed[source] | {target}, changed[source]
        return self.families.accepts(member, step)
