from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from causalmerge.graphs.cpdag import consistent_extension, essential_graph
from causalmerge.graphs.marked import MarkedGraph
from tests.dags import all_dags, class_members, shared_edges, signature


def marked(dag, size):
    return MarkedGraph.of(size, ((a, "-->", b) for a, b in dag))


def test_the_dags_on_four_nodes_fall_into_the_published_number_of_classes():
    assert len(all_dags(4)) == 543
    assert len({frozenset(essential_graph(marked(dag, 4)).edges()) for dag in all_dags(4)}) == 185


@pytest.mark.parametrize("targets", [(), ({0},), ({0, 1},), ({1}, {1}, {2, 3}), ({0, 1}, {1, 2})])
def test_an_essential_graph_holds_what_its_class_shares(targets):
    classes = defaultdict(list)
    for dag in all_dags(4):
        classes[signature(dag, tuple(map(frozenset, targets)))].append(dag)
    for members in classes.values():
        for dag in members:
            assert set(essential_graph(marked(dag, 4), targets).edges()) == shared_edges(members)


def test_known_arrows_direct_all_that_follows_from_them():
    for dag in all_dags(4):
        members = class_members(dag, 4)
        for arrow in dag:
            fitting = [member for member in members if arrow in member]
            assert set(essential_graph(marked(dag, 4), known=[arrow]).edges()) == shared_edges(fitting)


@given(st.lists(st.sampled_from([None, "---", "---", "-->", "<--"]), min_size=6, max_size=6))
def test_an_extension_is_found_exactly_where_one_exists(types):
    pairs = [(a, b) for b in range(4) for a in range(b)]
    graph = MarkedGraph.of(4, ((a, edge, b) for (a, b), edge in zip(pairs, types, strict=True) if edge))
    arrows = frozenset((a, b) for a, edge, b in graph.edges() if edge == "-->")
    skeleton = frozenset(frozenset((a, b)) for a, _, b in graph.edges())
    colliders = {(a, b, c) for a, b, c in signature(arrows)[1] if not graph.adjacent(a, c)}
    fitting = [dag for dag in all_dags(4) if arrows <= dag and signature(dag)[:2] == (skeleton, colliders)]
    found = consistent_extension(graph)
    assert not fitting if found is None else frozenset((a, b) for a, _, b in found.edges()) in fitting
