"""Settings of `lininf` and `suggest`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from causalmerge.records import About, Name


@dataclass(frozen=True)
class LininfSettings:
    method: Annotated[Literal["lininf", "ehs", "heh", "bilin"], About("How the equations are solved")] = "lininf"


@dataclass(frozen=True)
class SuggestSettings:
    untouchable: Annotated[tuple[Name, ...], About("Variables that cannot be intervened on")] = ()
