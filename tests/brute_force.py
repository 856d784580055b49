"""Separation straight from its definition on paths, as an answer that shares no code with the product."""

from itertools import combinations


def subsets(items):
    items = list(items)
    return [frozenset(chosen) for size in range(len(items) + 1) for chosen in combinations(items, size)]


def descendants(direct, node):
    found, todo = {node}, [node]
    while todo:
        parent = todo.pop()
        for a, b in direct:
            if a == parent and b not in found:
                found.add(b)
                todo.append(b)
    return found


def connected(direct, confounded, x, y, given=frozenset(), intervened=frozenset(), sigma=False):
    """Whether some path between x and y is open. The graph is two collections of pairs."""
    direct = [(a, b) for a, b in direct if b not in intervened]
    confounded = [(a, b) for a, b in confounded if a not in intervened and b not in intervened]
    steps = [(a, False, True, b) for a, b in direct] + [(a, True, True, b) for a, b in confounded]
    steps += [(b, head_b, head_a, a) for a, head_a, head_b, b in steps]

    def is_open(before, head_in, node, head_out, after):
        if head_in and head_out:
            return bool(descendants(direct, node) & given)
        children = [other for other, head in ((before, head_in), (after, head_out)) if not head]
        return node not in given or (sigma and all(node in descendants(direct, child) for child in children))

    def extend(path, head_in):
        return path[-1] == y or any(
            extend([*path, b], head_b)
            for a, head_a, head_b, b in steps
            if a == path[-1] and b not in path and (len(path) == 1 or is_open(path[-2], head_in, a, head_a, b))
        )

    return extend([x], False)


def pairs_of(graph):
    """The two collections of pairs of a `CausalGraph`."""
    nodes = range(len(graph))
    direct = [(a, b) for a in nodes for b in nodes if graph.direct[a, b]]
    return direct, [(a, b) for a, b in combinations(nodes, 2) if graph.confounded[a, b]]
