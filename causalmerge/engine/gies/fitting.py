"""The searches put together: group the datasets, climb, improve, and meet the required paths."""

from dataclasses import dataclass, replace

import numpy as np

from causalmerge.engine.deadline import Deadline
from causalmerge.engine.gies.exact import Optimum, exact_search
from causalmerge.engine.gies.families import Families
from causalmerge.engine.gies.greedy import Gies
from causalmerge.engine.gies.orders import OrderSearch
from causalmerge.engine.gies.paths import unmet_paths, with_paths
from causalmerge.engine.gies.rules import Parents, Rules
from causalmerge.evidence.scores.choice import Scores, scores_of
from causalmerge.evidence.scores.protocol import Score
from causalmerge.evidence.scores.sharing import Sharing, fixed_sharing, tidy
from causalmerge.evidence.scores.sites import find_sharing
from causalmerge.study.model import Study
from causalmerge.study.sources import Table

MOST_REFITS = 2  # of the graph after the datasets were regrouped
FEWEST_WHOLE_ROWS = 2  # for a dataset to take part in the exact search of an incomplete study


@dataclass(frozen=True)
class Fit:
    sharing: Sharing
    score: Score
    dag: list[Parents]
    optimum: Optimum | None  # from the exact search, where one score covers all graphs
    stopped: bool  # by the time limit, before the climb ended


def fit(study: Study, scores: Scores, rules: Rules, deadline: Deadline) -> Fit:
    sharing, families, dag = _grouped(study, scores, rules, deadline)
    found = _improved(study, sharing, families, dag)
    while path := next(unmet_paths(rules, found.dag), None):
        families = Families(families.score, with_paths(families, found.dag, *path, study.names), deadline)
        again = _improved(study, sharing, families, Gies(families, families.rules.least_dag()).run())
        found = replace(again, optimum=found.optimum)  # only the first bound covers every way to draw the path
    return found


def _grouped(study: Study, scores: Scores, rules: Rules, deadline: Deadline) -> tuple[Sharing, Families, list[Parents]]:
    """What the datasets share, and GIES's graph under that. By default each is found from the other in turn."""
    parameters = study.settings.gies.parameters
    sharing = fixed_sharing(study, parameters or "shared")
    score, adaptive = scores(sharing), parameters is None and len(study.datasets) > 1
    if adaptive and (found := find_sharing(study, score)) != sharing:
        sharing, score = found, scores(found)
    for refits in range(MOST_REFITS + 1):
        families = Families(score, rules, deadline)
        dag = Gies(families, rules.least_dag()).run()
        if not adaptive or refits == MOST_REFITS or deadline.passed:
            break
        if (found := find_sharing(study, score, dag)) == sharing:
            break
        sharing, score = found, scores(found)
    return sharing, families, dag


def _improved(study: Study, sharing: Sharing, families: Families, dag: list[Parents]) -> Fit:
    search, budget, optimum = study.settings.gies.search, study.settings.gies.budget, None
    if search != "greedy":
        dag = _reordered(study, families, dag)
    stopped = families.deadline.passed
    if search == "exact" and families.score.complete:
        optimum = exact_search(families, dag, budget)
        dag = optimum.dag
    elif search == "exact" and (score := _score_of_whole_rows(study, sharing)):
        start = exact_search(Families(score, families.rules, families.deadline), dag, budget).dag
        other = _reordered(study, families, Gies(families, start).run())
        dag = other if families.accepts(dag, dict(enumerate(other))) else dag
    return Fit(sharing, families.score, dag, optimum, stopped)


def _reordered(study: Study, families: Families, dag: list[Parents]) -> list[Parents]:
    """The search over orders, and GIES again, so that neither can improve on the outcome."""
    reordered = OrderSearch(families, dag).run(study.settings.gies.restarts, study.settings.seed)
    return reordered if reordered == dag else Gies(families, reordered).run()


def _score_of_whole_rows(study: Study, sharing: Sharing) -> Score | None:
    """A score on the rows that measure every variable, which can rank all graphs at once."""
    whole = {}
    for number, dataset in enumerate(study.datasets):
        source = dataset.source
        if isinstance(source, Table):
            source = Table(source.values[~np.isnan(source.values).any(axis=1)])
        if len(dataset.measured) == len(study.variables) and getattr(source, "rows", 0) >= FEWEST_WHOLE_ROWS:
            whole[number] = replace(dataset, source=source)
    if not whole:
        return None
    numbers = {old: new for new, old in enumerate(whole)}
    kept = tidy(([numbers[n] for n in group if n in numbers] for group in block) for block in sharing)
    return scores_of(replace(study, datasets=tuple(whole.values())))(kept)
