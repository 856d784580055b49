"""Tests of whether datasets agree on one mechanism, as normal deviates."""

from collections.abc import Sequence

import numpy as np

from causalmerge.arrays import Floats
from causalmerge.evidence.scores.samples import Stack
from causalmerge.evidence.scores.scatter import ridge

LEAST_FREEDOM = 4  # of the residuals that the others are held against
HEAVY_TAILS = 2  # how far they may inflate the differences between many variances


class LinearHomogeneity:
    """For the regression of the columns after the `given` ones. An indicator's variance only repeats its mean."""

    def __init__(self, stack: Stack, columns: list[int], given: int, indicators: bool) -> None:
        terms = np.vstack([stack.root, stack.values[columns]])
        if not stack.complete:
            terms *= stack.seen[columns].all(axis=0)
        raw = np.array([np.add.reduceat(term * terms, stack.starts, axis=1) for term in terms]).transpose(2, 0, 1)
        self.given, self.indicators, self.rows = given, indicators, raw[:, 0, 0]
        means = raw[:, 0, 1:] / self.rows[:, None].clip(1e-300)
        self.scatter = raw[:, 1:, 1:] - raw[:, 1:, :1] * means[:, None]
        self.squares, self.spare = raw.diagonal(axis1=1, axis2=2)[:, 1:], (self.rows - 1).clip(0)
        self.means = means + stack.centres[:, columns]

    def _factor(self, scatter: Floats, squares: Floats) -> Floats:
        added = ridge(scatter.diagonal(axis1=-2, axis2=-1), squares)[0]
        return np.asarray(np.linalg.cholesky(scatter + added[..., None] * np.eye(added.shape[-1])), float)

    def _residual(self, scatter: Floats, squares: Floats) -> Floats:
        return np.square(self._factor(scatter, squares)[..., self.given :, self.given :]).sum(axis=-1)

    def against(self, reference: list[int]) -> tuple[Floats, Floats]:
        """Chow's (1960) predictive test, which asks nothing of a dataset's size.

        It sees other units and other coefficients as residuals that are too large or too small.
        """
        rows, first, freedom = self.rows, reference[0], self.spare[reference].sum() - self.given
        if freedom < LEAST_FREEDOM:
            return np.zeros(len(rows)), np.zeros(len(rows))
        outside = np.ones(len(rows))
        outside[reference] = 0
        joint = self.scatter[reference].sum(axis=0) + self.scatter * outside[:, None, None]
        squares, extra = self.squares[reference].sum(axis=0) + self.squares, (self.spare * outside)[:, None]
        weights = np.sqrt(rows * rows[first] / (rows + rows[first]).clip(1e-300))
        apart = (self.means - self.means[first]) * weights[:, None]
        centred = self._residual(joint, squares)
        shared = self._residual(joint + apart[:, None] * apart[:, :, None], squares)
        offsets = np.sqrt((freedom + extra) * np.log(shared / centred).clip(0))
        ratio = (centred / centred[first] - 1).clip(0) * freedom / extra.clip(1)
        rest = np.abs(_f_deviate(ratio, extra.clip(1), freedom)) * (extra >= 1)
        return offsets.max(axis=1), rest.max(axis=1) * (not self.indicators)

    def offsets_among(self, datasets: Sequence[int]) -> float:
        """An analysis of covariance."""
        members = [number for number in datasets if self.rows[number] > 0]
        rows, freedom = self.rows[members], self.spare[members].sum() - self.given
        if len(members) < 2 or freedom < LEAST_FREEDOM:
            return 0
        within, squares = self.scatter[members].sum(axis=0), self.squares[members].sum(axis=0)
        apart = self.means[members] - rows @ self.means[members] / rows.sum()
        ratio = self._residual(within + apart.T * rows @ apart, squares) / self._residual(within, squares) - 1
        return _f_deviate(ratio * freedom / (len(members) - 1), len(members) - 1, freedom).max()

    def rest_among(self, datasets: Sequence[int]) -> float:
        """Bartlett's test of the residual variances about the common slopes."""
        members = [number for number in datasets if self.spare[number] >= LEAST_FREEDOM]
        spare = self.spare[members]
        if self.indicators or len(members) < 2 or spare.sum() < 2 * self.given:
            return 0
        lower = self._factor(self.scatter[members].sum(axis=0), self.squares[members].sum(axis=0))
        residual = np.linalg.inv(lower)[-1]
        variances = (self.scatter[members] @ residual @ residual).clip(1e-12) / spare
        statistic = spare @ np.log(variances @ spare / spare.sum() / variances)
        return float(_f_deviate(statistic / HEAVY_TAILS / (len(members) - 1), len(members) - 1))


class TableHomogeneity:
    """For counts by dataset, stratum and level. A table has no intercepts."""

    def __init__(self, counts: Floats) -> None:
        self.counts = counts

    def against(self, reference: list[int]) -> tuple[Floats, Floats]:
        """G-squared between the reference and each dataset."""
        counts, base = self.counts, self.counts[reference].sum(axis=0)
        both = counts.any(axis=2) & base.any(axis=1)
        freedom = (both * (np.count_nonzero(counts + base, axis=2) - 1)).sum(axis=1)
        statistic = 2 * (_fit(counts) + _fit(base) - _fit(counts + base))
        deviates = _f_deviate(statistic / freedom.clip(1), freedom.clip(1)).clip(0) * (freedom > 0)
        deviates[reference] = 0
        return np.zeros(len(counts)), deviates

    def offsets_among(self, datasets: Sequence[int]) -> float:
        return 0

    def rest_among(self, datasets: Sequence[int]) -> float:
        """Pearson's statistic, which keeps its mean in sparse tables, with each stratum on the levels that it shows."""
        counts = self.counts[list(datasets)]
        sizes, levels, rows = counts.sum(axis=2), counts.sum(axis=0), counts.sum(axis=(0, 2))
        freedom = (np.count_nonzero(sizes, axis=0) - 1).clip(0) @ (np.count_nonzero(levels, axis=1) - 1)
        association = (counts**2 / (sizes[..., None] * levels).clip(1e-300)).sum(axis=(0, 2)) - 1
        return float(_f_deviate((rows - 1).clip(0) @ association / freedom, freedom)) if freedom else 0


def _fit(table: Floats) -> Floats:
    shares = table / table.sum(axis=-1, keepdims=True).clip(1e-300)
    return (table * np.log(shares.clip(1e-300))).sum(axis=(-2, -1))


def _f_deviate(ratio: Floats, above: Floats | float, below: float = np.inf) -> Floats:
    """Paulson's (1942) normal approximation of the F distribution, and without `below` of chi-squared."""
    a, b, root = 2 / (9 * above), 2 / (9 * below), np.cbrt(ratio)
    return ((1 - b) * root - (1 - a)) / np.sqrt(a + b * root**2)
