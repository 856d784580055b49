"""What a search may ask of a score."""

from collections.abc import Collection, Sequence
from typing import Protocol

from causalmerge.arrays import Floats, Ints
from causalmerge.evidence.scores.sharing import Regimes

NEVER = -1e30


class Homogeneity(Protocol):
    """How far datasets disagree on one mechanism, in standard deviations, and 0 where nothing can be said."""

    def against(self, reference: list[int]) -> tuple[Floats, Floats]:
        """For each dataset: its intercept against that of the first reference, and its other parameters against all."""

    def offsets_among(self, datasets: Sequence[int]) -> float:
        """The intercepts of all these at once, which shows differences too small to see in any one."""

    def rest_among(self, datasets: Sequence[int]) -> float:
        """Likewise for the other parameters."""


class Score(Protocol):
    """A sum over variables of a penalised log-likelihood that depends on the variable and its parents alone."""

    size: int
    rows: float
    edge_cost: float  # the penalty of a typical edge
    effort: float  # the work of scoring one family, where a Gaussian one in one block is 1
    complete: bool  # every row measures every variable, so all graphs are judged on the same rows
    regimes: Regimes

    def changes(self, child: int, parents: Sequence[int]) -> tuple[Floats, Floats]:
        """The change from adding each variable of the study to the parents, and from removing each parent.

        Each compares two parent sets on the rows that measure both, and is scaled up to make good missing
        cells. An addition that cannot be judged is not positive.
        """

    def local(self, child: int, parents: Ints, within: Collection[int] = ()) -> Floats:
        """The score of each row of `parents`, less that of no parents, on the rows that also measure `within`."""

    def ceiling(self, child: int, least: Ints, most: Ints) -> Floats:
        """For each pair of rows, a score that no parent set exceeds which lies above `least` and within `most`."""

    def coefficients(self, child: int, parents: Sequence[int]) -> list[float | None]:
        """The linear effect of each parent, where it has one."""

    def homogeneity(self, child: int, parents: Sequence[int]) -> Homogeneity:
        """A test of whether datasets agree on how the parents cause the child."""
