"""Makes input graphs that contradict one another agree, by forgetting the facts that clash."""

import math
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from causalmerge import progress
from causalmerge.engine.constraints.conflicts import Conflicts, Reason
from causalmerge.engine.constraints.effort import Effort, Exhausted
from causalmerge.engine.constraints.logic import Rule
from causalmerge.engine.constraints.optimum import Optimum
from causalmerge.engine.constraints.problem import Problem
from causalmerge.engine.constraints.solver import OutOfPatience, Solver
from causalmerge.engine.constraints.statements import Stated

PATIENCE = 50  # proposals for each step towards one clash


def reconciled(problem: Problem, marks: Collection[Rule], effort: Effort) -> tuple[Problem, list[list[Reason]]]:
    """Forget all that a graph says about each pair in a clash. Of the rules only `marks` may go, never knowledge."""
    clashes: list[list[Reason]] = []
    tracing = Effort(effort.budget / 4, effort.deadline.share(0.5))
    with suppress(Exhausted), progress.task("Setting clashes aside") as advance:
        if _fits(problem, effort):
            return problem, clashes
        conflicts = Conflicts(problem, problem.stating_lanes(), tracing)
        believed = conflicts.reasons
        with suppress(OutOfPatience, Exhausted):
            while conflict := conflicts.among(believed, PATIENCE):
                clash = conflict.reasons
                if not (doubted := [fact for fact in clash if isinstance(fact, Stated) or fact in marks]):
                    break
                subjects = set(map(_subject, doubted))
                believed = [fact for fact in believed if _subject(fact) not in subjects]
                problem = _without(problem, doubted)
                clashes.append(clash)
                advance(1)
            return problem, clashes
        if not _fits(problem, effort) and (rest := _unmet(problem, marks, effort)):
            return _without(problem, rest), [*clashes, rest]
    return problem, clashes


def _fits(problem: Problem, effort: Effort) -> bool:
    with suppress(OutOfPatience):
        return Solver(replace(problem, features=()), effort).solve(patience=4 * PATIENCE) is not None
    return False


def _subject(fact: Reason) -> Hashable:
    return (fact.datasets, frozenset(fact.connection[:2])) if isinstance(fact, Stated) else fact


def _without(problem: Problem, facts: list[Reason]) -> Problem:
    blocks = problem.blocks
    for (x, y, *_), _, datasets, _ in (fact for fact in facts if isinstance(fact, Stated)):
        blocks = tuple(block.without(x, y) if block.datasets == datasets else block for block in blocks)
    return replace(problem, blocks=blocks, rules=tuple(rule for rule in problem.rules if rule not in facts))


def _unmet(problem: Problem, marks: Collection[Rule], effort: Effort) -> list[Reason]:
    """Where what clashes is too tangled to isolate: the facts that the nearest graph goes against."""
    blocks = tuple(replace(block, weights=np.ones((*block.connected.shape, 64))) for block in problem.blocks)
    rules = tuple(replace(rule, weight=1.0) if rule in marks else rule for rule in problem.rules)
    soft = Problem(problem.space, blocks, rules)
    if (start := Solver(soft.hard_part(), effort).solve()) is None:
        return []
    optimum = Optimum(soft, start, Effort(math.inf, effort.deadline))
    optimum.search(0)
    broken = [rule for rule in problem.rules if rule in marks and not soft.satisfies(optimum.graph, rule)]
    return [*{_subject(fact): fact for fact in list(soft.violated(optimum.graph))[::-1]}.values(), *broken]
