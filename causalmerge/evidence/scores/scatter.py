"""Sums of squares and products for one regime, block by block: from complete rows, or from rows with gaps.

Every diagonal carries a slight ridge, so that a constant or collinear column explains nothing new and breaks nothing.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from causalmerge.arrays import Bools, Floats, Ints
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


class Gaps:
    """What the regimes of a study with missing cells have in common: for each class of candidates, their columns."""

    def __init__(self, stack: Stack, classes: Sequence[Ints]) -> None:
        self.stack = stack
        self.seen = [stack.seen[columns[:, 0]].astype(float) for columns in classes]
        self.values = [stack.values if len(classes) == 1 else stack.values[columns.ravel()] for columns in classes]


class GappedScatter:
    """Each family is summed over the rows that measure it, and so is each candidate beside it."""

    def __init__(self, gaps: Gaps, sharing: Sharing) -> None:
        self.gaps, self.stack = gaps, gaps.stack
        self.starts = np.cumsum([0, *map(len, sharing[:-1])])
        self.groups: list[tuple[slice, Bools]] = []  # a stretch of the stack, and which of its rows belong
        for rows in (self.stack.rows(group) for block in sharing for group in block):
            self.groups.append((slice(rows[0], rows[-1] + 1), np.bincount(rows - rows[0]) > 0))

    def _terms(self, columns: list[int], within: list[int]) -> Iterator[tuple[slice, Floats, Bools]]:
        """For each group a constant and the columns, zeroed but for the rows that measure all this, and those rows."""
        measured = np.logical_and.reduce(self.stack.seen[columns + within])
        terms = np.vstack([self.stack.root, self.stack.values[columns]])
        for rows, belongs in self.groups:
            kept = measured[rows] & belongs
            yield rows, terms[:, rows] * kept, kept

    def families(self, columns: Ints, within: list[int]) -> Family:
        raw = [[terms @ terms.T for _, terms, _ in self._terms(case, within)] for case in columns.tolist()]
        return _centred(np.array(raw).swapaxes(0, 1), self.starts)

    def beside(self, columns: list[int]) -> tuple[Family, list[Beside]]:
        groups, size = list(self._terms(columns, [])), len(columns)
        alone = _centred(np.array([[terms @ terms.T] for _, terms, _ in groups]), self.starts)
        besides = []
        for seen, values in zip(self.gaps.seen, self.gaps.values, strict=True):
            counts, scatter, varying = _centred(_joint(groups, seen, values), self.starts)
            family = Family(counts, scatter[..., :size, :size], varying[..., :size])
            own, widths = scatter[..., size:, size:], varying[..., size:].sum(axis=2)
            besides.append(Beside(family, scatter[..., :size, size:], own, widths))
        return alone, besides


def _joint(groups: Sequence[tuple[slice, Floats, Bools]], seen: Floats, values: Floats) -> Floats:
    """By group, raw products of the terms and each candidate's columns, over the rows that measure the candidate."""
    size, count, width = len(groups[0][1]), len(seen), len(values) // len(seen)
    (first, second), joint = np.triu_indices(size), np.empty((len(groups), count, size + width, size + width))
    core = [seen[:, rows] @ (terms[first] * terms[second]).T for rows, terms, _ in groups]
    joint[..., first, second] = joint[..., second, first] = core
    for products, (rows, terms, kept) in zip(joint, groups, strict=True):
        products[:, size:, :size] = (values[:, rows] @ terms.T).reshape(count, width, size)
        own = values[:, rows].reshape(count, width, -1)
        products[:, size:, size:] = (own * kept) @ own.swapaxes(1, 2)
    joint[..., :size, size:] = joint[..., size:, :size].swapaxes(2, 3)
    return joint


def _centred(raw: Floats, starts: Ints) -> Family:
    """Sum the raw products of each block's groups, each about its own mean. The first term is the constant."""
    rows, sums, squares = raw[..., 0, 0], raw[..., 0, 1:], raw[..., 1:, 1:]
    about = squares - sums[..., None] * (sums / rows.clip(1e-300)[..., None])[..., None, :]
    scatter, diagonal = np.add.reduceat(about, starts), np.arange(sums.shape[-1])
    added, varying = ridge(scatter[..., diagonal, diagonal], np.add.reduceat(squares[..., diagonal, diagonal], starts))
    scatter[..., diagonal, diagonal] += added
    counts = Counts(np.add.reduceat(rows, starts), np.add.reduceat((rows - 1).clip(0), starts))
    return Family(counts, scatter, varying)
