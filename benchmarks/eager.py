"""The baseline of the constraint engine: every statement encoded up front, and solved by clingo."""

from collections.abc import Iterator
from typing import Any

from causalmerge.study.model import Study
from causalmerge.study.sources import Statements

# A lane L is a source and a conditioning set in experiment J. Walks arrive at a node by a head or by a tail.
ENCODING = """
{ direct(A,B) } :- node(A), node(B), A != B.
{ confounder(A,B) } :- node(A), node(B), A < B.
ancestor(A,B) :- direct(A,B), acyclic.
ancestor(A,C) :- ancestor(A,B), direct(B,C).
:- ancestor(A,A).
arrow(J,A,B) :- direct(A,B), experiment(J), not cut(J,B).
spouse(J,A,B; J,B,A) :- confounder(A,B), experiment(J), not cut(J,A), not cut(J,B).
tail(L,X) :- lane(L,_,X).
forth(L,A) :- head(L,A), not given(L,A).
forth(L,A) :- tail(L,A), not given(L,A).
back(L,A) :- head(L,A), given(L,A).
back(L,A) :- tail(L,A), not given(L,A).
head(L,B) :- forth(L,A), lane(L,J,_), arrow(J,A,B).
head(L,B) :- back(L,A), lane(L,J,_), spouse(J,A,B).
tail(L,A) :- back(L,B), lane(L,J,_), arrow(J,A,B).
wrong(L,Y,W) :- independent(L,Y,W), forth(L,Y).
wrong(L,Y,W) :- dependent(L,Y,W), not forth(L,Y).
:- wrong(_,_,hard).
#minimize { W,L,Y : wrong(L,Y,W), W != hard }.
#show direct/2. #show confounder/2.
"""
SCALE = 1000  # clingo's weights are integers

Edge = tuple[str, int, int]


def statuses(study: Study, seconds: float) -> tuple[set[Edge], set[Edge]] | None:
    """The edges of every graph that fits and those of some, or None if the time passes."""
    control, found = _grounded(study), []
    for mode in ("cautious", "brave"):
        control.configuration.solve.enum_mode, control.configuration.solve.models = mode, 0
        if (last := _last_model(control, seconds / 2)) is None:
            return None
        found.append(last[0])
    return found[0], found[1]


def optimum(study: Study, seconds: float) -> float | None:
    """The least cost, or None if it is not proven in time."""
    last = _last_model(_grounded(study), seconds)
    return None if last is None else sum(last[1]) / SCALE


def _grounded(study: Study) -> Any:
    import clingo

    control = clingo.Control(["--warn=none"])
    control.add("base", [], ENCODING + "\n".join(_facts(study)))
    control.ground([("base", [])])
    return control


def _facts(study: Study) -> Iterator[str]:
    yield f"node(0..{len(study.names) - 1}). {'' if study.settings.sat_search.cycles else 'acyclic.'}"
    lanes: dict[tuple[int, int, frozenset[int]], int] = {}
    for number, dataset in enumerate(study.datasets):
        assert isinstance(dataset.source, Statements)
        yield f"experiment({number}). " + " ".join(f"cut({number},{node})." for node in dataset.intervened)
        for one in dataset.source.statements:
            lane = lanes.setdefault((number, one.x, one.given), len(lanes))
            weight = "hard" if one.weight is None else round(one.weight * SCALE)
            yield f"{'in' * one.independent}dependent({lane},{one.y},{weight})."
    for (number, source, given), lane in lanes.items():
        yield f"lane({lane},{number},{source}). " + " ".join(f"given({lane},{node})." for node in given)


def _last_model(control: Any, seconds: float) -> tuple[set[Edge], list[int]] | None:
    models = []

    def keep(model: Any) -> None:
        edges = {(atom.name, *(end.number for end in atom.arguments)) for atom in model.symbols(shown=True)}
        models[:] = [(edges, model.cost)]

    with control.solve(on_model=keep, async_=True) as handle:
        return models[0] if handle.wait(seconds) else None
