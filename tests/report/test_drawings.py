from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest
from pygraphviz import AGraph

from causalmerge.report.formats import rendered
from causalmerge.report.picture import MOST_LAYERED, MOST_OPEN, to_picture
from causalmerge.result.links import Link
from causalmerge.text import printable
from tests.results import AWKWARD, chain, overlapping


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_dot_draws_each_mark_and_shades_open_edges_by_their_share():
    graph = AGraph(string=rendered(overlapping(), ".dot"))
    edges = {"".join(node.attr["label"] for node in edge): edge.attr for edge in graph.edges()}
    assert (edges["AC"]["arrowtail"], edges["AC"]["arrowhead"]) == ("odot", "normal")
    assert (edges["CD"]["arrowtail"], edges["CD"]["style"], edges["DE"]["style"]) == ("none", "", "dashed")
    assert int(edges["DE"]["color"].removeprefix("grey")) < int(edges["CE"]["color"].removeprefix("grey"))


def test_names_reach_the_picture_as_they_are():
    assert set(map(printable, AWKWARD)) <= set(texts(rendered(chain(AWKWARD), ".svg")))


def test_the_legend_explains_just_the_marks_that_are_drawn():
    words = " ".join(texts(rendered(overlapping(), ".svg")))
    assert "B does not cause A" in words
    assert "unknown:" in words
    assert "neither causes the other" not in words
    assert "neither causes the other" in " ".join(texts(rendered(overlapping(), ".svg", member=3)))


def test_too_many_open_edges_are_counted_in_place_of_drawn():
    names = [f"V{number}" for number in range(15)]
    links = [Link(a, b, "o", "o", "unknown") for a, b in combinations(names, 2)]
    assert len(links) > MOST_OPEN
    assert any("Not drawn: 105 edges" in text for text in texts(to_picture(names, links, {}, "pag", "svg")))


@pytest.mark.parametrize("size", [1, MOST_LAYERED + 2])
def test_a_graph_of_any_size_is_drawn(size, capfd):
    names = [f"V{number}" for number in range(size)]
    labels = ElementTree.fromstring(rendered(chain(names), ".svg")).iterfind(".//{*}text")
    places = [(float(label.get("x")), float(label.get("y"))) for label in labels if label.text in names]
    assert len(places) == size
    assert all(abs(x - u) > 54 or abs(y - v) > 29 for (x, y), (u, v) in combinations(places, 2))  # no boxes overlap
    assert not capfd.readouterr().err


def test_png():
    assert rendered(overlapping(), ".png").startswith(b"\x89PNG")


def test_every_edge_keeps_its_label_beside_lone_nodes():
    names = [f"V{number}" for number in range(12)]
    links = [Link(a, b, "-", ">") for a, b in pairwise(names[:4])]
    svg = to_picture(names, links, {link.pair: 0.5 for link in links}, "cpdag", "svg")
    labels = [text for text in ElementTree.fromstring(svg).iterfind(".//{*}text") if text.text.endswith("50%")]
    assert len({label.get("y") for label in labels}) == 3
    assert svg.count(b'class="edge"') == 3 + 1  # and one in the legend


def test_a_symmetric_edge_does_not_put_an_effect_above_its_cause():
    links = [Link("B", "C", "-", ">"), Link("C", "A", "-", ">"), Link("A", "B", ">", ">", "unknown")]
    labels = ElementTree.fromstring(to_picture("ABC", links, {}, "pag", "svg")).iterfind(".//{*}text")
    assert [label.text for label in sorted(labels, key=lambda label: float(label.get("y")))][:3] == ["B", "C", "A"]
