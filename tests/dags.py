"""Every small DAG, its class and its score from their definitions. A DAG is a frozenset of (cause, effect) pairs."""

import math
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import combinations, permutations

import numpy as np

from causalmerge.simulation.design import Design
from causalmerge.simulation.studies import simulate
from causalmerge.study.model import Variable
from causalmerge.study.settings.scores import GiesSettings
from causalmerge.study.sources import Table
from tests.brute_force import subsets


@cache
def all_dags(size):
    return sorted({dag for order in permutations(range(size)) for dag in subsets(combinations(order, 2))}, key=sorted)


def parents_in(dag, child):
    return tuple(sorted(a for a, b in dag if b == child))


@cache
def signature(dag, targets=()):
    """Equal for DAGs whose skeletons and colliders agree, and also their skeletons under each intervention."""
    skeleton = frozenset(map(frozenset, dag))
    colliders = {(a, b, c) for a, b in dag for c, d in dag if b == d and a < c and {a, c} not in skeleton}
    cut = tuple(frozenset(frozenset(arrow) for arrow in dag if arrow[1] not in target) for target in targets)
    return skeleton, frozenset(colliders), cut


def class_members(dag, size, targets=()):
    targets = tuple(map(frozenset, targets))
    return [other for other in all_dags(size) if signature(other, targets) == signature(dag, targets)]


def shared_edges(members):
    """The edges of the graph that stands for these DAGs."""
    arrows = frozenset.intersection(*members)
    return {(a, "-->", b) if (a, b) in arrows else (min(a, b), "---", max(a, b)) for a, b in members[0]}


def blocks_of(study, child, parameters, within):
    """Lists of tables that share coefficients, each table with one intercept, on the rows that measure `within`."""
    common, apart = [], []
    for dataset in study.datasets:
        if child not in dataset.intervened:
            values = np.full((dataset.source.rows, len(study.variables)), np.nan)
            values[:, dataset.measured] = dataset.source.values
            values = values[~np.isnan(values[:, list(within)]).any(axis=1)]
            if len(values):
                (apart if parameters == "separate" or child in dataset.shifted else common).append(values)
    return [[table] for table in apart] + (
        [[np.vstack(common)] if parameters == "shared" else common] if common else []
    )


def linear_bic(study, child, parents, parameters="shared", within=()):
    """By least squares, with an indicator for each level of a discrete variable but the first."""

    def centred(tables, variables):
        def columns(table):
            coded = [np.zeros((len(table), 0))]
            for variable in variables:
                levels, cells = study.variables[variable].levels, table[:, [variable]]
                coded.append(cells == np.arange(1, len(levels)) if levels else cells)
            return np.hstack(coded)

        return np.vstack([columns(table) - columns(table).mean(axis=0) for table in tables])

    total = 0
    for tables in blocks_of(study, child, parameters, {child, *parents, *within}):
        x, y = centred(tables, parents), centred(tables, [child])
        residuals = y - x @ np.linalg.lstsq(x, y)[0]
        total += len(y) / 2 * math.log(np.linalg.det(y.T @ y) / np.linalg.det(residuals.T @ residuals))
        total -= x.shape[1] * y.shape[1] * _price(study)
    return total


def table_score(study, child, parents, parameters="shared", within=(), prior=None):
    """BIC or, with a prior, BDeu, less that of no parents."""

    def score(table, given):
        strata, levels = math.prod(len(study.variables[p].levels) for p in given), len(study.variables[child].levels)
        totals = Counter(map(tuple, table[:, list(given)]))
        cells = Counter(map(tuple, table[:, [*given, child]]))
        if prior is None:
            fit = sum(count * math.log(count / totals[cell[:-1]]) for cell, count in cells.items())
            return fit - strata * (levels - 1) * _price(study)
        return _rising(cells, prior / strata / levels) - _rising(totals, prior / strata)

    blocks = blocks_of(study, child, parameters, {child, *parents, *within})
    return sum(score(table, parents) - score(table, ()) for (table,) in blocks)


def _rising(counts, start):
    return sum(math.lgamma(start + count) - math.lgamma(start) for count in counts.values())


def _price(study):
    return math.log(sum(dataset.source.rows for dataset in study.datasets)) / 2


def bic_of(study):
    """The plain BIC of any DAG, with shared parameters."""
    local = table_score if all(variable.levels for variable in study.variables) else linear_bic
    family = cache(lambda child, parents: local(study, child, parents))
    return lambda dag: sum(family(child, parents_in(dag, child)) for child in range(len(study.variables)))


def drawn(*arguments, **design):
    return simulate(Design(*arguments, **design)).study


def with_settings(study, **settings):
    return replace(study, settings=replace(study.settings, gies=GiesSettings(**settings)))


def with_values(study, change):
    return replace(study, datasets=tuple(replace(d, source=Table(change(d.source.values))) for d in study.datasets))


def with_gaps(study, share=0.1):
    rng = np.random.default_rng(0)
    return with_values(study, lambda values: np.where(rng.random(values.shape) < share, np.nan, values))


def with_levels(study, variables):
    """These variables cut into three levels."""
    cut = np.isin(range(len(study.variables)), variables)
    kinds = (Variable(v.name, ("low", "mid", "high") if c else None) for v, c in zip(study.variables, cut, strict=True))
    study = with_values(study, lambda values: np.where(cut, np.digitize(values, [-0.5, 0.5]), values))
    return replace(study, variables=tuple(kinds))


def without_column(dataset, variable):
    kept = [position for position, other in enumerate(dataset.measured) if other != variable]
    measured = tuple(dataset.measured[position] for position in kept)
    return replace(dataset, measured=measured, source=Table(dataset.source.values[:, kept]))
