"""Settings of `gies`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from causalmerge.records import About


@dataclass(frozen=True)
class GiesSettings:
    penalty: Annotated[float | None, About("Multiplies the BIC penalty", least=0, strict=True)] = None
    parameters: Annotated[Literal["shared", "centred", "separate"] | None, About("What the datasets share")] = None
