"""Independent standard errors as rows of loadings, so that a linear map of estimates maps their errors too."""

import numpy as np

from causalmerge.arrays import Floats, Ints


class NoiseSources:
    """Hands out unit rows. The first `width` are orthogonal and later ones nearly so, which keeps memory linear."""

    def __init__(self, sketch: bool) -> None:
        self.width = 128 if sketch else 32  # the errors of exact data need only their order of size
        self._taken = 0

    def take(self, count: int) -> Floats:
        """Rows of Hadamard's matrix, whose columns get new signs each time that it is used up."""
        rounds, rows = np.divmod(np.arange(self._taken, self._taken + count), self.width)
        self._taken += count
        return (1 - 2.0 * (np.bitwise_count(rows[:, None] & np.arange(self.width)) % 2)) * self.keyed(~rounds)

    def keyed(self, keys: Ints) -> Floats:
        """Rows of pseudo-random signs that depend on the keys alone."""
        mixed = (keys[:, None] * self.width + np.arange(self.width)).view(np.uint64)
        for _ in range(3):
            mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        return (1 - 2.0 * (mixed >> np.uint64(63))) / np.sqrt(self.width)
