"""The score as the searches see it: cached, sparse, and bound by knowledge."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causalmerge.engine.deadline import Deadline
from causalmerge.engine.gies.rules import Parents, Rules
from causalmerge.evidence.scores.protocol import Score

MOST_CACHED = 4_000_000  # gains; about 400 MB


class Family(NamedTuple):
    """What one parent more or less would do to a child's score."""

    additions: dict[int, float]  # only those that raise it, best first
    removals: dict[int, float]  # every parent, best first


class Families:
    def __init__(self, score: Score, rules: Rules, deadline: Deadline) -> None:
        self.score, self.rules, self.deadline = score, rules, deadline
        self.size = score.size
        self.tolerance = 1e-9 * score.rows  # smaller gains are rounding
        self.bonus = 1e3 * score.rows  # for a required pair: more than any edge can gain
        self.edgewise = score.complete and not rules.bars  # every move that looks good edge by edge is accepted
        self._cache: list[dict[Parents, Family]] = [{} for _ in range(self.size)]
        self._locals: dict[tuple[int, Parents, Parents], float] = {}
        self._cached = 0
        self.evaluations = 0

    def at(self, child: int, parents: Parents) -> Family:
        return self._cache[child].get(parents) or self._evaluate(child, parents)

    def _evaluate(self, child: int, parents: Parents) -> Family:
        if self._cached > MOST_CACHED:
            self._cache, self._cached = [{} for _ in range(self.size)], 0
        members = sorted(parents)
        self.evaluations += 1
        gains, losses = self.score.changes(child, members)
        removals = dict(zip(members, losses.tolist(), strict=True))
        for other in self.rules.joined[child]:
            if other in parents:
                removals[other] -= self.bonus
            else:
                gains[other] += self.bonus
        rising = ((gains > self.tolerance) & self.rules.allowed[child]).nonzero()[0]
        if len(parents) >= self.rules.most_parents:
            rising = rising[:0]
        rising = rising[(-gains[rising]).argsort(kind="stable")]
        additions = dict(zip(rising.tolist(), gains[rising].tolist(), strict=True))
        family = Family(additions, dict(sorted(removals.items(), key=lambda removal: -removal[1])))
        self._cache[child][parents] = family
        self._cached += len(additions) + len(parents) + 10
        return family

    def accepts(self, dag: Sequence[Parents], changed: Mapping[int, Parents]) -> bool:
        """Whether a move that looks good edge by edge keeps to the knowledge and stands up as a whole."""
        if not self.rules.admit(dag, changed):
            return False
        return self.score.complete or self.gain(dag, changed) > self.tolerance

    def gain(self, dag: Sequence[Parents], changed: Mapping[int, Parents]) -> float:
        """What new parents would gain, on the rows that measure every family that changes."""
        differing = [(child, dag[child], new) for child, new in changed.items() if new != dag[child]]
        within = frozenset(node for child, old, new in differing for node in (child, *old, *new))
        return sum(self._local(child, new, within) - self._local(child, old, within) for child, old, new in differing)

    def _local(self, child: int, parents: Parents, within: Parents) -> float:
        if (key := (child, parents, within)) not in self._locals:
            self.evaluations += 1
            score = self.score.local(child, np.array([sorted(parents)], int), within).item()
            self._locals[key] = score + self.bonus * len(parents & self.rules.joined[child])
        return self._locals[key]
