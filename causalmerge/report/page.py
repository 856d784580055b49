"""The report: one HTML page that holds its data, style and script, and fetches nothing."""

import html
import json
from collections.abc import Iterator
from importlib.resources import files
from string import Template
from typing import Any

from causalmerge.records import UNORDERED
from causalmerge.report.findings import finding_sections
from causalmerge.report.plain import plain
from causalmerge.report.sections import Section, cell, table
from causalmerge.report.summary import status_counts
from causalmerge.report.wording import MEANINGS, RELATIONS, STATUSES, edge_label, headline, label_meanings
from causalmerge.result.links import Link, frequencies_of, graph_links, kind_of, links_of, members_of
from causalmerge.result.model import Result
from causalmerge.result.parts import Row
from causalmerge.study.settings import Settings
from causalmerge.text import percent

MOST_ROWS = 50_000  # of a table of findings; the status table is always whole
MOST_MEMBERS = 1000
ROLES = "measured", "intervened", "shifted"
SCRIPTS = "dom.js", "layout.js", "drawing.js", "page.js"


def to_html(result: Result) -> str:
    assets = files(__package__) / "assets"
    data = json.dumps(_data(result), separators=(",", ":")).replace("<", "\\u003c")
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        title=html.escape(f"causalmerge {result.command}"),
        style=(assets / "page.css").read_text("utf-8"),
        data=data,
        script="\n".join((assets / name).read_text("utf-8") for name in SCRIPTS),
    )


def _data(result: Result) -> dict[str, Any]:
    """What the script shows. It refers to a variable by its position."""
    at, frequencies = {name: number for number, name in enumerate(result.variables)}, frequencies_of(result)

    def link(edge: Link) -> list[Any]:
        figures = edge_label(edge, frequencies), edge.share, cell(edge.gain)
        return [at[edge.source], at[edge.target], edge.type, edge.status, *figures]

    def section(part: Section) -> dict[str, Any]:
        return vars(part) | {"pairs": [pair and [at.get(pair[0]), at.get(pair[1])] for pair in part.pairs]}

    links = links_of(result)
    return {
        "headline": headline(result),
        "warnings": list(map(cell, result.warnings)),
        "variables": list(map(cell, result.variables)),
        "discrete": [at[name] for name in result.discrete if name in at],
        "datasets": [
            {"name": cell(dataset.name), "rows": cell(dataset.rows) or "exact"}
            | {role: [at[name] for name in getattr(dataset, role) if name in at] for role in ROLES}
            for dataset in result.inputs
        ],
        "links": list(map(link, links)),
        "members": [list(map(link, graph_links(graph))) for graph in members_of(result)[:MOST_MEMBERS]],
        "graphs": len(result.graphs),
        "meanings": MEANINGS[kind_of(result)],
        "labelMeanings": list(label_meanings(links, frequencies)),
        "statusMeanings": STATUSES,
        "relations": {name: {"meaning": RELATIONS[name], "unordered": name in UNORDERED} for name in result.relations},
        "statuses": [
            [at[row.source], at[row.target], row.relation, row.status, *_figures(row)] for row in result.statuses
        ],
        "counts": section(status_counts(result)),
        "findings": list(map(section, finding_sections(result, MOST_ROWS, MOST_ROWS))),
        "record": list(map(section, _record(result))),
    }


def _figures(row: Row) -> tuple[str, ...]:
    return percent(row.confidence), cell(row.coefficient), cell(row.interval), percent(row.frequency)


def _record(result: Result) -> Iterator[Section]:
    inputs = [(dataset.name, dataset.source, dataset.file, dataset.rows, dataset.digest) for dataset in result.inputs]
    yield table("Inputs", ("dataset", "source", "file", "rows", "digest"), inputs)
    if result.knowledge:
        yield Section("Knowledge", (), [[cell(fact)] for fact in result.knowledge])
    yield table("Settings", ("setting", "value"), [*_settings(result), ("causalmerge version", result.version)])


def _settings(result: Result) -> Iterator[tuple[str, str]]:
    """The general settings and the command's own, and any other that the spec changed."""
    defaults = plain(Settings())
    for key, value in plain(result.settings).items():
        if not isinstance(value, dict):
            yield key, _setting(value)
        elif key in ("test", result.command) or value != defaults[key]:
            yield from ((f"{key}.{name}", _setting(item)) for name, item in value.items())


def _setting(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
