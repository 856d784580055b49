"""The ending of an output file picks its format."""

from importlib.util import find_spec
from pathlib import Path

from causalmerge.commands import COMMANDS
from causalmerge.errors import InputError
from causalmerge.report import exports
from causalmerge.report.document import to_json
from causalmerge.report.page import to_html
from causalmerge.result.links import frequencies_of, graph_links, kind_of, links_of, members_of
from causalmerge.result.model import Result
from causalmerge.result.parts import Edge, Graph

EXPORTS = {
    ".pcalg.csv": exports.to_pcalg,
    ".causal-learn.csv": exports.to_causal_learn,
    ".txt": exports.to_tetrad,
    ".dagitty": exports.to_dagitty,
}
DRAWINGS = (".dot", ".svg", ".png")
DOCUMENTS = {".json": to_json, ".csv": exports.to_csv, ".html": to_html}
ENDINGS = (*EXPORTS, *DRAWINGS, *DOCUMENTS)


def ending_of(path: Path, command: str) -> str:
    """The file's format, if the command can write it."""
    ending = next((ending for ending in ENDINGS if path.name.lower().endswith(ending)), None)
    if ending is None:
        raise InputError(f"{path}: the ending picks the format, and must be one of {', '.join(sorted(ENDINGS))}.")
    if ending not in DOCUMENTS and not COMMANDS[command].searches:
        raise InputError(f"{path}: `{command}` finds no graph. Write .json, .csv or .html.")
    if ending in (".svg", ".png") and find_spec("pygraphviz") is None:
        raise InputError(f"{path}: pictures need the `plot` extra of causalmerge. Install it, or write .html or .dot.")
    return ending


def export_caveat(result: Result, path: Path) -> str:
    """An export holds one graph and cannot say "unknown", which matters where other graphs fit too."""
    if ending_of(path, result.command) not in EXPORTS:
        return ""
    if len(result.graphs) > 1:
        return f": graph 1 of the {len(result.graphs):,} that fit. `render --graph N` exports another."
    if members_of(result):
        return ": one graph that fits. The status table says which of its edges are certain."
    return ": the edges that are present." if kind_of(result) == "causal" or not result.graphs else ""


def rendered(result: Result, ending: str, member: int | None = None) -> str | bytes:
    """`member` picks one of the result's graphs, counted from 1, for a drawing or an export."""
    if ending in DOCUMENTS:
        return DOCUMENTS[ending](result)
    if ending in EXPORTS:
        return EXPORTS[ending](result.variables, _graph(result, member))
    from causalmerge.report.dot import to_dot
    from causalmerge.report.picture import to_picture

    links = links_of(result) if member is None else graph_links(_graph(result, member))
    if ending == ".dot":
        return to_dot(result.variables, links, frequencies_of(result))
    return to_picture(result.variables, links, frequencies_of(result), kind_of(result), ending[1:])


def _graph(result: Result, member: int | None) -> Graph:
    """Without a choice, the first graph; from a result that lists none, the edges that are present."""
    if member is not None and not 1 <= member <= len(result.graphs):
        raise InputError(f"There is no graph {member}: the result lists {len(result.graphs)}.")
    if result.graphs:
        return result.graphs[(member or 1) - 1]
    present = (link for link in links_of(result) if link.status == "present")
    return Graph(kind_of(result), tuple(Edge(link.source, link.target, link.type) for link in present))
