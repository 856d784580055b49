"""The Gaussian BIC. On indicator columns it is the degenerate Gaussian score of Andrews, Ramsey and Cooper (2019)."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import partial

import numpy as np

from causalmerge.arrays import Floats, Ints
from causalmerge.evidence.scores.homogeneity import LinearHomogeneity
from causalmerge.evidence.scores.penalty import Penalty
from causalmerge.evidence.scores.protocol import NEVER, Homogeneity
from causalmerge.evidence.scores.samples import Columns, Sample, Stack
from causalmerge.evidence.scores.scatter import (
    RIDGE,
    Beside,
    CompleteScatter,
    Counts,
    Family,
    GappedScatter,
    Gaps,
    Totals,
)
from causalmerge.evidence.scores.sharing import Regimes, Sharing
from causalmerge.study.model import Study

LEAST_SPARE = 2  # rows beyond its parameters that a block needs to have a say
CELLS_AT_ONCE = 1 << 20


class GaussianScore:
    def __init__(self, study: Study, columns: Columns, samples: Sequence[Sample], sharing: Sharing) -> None:
        self.columns, self.stack = columns, Stack(samples, sharing)
        self.size, self.rows = len(study.variables), float(self.stack.root @ self.stack.root)
        self.complete = self.stack.complete
        self.penalty = Penalty(study.settings.gies.penalty, self.rows, self.size, self.rows / len(sharing))
        self.regimes = Regimes(study, sharing)
        self.effort = len(sharing) + (0 if self.complete else len(self.stack.root) / 200)
        self._classes = columns.by_width()
        classes = [members for _, members in self._classes]
        self._source: Callable[[Sharing], CompleteScatter | GappedScatter]
        if self.complete:
            self._source = partial(CompleteScatter, Totals(self.stack, sharing), classes=classes)
        else:
            self._source = partial(GappedScatter, Gaps(self.stack, classes))
        self._scatters: dict[int, CompleteScatter | GappedScatter] = {}
        self._terms: dict[Hashable, tuple[Floats, Floats]] = {}
        self.edge_cost = float(self.penalty.edge(self.rows)) + self.penalty.parameter * len(sharing)

    def _scatter(self, child: int) -> CompleteScatter | GappedScatter | None:
        regime = self.regimes.of[child]
        if regime not in self._scatters and self.regimes[child]:
            self._scatters[regime] = self._source(self.regimes[child])
        return self._scatters.get(regime)

    def changes(self, child: int, parents: Sequence[int]) -> tuple[Floats, Floats]:
        scatter = self._scatter(child)
        if scatter is None:
            return np.full(self.size, NEVER), np.full(len(parents), self.edge_cost)
        given = self.columns.of(parents)
        family, besides = scatter.beside(given + self.columns.lists[child])
        whitener = np.linalg.inv(np.linalg.cholesky(family.scatter))
        gains, rows = np.empty(self.size), np.empty(self.size)
        for (variables, _), beside in zip(self._classes, besides, strict=True):
            inverse = whitener if beside.family is family else np.linalg.inv(np.linalg.cholesky(beside.family.scatter))
            gains[variables] = self._additions(child, len(parents), len(given), inverse, beside)
            if not self.complete:
                rows[variables] = beside.family.counts.rows.sum(axis=0)
        losses = self._removals(child, parents, whitener, family) if parents else gains[:0]
        if not self.complete:
            scale = self.regimes.scale(child, parents, rows)
            gains, losses = gains * scale, losses * scale[child]
        gains[[child, *parents]] = NEVER
        return gains, losses

    def _additions(self, child: int, count: int, given: int, whitener: Floats, beside: Beside) -> Floats:
        """The gain is half the rows times the log of how far the child shrinks a candidate's residual scatter."""
        own = beside.own
        whitened = (whitener @ beside.cross).swapaxes(1, 2).reshape(len(own), -1, *own.shape[1:3])
        before = own - _gram(whitened[:, :given])
        after = before - _gram(whitened[:, given:])
        counts, _, varying = beside.family

        def terms() -> tuple[Floats, Floats]:
            others, wide = varying[..., :given].sum(axis=2), varying[..., given:].sum(axis=2)
            return self._step(counts, count, others, beside.varying, wide)

        weights, costs = self._remembered(terms, child, varying, count, given, own.shape[2])
        return (weights * _log_ratio(before, after, own)).sum(axis=0) - costs

    def _removals(self, child: int, parents: Sequence[int], whitener: Floats, family: Family) -> Floats:
        """The same ratio, read from the precision matrices with and without the child."""
        counts, _, varying = family
        widths = [len(self.columns.lists[parent]) for parent in parents]
        given, starts = sum(widths), None
        if given == len(parents):
            columns = whitener[:, 0, :, :given, None]
            without = _gram(columns[:, :given])
            ratios = np.log1p(_gram(columns[:, given:]) / without)[..., 0, 0]
        else:
            starts = np.cumsum(widths) - widths
            parts = [whitener[:, 0, :, None, start : start + w] for start, w in zip(starts, widths, strict=True)]
            ratios = np.hstack([_log_ratio(_gram(p), _gram(p[:, :given]), _gram(p[:, :given])) for p in parts])

        def terms() -> tuple[Floats, Floats]:
            each = varying[:, 0, :given] if starts is None else np.add.reduceat(varying[:, 0, :given], starts, axis=1)
            others, wide = each.sum(axis=1, keepdims=True) - each, varying[..., given:].sum(axis=2)
            return self._step(counts, len(parents) - 1, others, each, wide)

        weights, costs = self._remembered(terms, child, varying, tuple(widths))
        return costs - (weights * ratios).sum(axis=0)

    def _remembered(
        self, terms: Callable[[], tuple[Floats, Floats]], child: int, varying: Floats, *shape: Hashable
    ) -> tuple[Floats, Floats]:
        """On complete rows, families of one shape have the same weights and penalties."""
        if not self.complete:
            return terms()
        if (key := (self.regimes.of[child], varying.tobytes(), shape)) not in self._terms:
            self._terms[key] = terms()
        return self._terms[key]

    def _step(self, counts: Counts, count: int, others: Floats, added: Floats, wide: Floats) -> tuple[Floats, Floats]:
        """The weight of each block and the penalty, when `added` columns join `others` as causes of `wide` ones."""
        usable = counts.spare >= others + added + wide + LEAST_SPARE - 1
        costs = self._price(counts, usable, count + 1, others + added, wide)
        costs = costs - self._price(counts, usable, count, others, wide)
        informed = (usable * added * wide).any(axis=0)
        return counts.rows * usable / 2, np.where(informed, costs, self.edge_cost)

    def _price(self, counts: Counts, usable: np.ndarray, count: int, given: Floats, wide: Floats) -> Floats:
        """The penalty of `count` parents that have `given` columns in all. The default rises where rows are few."""
        if self.penalty.multiplier is not None:
            return self.penalty.parameter * (usable * given * wide).sum(axis=0)
        rows, spare = counts.rows * usable, counts.spare * usable
        parameters = _inflated(rows, spare, given * usable, wide * usable).sum(axis=0)
        rows, spare = rows.sum(axis=0), spare.sum(axis=0)
        return self.penalty.parameter * parameters + self.penalty.edge(rows) * _inflated(rows, spare, count, 1)

    def local(self, child: int, parents: Ints, within: Collection[int] = ()) -> Floats:
        count, scores = parents.shape[1], np.full(len(parents), -self.edge_cost * parents.shape[1])
        for cases, given, (counts, scatter, varying) in self._families(child, parents, within):
            needed = max(scatter.shape[2], len(self.columns.of(within))) + LEAST_SPARE - 1
            usable = counts.spare >= needed
            price = self._price(counts, usable, count, varying[..., :given].sum(2), varying[..., given:].sum(2))
            fit = (counts.rows * usable / 2 * _explained(scatter, given)).sum(axis=0)
            scores[cases] = np.where(usable.any(axis=0), fit - price, scores[cases])
        return scores

    def ceiling(self, child: int, least: Ints, most: Ints) -> Floats:
        """No subset fits better than `most`, and a set above `least` has at least one more parent to pay for."""
        ceilings = np.zeros(len(least))
        for cases, given, (counts, scatter, varying) in self._families(child, most, ()):
            usable = counts.spare >= scatter.shape[2] + LEAST_SPARE - 1
            steady = varying[..., :given].all(axis=2)
            paid = (least.shape[1] + 1) * steady
            price = self._price(counts, usable, least.shape[1] + 1, paid, varying[..., given:].sum(axis=2))
            fit = (counts.rows / 2 * _explained(scatter, given)).sum(axis=0)
            ceilings[cases] = np.where(usable.all(axis=0), fit - price, np.inf)
        return ceilings

    def _families(self, child: int, parents: Ints, within: Collection[int]) -> Iterator[tuple[Ints, int, Family]]:
        """The rows of `parents` in batches with equally many columns, that number, and their scatter."""
        scatter, widths = self._scatter(child), self.columns.widths[parents]
        totals, own = widths.sum(axis=1), self.columns.lists[child]
        for given in sorted(set(totals.tolist())) if scatter else ():
            alike = np.flatnonzero(totals == given)
            step = max(CELLS_AT_ONCE // ((given + len(own)) ** 2 * len(self.regimes[child])), 1)
            for cases in np.split(alike, range(step, len(alike), step)):
                columns = np.hstack([self.columns.of_each(parents[cases], given), np.tile(own, (len(cases), 1))])
                assert scatter
                yield cases, given, scatter.families(columns, self.columns.of(within))

    def coefficients(self, child: int, parents: Sequence[int]) -> list[float | None]:
        """Blocks may differ in their units, so an effect is that in the largest block where its parent varies."""
        effects: list[float | None] = [None] * len(parents)
        levels, columns = self.columns.levels, self.columns.of(parents)
        if levels[child] is not None:
            return effects
        for _, given, (counts, scatter, varying) in self._families(child, np.array([parents], int), ()):
            scale = np.sqrt(scatter[:, 0].diagonal(axis1=1, axis2=2))
            standard = scatter[:, 0] / scale[:, None] / scale[:, :, None]
            slopes = np.linalg.solve(standard[:, :given, :given], standard[:, :given, given:])[..., 0]
            spreads = scale * self.stack.units[columns + self.columns.lists[child]]
            slopes *= spreads[:, given:] / spreads[:, :given]
            support = counts.rows * (counts.spare > given) * varying[:, 0, :given]
            for position, parent in enumerate(parents):
                column = columns.index(self.columns.lists[parent][0])
                if levels[parent] is None and support[:, column].any():
                    effects[position] = float(slopes[support[:, column].argmax(), column])
        return effects

    def homogeneity(self, child: int, parents: Sequence[int]) -> Homogeneity:
        given, discrete = self.columns.of(parents), self.columns.levels[child] is not None
        return LinearHomogeneity(self.stack, given + self.columns.lists[child], len(given), discrete)


def _explained(scatter: Floats, given: int) -> Floats:
    """The log of how far the first columns shrink the determinant of the others."""
    residual = np.linalg.cholesky(scatter).diagonal(axis1=2, axis2=3)[..., given:]
    marginal = np.linalg.cholesky(scatter[..., given:, given:]).diagonal(axis1=2, axis2=3)
    return 2 * np.log(marginal / residual).sum(axis=2)


def _inflated(rows: Floats, spare: Floats, given: Floats | int, wide: Floats | int) -> Floats:
    """The `given * wide` coefficients, each counted by how far Bartlett's factor inflates its chance gain.

    That factor is rows / (spare - others - 1.5). Taking it as the second difference of one function of the number of
    columns keeps equivalent graphs at equal scores.
    """
    free = (spare - 0.5).clip(1)

    def integral(columns: Floats | int) -> Floats:
        share = np.minimum(columns / free, 1 - 1e-9)
        return free * (1 - share) * np.log1p(-share)

    return rows * (integral(given + wide) - integral(given) - integral(wide))


def _gram(vectors: Floats) -> Floats:
    """Products of columns within each candidate, summed over the second axis of (block, term, candidate, column)."""
    return np.einsum("btmc,btmd->bmcd", vectors, vectors)


def _log_ratio(larger: Floats, smaller: Floats, scale: Floats) -> Floats:
    """The log of the ratio of determinants. `scale` says how small a residual can be before it is rounding."""
    floor = scale * (RIDGE / 2)
    if larger.shape[2] == 1:
        return np.log(np.maximum(larger, floor) / np.maximum(smaller, floor))[..., 0, 0]
    floor *= np.eye(larger.shape[2])
    return np.linalg.slogdet(larger + floor)[1] - np.linalg.slogdet(smaller + floor)[1]
