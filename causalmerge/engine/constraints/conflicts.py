"""Minimal sets of constraints that cannot hold together. They explain contradictions and decided statuses alike."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

from causalmerge.engine.constraints.effort import Effort, Exhausted
from causalmerge.engine.constraints.logic import Clause, Rule
from causalmerge.engine.constraints.problem import Problem
from causalmerge.engine.constraints.solver import Solver
from causalmerge.engine.constraints.statements import Stated
from causalmerge.engine.deadline import Deadline

Reason = Rule | Stated


def contradiction(problem: Problem, wanted: Sequence[Clause] = (), effort: Effort | None = None) -> list[Reason] | None:
    """A minimal set of the statements and rules that rules out the wanted clauses, or None where some graph fits."""
    solver = Solver(problem, effort or Effort(math.inf, Deadline()))
    return minimal_conflict(solver, wanted) if solver.solve(problem.literals(wanted)) is None else None


def minimal_conflict(refuter: Solver, wanted: Sequence[Clause] = ()) -> list[Reason]:
    """The same, from a solver that has just found no graph and was told nothing else.

    Each constraint that it consulted becomes an assumption of a new solver. Then they are left out one by one, the
    most intricate first. If the effort runs out meanwhile, the set still conflicts but may not be minimal.
    """
    problem = refuter.problem
    reasons: list[Reason] = [rule for rule in problem.rules if rule.text]
    reasons += sorted(_consulted(refuter), key=lambda stated: len(stated.connection.given))
    fixed = (*(rule for rule in problem.rules if not rule.text), Rule(tuple(wanted)))
    atoms = tuple((atom,) for reason in reasons for clause in reason.clauses for atom, _ in clause)
    bare = Problem(problem.space, (), fixed, (atoms,))
    solver, literals = Solver(bare, refuter.effort), {reason: bare.literals(reason.clauses) for reason in reasons}

    def core(members: list[Reason]) -> list[Reason] | None:
        if solver.solve([clause for reason in members for clause in literals[reason]]) is not None:
            return None
        used = solver.culprits()
        return [reason for reason in members if any(map(used, literals[reason]))]

    reasons = core(reasons) or []
    with suppress(Exhausted):
        for reason in reasons[::-1]:
            if reason in reasons and (smaller := core([other for other in reasons if other != reason])) is not None:
                reasons = smaller
    return reasons


def _consulted(solver: Solver) -> Iterator[Stated]:
    for lane in sorted(solver.consulted):
        yield from solver.problem.statements(lane)
