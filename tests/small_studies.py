"""Studies made in memory, and results read back by position, for the tests of `pool-test`, `pc` and `fci`."""

from dataclasses import replace

import numpy as np

from causalmerge.graphs.causal import CausalGraph
from causalmerge.graphs.marked import MarkedGraph
from causalmerge.graphs.pag import fits_a_mag, mag_of, pag_of
from causalmerge.study.model import Dataset, Study, Variable
from causalmerge.study.sources import Oracle, Table


def study_of(size, *datasets, discrete=()):
    return Study(tuple(Variable(f"v{i:02}", ("0", "1") if i in discrete else None) for i in range(size)), datasets)


def table(values, measured=None, name="data", **roles):
    values = np.asarray(values, float)
    return Dataset(name, tuple(measured or range(values.shape[1])), Table(values), **roles)


def sampled(*columns, discrete=()):
    values = np.column_stack(columns)
    return study_of(values.shape[1], table(values), discrete=discrete)


def oracle(size, direct, confounded=(), **roles):
    return study_of(
        size, Dataset("truth", tuple(range(size)), Oracle(CausalGraph.of(size, direct, confounded)), **roles)
    )


def having(study, **sections):
    """The study with other settings, as in `having(study, test={"alpha": 0.1})`."""
    changed = {name: replace(getattr(study.settings, name), **keys) for name, keys in sections.items()}
    return replace(study, settings=replace(study.settings, **changed))


def ask(test, x, y, *given):
    """One log p-value."""
    return test.log_p(np.array([x]), np.array([[y]]), np.array([given], np.int64))[0, 0]


def graph_of(result):
    at = result.variables.index
    edges = ((at(edge.source), edge.type, at(edge.target)) for edge in result.graphs[0].edges)
    return MarkedGraph.of(len(result.variables), edges)


def statuses(result, relation):
    at = result.variables.index
    return {(at(row.source), at(row.target)): row.status for row in result.statuses if row.relation == relation}


def pairs(graph):
    return {(min(a, b), max(a, b)) for a, _, b in graph.edges()}


def is_legal_pag(graph):
    """Whether the graph is the complete PAG of some MAG."""
    return fits_a_mag(graph) and pag_of(mag_of(graph)) == graph
