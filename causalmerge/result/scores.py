"""What `gies` reports besides its graph and statuses."""

from dataclasses import dataclass
from typing import Annotated

from causalmerge.records import About, Name


@dataclass(frozen=True)
class SharedParameters:
    """Datasets with the same number share those parameters."""

    dataset: str
    mechanisms: Annotated[int, About("Coefficients and variances, or tables of probabilities")]
    intercepts: int


@dataclass(frozen=True)
class ScoreFindings:
    score: Annotated[float, About("Score above the empty graph")]
    upper_bound: Annotated[float | None, About("Score that no graph exceeds")] = None
    gap: Annotated[float | None, About("Gap to that bound")] = None
    most_parents: Annotated[int | None, About("Most direct causes of a variable that the bound covers")] = None
    always_set: Annotated[tuple[Name, ...], About("Set in every dataset, so their causes are unknown")] = ()
    sharing: Annotated[tuple[SharedParameters, ...], About("Datasets with the same number share parameters")] = ()
