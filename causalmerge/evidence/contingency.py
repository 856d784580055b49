"""Contingency tables of discrete columns, and the G-squared and chi-squared tests on them.

The textbook degrees of freedom make both tests far too liberal or too timid on sparse tables. So each statistic is
held against its own distribution given the margins of every stratum: G-squared by its mean, chi-squared by its mean
and variance.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from causalmerge.arrays import Floats, Ints
from causalmerge.evidence.tails import log_chi_squared_tail

Codes = NDArray[np.uint16]
Keys = NDArray[np.uint32]

MOST_CELLS_A_ROW = 20  # a table with more is too sparse to be worth counting
FEWEST_ROWS = 5  # in the strata where both variables vary
WELL_FILLED = 5.0  # the least expected count at which Williams's correction gives the mean of G-squared
NEGLIGIBLE = 0.05  # standard deviations: a smaller correction leaves the textbook test


class Contingency:
    """Levels are renumbered to those that occur. A missing cell gets one more level, which no table shows."""

    def __init__(self, values: Floats, pearson: bool = False, efficiency: float = 1.0) -> None:
        self._codes, self.levels, self._slots = _encoded(np.ascontiguousarray(values))
        self._pearson, self._efficiency = pearson, efficiency

    def counts(self, x: int, given: Sequence[int]) -> Ints:
        """Rows by stratum and level of x, among those that lack none of these cells. Some strata may be empty."""
        keys = np.empty(self._codes.shape[1], np.uint32)
        strata = _stratify(self._codes, self.levels, self._slots, np.array(given, np.int64), keys)
        return _tally(keys, self._codes[x], strata + 1, self._slots[x])[:strata, : self.levels[x]]

    def log_p(self, x: Ints, y: Ints, given: Ints) -> Floats:
        """Test x[i] against y[i] given given[i]. Neighbouring tests with the same x and set share their work."""
        statistic, freedom = _statistics(self._codes, self.levels, self._slots, x, y, given, self._pearson)
        return log_chi_squared_tail(statistic * self._efficiency, freedom)


@njit(cache=True)
def _encoded(values: Floats) -> tuple[Codes, Ints, Ints]:
    rows, size = values.shape
    codes, levels, slots = np.empty((size, rows), np.uint16), np.zeros(size, np.int64), np.zeros(size, np.int64)
    absent = 0xFFFF
    for row in range(rows):
        for column in range(size):
            codes[column, row] = absent if math.isnan(values[row, column]) else int(values[row, column])
    number = np.zeros(absent + 1, np.uint16)
    for column in range(size):
        cells, top = codes[column], 0
        for row in range(rows):
            number[cells[row]] = 1
            top = max(top, (cells[row] + 1) & absent)
        for level in range(top):
            seen, number[level] = number[level], levels[column]
            levels[column] += seen
        slots[column], number[absent] = levels[column] + number[absent], levels[column]
        for row in range(rows):
            cells[row] = number[cells[row]]
        number[:top] = number[absent] = 0
    return codes, levels, slots


@njit(cache=True)
def _stratify(codes: Codes, levels: Ints, slots: Ints, given: Ints, keys: Keys) -> int:
    """Fill `keys` with each row's stratum and count the strata. A row that lacks a cell gets that count."""
    keys[:], strata = 0, 1
    for column in given:
        cells, width = codes[column], np.uint32(levels[column])
        strata *= levels[column]
        beyond = np.uint32(strata)
        for row in range(len(keys)):
            keys[row] = min(np.uint32(keys[row] * width + cells[row]), beyond) if cells[row] < width else beyond
        if strata > len(keys) // 4:  # many must be empty, so number those that occur
            number, strata = np.zeros(strata + 1, np.uint32), 0
            for key in keys:
                number[key] = 1
            for key in range(len(number)):
                seen, number[key] = number[key], strata
                strata += seen if key < beyond else 0
            for row in range(len(keys)):
                keys[row] = number[keys[row]]
    return strata


@njit(cache=True)
def _tally(keys: Keys, cells: Codes, height: int, width: int) -> Ints:
    counts, stride = np.zeros(height * width, np.int64), np.uint64(width)
    for row in range(len(keys)):
        counts[keys[row] * stride + cells[row]] += 1
    return counts.reshape(height, width)


@njit(cache=True)
def _statistics(
    codes: Codes, levels: Ints, slots: Ints, x: Ints, y: Ints, given: Ints, pearson: bool
) -> tuple[Floats, Floats]:
    statistic, freedom = np.full(len(x), np.nan), np.full(len(x), np.nan)
    keys, strata = np.empty(codes.shape[1], np.uint32), 0
    for test in range(len(x)):
        a, b = x[test], y[test]
        fresh = test == 0 or a != x[test - 1]
        for position in range(given.shape[1]):
            fresh = fresh or given[test, position] != given[test - 1, position]
        if fresh:
            strata = _stratify(codes, levels, slots, given[test], keys)
            cells, width = codes[a], np.uint32(slots[a])
            for row in range(len(keys)):
                keys[row] = keys[row] * width + cells[row]
        if strata * levels[a] * levels[b] <= MOST_CELLS_A_ROW * len(keys):
            counts = _tally(keys, codes[b], (strata + 1) * slots[a], slots[b]).reshape(strata + 1, slots[a], slots[b])
            statistic[test], freedom[test] = _statistic(counts[:strata, : levels[a], : levels[b]], pearson)
    return statistic, freedom


@njit(cache=True)
def _statistic(counts: Ints, pearson: bool) -> tuple[float, float]:
    """The statistic and degrees of freedom of a table by stratum, x and y, scaled to follow a chi-squared law."""
    statistic = textbook = mean = variance = rows = 0.0
    across, down = np.empty(counts.shape[1]), np.empty(counts.shape[2])
    for table in counts:
        across[:] = down[:] = n = 0.0
        for i in range(len(across)):
            for j in range(len(down)):
                across[i] += table[i, j]
                down[j] += table[i, j]
                n += table[i, j]
        (r, r_inverses, r_least), (c, c_inverses, c_least) = _margin(across), _margin(down)
        if r < 2 or c < 2:
            continue
        freedom, well_filled = (r - 1) * (c - 1), r_least * c_least >= WELL_FILLED * n
        rows, textbook = rows + n, textbook + freedom
        if pearson:
            mean += freedom * n / (n - 1)
            variance += _pearson_variance(n, r, c, r_inverses, c_inverses)
        elif well_filled:
            mean += freedom + (n * r_inverses - 1) * (n * c_inverses - 1) / (6 * n)
        for i in range(len(across)):
            for j in range(len(down)):
                expected = across[i] * down[j] / n
                if expected > 0 and pearson:
                    statistic += (table[i, j] - expected) ** 2 / expected
                elif expected > 0:
                    statistic += _deviance(table[i, j], expected)
                    mean += 0 if well_filled else _mean_deviance(n, across[i], down[j])
    variance = variance if pearson else 2 * mean
    if rows < max(FEWEST_ROWS, 2 * textbook) or variance < 1e-9:
        return np.nan, np.nan
    spread = math.sqrt(2 * textbook)
    if abs(mean - textbook) + abs(math.sqrt(variance) - spread) < NEGLIGIBLE * spread:
        return max(statistic, 0.0), textbook
    return max(statistic, 0.0) * 2 * mean / variance, 2 * mean * mean / variance


@njit(cache=True)
def _margin(totals: Floats) -> tuple[float, float, float]:
    """Of the totals above zero: their number, the sum of their inverses and the least."""
    number, inverses, least = 0.0, 0.0, np.inf
    for total in totals:
        if total > 0:
            number, inverses, least = number + 1, inverses + 1 / total, min(least, total)
    return number, inverses, least


@njit(cache=True)
def _deviance(count: float, expected: float) -> float:
    return 2 * count * math.log(count / expected) if count > 0 else 0.0


@njit(cache=True)
def _mean_deviance(n: float, a: float, b: float) -> float:
    """What a cell with the totals a and b adds to G-squared on average: its count is hypergeometric."""
    expected = a * b / n
    reach = 6 * math.sqrt(expected * (1 - a / n) * (1 - b / n)) + 4
    count, last = max(0.0, a + b - n, math.floor(expected - reach)), min(a, b, expected + reach)
    chance, chances, total = 1.0, 0.0, 0.0
    while count <= last:
        chances, total = chances + chance, total + chance * (_deviance(count, expected) - 2 * (count - expected))
        chance *= (a - count) * (b - count) / ((count + 1) * (n - a - b + count + 1))
        count += 1
    return total / chances


@njit(cache=True)
def _pearson_variance(n: float, r: float, c: float, r_inverses: float, c_inverses: float) -> float:
    """The variance of chi-squared over all tables with these margins (Haldane, 1940; Dawson, 1954)."""
    if n <= 3:
        return 1.125 if n == 3 and r == c == 2 else 0.0
    sigma, tau = (n * r_inverses - r * r) / (n - 2), (n * c_inverses - c * c) / (n - 2)
    first, second = (r - 1) * (n - r) / (n - 1), (c - 1) * (n - c) / (n - 1)
    return 2 * n / (n - 3) * (first - sigma) * (second - tau) + n * n / (n - 1) * sigma * tau
