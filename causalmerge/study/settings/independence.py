"""Settings of the independence tests and of `pool-test`, `pc` and `fci`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from causalmerge.records import About, Name


@dataclass(frozen=True)
class IndependenceSettings:
    alpha: Annotated[float, About("Significance level of the pooled test", least=0, most=1, strict=True)] = 0.01
    pooling: Annotated[
        Literal["fisher", "stouffer", "tippett", "mudholkar-george"], About("How the datasets' p-values combine")
    ] = "fisher"


@dataclass(frozen=True)
class IndependenceQuery:
    x: Name
    y: Name
    given: tuple[Name, ...] = ()


@dataclass(frozen=True)
class PoolTestSettings:
    queries: Annotated[tuple[IndependenceQuery, ...], About("The tests to run; every pair by default")] = ()


@dataclass(frozen=True)
class PcSettings:
    search: Annotated[Literal["stable", "sgs"], About("PC-stable, or the exhaustive SGS/IC search")] = "stable"


@dataclass(frozen=True)
class FciSettings:
    selection_bias: Annotated[bool, About("Allow that the rows were selected on the variables")] = False
