"""Settings of `sat-search`, `iod` and `ion`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from causalmerge.errors import InputError
from causalmerge.records import About, Name


@dataclass(frozen=True)
class Query:
    ask: Literal["ancestor", "common-cause", "common-effect", "path", "dependent"]
    x: Name
    y: Name
    through: Annotated[Name | None, About("With `path`: the node that it must pass")] = None
    given: Annotated[tuple[Name, ...], About("With `dependent`: the conditioning set")] = ()

    def __post_init__(self) -> None:
        names = [self.x, self.y, *self.given, *([] if self.through is None else [self.through])]
        if len(set(names)) < len(names):
            raise InputError(f"The query on {self.x} and {self.y} names a variable twice. Name each once.")
        if (self.ask == "path") != (self.through is not None):
            raise InputError("`through` goes with `ask: path`, which needs it.")
        if self.given and self.ask != "dependent":
            raise InputError("`given` goes with `ask: dependent` alone.")


@dataclass(frozen=True)
class Pair:
    x: Name
    y: Name

    def __post_init__(self) -> None:
        if self.x == self.y:
            raise InputError(f"To explain a pair, name two variables and not {self.x} twice.")


@dataclass(frozen=True)
class EngineSettings:
    margin: Annotated[float, About("With weights: the log odds by which a status must win", least=0)] = 3.5
    resamples: Annotated[int, About("With weights: resamples over which that is averaged", least=0, most=1000)] = 8
    budget: Annotated[float, About("Multiplies the work that the search may do", least=0, strict=True)] = 1.0


@dataclass(frozen=True)
class SatSearchSettings(EngineSettings):
    cycles: Annotated[bool, About("Allow feedback loops")] = True
    latents: Annotated[bool, About("Allow hidden confounders")] = True
    separation: Annotated[
        Literal["d", "sigma"] | None, About("With cycles; by default d where it is valid and sigma elsewhere")
    ] = None
    queries: Annotated[tuple[Query, ...], About("Further features whose status is wanted")] = ()
    explain: Annotated[tuple[Pair, ...], About("Pairs whose rows get their reasons")] = ()


@dataclass(frozen=True)
class IntegrationSettings(EngineSettings):
    max_graphs: Annotated[int, About("Most PAGs to list", least=1, most=100_000)] = 1000
