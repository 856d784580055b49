"""What is known of the graph before any equation is solved: from knowledge alone, or from the constraint engine."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causalmerge.arrays import Bools, Floats
from causalmerge.engine.linear.rules import Independence
from causalmerge.records import UNORDERED, Relation
from causalmerge.result.constraints import ConstraintFindings
from causalmerge.result.model import Result
from causalmerge.study.model import Study


class Bounds(NamedTuple):
    """For one relation: where it must hold and where it may."""

    present: Bools
    possible: Bools
    undecided: Bools
    confidence: Floats  # NaN where there is none

    @property
    def open(self) -> Bools:
        return self.possible & ~self.present


@dataclass(frozen=True, eq=False)
class Structure:
    direct: Bounds
    confounder: Bounds
    ancestor: Bounds
    overruled: tuple[Independence, ...] = ()
    complete: bool = True
    warnings: tuple[str, ...] = ()


def from_knowledge(study: Study) -> Structure:
    size, knowledge = len(study.variables), study.knowledge
    if knowledge.facts:
        from causalmerge.engine.constraints.knowledge import check_knowledge

        check_knowledge(study, cycles=True, latents=True)

    def bounds(relation: Relation, forbidden: Bools) -> Bounds:
        possible = ~(forbidden | knowledge.stated(size, relation, False) | np.eye(size, dtype=bool))
        return Bounds(knowledge.stated(size, relation, True), possible, possible & False, np.full((size, size), np.nan))

    apart, ancestor = knowledge.stated(size, "adjacent", False), bounds("ancestor", knowledge.later(size))
    return Structure(bounds("direct", apart | ~ancestor.possible), bounds("confounder", apart), ancestor)


def from_constraints(study: Study, time_limit: float | None) -> Structure:
    """Runs `sat-search` with the spec's settings for it. In a linear model d-separation holds on cycles too."""
    from causalmerge.engine.constraints.sat_search import sat_search

    search = replace(study.settings.sat_search, separation="d", queries=(), explain=())
    result = sat_search(replace(study, settings=replace(study.settings, sat_search=search, time_limit=time_limit)))
    assert isinstance(result.findings, ConstraintFindings)
    targets, index = {dataset.name: dataset.intervened for dataset in study.datasets}, study.index
    overruled = tuple(
        (index[test.x], index[test.y], frozenset(index[name] for name in test.given), targets[test.datasets[0]])
        for test in result.findings.overruled
        if test.independent
    )
    direct, confounder, ancestor = (bounds_of(result, study, kind) for kind in ("direct", "confounder", "ancestor"))
    return Structure(direct, confounder, ancestor, overruled, result.complete, result.warnings)


def bounds_of(result: Result, study: Study, relation: Relation) -> Bounds:
    size = len(study.variables)
    status, confidence = np.full((size, size), "absent", object), np.full((size, size), np.nan)
    for row in result.statuses:
        if row.relation == relation:
            a, b = study.index[row.source], study.index[row.target]
            cells = ([a, b], [b, a]) if relation in UNORDERED else ([a], [b])
            status[cells], confidence[cells] = row.status, row.confidence
    return Bounds(status == "present", status != "absent", status == "undecided", confidence)
