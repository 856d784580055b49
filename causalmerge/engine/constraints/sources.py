"""The problem that a study poses: hard statements from exact sources, weighted ones from samples, and knowledge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from causalmerge.engine.constraints.knowledge import rules_of
from causalmerge.engine.constraints.logic import Feature, Rule
from causalmerge.engine.constraints.problem import Problem, Space
from causalmerge.engine.constraints.questions import (
    Answers,
    asked,
    every_question,
    joined,
    questions_around,
    under_any_set,
    varying,
    weakest_tests,
)
from causalmerge.engine.constraints.statements import Block, Tests, blocks_of, flags
from causalmerge.engine.deadline import Deadline
from causalmerge.evidence.oracle import GraphOracle
from causalmerge.study.model import Dataset, Study
from causalmerge.study.sources import Moments, Oracle, Statements, Table

MOST_LISTED = 12  # measured variables up to which every statement of an exact source is listed, where that matters


def problem_of(study: Study, space: Space, features: Sequence[Feature], deadline: Deadline) -> Problem:
    blocks, rules = [], rules_of(study.knowledge, study.names)
    for experiment in study.experiments:
        for dataset in experiment:
            if isinstance(dataset.source, Statements):
                blocks += _stated(dataset, dataset.source, space.size)
            elif not is_sample(dataset):
                blocks += _exact(study, dataset, space, deadline)
        if samples := [dataset for dataset in experiment if is_sample(dataset)]:
            weighted, prices = _sampled(study, samples, deadline)
            blocks += weighted
            rules += prices
    if any(map(is_sample, study.datasets)):
        from causalmerge.engine.constraints.weights import tier_prices

        rules += tuple(tier_prices(study.knowledge, space.size))
    return Problem(space, tuple(blocks), rules, tuple(features))


def is_sample(dataset: Dataset) -> bool:
    return isinstance(dataset.source, Table | Moments) and math.isfinite(dataset.source.rows)


def partly_listed(study: Study, space: Space) -> list[str]:
    """The exact datasets of which the problem holds less than all that they say."""
    exact = (d for d in study.datasets if not (is_sample(d) or isinstance(d.source, Statements)))
    return [dataset.name for dataset in exact if not space.has_mags and len(varying(dataset)) > MOST_LISTED]


def _stated(dataset: Dataset, source: Statements, size: int) -> Iterator[Block]:
    stated = source.statements
    x, y = np.sort(np.array([(one.x, one.y) for one in stated], np.int64).reshape(-1, 2)).T
    given = np.array([flags(one.given, size) for one in stated], bool).reshape(-1, size)
    weights = np.array([math.inf if one.weight is None else one.weight for one in stated])
    odds = np.where([one.independent for one in stated], -weights, weights)
    return blocks_of([dataset], Tests(x, y, given, given & False), odds)


def _exact(study: Study, dataset: Dataset, space: Space, deadline: Deadline) -> Iterator[Block]:
    """A separating set for each pair that has one, and for each other pair that none exists.

    Where the graphs have MAGs, these imply all other statements (Tillman and Spirtes, 2011).
    """
    nodes, size = varying(dataset), space.size

    def hard(answers: Answers) -> Iterator[Block]:
        return blocks_of([dataset], answers[0], np.where(answers[1] == 0, -np.inf, np.inf))

    if isinstance(dataset.source, Oracle):
        test = GraphOracle(dataset, space.sigma)
        yield from hard(_separations(test, dataset, size))
    else:
        from causalmerge.engine.fci import fci_skeleton
        from causalmerge.evidence.pooled import PooledTest

        test = PooledTest(study, [dataset])  # type: ignore[assignment]
        skeleton = fci_skeleton(test, nodes.tolist(), study.settings.test.alpha, deadline)
        answers = asked(test, questions_around(skeleton), nodes, size)
        # On a cycle the search may miss a d-separating set, so its failure to find one proves nothing.
        yield from hard(joined(answers, weakest_tests(skeleton, size)) if space.has_mags else answers)
    if not space.has_mags and len(nodes) <= MOST_LISTED:
        tests, log_p = asked(test, every_question(nodes), nodes, size)
        once = tests.x < tests.y
        yield from (replace(block, exhaustive=True) for block in hard((tests.only(once), log_p[once])))


def _separations(oracle: GraphOracle, dataset: Dataset, size: int) -> Answers:
    measured, nodes = np.array(dataset.measured), varying(dataset)
    x, y = (nodes[side] for side in np.triu_indices(len(nodes), 1))
    separable, separating = oracle.separating_sets(measured.searchsorted(x), measured.searchsorted(y))
    ends = zip(x[separable].tolist(), y[separable].tolist(), separating[separable], strict=True)
    questions = ((end, tuple(measured[given].tolist())) for *pair, given in ends for end in pair)
    inseparable = under_any_set(x[~separable], y[~separable], nodes, size)
    return joined(asked(oracle, questions, nodes, size), (inseparable, np.full(len(inseparable.x), -np.inf)))


def _sampled(study: Study, datasets: Sequence[Dataset], deadline: Deadline) -> tuple[list[Block], tuple[Rule, ...]]:
    """The datasets of one experiment are pooled. The search runs over each set of variables that no other contains."""
    from causalmerge.engine.constraints.weights import weighed
    from causalmerge.engine.fci import fci_skeleton
    from causalmerge.evidence.pooled import PooledTest

    test, size = PooledTest(study, datasets), len(study.names)
    covered = {frozenset(varying(dataset).tolist()) for dataset in datasets}
    widest = sorted(sorted(nodes) for nodes in covered if not any(nodes < other for other in covered))
    skeletons = [fci_skeleton(test, nodes, study.settings.test.alpha, deadline) for nodes in widest]
    questions = (question for skeleton in skeletons for question in questions_around(skeleton))
    answers = asked(test, questions, np.array(sorted(frozenset().union(*covered)), np.int64), size)
    tests, log_p = joined(answers, *(weakest_tests(skeleton, size) for skeleton in skeletons))
    everyone = np.arange(size)
    rows = test.rows(everyone, np.tile(everyone, (size, 1)), np.empty((size, 0), np.int64))
    odds, prices = weighed(tests, log_p, rows, datasets[0].intervened)
    return list(blocks_of(datasets, tests, odds)), prices
