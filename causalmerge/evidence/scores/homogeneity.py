"""Tests of whether datasets agree on one mechanism, as normal deviates."""

import numpy as np

from causalmerge.arrays import Floats
from causalmerge.evidence.scores.protocol import Homogeneity
from causalmerge.evidence.scores.samples import Stack
from causalmerge.evidence.scores.scatter import ridge

LEAST_FREEDOM = 4  # of the reference's residuals


def linear_homogeneity(stack: Stack, columns: list[int], given: int) -> Homogeneity:
    """Chow's (1960) predictive test, which asks nothing of a dataset's size, for the columns after the given ones.

    It sees other units and other coefficients as residuals that are too large or too small.
    """
    terms = np.vstack([stack.root, stack.values[columns]])
    if not stack.complete:
        terms *= stack.seen[columns].all(axis=0)
    raw = np.add.reduceat(terms[:, None] * terms, stack.starts, axis=2).transpose(2, 0, 1)
    rows, means = raw[:, 0, 0], raw[:, 0, 1:] / raw[:, 0, :1].clip(1e-300)
    scatter = raw[:, 1:, 1:] - raw[:, 1:, :1] * means[:, None]
    squares, spare = raw.diagonal(axis1=1, axis2=2)[:, 1:], (rows - 1).clip(0)
    means += stack.centres[:, columns]

    def residual(total: Floats, raw: Floats) -> Floats:
        added = ridge(total.diagonal(axis1=1, axis2=2), raw)[0]
        lower = np.linalg.cholesky(total + added[:, None] * np.eye(len(columns)))
        return np.square(lower[:, given:, given:]).sum(axis=2)

    def test(reference: list[int]) -> tuple[Floats, Floats]:
        first, freedom = reference[0], spare[reference].sum() - given
        if freedom < LEAST_FREEDOM:
            return np.zeros(len(rows)), np.zeros(len(rows))
        outside = np.ones(len(rows))
        outside[reference] = 0
        base, sizes = scatter[reference].sum(axis=0), squares[reference].sum(axis=0) + squares
        joint, extra = base + scatter * outside[:, None, None], (spare * outside)[:, None]
        apart = (means - means[first]) * np.sqrt(rows * rows[first] / (rows + rows[first]).clip(1e-300))[:, None]
        centred, shared = residual(joint, sizes), residual(joint + apart[:, None] * apart[:, :, None], sizes)
        offsets = np.sqrt((freedom + extra) * np.log(shared / centred).clip(0))
        ratio = (centred / centred[first] - 1).clip(0) * freedom / extra.clip(1)
        rest = np.abs(_f_deviate(ratio, extra.clip(1), freedom)) * (extra >= 1)
        return offsets.max(axis=1), rest.max(axis=1)

    return test


def _f_deviate(ratio: Floats, above: Floats, below: float) -> Floats:
    """Paulson's (1942) normal approximation of the F distribution. An infinite `below` gives that of chi-squared."""
    a, b, root = 2 / (9 * above), 2 / (9 * below), np.cbrt(ratio)
    return ((1 - b) * root - (1 - a)) / np.sqrt(a + b * root**2)


def table_homogeneity(counts: Floats) -> Homogeneity:
    """G-squared between the reference and each dataset, from counts by dataset, stratum and level."""

    def fit(table: Floats) -> Floats:
        shares = table / table.sum(axis=-1, keepdims=True).clip(1e-300)
        return (table * np.log(shares.clip(1e-300))).sum(axis=(-2, -1))

    def test(reference: list[int]) -> tuple[Floats, Floats]:
        base = counts[reference].sum(axis=0)
        both = counts.any(axis=2) & base.any(axis=1)
        freedom = (both * (np.count_nonzero(counts + base, axis=2) - 1)).sum(axis=1)
        statistic = 2 * (fit(counts) + fit(base) - fit(counts + base))
        deviates = _f_deviate(statistic / freedom.clip(1), freedom.clip(1), np.inf).clip(0) * (freedom > 0)
        deviates[reference] = 0
        return np.zeros(len(counts)), deviates

    return test
