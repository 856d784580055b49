"""The sections of a result that follow its graph. Most need no code; these few read better with some."""

from collections.abc import Iterator, Sequence

from causalmerge.report.sections import Section, cell, sections_of, table
from causalmerge.result.constraints import Explanation, Overruled
from causalmerge.result.independence import PooledVerdict
from causalmerge.result.links import graph_links, pair_of
from causalmerge.result.model import Result
from causalmerge.result.run import Checked, MarkFrequency, Stability
from causalmerge.text import counted, listed, percent

MOST_DATASET_COLUMNS = 4
SPECIAL = ("tests", "explanations", "overruled")
DRAWN = ("summary", "witness", "truncated")  # the drawing and the headline show these


def finding_sections(result: Result, most: int, asked: int, skip: Sequence[str] = ()) -> Iterator[Section]:
    """Each table has at most `most` rows, or `asked` where it is what the user asked for."""
    found = result.findings
    if tests := getattr(found, "tests", ()):
        yield _tests(tests, result, asked)
    for explanation in getattr(found, "explanations", ())[:asked]:
        yield _explanation(explanation, asked)
    yield from sections_of(found, "Figures", most if result.relations else asked, (*DRAWN, *SPECIAL, *skip))
    if overruled := getattr(found, "overruled", ()):
        yield _overruled(overruled, most)
    if result.stability and result.stability.edges:
        yield _stability(result.stability, asked)
    if result.expectations:
        yield _expectations(result.expectations, asked)


def _tests(tests: Sequence[PooledVerdict], result: Result, most: int) -> Section:
    shown = tests[:most]
    names = sorted({part.dataset for test in shown for part in test.datasets})
    side_by_side, most_listed = len(names) <= MOST_DATASET_COLUMNS, 2 * most // len(shown)

    def row(test: PooledVerdict) -> list[object]:
        verdict = {None: "untestable", True: "independent", False: "dependent"}[test.independent]
        parts = {p.dataset: _p_and_rows(p.p_value, p.rows) for p in test.datasets if p.p_value is not None}
        each = [parts.get(name, "-") for name in names]
        smallest = sorted((p for p in test.datasets if p.dataset in parts), key=lambda p: p.p_value or 0)
        together = listed([f"{p.dataset} {parts[p.dataset]}" for p in smallest], most_listed)
        pooled = [test.x, test.y, test.given, test.intervened, test.p_value, verdict + " !" * test.disagree]
        return [*pooled, *(each if side_by_side else [together])]

    settings, disagreeing = result.settings.test, sum(test.disagree for test in tests)
    note = f"Independent where the pooled p-value ({settings.pooling}) is above {settings.alpha:g}."
    note += " Each dataset's own p-value follows, with its rows in brackets."
    if any(test.independent is None for test in shown):
        note += " Untestable: no dataset has enough rows of all these variables."
    if disagreeing:
        note += f" ! The datasets disagree ({counted(disagreeing, 'test')})."
    header = ["x", "y", "given", "intervened", "pooled p", "verdict"]
    header += map(cell, names) if side_by_side else ["datasets, smallest p first"]
    pairs = [pair_of(test.x, test.y) for test in shown]
    return table("Pooled tests", header, list(map(row, shown)), len(tests), pairs=pairs, note=note)


def _p_and_rows(p_value: float | None, rows: int | None) -> str:
    return cell(p_value) + ("" if rows is None else f" ({rows:,})")


def _explanation(why: Explanation, most: int) -> Section:
    a, b = cell(why.source), cell(why.target)
    claim = {
        "direct": f"{a} is a direct cause of {b}",
        "confounder": f"{a} and {b} share a hidden cause",
        "adjacent": f"{a} and {b} are adjacent",
        "ancestor": f"{a} is an ancestor of {b}",
    }[why.relation]
    rows = [[cell(reason)] for reason in why.reasons[:most]]
    for label, graph in zip(("fits with it", "fits without it"), why.graphs, strict=False):
        edges = [cell(f"{link.source} {link.type} {link.target}") for link in graph_links(graph)]
        rows.append([label, listed(edges, most) or "no edges"])
    title, pairs = f'Why "{claim}" is {why.status}', [pair_of(why.source, why.target)] * len(rows)
    title += " (the budget ran out, so fewer facts may do)" * (why.minimal is False)
    return Section(title, (), rows, max(len(why.reasons) - most, 0), pairs)


def _overruled(tests: Sequence[Overruled], most: int) -> Section:
    shown = tests[:most]

    def row(test: Overruled) -> tuple[object, ...]:
        given = test.given if test.given is not None else "(some set)" if test.independent else "(any set)"
        return test.x, test.y, given, "independent" if test.independent else "dependent", test.weight, test.datasets

    rows = list(map(row, shown))
    header, pairs = ("x", "y", "given", "the test said", "weight", "datasets"), [pair_of(t.x, t.y) for t in shown]
    note = "No graph fits every test. The weight is the log odds that the test had in its favour."
    return table("Overruled tests, strongest first", header, rows, len(tests), pairs=pairs, note=note)


def _stability(stability: Stability, most: int) -> Section:
    def marks(at: MarkFrequency) -> str:
        shares = sorted({"tail": at.tail, "arrow": at.arrow, "circle": at.circle}.items(), key=lambda item: -item[1])
        return ", ".join(f"{mark} {percent(share)}" for mark, share in shares if share)

    shown = stability.edges[:most]
    rows = [(e.source, e.target, percent(e.frequency), marks(e.at_source), marks(e.at_target)) for e in shown]
    title = f"Bootstrap: how often each edge and mark came up in {counted(stability.resamples, 'resample')}"
    header, pairs = ("A", "B", "edge", "mark at A", "mark at B"), [pair_of(e.source, e.target) for e in shown]
    return table(title, header, rows, len(stability.edges), pairs=pairs)


def _expectations(checked: Sequence[Checked], most: int) -> Section:
    shown = sorted(checked, key=lambda row: row.found == row.expected)[:most]
    rows = [
        (c.source, c.target, c.relation, c.expected, c.found or "not reported", c.found == c.expected) for c in shown
    ]
    header, pairs = (
        ("from", "to", "relation", "expected", "found", "holds"),
        [pair_of(c.source, c.target) for c in shown],
    )
    return table("Expectations", header, rows, len(checked), pairs=pairs)
