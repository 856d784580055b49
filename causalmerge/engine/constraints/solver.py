"""Finds graphs that satisfy a hard problem. The SAT solver proposes edges, and learns from each graph that fails."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count, islice

import numpy as np
from pysat.solvers import Minisat22

from causalmerge.arrays import Bools, Ints
from causalmerge.engine.constraints.checking import (
    remedies,
    scratch_for,
    violated_clauses,
    violated_statements,
    walk_words,
)
from causalmerge.engine.constraints.effort import Effort
from causalmerge.engine.constraints.encoding import walk_clauses
from causalmerge.engine.constraints.problem import Lane, Problem, padded
from causalmerge.engine.constraints.repair import Repair
from causalmerge.graphs.separation import OPTIONAL
import os
from collections import Counter

STATS = Counter()

CONFLICTS_AT_ONCE = 2000  # Ctrl-C and the budget are looked at in between
LESSONS_AT_ONCE = int(os.environ.get("LES", 4))
HEAD_START = 20  # proposals before local search joins in
LOCAL_SHARE = 2.0  # its work for each unit of the solver's

Clauses = Sequence[Sequence[int]]


class OutOfPatience(Exception):
    """The question took more proposals than it was given. What they taught is kept."""


class Solver:
    def __init__(self, problem: Problem, effort: Effort) -> None:
        self.problem, self.effort = problem, effort
        self.scratch = scratch_for(problem.tables)
        self.lower, self.upper = np.zeros(len(problem.edges), bool), np.ones(len(problem.edges), bool)
        self.consulted: set[Lane] = set()  # the solver knows no statement outside these lanes
        self._sat, self._numbers = Minisat22(), count(len(problem.edges) + 1)
        self._variables: dict[int, int] = defaultdict(self.fresh)  # by atom
        self._selectors: dict[tuple[int, ...], int] = {}
        self._terms: dict[tuple[int, ...], int] = {}
        self._encoded: set[Lane] = set()
        self._propagations, self._true = 0, self.fresh()
        self._sat.add_clause([self._true])
        self.settle([[literal for literal in clause if literal] for clause in problem.tables.clauses.tolist()])
        self._waiting = problem.separating_lanes()

    @property
    def free(self) -> Ints:
        """The edges that are not yet known to be present or absent."""
        return np.flatnonzero(self.upper & ~self.lower)

    def fresh(self) -> int:
        return next(self._numbers)

    def settle(self, clauses: Clauses) -> None:
        """Take these clauses as given from now on."""
        for clause in clauses:
            self._sat.add_clause([self._variable(literal) for literal in clause])
            if len(clause) == 1 and (edge := abs(clause[0]) - 1) < len(self.lower):
                self.lower[edge] = self.upper[edge] = clause[0] > 0

    def require_one(self, terms: Sequence[Sequence[int]]) -> None:
        """From now on, all the edge literals of one of these terms must hold."""
        self._sat.add_clause([self._term(tuple(term)) for term in terms])

    def refutes(self, clauses: Clauses) -> bool:
        """Whether unit propagation alone shows that no graph satisfies these clauses too."""
        while self._waiting:
            self._encode(self._waiting.pop())
        self.effort.spend(20)
        return not self._sat.propagate([self._selector(clause) for clause in clauses])[0]

    def solve(self, clauses: Clauses = (), near: Bools | None = None, patience: float = math.inf) -> Bools | None:
        """A graph that also satisfies these clauses, or None. The solver and local search take turns by work done."""
        assumptions, wanted = list(dict.fromkeys(map(self._selector, clauses))), padded(clauses)
        near = self.lower if near is None else near
        phases = (np.arange(1, len(near) + 1) * np.where(near, 1, -1)).tolist()
        repair, credit, proposals = None, 0.0, 0
        STATS["calls"] += 1
        while proposals < patience:
            before, proposals = self.effort.spent, proposals + 1
            if (proposal := self.propose(assumptions, phases)) is None:
                return None
            if not self.learn(*proposal, wanted):
                return proposal[0]
            credit += (self.effort.spent - before) * LOCAL_SHARE
            while proposals >= HEAD_START and credit > 0:
                repair = repair or Repair(self.problem, wanted, near)
                credit -= (work := repair.work(self.free))
                self.effort.spend(work)
                STATS["repair"] += work / 1e6
                if repair.round(self.free):
                    return repair.graph
        raise OutOfPatience

    def culprits(self) -> Callable[[Sequence[int]], bool]:
        """After `solve` found no graph: a test of whether the proof used one of the clauses that it was given."""
        core = set(self._sat.get_core() or ())
        return lambda clause: self._selector(clause) in core

    def propose(self, assumptions: list[int], phases: list[int]) -> tuple[Bools, list[int]] | None:
        """A graph that fits what the solver knows so far, with all that the solver believes of it."""
        while self._waiting:
            self._encode(self._waiting.pop())
        self._sat.set_phases(phases)
        answer = None
        STATS["iters"] += 1
        while answer is None:
            self._sat.conf_budget(CONFLICTS_AT_ONCE)
            answer = self._sat.solve_limited(assumptions, expect_interrupt=True)  # else it takes over Ctrl-C
            done, self._propagations = self._propagations, self._sat.accum_stats()["propagations"]
            self.effort.spend(100 + (self._propagations - done) / 8)
        model = self._sat.get_model()
        return (np.array(model[: len(self.lower)], int) > 0, model) if answer else None

    def learn(self, graph: Bools, model: list[int], wanted: Ints) -> bool:
        """Teach the solver why the graph fails, and say whether it does."""
        tables, scratch, free = self.problem.tables, self.scratch, self.free
        walk_words(graph, tables, 0, tables.first_weighted, scratch)
        believed = {
            literal: [-self._variable(literal)]
            for clauses in (wanted, tables.clauses)
            for clause in clauses[violated_clauses(clauses, graph, scratch.reached)][:LESSONS_AT_ONCE].tolist()
            for literal in clause
            if abs(literal) > len(graph) and model[self._variables[abs(literal)] - 1] == self._variable(literal)
        }
        stated: dict[int, list[int]] = {
            literal: [] for literal in violated_statements(graph, tables, LESSONS_AT_ONCE, scratch).tolist()
        }
        for literal, condition in (believed | stated).items():
            self._sat.add_clause(condition + remedies(literal, graph, free, tables, scratch).tolist())
            self.effort.spend(20 + len(free))
            STATS["lessons"] += 1
            self.consulted.add(lane := self.problem.lane_of(abs(literal)))
            if literal < 0:
                self._encode(lane)
        return bool(believed or stated)

    def _variable(self, literal: int) -> int:
        if abs(literal) <= len(self.lower):
            return literal
        return self._variables[literal] if literal > 0 else -self._variables[-literal]

    def _selector(self, clause: Sequence[int]) -> int:
        """A literal to assume that makes the clause hold."""
        if len(clause) == 1:
            if clause[0] < -len(self.lower):
                self._encode(self.problem.lane_of(-clause[0]))
            return self._variable(clause[0])
        if (key := tuple(clause)) not in self._selectors:
            self._selectors[key] = self.fresh()
            self._sat.add_clause([-self._selectors[key], *map(self._variable, clause)])
        return self._selectors[key]

    def _term(self, literals: tuple[int, ...]) -> int:
        if len(literals) == 1:
            return literals[0]
        if literals not in self._terms:
            self._terms[literals] = self.fresh()
            self._sat.append_formula([[-self._terms[literals], literal] for literal in literals])
        return self._terms[literals]

    def _encode(self, lane: Lane) -> None:
        problem, true = self.problem, self._true
        if lane in self._encoded:
            return
        self._encoded.add(lane)
        roles, cut = problem.roles(lane)
        if roles[OPTIONAL].any():
            return
        STATS["enc"] += 1
        self.consulted.add(lane)
        stated = zip(problem.atoms(lane).tolist(), problem.stated(lane).tolist(), strict=True)
        reached = np.array([sign * true or self._variables[atom] for atom, sign in stated])
        back, edges = np.fromiter(islice(self._numbers, len(cut)), int), np.flatnonzero(self.upper)
        clauses = walk_clauses(roles, cut, problem.edges[edges], edges + 1, reached, back, true)
        self._sat.append_formula(clauses.tolist())
        self.effort.spend(150 + len(clauses))
