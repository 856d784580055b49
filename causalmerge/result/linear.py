"""What `lininf` and `suggest` report besides statuses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LinearFindings:
    pass


@dataclass(frozen=True)
class SuggestFindings:
    pass
