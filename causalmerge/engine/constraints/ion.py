"""ION: every PAG whose margins are the given PAGs (Tillman, Danks and Glymour, 2008)."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from causalmerge import progress
from causalmerge.engine.constraints.conflicts import contradiction
from causalmerge.engine.constraints.effort import Effort, Exhausted
from causalmerge.engine.constraints.integration import admit_integration, integrate, pose
from causalmerge.engine.constraints.limits import effort_for
from causalmerge.engine.constraints.logic import Rule, ancestor
from causalmerge.engine.constraints.problem import Problem
from causalmerge.engine.constraints.statements import Stated
from causalmerge.engine.deadline import Deadline
from causalmerge.errors import InputError
from causalmerge.graphs.marked import CIRCLE, TAIL, MarkedGraph
from causalmerge.graphs.pag import mag_of, pag_of
from causalmerge.result.constraints import Clash
from causalmerge.result.model import Result
from causalmerge.study.model import Dataset, Study
from causalmerge.study.sources import Oracle, Statements


def admit(study: Study) -> Study:
    for dataset in study.datasets:
        if isinstance(dataset.source, Statements):
            raise InputError(f"ion takes graphs and tables, but {dataset.name} lists statements. Use iod.")
    return admit_integration(study, "ion")


def ion(study: Study) -> Result:
    study, settings = admit(study), study.settings.ion
    effort = effort_for(study, settings.budget)
    study = replace(study, datasets=tuple(_as_graph(study, dataset, effort.deadline) for dataset in study.datasets))
    marks = {rule for dataset in study.datasets for rule in _further_marks(study, dataset)}
    problem = pose(study, effort.deadline)
    problem = replace(problem, rules=(*problem.rules, *sorted(marks, key=lambda rule: rule.text)))
    problem, clashes = _reconciled(problem, marks, study, effort)
    return integrate("ion", study, problem, settings, effort, clashes)


def _as_graph(study: Study, dataset: Dataset, deadline: Deadline) -> Dataset:
    if isinstance(dataset.source, Oracle):
        return dataset
    from causalmerge.engine.fci import fci_pag
    from causalmerge.evidence.pooled import PooledTest

    pag = fci_pag(PooledTest(study, [dataset]), dataset.measured, study.settings.test.alpha, deadline)
    return replace(dataset, source=Oracle(pag))


def _further_marks(study: Study, dataset: Dataset) -> Iterator[Rule]:
    """A PAG drawn with background knowledge has marks that its separations do not imply."""
    assert isinstance(dataset.source, Oracle)
    if isinstance(pag := dataset.source.graph, MarkedGraph):
        implied, nodes = pag_of(mag_of(pag)).marks, dataset.measured
        for a, b in ((a, b) for a in range(len(nodes)) for b in pag.marks[a] if b < len(nodes)):
            if implied[a][b] == CIRCLE != pag.marks[a][b]:
                cause, effect, holds = nodes[b], nodes[a], pag.marks[a][b] == TAIL
                text = f"{study.names[cause]} is {'an' if holds else 'no'} ancestor of {study.names[effect]}"
                yield Rule((((ancestor(cause, effect), holds),),), f"{dataset.name}: {text}")


def _reconciled(problem: Problem, marks: set[Rule], study: Study, effort: Effort) -> tuple[Problem, list[Clash]]:
    """While the graphs clash, forget what each says about the pairs of the clash. Knowledge is never forgotten."""
    clashes = []
    with suppress(Exhausted), progress.task("Setting clashes aside") as advance:
        while reasons := contradiction(replace(problem, features=()), (), effort):
            blocks, stated = list(problem.blocks), [reason for reason in reasons if isinstance(reason, Stated)]
            if not stated and marks.isdisjoint(reasons):
                break
            for (x, y, *_), _, datasets, _ in stated:
                blocks = [block.without(x, y) if block.datasets == datasets else block for block in blocks]
            rules = tuple(rule for rule in problem.rules if not (rule in marks and rule in reasons))
            problem = replace(problem, blocks=tuple(blocks), rules=rules)
            clashes.append(Clash(tuple(sorted(reason.told(study.names) for reason in reasons))))
            advance(1)
    return problem, clashes
