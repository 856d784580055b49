"""Minimal sets of constraints that cannot hold together. They explain contradictions and decided statuses alike."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from causalmerge.engine.constraints.effort import Effort, Exhausted
from causalmerge.engine.constraints.logic import Clause, Rule
from causalmerge.engine.constraints.problem import Lane, Problem
from causalmerge.engine.constraints.solver import OutOfPatience, Solver
from causalmerge.engine.constraints.statements import Stated
from causalmerge.engine.deadline import Deadline

Reason = Rule | Stated


def contradiction(problem: Problem, wanted: Sequence[Clause] = (), effort: Effort | None = None) -> list[Reason] | None:
    """A minimal set of the statements and rules that rules out the wanted clauses, or None where some graph fits."""
    solver = Solver(problem, effort or Effort(math.inf, Deadline()))
    return minimal_conflict(solver, wanted) if solver.solve(problem.literals(wanted)) is None else None


def minimal_conflict(refuter: Solver, wanted: Sequence[Clause] = ()) -> list[Reason]:
    """The same, from a solver that has just found no graph and was told nothing else."""
    conflicts = Conflicts(refuter.problem, refuter.consulted, refuter.effort, wanted)
    return conflicts.among(conflicts.reasons) or []


class Conflicts:
    """A solver to which the problem's rules and the statements of some lanes are only assumptions."""

    def __init__(self, problem: Problem, lanes: Iterable[Lane], effort: Effort, wanted: Sequence[Clause] = ()) -> None:
        stated = (statement for lane in lanes for statement in problem.statements(lane))
        self.reasons: list[Reason] = [rule for rule in problem.rules if rule.text]
        self.reasons += sorted(stated, key=lambda statement: len(statement.connection.given))
        fixed = (*(rule for rule in problem.rules if not rule.text), Rule(tuple(wanted)))
        atoms = tuple((atom,) for reason in self.reasons for clause in reason.clauses for atom, _ in clause)
        bare = Problem(problem.space, (), fixed, (atoms,))
        self._solver = Solver(bare, effort)
        self._literals = {reason: bare.literals(reason.clauses) for reason in self.reasons}

    def among(self, reasons: list[Reason], patience: float = math.inf) -> list[Reason] | None:
        """A minimal conflict, or None. Its members are left out one by one, the most intricate first.

        A member stays if effort or patience runs out over it. The set then still conflicts, but may not be minimal.
        """
        conflict = self._core(reasons, patience)
        for reason in (conflict or [])[::-1]:
            if conflict and reason in conflict:
                with suppress(Exhausted, OutOfPatience):
                    smaller = self._core([other for other in conflict if other != reason], patience)
                    conflict = conflict if smaller is None else smaller
        return conflict

    def _core(self, reasons: list[Reason], patience: float) -> list[Reason] | None:
        clauses = [clause for reason in reasons for clause in self._literals[reason]]
        if self._solver.solve(clauses, patience=patience) is not None:
            return None
        used = self._solver.formula.culprits()
        return [reason for reason in reasons if any(map(used, self._literals[reason]))]
