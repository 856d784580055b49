"""The words that the terminal, the picture and the page share."""

from collections.abc import Iterable, Iterator, Sequence

from causalmerge.graphs.marked import EdgeType
from causalmerge.records import Status
from causalmerge.result.links import Link, Pair
from causalmerge.result.model import Result
from causalmerge.result.parts import GraphKind
from causalmerge.result.run import Input
from causalmerge.text import counted, percent

MEANINGS: dict[GraphKind, dict[EdgeType, str]] = {
    "cpdag": {
        "-->": "A is a direct cause of B",
        "---": "one is a direct cause of the other; the data cannot tell which",
    },
    "pag": {
        "-->": "A causes B, directly or through unmeasured variables",
        "<->": "neither causes the other; they share a hidden cause",
        "o->": "B does not cause A; A causes B, or they share a hidden cause",
        "o-o": "one causes the other, or they share a hidden cause",
        "--o": "A is a cause of B, or of the selection of rows if that is allowed",
        "---": "both are causes of the selection of rows",
    },
    "causal": {
        "-->": "A is a direct cause of B",
        "<->": "A and B share a hidden cause",
        "o->": "A is a direct cause of B, or they share a hidden cause",
        "o-o": "one is a direct cause of the other, or they share a hidden cause",
    },
}
STATUSES: dict[Status, str] = {
    "present": "in every graph that fits the evidence",
    "unknown": "the evidence fits with it and without it",
    "undecided": "the search stopped before it was settled",
}
RELATIONS = {
    "direct": "a direct cause",
    "confounder": "a hidden common cause",
    "adjacent": "an edge of any kind",
    "ancestor": "a cause, direct or not",
}


def meanings(kind: GraphKind, links: Iterable[Link]) -> dict[EdgeType, str]:
    """What each type of edge among the links means."""
    used = {link.type for link in links}
    return {edge: meaning for edge, meaning in MEANINGS[kind].items() if edge in used}


def extent(variables: Sequence[str], inputs: Sequence[Input]) -> str:
    size = [counted(len(variables), "variable"), counted(len(inputs), "dataset")]
    if rows := sum(dataset.rows or 0 for dataset in inputs):
        size.append(counted(rows, "row"))
    return f"{', '.join(size)}."


def headline(result: Result) -> str:
    sentences = [extent(result.variables, result.inputs)]
    if getattr(result.findings, "truncated", None):
        sentences.append(f"More graphs fit than the {len(result.graphs):,} listed; the statuses cover them all.")
    elif getattr(result.findings, "summary", None) and result.graphs:
        sentences.append(f"{len(result.graphs):,} graphs (PAGs) fit." if result.graphs[1:] else "One graph (PAG) fits.")
    if not result.complete:
        sentences.append("The search is not complete; see the warnings.")
    return " ".join(sentences)


def edge_label(link: Link, frequencies: dict[Pair, float]) -> str:
    """What a drawing writes on an edge: its coefficient and its bootstrap frequency."""
    parts = [] if link.coefficient is None else [f"{link.coefficient:.2g}"]
    if link.pair in frequencies and link.status == "present":
        parts.append(percent(frequencies[link.pair]))
    return ", ".join(parts)


def label_meanings(links: Iterable[Link], frequencies: dict[Pair, float]) -> Iterator[str]:
    if any(link.coefficient is not None for link in links):
        yield "A number on an edge is its linear effect."
    if frequencies:
        yield "A percentage is the share of bootstrap resamples that join the pair."
