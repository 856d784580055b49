"""Sums of squares and products for one regime, block by block: from complete rows, or from rows with gaps.

Every diagonal carries a slight ridge, so that a constant or collinear column explains nothing new and breaks nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causalmerge.arrays import Floats, Ints
from causalmerge.evidence.scores.samples import Stack
from causalmerge.evidence.scores.sharing import Block, Sharing

RIDGE = 1e-10  # of a column's scatter
ROUNDING = 1e-13  # of its scatter before anything was subtracted
MOST_STORED = 40_000_000  # numbers in the scatter matrices of all blocks, and again in the rows read from them


def ridge(scatter: Floats, raw: Floats) -> tuple[Floats, Floats]:
    """What to add to a diagonal, and 1 where its column varies."""
    floor = ROUNDING * raw + 1e-200
    return RIDGE * scatter.clip(0) + floor, (scatter > 10 * floor).astype(float)


class Counts(NamedTuple):
    """Each is shaped blocks by cases, or broadcasts to that."""

    rows: Floats
    spare: Floats  # less one for each intercept


class Family(NamedTuple):
    """The scatter of some columns in each block and case."""

    counts: Counts
    scatter: Floats
    varying: Floats  # by block, case and column


class Beside(NamedTuple):
    """A family with each of many candidates. Where their rows are the same, the family has one case for all."""

    family: Family
    cross: Floats  # block, case, the family's column, the columns of the case's candidates
    own: Floats  # block, candidate, column, column
    varying: Floats  # block, candidate: how many of its columns do


class _Pool:
    """A block's scatter as that of many rows less that of a few, so that regimes can share the larger part."""

    def __init__(self, stack: Stack, block: Block, around: "Totals") -> None:
        members = [number for group in block for number in group]
        whole = around.holding(members)
        self.matrix = around.matrix(whole)
        self.plus = around.values(whole)
        groups = [stack.rows(group) for group in block]
        counts = np.array([stack.root[rows] @ stack.root[rows] for rows in groups])
        sums = np.array([around.sums[list(group)].sum(axis=0) for group in block]) / np.sqrt(counts)[:, None]
        sums = sums[np.abs(sums).max(axis=1) > 1e-15]  # a group that lost no dataset is centred already
        self.minus = np.hstack([stack.values[:, stack.rows(sorted(set(whole) - set(members)))], sums.T])
        self.rows, self.spare = counts.sum(), (counts - 1).clip(0).sum()
        raw = around.squares[list(whole)].sum(axis=0)
        self.ridge, self.varying = ridge(raw - np.square(self.minus).sum(axis=1), raw)

    def row(self, column: int) -> Floats:
        row = self.plus @ self.plus[column] if self.matrix is None else self.matrix[column]
        row = row - self.minus @ self.minus[column]
        row[column] += self.ridge[column]
        return row

    def own(self, columns: Ints) -> Floats:
        if self.matrix is None:
            whole = self.plus[columns] @ self.plus[columns].swapaxes(1, 2)
        else:
            whole = self.matrix[columns[:, :, None], columns[:, None]]
        lost = np.einsum("mar,mbr->mab", self.minus[columns], self.minus[columns])
        return whole - lost + self.ridge[columns, None] * np.eye(columns.shape[1])


class Totals:
    """What the regimes of a complete study have in common."""

    def __init__(self, stack: Stack, sharing: Sharing) -> None:
        self.stack = stack
        self.blocks = {n: tuple(sorted(sum(block, ()))) for block in sharing for group in block for n in group}
        parts = [(stack.values[:, s.start : s.stop], stack.root[s.start : s.stop]) for s in stack.spans]
        self.sums = np.array([values @ root for values, root in parts])
        self.squares = np.array([np.einsum("cr,cr->c", values, values) for values, _ in parts])
        self.room = MOST_STORED
        self.read = 0  # numbers that the regimes have cached
        self._values: dict[tuple[int, ...], Floats] = {}
        self._matrices: dict[tuple[int, ...], Floats | None] = {}
        self._pools: dict[Block, _Pool] = {}

    def pool(self, block: Block) -> _Pool:
        if block not in self._pools:
            self._pools[block] = _Pool(self.stack, block, self)
        return self._pools[block]

    def holding(self, members: Sequence[int]) -> tuple[int, ...]:
        """The datasets to subtract from: the whole block, unless these are the lesser part of it."""
        whole = self.blocks[members[0]]
        return whole if 2 * len(members) > len(whole) else tuple(members)

    def values(self, datasets: tuple[int, ...]) -> Floats:
        if datasets not in self._values:
            everything = len(datasets) == len(self.stack.spans)
            self._values[datasets] = self.stack.values[:, slice(None) if everything else self.stack.rows(datasets)]
        return self._values[datasets]

    def matrix(self, datasets: tuple[int, ...]) -> Floats | None:
        """Stored where that is quicker than the rows and there is room. One matrix always has room."""
        if datasets not in self._matrices:
            values = self.values(datasets)
            worth = self.room > 0 and values.shape[1] > len(values) / 8
            self._matrices[datasets] = values @ values.T if worth else None
            self.room -= worth * len(values) ** 2
        return self._matrices[datasets]


class CompleteScatter:
    def __init__(self, totals: Totals, sharing: Sharing, classes: Sequence[Ints]) -> None:
        self.totals, self.classes = totals, classes
        self.pools = [totals.pool(block) for block in sharing]
        self.counts = Counts(np.array([[p.rows] for p in self.pools]), np.array([[p.spare] for p in self.pools]))
        self.rows = self.counts.rows.sum()
        self.varying = np.array([[pool.varying for pool in self.pools]]).swapaxes(0, 1)
        self._own = [np.array([pool.own(columns) for pool in self.pools]) for columns in classes]
        self._widths = [self.varying[:, 0, columns].sum(axis=2) for columns in classes]
        self._rows: dict[int, Floats] = {}

    def _row(self, column: int) -> Floats:
        row = self._rows.get(column)
        if row is None:
            row = np.array([pool.row(column) for pool in self.pools])[:, None, None]
            if self.totals.read < MOST_STORED:
                self._rows[column] = row
                self.totals.read += row.size
        return row

    def beside(self, columns: list[int]) -> tuple[Family, list[Beside]]:
        rows = np.concatenate([self._row(column) for column in columns], axis=2)
        family = Family(self.counts, rows.take(columns, axis=3), self.varying.take(columns, axis=2))
        crosses = [rows] if len(self.classes) == 1 else [rows.take(c.ravel(), axis=3) for c in self.classes]
        return family, [Beside(family, *parts) for parts in zip(crosses, self._own, self._widths, strict=True)]

    def families(self, columns: Ints, within: list[int]) -> Family:
        used, places = np.unique(columns, return_inverse=True)
        rows = np.concatenate([self._row(column) for column in used.tolist()], axis=2)[:, 0].take(used, axis=2)
        scatter = rows.reshape(len(rows), -1).take(places[:, :, None] * len(used) + places[:, None], axis=1)
        return Family(self.counts, scatter, self.varying[:, 0, columns])


class GappedScatter:
    """Each family is summed over the rows that measure it, and so is each candidate beside it."""

    def __init__(self, stack: Stack, sharing: Sharing, classes: Sequence[Ints]) -> None:
        self.stack, self.classes = stack, classes
        self.blocks = [[stack.rows(group) for group in block] for block in sharing]
        self.rows = sum(stack.root[rows] @ stack.root[rows] for block in self.blocks for rows in block)

    def _measuring(self, columns: list[int], within: list[int]) -> list[list[tuple[Ints, Floats]]]:
        """For each group of each block, the rows that measure all this, and on them a constant and the columns."""
        kept = self.stack.seen[columns + within].all(axis=0)
        terms = np.vstack([self.stack.root, self.stack.values[columns]])
        return [[(rows, terms[:, rows]) for rows in (g[kept[g]] for g in block)] for block in self.blocks]

    def families(self, columns: Ints, within: list[int]) -> Family:
        cases = (self._measuring(case, within) for case in columns.tolist())
        return _centred([[np.array([terms @ terms.T for _, terms in group]) for group in zip(*block, strict=True)]
                         for block in zip(*cases, strict=True)])  # fmt: skip

    def beside(self, columns: list[int]) -> tuple[Family, list[Beside]]:
        blocks, size = self._measuring(columns, []), len(columns)
        alone = _centred([[(terms @ terms.T)[None] for _, terms in block] for block in blocks])
        besides = []
        for candidates in self.classes:
            counts, scatter, varying = _centred([[self._joint(*g, candidates) for g in block] for block in blocks])
            family = Family(counts, scatter[..., :size, :size], varying[..., :size])
            own, widths = scatter[..., size:, size:], varying[..., size:].sum(axis=2)
            besides.append(Beside(family, scatter[..., :size, size:], own, widths))
        return alone, besides

    def _joint(self, rows: Ints, terms: Floats, candidates: Ints) -> Floats:
        """Raw products of the terms and each candidate's columns, over the rows that measure the candidate."""
        size, (count, width) = len(terms), candidates.shape
        values = self.stack.values[candidates.ravel()][:, rows].reshape(count, width, len(rows))
        upper, joint = np.triu_indices(size), np.empty((count, size + width, size + width))
        core = self.stack.seen[candidates[:, 0]][:, rows].astype(float) @ (terms[upper[0]] * terms[upper[1]]).T
        joint[:, upper[0], upper[1]] = joint[:, upper[1], upper[0]] = core
        joint[:, size:, :size] = (values.reshape(count * width, -1) @ terms.T).reshape(count, width, size)
        joint[:, :size, size:] = joint[:, size:, :size].swapaxes(1, 2)
        joint[:, size:, size:] = np.einsum("mar,mbr->mab", values, values)
        return joint


def _centred(blocks: Sequence[Sequence[Floats]]) -> Family:
    """Sum the raw products of each block's groups, each about its own mean. The first term is the constant."""
    starts = np.cumsum([0, *(len(block) for block in blocks[:-1])])
    raw = np.array([products for block in blocks for products in block])
    rows, sums, squares = raw[..., 0, 0], raw[..., 0, 1:], raw[..., 1:, 1:]
    about = squares - sums[..., None] * (sums / rows.clip(1e-300)[..., None])[..., None, :]
    scatter, diagonal = np.add.reduceat(about, starts), np.arange(sums.shape[-1])
    added, varying = ridge(scatter[..., diagonal, diagonal], np.add.reduceat(squares[..., diagonal, diagonal], starts))
    scatter[..., diagonal, diagonal] += added
    counts = Counts(np.add.reduceat(rows, starts), np.add.reduceat((rows - 1).clip(0), starts))
    return Family(counts, scatter, varying)
