"""What `gies` reports besides its graph and statuses."""

from dataclasses import dataclass
from typing import Annotated

from causalmerge.records import About


@dataclass(frozen=True)
class ScoreFindings:
    score: Annotated[float, About("Score above the empty graph")]
