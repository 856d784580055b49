"""The status table as CSV, and one graph in the formats of Tetrad, dagitty, pcalg and causal-learn."""

import csv
import dataclasses
import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from causalmerge.errors import InputError
from causalmerge.graphs.marked import ARROW, CIRCLE, TAIL, Mark
from causalmerge.records import Name
from causalmerge.report.plain import fields_in, plain
from causalmerge.result.links import graph_links
from causalmerge.result.model import Result
from causalmerge.result.parts import STATUS_COLUMNS, Graph, status_cells
from causalmerge.text import printable

_PCALG_PAG: dict[tuple[Mark, ...], int] = {(CIRCLE,): 1, (ARROW,): 2, (TAIL,): 3}
_PCALG_CPDAG: dict[tuple[Mark, ...], int] = {(ARROW,): 1, (TAIL,): 0}
_CAUSAL_LEARN: dict[tuple[Mark, ...], int] = {
    (TAIL,): -1,
    (ARROW,): 1,
    (CIRCLE,): 2,
    (TAIL, ARROW): 4,
    (ARROW, ARROW): 5,
}
_DAGITTY = {"-->": "->", "---": "--", "<->": "<->", "o->": "@->", "o-o": "@-@", "--o": "--@"}


def to_csv(result: Result) -> str:
    """The status table or, from a command that has none, the first table among its findings that has rows."""
    if result.relations:
        return csv_text([STATUS_COLUMNS, *map(status_cells, result.statuses)])
    for field in fields_in(result.findings):
        records = getattr(result.findings, field.name)
        if isinstance(records, tuple) and records and dataclasses.is_dataclass(records[0]):
            keys = [column.key for column in fields_in(records[0])]
            return csv_text([keys, *([_flat(row.get(key)) for key in keys] for row in map(plain, records))])
    return ""


def _flat(value: Any) -> Any:
    if isinstance(value, dict):
        return " ".join(f"{key}={_flat(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return "; ".join(str(_flat(item)) for item in value)
    return str(value).lower() if isinstance(value, bool) else value


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_inert(value) for value in row] for row in rows)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def to_tetrad(variables: Sequence[Name], graph: Graph) -> str:
    """The format has no quoting, so separators in a name become underscores and so do its marks for hidden nodes."""
    names = _respelt(variables, lambda name: re.sub(r"[\s;,]|^[(\[](?=.*[)\]]$)", "_", name))
    edges = (f"{n}. {names[e.source]} {e.type} {names[e.target]}\n" for n, e in enumerate(graph.edges, 1))
    return f"Graph Nodes:\n{';'.join(names.values())}\n\nGraph Edges:\n{''.join(edges)}"


def to_dagitty(variables: Sequence[Name], graph: Graph) -> str:
    def spell(name: str) -> str:
        return f"{name}_" if name in ("graph", "node") else name.replace('"', "'").replace("\\", "/")

    names = _respelt(variables, spell)
    quoted = {name: f'"{spelt}"' for name, spelt in names.items()}
    edges = (f"{quoted[edge.source]} {_DAGITTY[edge.type]} {quoted[edge.target]}" for edge in graph.edges)
    kind = {"cpdag": "pdag", "pag": "pag", "causal": "dag"}[graph.kind]
    return "\n".join((f"{kind} {{", *quoted.values(), *edges, "}\n"))


def _respelt(variables: Sequence[Name], spell: Callable[[str], str]) -> dict[Name, str]:
    """Each name as the format can hold it. A changed name is lengthened until no other has that spelling."""
    taken, names = set[str](variables), {}
    for name in variables:
        spelt = spell(printable(name))
        while spelt != name and spelt in taken:
            spelt += "_"
        taken.add(spelt)
        names[name] = spelt
    return names


def to_pcalg(variables: Sequence[Name], graph: Graph) -> str:
    """`amat.cpdag` for a CPDAG, which codes the mark at the row, and otherwise `amat.pag`, the mark at the column."""
    if graph.kind != "cpdag":
        return _matrix(variables, {(b, a): code for (a, b), code in _codes(graph, _PCALG_PAG, "pcalg").items()})
    codes = _codes(graph, _PCALG_CPDAG, "pcalg")
    return _matrix(variables, {(a, b): code or 1 - codes[b, a] for (a, b), code in codes.items()})


def to_causal_learn(variables: Sequence[Name], graph: Graph) -> str:
    return _matrix(variables, _codes(graph, _CAUSAL_LEARN, "causal-learn"))


def _codes(graph: Graph, coding: dict[tuple[Mark, ...], int], tool: str) -> dict[tuple[Name, Name], int]:
    """`[a, b]` codes the marks at a, of all the edges between a and b."""
    marks: dict[tuple[Name, Name], list[Mark]] = {}
    for link in graph_links(graph):
        marks.setdefault((link.source, link.target), []).append(link.at_source)
        marks.setdefault((link.target, link.source), []).append(link.at_target)
    for (a, b), found in marks.items():
        if tuple(sorted(found)) not in coding:
            raise InputError(
                f"A {tool} matrix cannot hold the {len(found)} edges between {a} and {b}. Write .txt or .dagitty."
            )
    return {pair: coding[tuple(sorted(found))] for pair, found in marks.items()}


def _matrix(variables: Sequence[Name], codes: dict[tuple[Name, Name], int]) -> str:
    position = {name: number for number, name in enumerate(variables)}
    rows = {name: ["0"] * len(variables) for name in variables}
    for (a, b), code in codes.items():
        rows[a][position[b]] = str(code)
    lines = (f"{csv_text([[name]])[:-1]},{','.join(row)}\n" for name, row in rows.items())
    return csv_text([["", *variables]]) + "".join(lines)
