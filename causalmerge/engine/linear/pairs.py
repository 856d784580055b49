"""The pair condition: for each ordered pair, some experiment intervenes on the first and observes the second."""

import numpy as np

from causalmerge.arrays import Bools
from causalmerge.records import Name
from causalmerge.result.linear import PairCondition
from causalmerge.study.model import Study


def covered_pairs(study: Study) -> Bools:
    """A variable whose mechanism is shifted does not count as observed."""
    covered = np.zeros((len(study.variables),) * 2, bool)
    for dataset in study.datasets:
        observed = set(dataset.measured) - dataset.intervened - dataset.shifted
        covered[np.ix_(list(dataset.intervened), list(observed))] = True
    return covered


def pair_table(study: Study, covered: Bools) -> tuple[PairCondition, ...]:
    missing = ~covered & ~np.eye(len(covered), dtype=bool)
    rows = zip(study.names, covered, missing, strict=True)
    return tuple(PairCondition(name, named(study, seen), named(study, unseen)) for name, seen, unseen in rows)


def named(study: Study, flags: Bools) -> tuple[Name, ...]:
    return tuple(study.names[variable] for variable in np.flatnonzero(flags))
