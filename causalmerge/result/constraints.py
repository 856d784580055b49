"""What `sat-search`, `iod` and `ion` report besides graphs and statuses."""

from dataclasses import dataclass
from typing import Annotated, Literal

from causalmerge.records import About, From, Name, Relation, Status, To
from causalmerge.result.parts import Graph


@dataclass(frozen=True, slots=True)
class Overruled:
    """A weighted statement that the best graph violates."""

    x: Name
    y: Name
    given: Annotated[tuple[Name, ...] | None, About("None where the test is whether any set separates the pair")]
    independent: bool
    weight: float
    datasets: tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    query: str
    status: Status
    confidence: float | None = None


@dataclass(frozen=True)
class Explanation:
    source: From
    target: To
    relation: Relation
    status: Status
    reasons: Annotated[tuple[str, ...], About("For a decided row: a set of facts that forces it")] = ()
    minimal: Annotated[bool | None, About("The budget sufficed to show that none of them can be left out")] = None
    graphs: Annotated[tuple[Graph, ...], About("For an unknown row: a graph with the relation and one without")] = ()


@dataclass(frozen=True)
class Clash:
    facts: Annotated[tuple[str, ...], About("Cannot all hold, so each was treated as unknown")]


@dataclass(frozen=True)
class ConstraintFindings:
    separation: Annotated[Literal["d", "sigma"] | None, About("Separation used on cycles")] = None
    cost: Annotated[float | None, About("Weight that the best graph violates")] = None
    lower_bound: Annotated[float | None, About("Weight that every graph violates at least")] = None
    truncated: Annotated[bool | None, About("More PAGs fit than are listed")] = None
    summary: Annotated[Graph | None, About("Every edge of some listed PAG, with the marks that they share")] = None
    witness: Annotated[Graph | None, About("One MAG that fits")] = None
    answers: Annotated[tuple[Answer, ...], About("Queries")] = ()
    explanations: Annotated[tuple[Explanation, ...], About("Why")] = ()
    clashes: Annotated[tuple[Clash, ...], About("Facts of the input PAGs that clash")] = ()
    overruled: Annotated[tuple[Overruled, ...], About("The strongest tests that were overruled")] = ()
