"""SVG and PNG pictures with a legend, laid out by the Graphviz that comes with pygraphviz."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from causalmerge.graphs.marked import TAIL
from causalmerge.records import Name
from causalmerge.report.dot import FONT, edge_style, to_dot
from causalmerge.report.wording import STATUSES, label_meanings, meanings
from causalmerge.result.links import Link, Pair
from causalmerge.result.parts import GraphKind
from causalmerge.text import counted

MOST_LAYERED = 250  # edges; the layered layout slows steeply beyond, so the nodes go on a grid
MOST_OPEN = 60  # more open edges would hide the present ones
PNG_DPI, PNG_PIXELS = 144, 5000
LINE, LETTER, SAMPLE = 20, 6.0, 95  # points: the legend's line, its mean letter and its sample edge
CELL = 80  # points between the rows of the grid
GOLDEN = 0.618

Entry = tuple[Link | None, str]


def to_picture(
    variables: Sequence[Name], links: Sequence[Link], frequencies: dict[Pair, float], kind: GraphKind, ending: str
) -> bytes:
    from pygraphviz import AGraph

    present = [link for link in links if link.status == "present"]
    drawn = present if len(links) - len(present) > MOST_OPEN else links
    layered = max(len(drawn), len(variables)) <= MOST_LAYERED
    if not layered:  # the grid has no room for numbers
        drawn, frequencies = [link._replace(coefficient=None) for link in drawn], {}
    graph = AGraph(string=to_dot(variables, drawn, frequencies))
    with _quiet():
        (_lay_out_in_layers if layered else _lay_out_on_grid)(graph)
        _add_legend(graph, list(_legend(drawn, len(links) - len(drawn), frequencies, kind)))
        if ending == "png":
            graph.graph_attr.update(dpi=PNG_DPI, size=PNG_PIXELS / PNG_DPI)
        return graph.draw(format=ending, prog="nop2")


@contextmanager
def _quiet() -> Iterator[None]:
    """The bundled font library writes remarks about the system's configuration straight to standard error."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _lay_out_in_layers(graph: Any) -> None:
    """Nodes without edges would all widen the top layer, so they hang in columns. Packing would lose edge labels."""
    lone, depth = [node for node in graph if not graph.degree(node)], math.isqrt(len(graph))
    strings = [pair for number, pair in enumerate(pairwise(lone), 1) if number % depth]
    graph.add_edges_from(strings)
    graph.layout("dot")
    graph.delete_edges_from(strings)


def _lay_out_on_grid(graph: Any) -> None:
    """Forces bring neighbours together but pile their boxes up, so each node then takes a cell of its own."""
    graph.graph_attr.update(overlap="true", outputorder="edgesfirst")
    graph.layout("sfdp")
    places = {node: tuple(map(float, node.attr["pos"].split(","))) for node in graph}
    width = 72 * max(float(node.attr["width"]) for node in graph) + CELL / 2
    height = math.ceil(math.sqrt(len(graph) * width / CELL))
    nodes = sorted(graph, key=lambda node: (not graph.degree(node), places[node]))
    for column, first in enumerate(range(0, len(nodes), height)):
        for row, node in enumerate(sorted(nodes[first : first + height], key=lambda node: places[node][1])):
            # Rows and columns are staggered, so that few edges run straight through a box.
            node.attr["pos"] = f"{column * width + row * GOLDEN % 1 * width},{(row + column * GOLDEN % 1 / 2) * CELL}"
    for edge in graph.edges():
        del edge.attr["pos"]
    del graph.graph_attr["bb"]
    graph.layout("nop")


def _legend(drawn: Sequence[Link], hidden: int, frequencies: dict[Pair, float], kind: GraphKind) -> Iterator[Entry]:
    examples = {link.type: link for link in drawn}
    for edge, meaning in meanings(kind, drawn).items():
        yield examples[edge]._replace(status="present"), meaning
    statuses = {link.status for link in drawn}
    for status, meaning in STATUSES.items():
        if status in statuses and statuses != {"present"}:
            yield Link(Name(""), Name(""), TAIL, TAIL, status), f"{status}: {meaning}"
    if any(link.share is not None and link.status != "present" for link in drawn):
        yield None, "A darker dashed edge is in more of the graphs that fit."
    yield from ((None, text) for text in label_meanings(drawn, frequencies))
    if hidden:
        yield None, f"Not drawn: {counted(hidden, 'edge')} that may or may not exist. The status table has them."


def _add_legend(graph: Any, entries: Sequence[Entry]) -> None:
    """Pin the legend under the finished layout, so that it cannot disturb it."""
    left, bottom, right, _ = map(float, graph.graph_attr["bb"].split(","))
    widest = LETTER * max((len(text) for _, text in entries), default=0)
    left = (left + right - SAMPLE - widest) / 2

    def word(name: str, text: str, x: float, y: float, width: float) -> str:
        place = {"pos": f"{x + width / 2},{y}", "width": width / 72, "height": 0.2, "fixedsize": "shape", "margin": 0}
        graph.add_node(name, label=text, shape="plaintext", style="solid", fontname=FONT, fontsize=11, **place)
        return name

    for number, (link, text) in enumerate(entries):
        y = bottom - LINE * (number + 1.5)
        word(f"legend{number}", text + "\\l", left + (SAMPLE if link else 0), y, widest)
        if link:
            a, b = ("A", "B") if link.source else ("", "")
            ends = word(f"legend{number}a", a, left, y, 14), word(f"legend{number}b", b, left + 68, y, 14)
            graph.add_edge(*ends, **edge_style(link))
    del graph.graph_attr["bb"]
