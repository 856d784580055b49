"""The failures that are the user's to mend. Any other exception is a fault in causalmerge."""

from collections.abc import Iterable


class InputError(Exception):
    """Bad usage, spec or data. The message names the place, the cause and the mend."""


class ContradictionError(Exception):
    """Hard constraints that no graph satisfies together, though any smaller set of them could hold."""

    def __init__(self, constraints: Iterable[str]) -> None:
        self.constraints = tuple(constraints)
        super().__init__(self.constraints)

    def __str__(self) -> str:
        return "\n  ".join(("These constraints cannot all hold. Remove or mend one:", *self.constraints))
