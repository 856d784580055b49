"""The user's time limit. Default budgets count work instead, so that results repeat."""

import math
import time


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.time() + seconds  # wall time means the same in a worker

    @property
    def left(self) -> float:
        return max(self._end - time.time(), 0.0)

    @property
    def passed(self) -> bool:
        return self.left == 0

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, for a step that must leave time to those after it."""
        return Deadline(self.left * fraction)
