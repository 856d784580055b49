"""Settings of `sat-search`, `iod` and `ion`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from causalmerge.records import About, Name

Budget = Annotated[float, About("Multiplies the work that the search may do", least=0, strict=True)]
Resamples = Annotated[int, About("Resamples that calibrate statuses from sampled data", least=1, most=1000)]


@dataclass(frozen=True)
class Query:
    ask: Literal["ancestor", "common-cause", "common-effect", "path", "dependent"]
    x: Name
    y: Name
    through: Annotated[Name | None, About("With `path`: the node that it must pass")] = None
    given: Annotated[tuple[Name, ...], About("With `dependent`: the conditioning set")] = ()


@dataclass(frozen=True)
class Pair:
    x: Name
    y: Name


@dataclass(frozen=True)
class SatSearchSettings:
    cycles: Annotated[bool, About("Allow feedback loops")] = True
    latents: Annotated[bool, About("Allow hidden confounders")] = True
    separation: Annotated[
        Literal["d", "sigma"] | None, About("With cycles; by default d where it is valid and sigma elsewhere")
    ] = None
    queries: Annotated[tuple[Query, ...], About("Further features whose status is wanted")] = ()
    explain: Annotated[tuple[Pair, ...], About("Pairs whose rows get their reasons")] = ()
    resamples: Resamples = 9
    budget: Budget = 1.0


@dataclass(frozen=True)
class IntegrationSettings:
    max_graphs: Annotated[int, About("Most PAGs to list", least=1, most=1_000_000)] = 1000
    resamples: Resamples = 9
    budget: Budget = 1.0
