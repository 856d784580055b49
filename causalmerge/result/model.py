"""The one type that every command returns."""

from dataclasses import dataclass
from typing import Annotated

from causalmerge.records import About, Name, Relation
from causalmerge.result.constraints import ConstraintFindings
from causalmerge.result.independence import AdjacencyFindings, PoolTestFindings
from causalmerge.result.linear import LinearFindings, SuggestFindings
from causalmerge.result.parts import Graph, Row
from causalmerge.result.scores import ScoreFindings

Findings = PoolTestFindings | AdjacencyFindings | ConstraintFindings | ScoreFindings | LinearFindings | SuggestFindings
"""What only some commands report. Its fields stand at the top level of the JSON document.

Reports need no code for a new field: a tuple of records is a table and anything else a figure, headed by its `About`.
"""


@dataclass(frozen=True)
class Result:
    command: str
    variables: tuple[Name, ...]
    findings: Findings
    complete: Annotated[bool, About("The search ran to its end")] = True
    graphs: tuple[Graph, ...] = ()
    relations: Annotated[tuple[Relation, ...], About("The relations that the status table covers")] = ()
    statuses: Annotated[tuple[Row, ...], About("The edge-status table. A row that is left out is absent")] = ()
    warnings: tuple[str, ...] = ()
