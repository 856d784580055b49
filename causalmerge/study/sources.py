"""The forms that a dataset's evidence takes. Columns follow the order of `Dataset.measured`."""

from dataclasses import dataclass

from causalmerge.arrays import Floats
from causalmerge.graphs.causal import CausalGraph
from causalmerge.graphs.marked import MarkedGraph


@dataclass(frozen=True, eq=False)
class Table:
    """Rows by columns. A missing cell is NaN, and a discrete cell holds the position of its level."""

    values: Floats

    @property
    def rows(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Moments:
    """A continuous dataset without its rows. Infinitely many rows make the moments exact."""

    rows: float
    covariance: Floats  # divided by rows - 1
    mean: Floats | None = None


@dataclass(frozen=True, eq=False)
class Oracle:
    """A graph that stands in for infinite data. Its first nodes are the measured variables and the rest are hidden."""

    graph: CausalGraph | MarkedGraph  # a marked graph is a PAG
    hidden: tuple[str, ...] = ()
    doubted: tuple[tuple[int, int], ...] = ()  # pairs whose edge no test confirmed, so nothing may rest on it


@dataclass(frozen=True)
class Statement:
    """Whether x and y are independent given a set, all as positions in the study. Hard where it has no weight."""

    x: int
    y: int
    given: frozenset[int]
    independent: bool
    weight: float | None = None


@dataclass(frozen=True, eq=False)
class Statements:
    statements: tuple[Statement, ...]


Source = Table | Moments | Oracle | Statements
