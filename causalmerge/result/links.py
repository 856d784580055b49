"""A result as one graph over all the variables. Pictures, summaries, the bootstrap and `compare` all read this view."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, cast

from causalmerge.graphs.marked import ARROW, CIRCLE, TAIL, EdgeType, Mark
from causalmerge.records import Name, Status
from causalmerge.result.constraints import ConstraintFindings
from causalmerge.result.model import Result
from causalmerge.result.parts import Edge, Graph, GraphKind, Row

Pair = tuple[Name, Name]

OPEN = "unknown", "undecided"


class Link(NamedTuple):
    source: Name
    target: Name
    at_source: Mark
    at_target: Mark
    status: Status = "present"
    confidence: float | None = None
    coefficient: float | None = None
    share: float | None = None
    gain: float | None = None

    @property
    def type(self) -> EdgeType:
        return cast(EdgeType, f"{self.at_source.replace(ARROW, '<')}-{self.at_target}")

    @property
    def pair(self) -> Pair:
        return pair_of(self.source, self.target)

    def turned(self) -> "Link":
        """The same edge, read from its other end."""
        return self._replace(source=self.target, target=self.source, at_source=self.at_target, at_target=self.at_source)


def pair_of(a: Name, b: Name) -> Pair:
    return (a, b) if a <= b else (b, a)


def kind_of(result: Result) -> GraphKind:
    """How the marks of the result's links are read."""
    return "causal" if "confounder" in result.relations else "cpdag" if "direct" in result.relations else "pag"


def members_of(result: Result) -> tuple[Graph, ...]:
    """The listed graphs where each is one possibility among others. Elsewhere the graph is the answer itself."""
    return result.graphs if isinstance(result.findings, ConstraintFindings) else ()


def graph_links(graph: Graph) -> list[Link]:
    return [_link(edge) for edge in graph.edges]


def links_of(result: Result) -> list[Link]:
    """The edges that are present, then those that may be."""
    rows: dict[Pair, list[Row]] = defaultdict(list)
    for row in result.statuses:
        if row.relation != "ancestor" and row.status != "absent":
            rows[pair_of(row.source, row.target)].append(row)
    if kind_of(result) == "causal":
        links = [link for pair in sorted(rows) for link in _causal_links(pair, rows[pair])]
    elif summary := getattr(result.findings, "summary", None):
        links = list(_summary_links(summary, rows, result))
    else:
        links = list(_marked_links(next(iter(result.graphs), Graph("pag", ())), rows))
    return sorted(links, key=lambda link: link.status != "present")


def frequencies_of(result: Result) -> dict[Pair, float]:
    edges = result.stability.edges if result.stability else ()
    return {pair_of(edge.source, edge.target): edge.frequency for edge in edges}


def _link(edge: Edge, adjacent: Row | None = None) -> Link:
    marks: dict[str, Mark] = {"<": ARROW, ">": ARROW, "-": TAIL, "o": CIRCLE}
    status, confidence = (adjacent.status, adjacent.confidence) if adjacent else ("present", None)
    ends = edge.source, edge.target, marks[edge.type[0]], marks[edge.type[2]]
    return Link(*ends, status, confidence, edge.coefficient, edge.share, edge.gain)


def _marked_links(graph: Graph, rows: dict[Pair, list[Row]]) -> Iterator[Link]:
    """The graph's edges with the status of their adjacency, and the adjacencies that only the table allows."""
    adjacent = {pair: row for pair, found in rows.items() for row in found if row.relation == "adjacent"}
    for edge in graph.edges:
        yield _link(edge, adjacent.pop(pair_of(edge.source, edge.target), None))
    mark = TAIL if graph.kind == "cpdag" else CIRCLE
    yield from (Link(*pair, mark, mark, row.status, row.confidence) for pair, row in adjacent.items())


def _summary_links(summary: Graph, rows: dict[Pair, list[Row]], result: Result) -> Iterator[Link]:
    """A mark that all listed PAGs share may still be open: the list can be cut, or rest on a narrow margin of evidence.

    The mark at one end says whether that variable is an ancestor of the other, so it stands only where that row does.
    """
    unsettled = {(r.source, r.target) for r in result.statuses if r.relation == "ancestor" and r.status in OPEN}
    for link in _marked_links(summary, rows):
        a, b = link.source, link.target
        if link.pair not in rows:  # some listed PAG has it, but the evidence as a whole rules it out
            continue
        if link.status == "present":
            at_a = CIRCLE if (a, b) in unsettled else link.at_source
            at_b = CIRCLE if (b, a) in unsettled else link.at_target
            link = link._replace(at_source=at_a, at_target=at_b)
            link = link.turned() if (at_a, at_b) in ((ARROW, CIRCLE), (CIRCLE, TAIL)) else link
        yield link._replace(share=link.share or 0.0)


def _causal_links(pair: Pair, rows: list[Row]) -> Iterator[Link]:
    """Each present edge, and one link for all the open edges of the pair with the marks that they share."""
    present: list[Link] = []
    possible: list[Link] = []
    adjacent = None
    for row in rows:
        if row.relation == "adjacent":
            adjacent = row
            continue
        at_source = TAIL if row.relation == "direct" else ARROW
        link = Link(row.source, row.target, at_source, ARROW, row.status, row.confidence, row.coefficient)
        (present if row.status == "present" else possible).append(link)
    yield from present
    joined = adjacent if adjacent and adjacent.status == "present" and not present else None
    if possible or joined:
        a, b = pair
        at_a, at_b = _shared_mark(a, possible), _shared_mark(b, possible)
        ends = (b, a, at_b, at_a) if at_a == ARROW != at_b else (a, b, at_a, at_b)
        status: Status = "undecided" if any(link.status == "undecided" for link in possible) else "unknown"
        yield Link(*ends, "present", joined.confidence) if joined else Link(*ends, status)


def _shared_mark(node: Name, links: list[Link]) -> Mark:
    marks = {link.at_source if link.source == node else link.at_target for link in links}
    return marks.pop() if len(marks) == 1 else CIRCLE
