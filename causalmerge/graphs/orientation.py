"""The ten orientation rules that complete a PAG (Zhang, 2008). `*` stands for any mark.

A rule looks at one circle, the mark at `b` on the edge between `a` and `b`, and says whether it changed it. The rules
expect every unshielded collider to be drawn, and they only ever replace circles.
"""

from collections import deque
from collections.abc import Callable, Container, Iterable
from functools import cache, partial

from causalmerge.graphs.marked import ARROW, CIRCLE, TAIL, MarkedGraph

Judge = Callable[[int, int, int], bool | None]
"""Whether the middle node is a collider on a discriminating path between the outer two; None where that is unknown."""

Rule = Callable[[MarkedGraph, int, int], bool]


def complete(pag: MarkedGraph, is_collider: Judge, selection: bool = False) -> None:
    """Apply the rules, in place, until none changes a mark. R5 to R7 apply only where `selection` bias is allowed."""
    local: list[Rule] = [_r1, _r2, _r3, _r8, *((_r6, _r7) if selection else ())]
    while (
        _sweep(pag, local, _touched(pag))
        or _sweep(pag, [partial(_r4, is_collider)], _touched(pag))
        or (selection and _sweep(pag, [_r5], range(len(pag))))
        or _r9_r10(pag)
    ):
        pass


def _touched(pag: MarkedGraph) -> set[int]:
    """The ends of the edges that are not o-o. Only R5 applies away from them."""
    return {end for a, row in enumerate(pag.marks) for b, mark in row.items() if mark != CIRCLE for end in (a, b)}


def _sweep(pag: MarkedGraph, rules: list[Rule], near: Container[int]) -> bool:
    changed = False
    for a, row in enumerate(pag.marks):
        for b, mark in row.items():
            if mark == CIRCLE and (a in near or b in near) and any(rule(pag, a, b) for rule in rules):
                changed = True
    return changed


def _r1(pag: MarkedGraph, a: int, b: int) -> bool:
    """c *-> b o-* a with c and a apart gives b --> a."""
    m = pag.marks
    if any(m[c][b] == ARROW and c not in m[a] for c in m[b]):
        m[a][b] = TAIL
        if m[b][a] == CIRCLE:
            m[b][a] = ARROW
        return True
    return False


def _r2(pag: MarkedGraph, a: int, b: int) -> bool:
    """a --> c *-> b or a *-> c --> b turns a *-o b into a *-> b."""
    m = pag.marks
    if any(m[a][c] == m[c][b] == ARROW and TAIL in (m[c][a], m[b][c]) for c in m[a].keys() & m[b].keys()):
        m[a][b] = ARROW
        return True
    return False


def _r3(pag: MarkedGraph, a: int, b: int) -> bool:
    """c *-> b <-* d and c *-o a o-* d, with c and d apart, turn a *-o b into a *-> b."""
    m = pag.marks
    if two_apart(pag, [c for c in m[a].keys() & m[b].keys() if m[c][b] == ARROW and m[c][a] == CIRCLE]):
        m[a][b] = ARROW
        return True
    return False


def _r4(is_collider: Judge, pag: MarkedGraph, a: int, b: int) -> bool:
    """On a discriminating path start *-> ... c <-* b o-* a, either c <-> b <-> a or b --> a."""
    m = pag.marks
    causes = {c for c, mark in m[a].items() if mark == TAIL and m[c][a] == ARROW}
    last = {c: c for c in sorted(causes) if m[b].get(c) == ARROW}  # a collider on the path -> the one next to b
    waiting = deque(last)
    while waiting:
        node = waiting.popleft()
        for other, mark in m[node].items():
            if m[other][node] != ARROW or other in last:
                continue
            if other not in m[a] and (collider := is_collider(other, b, a)) is not None:
                m[a][b] = ARROW if collider else TAIL
                for end, tip in ((b, a), (last[node], b))[: 1 + collider]:
                    if m[end][tip] == CIRCLE:
                        m[end][tip] = ARROW
                return True
            if other in causes and mark == ARROW:
                last[other] = last[node]
                waiting.append(other)
    return False


def _r5(pag: MarkedGraph, a: int, b: int) -> bool:
    """a o-o b on an uncovered cycle without arrowheads gives a --- b."""
    m = pag.marks
    if m[b][a] == ARROW or ARROW in m[a].values() or (a, b) not in _uncovered_steps(pag, a, b, (ARROW,)):
        return False
    m[a][b] = m[b][a] = TAIL
    return True


def _r6(pag: MarkedGraph, a: int, b: int) -> bool:
    """c --- b o-* a gives b --* a."""
    m = pag.marks
    if any(mark == m[c][b] == TAIL for c, mark in m[b].items()):
        m[a][b] = TAIL
        return True
    return False


def _r7(pag: MarkedGraph, a: int, b: int) -> bool:
    """c --o b o-* a with c and a apart gives b --* a."""
    m = pag.marks
    if any(mark == TAIL and m[c][b] == CIRCLE and c != a and c not in m[a] for c, mark in m[b].items()):
        m[a][b] = TAIL
        return True
    return False


def _r8(pag: MarkedGraph, a: int, b: int) -> bool:
    """b --> c --> a or b --o c --> a turns b o-> a into b --> a."""
    m = pag.marks
    between = m[a].keys() & m[b].keys() if m[b][a] == ARROW else ()
    if any(m[c][b] == m[a][c] == TAIL != m[b][c] and m[c][a] == ARROW for c in between):
        m[a][b] = TAIL
        return True
    return False


def _r9_r10(pag: MarkedGraph) -> bool:
    """a o-> b is a --> b when uncovered possibly directed paths to b or its parents leave a by two nodes apart.

    One of those two is a child of a, and then its whole path is directed. In R9 one of the paths is the edge itself.
    """
    m, changed = pag.marks, False
    for a, row in enumerate(m):
        reached = cache(partial(uncovered_reach, pag, a))
        firsts = [c for c in row if m[c][a] != ARROW]
        if not two_apart(pag, firsts):
            continue
        for b in [b for b in firsts if row[b] == ARROW and m[b][a] == CIRCLE]:
            goal = {b, *(c for c, mark in m[b].items() if mark == TAIL and m[c][b] == ARROW)}
            if two_apart(pag, [c for c in firsts if not goal.isdisjoint(reached(c))]):
                m[b][a], changed = TAIL, True
    return changed


def two_apart(graph: MarkedGraph, nodes: Iterable[int]) -> bool:
    """Whether some two of the nodes are not adjacent."""
    nodes = set(nodes)
    return any(len(nodes.difference(graph.marks[a])) > 1 for a in nodes)


def uncovered_reach(pag: MarkedGraph, a: int, first: int) -> set[int]:
    """Where the uncovered possibly directed paths lead that start with a and `first`."""
    return {first, *(node for _, node in _uncovered_steps(pag, a, first))}


def _uncovered_steps(pag: MarkedGraph, a: int, b: int, barred: Iterable[str] = ()) -> set[tuple[int, int]]:
    """The steps of the uncovered walks that go on from a and b, against no arrowhead and into no `barred` mark."""
    m, steps, waiting = pag.marks, set(), [(a, b)]
    while waiting:
        before, node = waiting.pop()
        for after in m[node].keys() - m[before].keys() - {before}:
            if m[after][node] != ARROW and m[node][after] not in barred and (node, after) not in steps:
                steps.add((node, after))
                waiting.append((node, after))
    return steps
