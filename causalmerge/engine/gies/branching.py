"""Anytime branch and bound over parent sets, with the cluster relaxation of Jaakkola and others (2010).

The linear program gives each child a mixture of its sets. In a DAG every cluster of variables has a member with no
parent inside it, and those inequalities are added as they are found violated.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array

from causalmerge import progress
from causalmerge.arrays import Bools, Floats, Ints
from causalmerge.engine.gies.families import Families
from causalmerge.engine.gies.parent_sets import ParentSets
from causalmerge.engine.gies.rules import Parents
from causalmerge.graphs.ancestry import members

MOST_WORK = 200_000_000  # coefficients in all the linear programs
CALL_WORK = 50_000  # what one more program costs, however small
GAP = 1e-4
SLIGHT = 1e-6
WORTH_CUTTING = 0.02  # how far below 1 a cluster must fall
STALLED = 0.005  # a round of cuts that closes less than this share of a node's gap is its last


class BranchAndBound:
    def __init__(self, families: Families, sets: ParentSets, dag: Sequence[Parents]) -> None:
        self.families, self.sets, self.size = families, sets, families.size
        self.bits = 1 << np.arange(self.size)
        self.best = list(dag)
        self.score = families.gain([frozenset()] * self.size, dict(enumerate(dag)))
        self.work = 0

    def run(self) -> tuple[list[Parents], float]:
        """The best DAG found, and a score that none exceeds."""
        firsts, ties = self.sets.children.searchsorted(range(self.size)), count()
        waiting = [(-self.sets.scores[firsts].sum(), next(ties), np.arange(len(self.sets.masks)), np.zeros(0, int))]
        with progress.task("Branch and bound", MOST_WORK) as advance:
            while waiting and -waiting[0][0] > self.score + GAP and not self._spent():
                above, _, live, clusters = heapq.heappop(waiting)
                before = self.work
                for bound, part, cuts in self._explore(-above, live, clusters):
                    heapq.heappush(waiting, (-bound, next(ties), part, cuts))
                advance(self.work - before)
        bound = -waiting[0][0] if waiting else self.score
        return self.best, bound if bound > self.score + GAP else self.score

    def _spent(self) -> bool:
        return self.work > MOST_WORK or self.families.deadline.passed

    def _explore(self, bound: float, live: Ints, clusters: Ints) -> Iterator[tuple[float, Ints, Ints]]:
        """Tighten a node's bound and split it on an edge. A node is the parent sets that are still `live`."""
        while not self._spent():
            solved = self._relaxed(live, clusters)
            if solved is None:
                if self._spent():
                    break
                return
            value, shares, losses, slack = solved
            stalled, bound = bound - value < STALLED * (value - self.score), min(bound, value)
            used, shares = live[shares > SLIGHT], shares[shares > SLIGHT]
            order, cuts = self._violated(used, shares)
            self._offer(order)
            if bound <= self.score + GAP:
                return
            live = live[value - losses > self.score + GAP / 2]  # any other set alone costs more than the gap
            clusters = np.union1d(clusters if stalled else clusters[slack < 0.5], cuts)
            whole = len(used) == self.size
            if not len(cuts) or (stalled and not whole):
                yield from ((bound, part, clusters) for part in self._split(live, used, shares))
                return
        yield bound, live, clusters

    def _relaxed(self, live: Ints, clusters: Ints) -> tuple[float, Floats, Floats, Floats] | None:
        """The optimum, each set's share and reduced cost, and each cluster's slack. None where there is none."""
        children, masks = self.sets.children[live], self.sets.masks[live]
        if len(np.unique(children)) < self.size:
            return None
        outside = csr_array((clusters[:, None] >> children & 1 == 1) & (clusters[:, None] & masks == 0), dtype=float)
        one_each = csr_array((np.ones(len(live)), (children, np.arange(len(live)))))
        self.work += CALL_WORK + outside.nnz + 20 * len(live)
        options = {"time_limit": min(self.families.deadline.left, 1e9), "presolve": False}
        costs, ones = -self.sets.scores[live], np.ones(len(clusters))
        found = linprog(costs, -outside, -ones, one_each, np.ones(self.size), method="highs-ds", options=options)
        if found.status not in (0, 2):  # neither solved nor infeasible, so the node's bound must stand
            self.work = MOST_WORK + 1
        return (-found.fun, found.x, found.lower.marginals, found.slack) if found.status == 0 else None

    def _violated(self, used: Ints, shares: Floats) -> tuple[list[int], Ints]:
        """An order that the mixture nearly keeps to, and clusters that it violates.

        Clusters grow from each variable by whichever member leaves them least supported from outside. The order peels
        off the variable that is best supported, which also finds every cycle of a whole solution.
        """
        children, masks = self.sets.children[used], self.sets.masks[used]
        own = (children[:, None] == np.arange(self.size)) * shares[:, None]
        holds = (masks[:, None] & self.bits != 0).astype(float)
        found, order, cluster = [], [], int(self.bits.sum())
        grown = self.bits.copy()
        for _ in range(self.size - 1):
            inside, clear = grown[:, None] & self.bits != 0, grown[:, None] & masks == 0
            counted = clear * inside[:, children] * shares
            support = counted.sum(axis=1, keepdims=True) - counted @ holds + clear @ own + inside * self.size
            grown = grown | self.bits[support.argmin(axis=1)]
            found.append(np.where(support.min(axis=1) < 1 - WORTH_CUTTING, grown, 0))
        for _ in range(self.size):
            each = np.where(cluster & self.bits != 0, (cluster & masks == 0) @ own, -1)
            if each.clip(0).sum() < 1 - WORTH_CUTTING:
                found.append(np.r_[cluster, np.zeros(self.size - 1, int)])
            order.append(int(each.argmax()))
            cluster ^= 1 << order[-1]
        clusters = np.array(found)
        smallest = clusters[(clusters != 0).cumsum(axis=0) <= 3]  # a few from each start
        return order, np.unique(smallest[smallest != 0])

    def _offer(self, order: list[int]) -> None:
        """Give each variable its best set among those before it, and keep that DAG if it is the best so far."""
        earlier = np.zeros(self.size, int)
        earlier[order] = self.bits[order].cumsum() - self.bits[order]
        fitting = np.flatnonzero(self.sets.masks & ~earlier[self.sets.children] == 0)
        self._take(fitting[self.sets.children[fitting].searchsorted(range(self.size))])

    def _take(self, chosen: Ints) -> None:
        if (score := self.sets.scores[chosen].sum()) > self.score + SLIGHT:
            dag = [frozenset(members(mask)) for mask in self.sets.masks[chosen].tolist()]
            if self.families.rules.admit(dag, {}):
                self.best, self.score = dag, score

    def _split(self, live: Ints, used: Ints, shares: Floats) -> Iterator[Ints]:
        """Split on the edge that is most in doubt. A whole solution is a DAG, and stays open only if it is barred."""
        children, masks = self.sets.children, self.sets.masks
        edges = np.zeros((self.size, self.size))
        np.add.at(edges, children[used], (masks[used, None] & self.bits != 0) * shares[:, None])
        doubt = np.minimum(edges, 1 - edges)
        if len(used) == self.size:
            self._take(used)
            doubt = self._barred_edges(live, used)
        if doubt.max() > 0:
            child, parent = np.unravel_index(doubt.argmax(), doubt.shape)
            others, has = children[live] != child, masks[live] >> parent & 1 == 1
            reverse = (children[live] == parent) & (masks[live] >> child & 1 == 1)
            yield live[(others | has) & ~reverse]
            yield live[others | ~has]

    def _barred_edges(self, live: Ints, used: Ints) -> Bools:
        """The edges of the solution's barred paths that are not yet fixed."""
        dag = [frozenset(members(mask)) for mask in self.sets.masks[used].tolist()]
        fixed, edges = np.full(self.size, -1), np.zeros((self.size, self.size), bool)
        np.bitwise_and.at(fixed, self.sets.children[live], self.sets.masks[live])
        for parent, child in self.families.rules.barred_path(dag):
            edges[child, parent] = not fixed[child] >> parent & 1
        return edges
