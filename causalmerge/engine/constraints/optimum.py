"""The graph that violates the least weight, and what it costs to give each feature the other value."""

import math
from collections.abc import Sequence

import numpy as np

from causalmerge import progress
from causalmerge.arrays import Bools, Floats, Ints
from causalmerge.engine.constraints.annealing import wander
from causalmerge.engine.constraints.branching import Proof
from causalmerge.engine.constraints.checking import Tables, scratch_for, with_clauses
from causalmerge.engine.constraints.effort import Effort
from causalmerge.engine.constraints.logic import ways
from causalmerge.engine.constraints.problem import Problem, padded

SWEEPS = 100  # steps of one annealing run for each candidate edge
FIRST_RUNS = 4
RESAMPLE_HEAT = 2.5  # hot enough to leave the graph that it starts from
WARM_RUNS, WARMTH = 4, 1.5  # the walk around the best graph: its length in runs, and its temperature in log odds
OWN_RUNS = 2  # for each feature of the best graph
COOLING = 30  # the first temperature over the last
WORK_AT_ONCE = 50_000  # Ctrl-C and the time limit are looked at in between
PROOF_SHARE = 4  # its work for each unit of annealing
BOUND_SHARE = 0.2  # of the work, kept for a lower bound in case the proof fails


class Optimum:
    """`least[feature, value]` is the lowest cost met with that value. All stays valid if the effort runs out."""

    def __init__(self, problem: Problem, start: Bools, effort: Effort) -> None:
        """`start` satisfies the hard constraints."""
        self._problem, self._start, self.effort = problem, start, effort
        self.graph, self.cost, self.lower_bound = start.copy(), problem.cost(start), 0.0
        self.least = np.where(problem.values(start)[:, None] == [False, True], self.cost, np.inf)
        self._moves, self._scratch, self._walks = np.arange(len(start)), scratch_for(problem.tables), 0
        self._heat = _weight_of_a_pair(problem)

    @property
    def proven(self) -> bool:
        return self.lower_bound >= self.cost

    def search(self, work: float) -> None:
        """Anneal, then let annealing and branch and bound take turns for that much more work."""
        with progress.task("Searching for the best graph", FIRST_RUNS) as advance:
            for run in range(FIRST_RUNS):
                before = self.effort.spent
                self._anneal(run)
                advance(1)
        turn, end = (self.effort.spent - before) * PROOF_SHARE, self.effort.spent + work * (1 - BOUND_SHARE)
        proof = Proof(self._problem, self.effort)
        with progress.task("Proving it best"):
            while not self._prove(proof, self.cost, min(self.effort.spent + turn, end)) and self.effort.spent < end:
                self._anneal(self._walks)
            end = self.effort.spent + work * BOUND_SHARE
            limit = self.cost / 32
            while not self.proven and self._prove(Proof(self._problem, self.effort), min(limit, self.cost), end):
                limit *= 1.25

    def weigh(self, margin: float) -> None:
        """Look for cheap graphs with the other value of each feature that seems to be settled by that margin.

        A warm walk adds each edge in passing. A feature that the best graph has is only lost by a move of many edges
        at once, so each of those gets runs of its own.
        """
        self._walk(self.graph, self._moves, np.full(WARM_RUNS * SWEEPS * len(self._moves), WARMTH))
        held = np.flatnonzero(self.least[:, 0] > self.cost + margin)
        with progress.task("Weighing the alternatives", len(held)) as advance:
            for row in held.tolist():
                clauses = self._problem.literals(ways(self._problem.features[row], False)[0])
                tables = with_clauses(self._problem.tables, padded(clauses), 10 * self._heat)
                for _ in range(OWN_RUNS):
                    if self.least[row, 0] > self.cost + margin:
                        moves = self._moves_around(row)
                        self._walk(self.graph, moves, self._cooling(self._heat / 2, len(moves) // 2), tables)
                advance(1)

    def follow(self) -> None:
        """A short search, for a start that is the best graph of much the same problem."""
        self._walk(self.graph, self._moves, self._cooling(self._heat * RESAMPLE_HEAT, len(self._moves)))

    def leads(self) -> Floats:
        """How much more the cheapest graph without each feature costs than the cheapest with it."""
        return self.least[:, 0] - self.least[:, 1]

    def best_with(self, clauses: Sequence[Sequence[int]], start: Bools) -> Bools:
        """A cheap graph among those that satisfy these clauses too, as `start` does."""
        tables = with_clauses(self._problem.tables, padded(clauses), math.inf)
        return self._walk(start, self._moves, self._cooling(self._heat, len(start)), tables)

    def _anneal(self, run: int) -> None:
        """A fresh start finds another basin, and reheating the best graph mends one part of it."""
        start, heat = (self.graph, self._heat / 3) if run % 2 else (self._start, self._heat)
        self._walk(start, self._moves, self._cooling(heat, len(start)))

    def _cooling(self, heat: float, edges: int) -> Floats:
        return np.geomspace(heat, self._heat / COOLING, SWEEPS * edges)

    def _walk(self, start: Bools, moves: Ints, temperatures: Floats, tables: Tables | None = None) -> Bools:
        """Return the cheapest graph met under these tables."""
        problem, graph, found, best, least = self._problem, start.copy(), start.copy(), start, math.inf
        tables, step = tables or problem.tables, math.ceil(WORK_AT_ONCE / problem.work)
        for first in range(0, len(temperatures), step):
            self._walks += 1
            part, features, words = temperatures[first : first + step], problem.numbered_features, problem.quick_words
            cost = wander(graph, tables, self._scratch, words, moves, part, features, self.least, found, self._walks)
            if cost < least:
                best, least = found.copy(), cost
                self._offer(best)
            self.effort.spend(len(part) * problem.work)
        return best

    def _offer(self, graph: Bools) -> None:
        if (cost := self._problem.cost(graph)) < self.cost - 1e-9:
            self.graph, self.cost = graph.copy(), cost

    def _prove(self, proof: Proof, limit: float, until: float) -> bool:
        """Go on with the proof that no graph costs less than the limit or the best found, and say if it is done."""
        while not proof.done and self.effort.spent < until:
            if (graph := proof.advance(min(limit, self.cost), WORK_AT_ONCE)) is not None:
                self._offer(graph)
        if proof.done:
            self.lower_bound = min(limit, self.cost)
        return proof.done

    def _moves_around(self, row: int) -> Ints:
        """The edges at the ends of a feature, and those among their neighbours in the best graph."""
        atoms = (atom for term in self._problem.features[row] for atom in term)
        ends, pairs = np.zeros(self._problem.space.size, bool), self._problem.edges[:, :2]
        ends[[node for atom in atoms for node in atom[:2]]] = True
        near = ends.copy()
        near[pairs[self.graph & ends[pairs].any(axis=1)]] = True
        return np.flatnonzero(ends[pairs].any(axis=1) | near[pairs].all(axis=1))


def _weight_of_a_pair(problem: Problem) -> float:
    """What joining a pair costs on average. That is the height of the hills between graphs."""
    tables = problem.tables
    separated = tables.separated[tables.first_weighted : tables.first_weighted + len(tables.weights)]
    against = np.unpackbits(separated.view(np.uint8), bitorder="little") @ tables.weights.ravel()
    pairs = np.logical_or.reduce([block.separated_pairs() for block in problem.blocks if block.weights is not None])
    return float(against / pairs.sum() * 2) if pairs.any() else 1.0
