"""Background knowledge: what the user holds true before any data."""

from dataclasses import dataclass

import numpy as np

from causalmerge.arrays import Bools
from causalmerge.records import UNORDERED, Relation


@dataclass(frozen=True)
class Fact:
    """A relation that is required (`holds`) or forbidden. `through` narrows `ancestor` to paths through that node."""

    source: int
    target: int
    relation: Relation
    holds: bool
    through: int | None = None
    text: str = ""  # in the user's own terms and with its line, for messages


@dataclass(frozen=True)
class Knowledge:
    tiers: tuple[tuple[int, ...], ...] = ()  # a later tier is no ancestor of an earlier one
    facts: tuple[Fact, ...] = ()

    def later(self, size: int) -> Bools:
        """`[a, b]` says that a is in a later tier than b."""
        tier = np.full(size, np.nan)
        for position, members in enumerate(self.tiers):
            tier[list(members)] = position
        return tier[:, None] > tier

    def stated(self, size: int, relation: Relation, holds: bool) -> Bools:
        """The pairs for which a fact requires or forbids the relation, apart from paths through a given node."""
        pairs = np.zeros((size, size), bool)
        for fact in self.facts:
            if (fact.relation, fact.holds, fact.through) == (relation, holds, None):
                pairs[fact.source, fact.target] = True
        return pairs | pairs.T if relation in UNORDERED else pairs
